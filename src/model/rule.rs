//! What a rule measures, and when that is an event.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::motion::Motion;
use super::record::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Unique within its camera.
    pub name: String,
    pub zone: Option<String>,
    pub measure: Measure,
    pub limit: Limit,
    pub hold: Duration,
    pub release: Duration,
}

impl Rule {
    /// The rule for `measure` with every default, named after its kind.
    pub fn new(measure: Measure) -> Self {
        let (above, hold, release) = match measure {
            Measure::Motion(_) => {
                (Motion::DEFAULT_ABOVE, Motion::DEFAULT_HOLD, Motion::DEFAULT_RELEASE)
            }
            Measure::Range(_) | Measure::Level(_) => {
                (0.05, Duration::from_secs(1), Duration::from_secs(3))
            }
        };
        Self {
            name: measure.kind().as_str().to_owned(),
            zone: None,
            measure,
            limit: Limit::Above(above),
            hold,
            release,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    Motion(Motion),
    Range(PixelRange),
    Level(Level),
}

impl Measure {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Motion(_) => Kind::Motion,
            Self::Range(_) => Kind::Range,
            Self::Level(_) => Kind::Level,
        }
    }
}

/// A share from 0 to 1 for motion and range rules. For a level rule it is in the rule's unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Above(f64),
    Below(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PixelRange {
    /// Levels, or the counts of 16-bit video. A temperature has been turned into counts.
    pub luma: RangeInclusive<u16>,
    /// The user gave `luma` in degrees, so it means nothing for 8-bit video.
    pub thermal: bool,
    pub colour: Option<Colour>,
}

/// Hue and saturation, which depend on the chroma planes alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Colour {
    /// Degrees of the HSV circle, from the first up to the second, through 0 if that is smaller.
    pub hue: [f64; 2],
    /// The largest of red, green and blue less the smallest, from 0 to 1.
    pub saturation: RangeInclusive<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub statistic: Statistic,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Mean,
    Deviation,
    Minimum,
    Maximum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Levels, or the counts of 16-bit video.
    Raw,
    Celsius,
    Fahrenheit,
}

/// Degrees Celsius are `counts * scale + offset`. The scale is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thermal {
    pub scale: f64,
    pub offset: f64,
}

impl Thermal {
    pub fn celsius(self, counts: f64) -> f64 {
        counts * self.scale + self.offset
    }
}
