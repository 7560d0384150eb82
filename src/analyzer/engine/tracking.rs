//! Sends the outcomes of cameras that track through the track thread, and the others straight on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam::channel::{self, Sender};

use super::stages::{SLOTS, Shared};
use crate::analyzer::objects::stage::{self, Batch};
use crate::analyzer::outcome::Outcome;
use crate::model::error::Error;
use crate::model::measurement::CameraId;

pub struct Router {
    shared: Arc<Shared>,
    deliver: Sender<Batch>,
    /// A camera stays among these until it closes, so that its outcomes keep their order.
    tracking: BTreeSet<CameraId>,
    /// Started for the first of them.
    thread: Option<(Sender<Batch>, JoinHandle<()>)>,
}

impl Router {
    pub fn new(shared: Arc<Shared>, deliver: Sender<Batch>) -> Self {
        Self { shared, deliver, tracking: BTreeSet::new(), thread: None }
    }

    /// False if nobody takes outcomes any more.
    pub fn deliver(&mut self, mut batch: Batch) -> Result<bool, Error> {
        let tracked = Vec::from_iter(batch.extract_if(.., |(camera, outcome)| match outcome {
            Outcome::Began(layout) if layout.fine_grid.is_some() => {
                self.tracking.insert(*camera);
                true
            }
            Outcome::Closed => self.tracking.remove(camera),
            _ => self.tracking.contains(camera),
        }));
        if self.thread.is_none() && !tracked.is_empty() {
            self.thread = Some(self.start()?);
        }
        let send = |to: &Sender<Batch>, batch: Batch| batch.is_empty() || to.send(batch).is_ok();
        Ok(send(&self.deliver, batch)
            && self.thread.as_ref().is_none_or(|(to, _)| send(to, tracked)))
    }

    fn start(&self) -> Result<(Sender<Batch>, JoinHandle<()>), Error> {
        let (sender, batches) = channel::bounded(SLOTS);
        let (shared, deliver) = (self.shared.clone(), self.deliver.clone());
        let track = move || {
            let release = |camera, looks| shared.mailboxes.release_looks(camera, looks);
            let tracked = stage::track(batches, &deliver, || shared.model.lock().clone(), release);
            tracked.unwrap_or_else(|error| shared.fail(error));
            // No file may go on waiting for its looks.
            shared.mailboxes.finish();
        };
        let thread = thread::Builder::new().name("track".into()).spawn(track);
        let failed = |cause| Error::failed(format!("cannot start the track thread: {cause}"));
        Ok((sender, thread.map_err(failed)?))
    }

    /// Waits until the track thread has delivered all that it holds.
    pub fn finish(self) -> Result<(), Error> {
        let Some((sender, thread)) = self.thread else { return Ok(()) };
        drop(sender);
        thread.join().map_err(|_| Error::failed("the track thread panicked"))
    }
}
