//! What the engine is asked to measure in a frame, and what it finds.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::colour::Colour;
use super::geometry::Point;
use super::motion::{BackgroundSettings, BlockReport, Scene};
use super::record::Looks;
use super::time::MediaTime;

/// A camera within one engine. A number is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CameraId(pub(crate) u64);

/// Which frame, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// Counts from 0, skipped frames too.
    pub frame: u64,
    pub pts: MediaTime,
    /// It comes from a camera, not from a recording.
    pub live: bool,
    /// The wall clock, which only labels records.
    pub time: Option<SystemTime>,
    /// When the frame left the appsink.
    pub arrived: Instant,
}

impl Stamp {
    pub fn recorded(frame: u64, pts: MediaTime) -> Self {
        Self { frame, pts, live: false, time: None, arrived: Instant::now() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum RuleMeasurement {
    /// Watched pixels per tile that show an object, or that are changing.
    Motion { counts: Vec<u32>, scene: Scene, blocks: Arc<[BlockReport]> },
    /// Watched pixels in the range per tile.
    Range { counts: Vec<u32> },
    /// The same for a range of colours, with how many pixels of the whole picture are grey.
    Colour { counts: Vec<u32>, grey: u32, level: Option<ZoneStatistics> },
    /// `None` if the rule watches no pixel.
    Level(Option<ZoneStatistics>),
    /// They are the camera's, and come with the frame.
    Tracks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ZoneStatistics {
    pub mean: f64,
    pub deviation: f64,
    pub minimum: (u16, Point),
    pub maximum: (u16, Point),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub frames: u64,
    /// Frames that a newer one replaced before they were analysed.
    pub dropped: u64,
    pub looks: Looks,
}

/// What a rule asks the engine to compute from each frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The pixels that show an object.
    Foreground(BackgroundSettings),
    /// The pixels that are changing, whatever the background is.
    Change(BackgroundSettings),
    /// Both ends of `luma` fit the picture's depth.
    Count {
        luma: RangeInclusive<u16>,
        colour: Option<Colour>,
    },
    /// A range that no pixel of these frames can be in.
    CountNothing,
    Statistics,
    /// The camera's tracks, of objects or of patches of motion.
    Tracks,
}
