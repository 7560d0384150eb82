//! What the engine reports of a camera, in the order of its frames, and what the rules make of it.

use std::sync::Arc;

use super::objects::{FullFrame, Sighting, Tracks};
use super::rules::kind::Video;
use super::settings::CameraSettings;
use crate::model::geometry::{Grid, MAX_SIDE, Orientation, PixelAspect, Point, Size};
use crate::model::health::HealthMeasurement;
use crate::model::measurement::{RuleMeasurement, Stamp};
use crate::model::motion::BlockReport;
use crate::model::picture::{Depth, Picture};
use crate::model::record::{EndReason, Kind, Record};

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
    /// A camera's last outcome.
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
    /// That of the foreground which tracking follows, if a rule tracks.
    pub fine_grid: Option<Grid>,
    /// For each rule, how many pixels of each tile it watches.
    pub areas: Vec<Vec<u32>>,
}

impl Layout {
    pub fn video(&self) -> Video {
        Video { depth: self.depth, colour: self.colour, thermal: self.camera.thermal }
    }

    /// Whether frames are kept for the model.
    pub fn has_looks(&self) -> bool {
        self.depth == Depth::U8 && self.camera.needs_model()
    }

    /// Whether every frame comes back at full size. That has 8 bits, so counts come as a picture.
    pub fn has_full_frames(&self) -> bool {
        self.depth == Depth::U8 && self.camera.keeps_frames
    }

    /// The source's size, stretched so that its pixels are square.
    pub fn full_size(&self) -> Size {
        let ratio = self.pixel_aspect.ratio();
        let stretch =
            |side: u32, by: f64| ((f64::from(side) * by.max(1.0)).round() as u32).min(MAX_SIDE);
        Size::new(stretch(self.source.width, ratio), stretch(self.source.height, ratio.recip()))
    }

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

#[derive(Debug)]
pub struct Measurement {
    pub stamp: Stamp,
    /// One for each of the camera's rules, in their order.
    pub rules: Vec<RuleMeasurement>,
    /// About once a second of media time.
    pub health: Option<HealthMeasurement>,
    /// Only on request.
    pub picture: Option<Arc<Picture>>,
    /// If the layout [has full frames](Layout::has_full_frames).
    pub frame: Option<Arc<FullFrame>>,
    /// If a rule tracks. The track thread makes the second of the first.
    pub sighting: Option<Sighting>,
    pub tracks: Option<Arc<Tracks>>,
}

/// What the rules made of one frame, for the outputs that show more than events.
#[derive(Clone, Debug)]
pub struct Observation {
    pub layout: Arc<Layout>,
    pub stamp: Stamp,
    /// The camera's rules in their order, then scene change and the health checks that are on.
    pub readings: Vec<Reading>,
    pub tracks: Option<Arc<Tracks>>,
    pub picture: Option<Arc<Picture>>,
    pub frame: Option<Arc<FullFrame>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub rule: Arc<str>,
    pub kind: Kind,
    /// `None` while there is nothing to measure.
    pub value: Option<f64>,
    pub threshold: f64,
    /// The farthest past the threshold since `hold` began. `None` while the rule is quiet.
    pub peak: Option<f64>,
    /// Where a minimum or maximum lies in this frame.
    pub position: Option<Point>,
    pub phase: Phase,
    /// Per tile. Empty unless this is a motion or range rule.
    pub counts: Vec<u32>,
    /// The tiles that the rule takes as hit.
    pub active: Vec<u32>,
    /// Why each block of a motion rule's background counts or is ignored.
    pub blocks: Option<Arc<[BlockReport]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Quiet,
    /// The condition holds, and `hold` is running.
    Holding,
    /// An event is open.
    Firing,
}
