//! Sends a camera's frames and messages to the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel;
use parking_lot::Mutex;

use super::activity::Activity;
use super::mailbox::Closed;
use super::plan::{Plan, Shape, memory};
use super::slot::{Counters, Message, Purpose, WhenFull, Work};
use super::stages::Shared;
use super::staging::{Chroma, Stager};
use crate::analyzer::frame::Frame;
use crate::analyzer::settings::CameraSettings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::measurement::{CameraId, Totals};
use crate::model::record::{EndReason, Record};

/// The longest that a burst may delay a live camera's frames before they are dropped instead.
const LONGEST_BURST: Duration = Duration::from_millis(500);

/// Sends one camera's frames to an analyzer. Everything takes effect in order, and only frames can
/// block. Dropping the last clone closes the camera.
#[derive(Clone)]
pub struct FrameSender(Arc<Channel>);

struct Channel {
    id: CameraId,
    engine: Arc<Shared>,
    counters: Arc<Counters>,
    memory_limit: u64,
    show: AtomicBool,
    is_watched: AtomicBool,
    feeder: Mutex<Feeder>,
}

/// What only the camera's streaming thread needs.
struct Feeder {
    plan: Option<Arc<Plan>>,
    stager: Stager,
}

impl FrameSender {
    pub(super) fn open(
        engine: Arc<Shared>,
        stager: Stager,
        settings: Arc<CameraSettings>,
        reference: Option<ReferenceView>,
        memory_limit: u64,
    ) -> Self {
        let counters = Arc::<Counters>::default();
        let id = engine.mailboxes.open(settings, counters.clone(), reference);
        let feeder = Mutex::new(Feeder { plan: None, stager });
        Self(Arc::new(Channel {
            id,
            engine,
            counters,
            memory_limit,
            show: AtomicBool::new(false),
            is_watched: AtomicBool::new(false),
            feeder,
        }))
    }

    /// The camera's number in each [`Report`](crate::analyzer::Report).
    pub fn id(&self) -> CameraId {
        self.0.id
    }

    /// Hands over a frame, after making on this thread the one copy that it may need.
    ///
    /// # Errors
    ///
    /// If the camera is closed or the analyzer has failed.
    /// [`finish`](crate::analyzer::Analyzer::finish) says why.
    pub fn push(&self, frame: Frame, when_full: WhenFull) -> Result<(), Closed> {
        self.push_for(Purpose::Analyse, frame, when_full)
    }

    pub(crate) fn push_for(
        &self,
        purpose: Purpose,
        frame: Frame,
        when_full: WhenFull,
    ) -> Result<(), Closed> {
        let Channel { id, engine, .. } = &*self.0;
        let (stamp, shape) = (frame.stamp, Shape::of(&frame.format));
        let admission = engine.mailboxes.admit(*id, shape, when_full, stamp.live)?;

        let mut feeder = self.0.feeder.lock();
        feeder.plan.take_if(|plan| {
            plan.shape != shape || !Arc::ptr_eq(&plan.layout.camera, &admission.settings)
        });
        if feeder.plan.is_none()
            && let Err(cause) =
                memory::check(memory::needed(&admission.settings, shape.size), self.0.memory_limit)
        {
            engine.fail(Error::usage(format!("camera {}: {cause}", admission.settings.name)));
            return Err(Closed);
        }
        let plan = feeder
            .plan
            .get_or_insert_with(|| Arc::new(Plan::new(admission.settings.clone(), shape)))
            .clone();
        let (keeps, is_full) = (plan.layout.camera.keeps_frames, plan.layout.has_full_frames());
        let show = self.0.show.load(Ordering::Relaxed) || keeps && !is_full;
        let chroma = match plan.coarse_chroma() {
            _ if show || is_full || plan.reads_chroma() || plan.layout.has_looks() => Chroma::Whole,
            Some(size) => Chroma::Coarse(size),
            None => Chroma::Unused,
        };
        let pixels = feeder.stager.stage(frame, chroma).map_err(|error| {
            engine.fail(error);
            Closed
        })?;
        let work = Work {
            stamp,
            purpose,
            when_full,
            plan,
            pixels,
            show,
            inspect: false,
            is_look: false,
            full_frame: None,
            rules: Vec::new(),
            picture: None,
        };
        engine.mailboxes.post_frame(*id, &admission, work)
    }

    /// Whether `frame`, which comes later than all that were pushed, shows that those between are
    /// needed. It leaves no trace.
    pub(crate) fn differs(&self, frame: Frame) -> Result<bool, Closed> {
        let (reply, answer) = channel::bounded(1);
        // A detector that is behind must not hold up a live camera.
        let when_full =
            match frame.stamp.live && !self.wait_for_room(Instant::now() + LONGEST_BURST) {
                true => WhenFull::DropOldest,
                false => WhenFull::Wait,
            };
        self.push_for(Purpose::Compare(reply), frame, when_full)?;
        answer.recv().map_err(|_| Closed)
    }

    /// Waits until the frames that were pushed have been measured. The run is followed from the
    /// first call on.
    pub(crate) fn activity(&self) -> Result<Activity, Closed> {
        let (reply, answer) = channel::bounded(1);
        self.0.engine.mailboxes.post(self.id(), Message::Ask(reply));
        answer.recv().map_err(|_| Closed)
    }

    /// Starts the run again from its beginning, with what its backgrounds have learned.
    pub(crate) fn rewind(&self) {
        self.0.engine.mailboxes.post(self.id(), Message::Rewind);
    }

    /// Whether somebody looks at the camera's pictures.
    pub(crate) fn set_watched(&self, is_watched: bool) {
        self.0.is_watched.store(is_watched, Ordering::Relaxed);
    }

    pub(crate) fn wants_every_frame(&self) -> bool {
        self.0.is_watched.load(Ordering::Relaxed)
    }

    /// True once a frame can be pushed with [`WhenFull::Wait`] at once, and false at `deadline`.
    pub(crate) fn wait_for_room(&self, deadline: Instant) -> bool {
        self.0.engine.mailboxes.wait_for_room(self.id(), deadline)
    }

    /// Before [`FrameSender::push`], for a live source that keeps its frames while it is held up.
    /// Frames that come in a bunch then all get their turn.
    pub(crate) fn wait_out_burst(&self) {
        self.0.engine.mailboxes.wait_out_burst(self.id(), LONGEST_BURST);
    }

    /// For a caller that waits for each frame's report before it pushes the next. Its frames then
    /// never wait for those of other cameras to fill a batch.
    pub fn hurry(&self) {
        self.0.engine.mailboxes.hurry(self.id());
    }

    /// Ends the present run, if there is one. The next frame starts another.
    pub fn end_run(&self, reason: EndReason) {
        self.0.engine.mailboxes.end_run(self.id(), reason);
    }

    pub(crate) fn report(&self, record: Record) {
        self.0.engine.mailboxes.post(self.id(), Message::Report(record));
    }

    pub(crate) fn reconfigure(&self, settings: Arc<CameraSettings>) {
        self.0.engine.mailboxes.reconfigure(self.id(), settings);
    }

    pub(crate) fn accept_view(&self) {
        self.0.engine.mailboxes.post(self.id(), Message::AcceptView);
    }

    /// Whether the frames pushed from now on come back with their picture.
    pub(crate) fn want_pictures(&self, wanted: bool) {
        self.0.show.store(wanted, Ordering::Relaxed);
    }

    /// Counts frames that the source had to drop before they were decoded.
    pub(crate) fn count_dropped(&self, frames: u64) {
        self.0.counters.dropped.fetch_add(frames, Ordering::Relaxed);
    }

    pub(crate) fn totals(&self) -> Totals {
        self.0.counters.totals()
    }

    /// Ends the run and the camera, and wakes a blocked `push`. Only the first call counts.
    pub fn close(&self, reason: EndReason) {
        self.0.engine.mailboxes.close(self.id(), reason);
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.engine.mailboxes.close(self.id, EndReason::EndOfStream);
    }
}
