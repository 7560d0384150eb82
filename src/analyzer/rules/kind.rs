//! The trait that each kind of rule implements, and the types that it takes and gives.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde_json::Value;

use super::units::{Thermal, Unit, split_unit};
use crate::analyzer::objects::{Track, Tracks};
use crate::analyzer::settings::CameraSettings;
use crate::model::geometry::{Grid, Point};
use crate::model::measurement::{Request, RuleMeasurement};
use crate::model::motion::BlockReport;
use crate::model::picture::Depth;
use crate::model::record::Direction;
use crate::model::time::MediaTime;
use crate::model::zone::Zone;
use crate::schema::{Invalid, Node, values};

/// The settings of one kind of rule. The defaults here suit a rule whose value is a share.
pub trait RuleKind: Debug {
    /// The keys that only this kind has. The page makes its form from their schema.
    type Keys: JsonSchema
    where
        Self: Sized;

    fn read(rule: &Node, thermal: Option<Thermal>) -> Result<Self, Invalid>
    where
        Self: Sized;

    /// What a new rule on the page starts from.
    fn example() -> Self
    where
        Self: Sized;

    /// Its keys in plain numbers, as the API shows them.
    fn keys(&self, thermal: Option<Thermal>) -> Value;

    /// For `tilewatch check`.
    fn describe(&self) -> String;

    /// What the engine must compute from each frame.
    fn request(&self, video: Video) -> Request;

    /// For a rule that tracks: what the model must find, or nothing for whatever moves.
    fn labels(&self) -> Option<&[String]> {
        None
    }

    /// Starts a run. The result turns each frame's measurement into samples.
    fn evaluator(&self) -> Evaluator;

    /// The limit, hold and release of a rule that sets none.
    fn defaults(&self) -> (f64, Duration, Duration) {
        (0.05, Duration::from_secs(1), Duration::from_secs(3))
    }

    fn quantity(&self) -> Quantity {
        Quantity::Share
    }

    /// `key` is `above` or `below`.
    fn limit(&self, text: &str, key: &str) -> Result<f64, Invalid> {
        if split_unit(text).1.is_some() {
            return Err(
                "this rule's limit is a share of its zone; a temperature goes in `range`, or \
                    in a rule of kind `level`"
                    .into(),
            );
        }
        match (key, values::share(text)?) {
            ("above", 1.0) => Err("no share is above 1, so the rule could never fire".into()),
            ("below", 0.0) => Err("no share is below 0, so the rule could never fire".into()),
            (_, share) => Ok(share),
        }
    }

    /// A difference, in the unit of the limit.
    fn hysteresis(&self, text: &str) -> Result<f64, Invalid> {
        values::share(text)
    }

    /// `None` takes a fifth of the way from the limit to the nearer end of the scale.
    fn usual_hysteresis(&self, _video: Video) -> Option<f64> {
        None
    }

    /// The least and the most that it can measure.
    fn extent(&self, _video: Video) -> (f64, f64) {
        (0.0, 1.0)
    }

    /// Why it can raise no event on this video, and what to try.
    fn obstacle(&self, _video: Video) -> Option<&'static str> {
        None
    }
}

pub const DEGREES_IN_8_BITS: &str =
    "it is set in degrees, but the video has 8 bits; use the camera's 16-bit grey format";

/// What a rule's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Share,
    Count,
    Level(Unit),
    /// Between two levels, so that a unit's offset does not apply.
    Difference(Unit),
}

impl Quantity {
    pub fn symbol(self) -> Option<&'static str> {
        match self {
            Self::Share | Self::Count => None,
            Self::Level(unit) | Self::Difference(unit) => unit.symbol(),
        }
    }
}

/// A share from 0 to 1 for motion and range rules. For a level rule it is in the rule's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Above(f64),
    Below(f64),
}

impl Limit {
    pub fn threshold(self) -> f64 {
        let (Self::Above(threshold) | Self::Below(threshold)) = self;
        threshold
    }

    /// How far `value` lies past the limit. The limit itself is not past it.
    pub fn excess(self, value: f64) -> f64 {
        match self {
            Self::Above(threshold) => value - threshold,
            Self::Below(threshold) => threshold - value,
        }
    }
}

/// What a camera's pictures hold.
#[derive(Clone, Copy, Debug)]
pub struct Video {
    pub depth: Depth,
    pub colour: bool,
    pub thermal: Option<Thermal>,
}

pub type Evaluator = Box<dyn FnMut(&Input, RuleMeasurement) -> Evaluation + Send>;

pub struct Input<'a> {
    pub pts: MediaTime,
    pub video: Video,
    pub grid: Grid,
    /// How many pixels the rule watches in each tile, and in all.
    pub areas: &'a [u32],
    pub pixels: u64,
    pub limit: Limit,
    pub camera: &'a CameraSettings,
    pub zone: Option<&'a Zone>,
    pub tracks: &'a Tracks,
}

/// What a rule makes of one frame.
#[derive(Debug, Default)]
pub struct Evaluation {
    /// Each subject has events of its own. Empty if there is nothing to measure.
    pub samples: Vec<(Subject, Sample)>,
    /// Per tile, if it counts pixels.
    pub counts: Vec<u32>,
    /// The tiles that it takes as hit.
    pub active: Vec<u32>,
    pub scene: Option<SceneVerdict>,
    /// Why each block counts or is ignored, for a rule that has a background.
    pub blocks: Option<Arc<[BlockReport]>>,
    /// Why it can raise no event for now, and what to try.
    pub obstacle: Option<&'static str>,
    /// Each is an event that starts and ends in this frame.
    pub instants: Vec<(Subject, Sample)>,
    /// Subjects that have no sample now, and are not gone either.
    pub hidden: Vec<u64>,
    /// The rule's value, if no sample is about its zone.
    pub value: Option<f64>,
    /// Why it may miss things now, which makes it inactive.
    pub trouble: Option<Arc<str>>,
}

/// What an event is about: the rule's zone, or the number of one thing in it.
pub type Subject = Option<u64>;

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub value: f64,
    pub position: Option<Point>,
    pub shift: Option<[i32; 2]>,
    /// What the event's boxes go around, in place of the active tiles.
    pub tiles: Option<Vec<u32>>,
    /// The event's boxes, in place of any around tiles.
    pub boxes: Option<Vec<[f64; 4]>>,
    pub label: Option<String>,
    pub track: Option<TrackSample>,
    /// The line's name, and the way over it.
    pub crossing: Option<(String, Direction)>,
    pub evidence: Evidence,
    /// When the latest of several things arrived. It gets an event of its own.
    pub newcomer: Option<MediaTime>,
}

/// How much a value past the limit is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    /// It starts no event, and ends none.
    Unknown,
    /// It can start an event, but puts off no end.
    Brief,
    #[default]
    Plain,
    /// It starts an event without waiting for `hold`.
    Urgent,
}

#[derive(Clone, Copy, Debug)]
pub struct TrackSample {
    pub number: u64,
    pub score: f64,
    pub bounds: [f64; 4],
    /// An event's end points at the sample where this was highest.
    pub quality: f64,
}

impl Sample {
    pub fn of_track(track: &Track, label: &str) -> Self {
        let Track { number, score, bounds, .. } = *track;
        let track = Some(TrackSample { number, score, bounds, quality: track.quality() });
        let (boxes, label) = (Some(vec![bounds]), Some(label.to_owned()));
        Self { value: 1.0, boxes, label, track, ..Self::default() }
    }
}

/// What a motion rule says of the whole picture.
#[derive(Clone, Copy, Debug)]
pub struct SceneVerdict {
    /// True from a change of the whole picture until it has settled. It needs no hold or release.
    pub changing: bool,
    /// The share of the picture that differs from the background.
    pub value: f64,
    pub threshold: f64,
}

/// A number as records give it: to six decimals, which tell the pixels of a picture apart.
pub fn rounded(value: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 1e6).round() / 1e6 + 0.0
}
