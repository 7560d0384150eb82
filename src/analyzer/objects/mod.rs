//! Finds objects where tiles moved, and follows them from frame to frame.
//!
//! About five frames a second are *looks*, for which the engine keeps a [`FullFrame`]. The track
//! thread chooses regions of it, the detector thread runs the model on those, and the track thread
//! matches what was found to its tracks. Every frame then leaves with its [`Tracks`].

mod bounds;
mod camera;
pub mod detector;
mod foreground;
mod full_frame;
mod ground;
pub mod labels;
mod regions;
pub mod stage;
#[cfg(all(test, feature = "node"))]
mod tests;
mod tracker;

use std::sync::Arc;
use std::time::Duration;

pub use self::camera::Sighting;
use self::detector::Model;
pub use self::full_frame::{FrameStore, FullFrame};

/// The media time from one look to the next.
pub const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// What a camera tracks at one frame.
#[derive(Clone, Debug, Default)]
pub struct Tracks {
    /// Those that have moved at some time, by rising number. Some are hidden.
    pub all: Vec<Track>,
    /// The last frame on which the detector looked for them.
    pub frame: Option<Arc<FullFrame>>,
    /// This very frame, if it is a look.
    pub look: Option<Arc<FullFrame>>,
    pub model: Option<Model>,
    /// Why objects may be missed now.
    pub trouble: Option<Arc<str>>,
}

impl Tracks {
    pub fn find(&self, number: u64) -> Option<&Track> {
        self.all.iter().find(|track| track.number == number)
    }

    pub fn visible(&self) -> impl Iterator<Item = &Track> {
        self.all.iter().filter(|track| track.is_visible)
    }
}

/// Places run from 0 to 1, and a box is `[x, y, width, height]`.
#[derive(Clone, Debug, Default)]
pub struct Track {
    pub number: u64,
    /// The model's word for it. `None` for a patch of motion, which no model has seen.
    pub class: Option<Arc<str>>,
    pub score: f64,
    /// Carried forward to this frame.
    pub bounds: [f64; 4],
    /// The middle of the box's bottom edge. It does not tremble while the object stands.
    pub position: [f64; 2],
    /// False while it has not been found for a moment, and may yet come back.
    pub is_visible: bool,
    /// Its box on [`Tracks::frame`], if it was found there.
    pub detected: Option<[f64; 4]>,
    /// The last positions at which it was found, oldest first.
    pub trail: Arc<[[f64; 2]]>,
    /// How many points the trail has ever had.
    pub steps: usize,
}

impl Track {
    /// How well [`Tracks::frame`] shows it: surely, large, and whole.
    pub fn quality(&self) -> f64 {
        let Some([x, y, width, height]) = self.detected else { return 0.0 };
        let is_cut = x.min(y) < 0.005 || (x + width).max(y + height) > 0.995;
        self.score * (width * height).sqrt() * if is_cut { 0.5 } else { 1.0 }
    }
}
