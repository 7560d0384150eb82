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
    /// How far the value must come back within the limit for an event to end, in the limit's
    /// unit. `None` picks a default for the unit.
    pub hysteresis: Option<f64>,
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
            hysteresis: None,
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

    /// The unit of the rule's value. A share has none.
    pub fn unit(&self) -> Unit {
        match self {
            Self::Level(level) => level.unit,
            Self::Motion(_) | Self::Range(_) => Unit::Raw,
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

impl Colour {
    /// Whether full-range BT.601 chroma has this colour. Pure grey has no hue, so only the whole
    /// circle holds it.
    pub fn contains(&self, cb: u8, cr: u8) -> bool {
        let (cb, cr) = (f64::from(cb) - 128.0, f64::from(cr) - 128.0);
        // Each channel less the luma, which cancels out of hue and saturation.
        let (red, green, blue) = (1.402 * cr, -0.344_136 * cb - 0.714_136 * cr, 1.772 * cb);
        let largest = red.max(green).max(blue);
        let spread = largest - red.min(green).min(blue);
        let [from, to] = self.hue;
        if !self.saturation.contains(&(spread / 255.0).min(1.0)) {
            return false;
        }
        if spread == 0.0 {
            return to - from >= 360.0;
        }
        let sextant = if largest == red {
            (green - blue) / spread
        } else if largest == green {
            2.0 + (blue - red) / spread
        } else {
            4.0 + (red - green) / spread
        };
        let arc = if from <= to { to - from } else { to - from + 360.0 };
        (sextant * 60.0 - from).rem_euclid(360.0) <= arc
    }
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

impl Unit {
    pub fn symbol(self) -> Option<&'static str> {
        match self {
            Self::Raw => None,
            Self::Celsius => Some("°C"),
            Self::Fahrenheit => Some("°F"),
        }
    }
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
