//! What travels from stage to stage.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam::channel::Sender;
use parking_lot::Mutex;

use super::activity::Activity;
use super::plan::Plan;
use super::staging::Pixels;
use crate::analyzer::objects::FullFrame;
use crate::model::health::ReferenceView;
use crate::model::measurement::{CameraId, RuleMeasurement, Stamp, Totals};
use crate::model::picture::Picture;
use crate::model::record::{EndReason, Looks, Record};

/// A batch: at most one frame of each camera, behind the messages that came before that frame.
pub struct Slot<Buffers> {
    /// First, so that a back end can wait for its device before the frames are let go.
    pub buffers: Buffers,
    pub messages: Vec<(CameraId, Message)>,
}

#[allow(clippy::large_enum_variant, reason = "nearly all messages are frames")]
pub enum Message {
    Open(Arc<Counters>, Option<ReferenceView>),
    Frame(Work),
    End(EndReason),
    Report(Record),
    AcceptView,
    Ask(Sender<Activity>),
    /// The run ends, but its backgrounds are kept for the next, which starts earlier.
    Rewind,
    Close,
}

/// What becomes of a frame when two of its camera's are waiting already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// The caller waits, and nothing is lost. For files.
    Wait,
    /// It takes the place of the oldest, which is counted as dropped. For live cameras.
    DropOldest,
}

/// Why a frame is pushed.
#[derive(Clone, Debug)]
pub enum Purpose {
    Analyse,
    /// As that, and it is compared with the first such frame for [`Activity::changed_at_first`].
    Open,
    /// The backgrounds learn it, and no rule sees it.
    Learn,
    /// Nothing learns it. The answer is whether it differs from the backgrounds.
    Compare(Sender<bool>),
}

impl Purpose {
    pub fn is_for_rules(&self) -> bool {
        matches!(self, Self::Analyse | Self::Open)
    }

    pub fn is_comparison(&self) -> bool {
        matches!(self, Self::Compare(_))
    }
}

/// A frame on its way, and what has been found out about it so far.
pub struct Work {
    pub stamp: Stamp,
    pub purpose: Purpose,
    pub when_full: WhenFull,
    pub plan: Arc<Plan>,
    pub pixels: Pixels,
    /// An output asked for the picture.
    pub show: bool,
    /// The health checks are due, and need the picture.
    pub inspect: bool,
    /// The frame is to be kept for the model, as `full_frame`.
    pub is_look: bool,
    pub full_frame: Option<Arc<FullFrame>>,
    pub rules: Vec<RuleMeasurement>,
    pub picture: Option<Arc<Picture>>,
}

impl Work {
    pub fn needs_picture(&self) -> bool {
        self.show
            || self.inspect
            || self.plan.follows_patches
            || matches!(self.purpose, Purpose::Open)
    }

    pub fn needs_full_frame(&self) -> bool {
        self.is_look || self.plan.layout.has_full_frames()
    }

    /// Whether chroma is needed at the picture's size.
    pub fn needs_chroma(&self) -> bool {
        self.pixels.planes > 1 && (self.show || self.plan.reads_chroma())
    }

    pub fn shows_chroma(&self) -> bool {
        self.show && self.pixels.planes > 1
    }
}

#[derive(Default)]
pub struct Counters {
    pub frames: AtomicU64,
    pub dropped: AtomicU64,
    pub looks: Arc<Mutex<Looks>>,
}

impl Counters {
    pub fn totals(&self) -> Totals {
        Totals {
            frames: self.frames.load(Ordering::Relaxed),
            dropped: self.dropped.load(Ordering::Relaxed),
            looks: *self.looks.lock(),
        }
    }
}

/// The frames among `messages`.
pub fn frames(messages: &mut [(CameraId, Message)]) -> impl Iterator<Item = (CameraId, &mut Work)> {
    messages.iter_mut().filter_map(|(camera, message)| match message {
        Message::Frame(work) => Some((*camera, work)),
        _ => None,
    })
}

/// The cameras whose run ends among `messages`. Any frame of theirs there belongs to the next run.
pub fn ended(messages: &[(CameraId, Message)]) -> impl Iterator<Item = CameraId> {
    messages
        .iter()
        .filter(|(_, message)| matches!(message, Message::End(_)))
        .map(|(camera, _)| *camera)
}
