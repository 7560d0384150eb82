//! A camera's way into the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::mailbox::Closed;
use super::plan::{Plan, Shape, memory};
use super::slot::{Counters, Message, Work};
use super::stages::Shared;
use super::staging::Stager;
use crate::analyzer::frame::Frame;
use crate::model::camera::CameraSettings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::measurement::{CameraId, Totals};
use crate::model::record::{EndReason, Record};

/// The longest that a burst may delay a live camera's frames before they are dropped instead.
const LONGEST_BURST: Duration = Duration::from_millis(500);

/// Everything sent through an sender takes effect in order. Only frames can block.
#[derive(Clone)]
pub struct FrameSender(Arc<Camera>);

struct Camera {
    id: CameraId,
    engine: Arc<Shared>,
    counters: Arc<Counters>,
    show: AtomicBool,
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
    ) -> Self {
        let counters = Arc::<Counters>::default();
        let id = engine.mailboxes.open(settings, counters.clone(), reference);
        let feeder = Mutex::new(Feeder { plan: None, stager });
        Self(Arc::new(Camera { id, engine, counters, show: AtomicBool::new(false), feeder }))
    }

    pub fn id(&self) -> CameraId {
        self.0.id
    }

    /// Hands over a frame, after making on this thread the one copy that it may need.
    /// A live frame pushes out the oldest one that waits. Any other waits for room.
    pub fn push(&self, frame: Frame) -> Result<(), Closed> {
        let Camera { id, engine, .. } = &*self.0;
        let (stamp, shape) = (frame.stamp, Shape::of(&frame.format));
        let admission = engine.mailboxes.admit(*id, shape, stamp.time.is_some())?;

        let mut feeder = self.0.feeder.lock();
        feeder.plan.take_if(|plan| {
            plan.shape != shape || !Arc::ptr_eq(&plan.layout.camera, &admission.settings)
        });
        if feeder.plan.is_none()
            && let Err(cause) = memory::check(memory::needed(&admission.settings, shape.size), 1)
        {
            engine.fail(Error::usage(format!("camera {}: {cause}", admission.settings.name)));
            return Err(Closed);
        }
        let plan = feeder
            .plan
            .get_or_insert_with(|| Arc::new(Plan::new(admission.settings.clone(), shape)))
            .clone();
        let show = self.0.show.load(Ordering::Relaxed);
        let pixels = feeder.stager.stage(frame, show || plan.reads_chroma()).map_err(|error| {
            engine.fail(error);
            Closed
        })?;
        let work =
            Work { stamp, plan, pixels, show, inspect: false, rules: Vec::new(), picture: None };
        engine.mailboxes.post_frame(*id, &admission, work)
    }

    /// Before [`FrameSender::push`], for a live source that keeps its frames while it is held up.
    /// Frames that come in a bunch then all get their turn.
    pub fn wait_out_burst(&self) {
        self.0.engine.mailboxes.wait_out_burst(self.id(), LONGEST_BURST);
    }

    /// Ends the present run, if there is one. The next frame starts another.
    pub fn end_run(&self, reason: EndReason) {
        self.0.engine.mailboxes.end_run(self.id(), reason);
    }

    pub fn report(&self, record: Record) {
        self.0.engine.mailboxes.post(self.id(), Message::Report(record));
    }

    pub fn reconfigure(&self, settings: Arc<CameraSettings>) {
        self.0.engine.mailboxes.reconfigure(self.id(), settings);
    }

    pub fn accept_view(&self) {
        self.0.engine.mailboxes.post(self.id(), Message::AcceptView);
    }

    /// Whether the frames pushed from now on come back with their picture.
    pub fn want_pictures(&self, wanted: bool) {
        self.0.show.store(wanted, Ordering::Relaxed);
    }

    /// Counts frames that the source had to drop before they were decoded.
    pub fn count_dropped(&self, frames: u64) {
        self.0.counters.dropped.fetch_add(frames, Ordering::Relaxed);
    }

    pub fn totals(&self) -> Totals {
        self.0.counters.totals()
    }

    /// Ends the run and the camera, and wakes a blocked `push`. Only the first call counts.
    pub fn close(&self, reason: EndReason) {
        self.0.engine.mailboxes.close(self.id(), reason);
    }
}
