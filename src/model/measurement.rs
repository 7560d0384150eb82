//! What the engine reports of a camera, in the order of its frames.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::camera::CameraSettings;
use super::geometry::{Grid, Orientation, PixelAspect, Point, Size};
use super::health::HealthMeasurement;
use super::motion::Scene;
use super::picture::{Depth, Picture};
use super::record::{EndReason, Record};
use super::time::MediaTime;

/// A camera within one engine. A number is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CameraId(pub u64);

#[derive(Debug)]
pub enum Outcome {
    /// Comes before the first measurement of a run, and again after a change of settings or of
    /// the frames' size or depth. Rules whose settings are unchanged have kept their state.
    Began(Arc<Layout>),
    Measured(Measurement),
    /// The run is over. What follows owes nothing to the frames before.
    Ended(EndReason),
    /// A record from the camera's source, kept in order with its frames.
    Reported(Record),
    /// The last word of a camera.
    Closed,
}

/// How the frames of a run are analysed.
#[derive(Debug, PartialEq)]
pub struct Layout {
    pub camera: Arc<CameraSettings>,
    /// The size of the upright frames.
    pub source: Size,
    /// What was done to the decoded frames to make them upright.
    pub orientation: Orientation,
    /// Of the upright frames.
    pub pixel_aspect: PixelAspect,
    pub depth: Depth,
    /// Whether the frames have chroma.
    pub colour: bool,
    pub grid: Grid,
    /// For each rule, how many pixels of each tile it watches.
    pub areas: Vec<Vec<u32>>,
}

impl Layout {
    /// The analysis size, stretched to the shape in which a player shows frames whose pixels are
    /// not square.
    pub fn display_size(&self) -> Size {
        let Size { width, height } = self.grid.size;
        if self.pixel_aspect == PixelAspect::SQUARE {
            return self.grid.size;
        }
        let shape = f64::from(self.source.width) / f64::from(self.source.height)
            * self.pixel_aspect.ratio();
        // The longer side stays, so that the picture is no larger than the settings allow.
        let longer = width.max(height);
        let shorter = (f64::from(longer) * shape.min(shape.recip())).round().max(1.0) as u32;
        if shape >= 1.0 { Size::new(longer, shorter) } else { Size::new(shorter, longer) }
    }
}

/// Which frame, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// Counts from 0, skipped frames too.
    pub frame: u64,
    pub pts: MediaTime,
    /// Set for live sources only.
    pub time: Option<SystemTime>,
    /// When the frame left the appsink.
    pub arrived: Instant,
}

#[derive(Debug)]
pub struct Measurement {
    pub stamp: Stamp,
    /// One for each of the camera's rules, in their order.
    pub rules: Vec<RuleMeasurement>,
    /// About once a second of media time.
    pub health: Option<HealthMeasurement>,
    /// Only on request.
    pub picture: Option<Arc<Picture>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RuleMeasurement {
    /// Watched foreground pixels per tile.
    Motion { counts: Vec<u32>, scene: Scene },
    /// Watched pixels in the range per tile.
    Range { counts: Vec<u32> },
    /// `None` if the rule watches no pixel.
    Level(Option<ZoneStatistics>),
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
}
