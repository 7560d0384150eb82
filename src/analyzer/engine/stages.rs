//! The three stage threads, and the ring of slots that joins them.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam::channel::{self, Receiver};
use parking_lot::Mutex;

use super::collector::Collector;
use super::mailbox::Mailboxes;
use super::slot::{self, Slot};
use super::statistics::{STAGES, Statistics, Timers};
use super::tracking::Router;
use super::workers::Workers;
use crate::analyzer::Model;
use crate::analyzer::outcome::Outcome;
use crate::model::error::Error;
use crate::model::measurement::CameraId;

/// One for each stage, so that all three can work at once.
pub const SLOTS: usize = 3;
/// Keeps the rules busy while a batch is held up by its health checks.
const WAITING_BATCHES: usize = 12;

pub type Outcomes = Receiver<Vec<(CameraId, Outcome)>>;

/// A back end's share of one stage. It lives on that stage's thread.
pub trait Stage<Buffers>: Send + 'static {
    /// Starts what `wait` waits for, perhaps while the slot before is still being worked on.
    fn request(&mut self, _slot: &mut Slot<Buffers>) -> Result<(), Error> {
        Ok(())
    }

    /// Waits until the slot can be worked on. Only a stage that reads results has to.
    fn wait(&mut self, _slot: &mut Slot<Buffers>) -> Result<(), Error> {
        Ok(())
    }

    fn work(&mut self, slot: &mut Slot<Buffers>) -> Result<(), Error>;

    /// Adds what the device spent on the last slot.
    fn account(&self, _totals: &mut Statistics) {}
}

/// The stage of a back end that has nothing to move.
pub struct Pass;

impl<Buffers> Stage<Buffers> for Pass {
    fn work(&mut self, _slot: &mut Slot<Buffers>) -> Result<(), Error> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Shared {
    pub mailboxes: Mailboxes,
    pub timers: Timers,
    pub failure: OnceLock<Error>,
    pub model: Mutex<Option<Model>>,
}

impl Shared {
    /// Keeps the first failure, since later ones follow from it, and lets no more frames in.
    pub fn fail(&self, error: Error) {
        let _ = self.failure.set(error);
        self.mailboxes.finish();
    }
}

/// Starts the threads. A thread that ends drops its channels, which ends its neighbours.
pub fn start<Buffers: Send + 'static>(
    shared: &Arc<Shared>,
    workers: Workers,
    buffers: Vec<Buffers>,
    mut upload: impl Stage<Buffers>,
    mut measure: impl Stage<Buffers>,
    mut collect: impl Stage<Buffers>,
) -> Result<(Vec<JoinHandle<()>>, Outcomes), Error> {
    let [(recycle, free), (to_measure, uploaded), (to_collect, measured)] =
        std::array::from_fn(|_| channel::bounded::<Slot<Buffers>>(SLOTS));
    let (deliver, outcomes) = channel::bounded(WAITING_BATCHES);
    for buffers in buffers {
        recycle.send(Slot { buffers, messages: Vec::new() }).expect("the receiver is at hand");
    }

    let upload = spawn(shared, 0, move |shared| {
        // The slot comes first, so that frames gather, and the newest wins, while all are busy.
        for mut slot in free {
            if !shared.mailboxes.take(&mut slot.messages) {
                break;
            }
            shared.timers.time(0, || upload.work(&mut slot))?;
            if to_measure.send(slot).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    let measure = spawn(shared, 1, move |shared| {
        for mut slot in uploaded {
            shared.timers.time(1, || measure.work(&mut slot))?;
            if to_collect.send(slot).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    let mut router = Router::new(shared.clone(), deliver);
    let collect = spawn(shared, 2, move |shared| {
        let mut collector = Collector::new(workers);
        let mut requested = VecDeque::with_capacity(SLOTS);
        loop {
            let awaited = requested.is_empty().then(|| measured.recv().ok()).flatten();
            for mut slot in awaited.into_iter().chain(measured.try_iter()) {
                shared.timers.time(2, || collect.request(&mut slot))?;
                requested.push_back(slot);
            }
            let Some(mut slot) = requested.pop_front() else { break };
            let frames = slot::frames(&mut slot.messages).count() as u64;
            shared.timers.watch(2, || collect.wait(&mut slot))?;
            let batch = shared.timers.time(2, || {
                collect.work(&mut slot)?;
                Ok(collector.collect(&mut slot.messages))
            })?;
            // Fails once the first stage has ended, while the slots behind this one still count.
            let _ = recycle.send(slot);
            if frames > 0 {
                let mut totals = shared.timers.totals.lock();
                totals.frames += frames;
                totals.batches += 1;
                collect.account(&mut totals);
            }
            if !router.deliver(batch)? {
                break;
            }
        }
        router.finish()
    })?;
    Ok((vec![upload, measure, collect], outcomes))
}

fn spawn(
    shared: &Arc<Shared>,
    stage: usize,
    body: impl FnOnce(&Shared) -> Result<(), Error> + Send + 'static,
) -> Result<JoinHandle<()>, Error> {
    let (name, own) = (STAGES[stage], shared.clone());
    let run = move || match panic::catch_unwind(AssertUnwindSafe(|| body(&own))) {
        Ok(Ok(())) => own.mailboxes.finish(),
        Ok(Err(error)) => own.fail(error),
        Err(_) => own.fail(Error::failed(format!("the {name} stage panicked"))),
    };
    thread::Builder::new().name(name.to_owned()).spawn(run).map_err(|cause| {
        shared.mailboxes.finish();
        Error::failed(format!("cannot start the {name} stage: {cause}"))
    })
}
