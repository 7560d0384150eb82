//! Level rules: the mean, deviation, minimum or maximum of a zone, in levels, counts or degrees.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::kind::{
    DEGREES_IN_8_BITS, Evaluation, Evaluator, Quantity, RuleKind, Sample, Video, rounded,
};
use super::units::{Thermal, Unit, checked_unit, split_unit};
use crate::model::measurement::{Request, RuleMeasurement};
use crate::model::picture::Depth;
use crate::schema::types::key_type;
use crate::schema::{Invalid, Node, values};

const FAHRENHEIT_PER_CELSIUS: f64 = 1.8;

key_type!(Word: Statistic, one of "mean" => Statistic::Mean, "deviation" => Statistic::Deviation,
    "minimum" => Statistic::Minimum, "maximum" => Statistic::Maximum);

#[derive(Clone, Copy, Debug, PartialEq, JsonSchema)]
pub struct Level {
    /// What is measured of the zone.
    #[schemars(with = "Word", title = "Measure")]
    pub statistic: Statistic,
    /// That of the rule's limit.
    #[schemars(skip)]
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    Mean,
    Deviation,
    Minimum,
    Maximum,
}

impl RuleKind for Level {
    type Keys = Self;

    fn read(rule: &Node, thermal: Option<Thermal>) -> Result<Self, Invalid> {
        let short = [("min", Statistic::Minimum), ("max", Statistic::Maximum)];
        let statistic = (rule.require("statistic")?)
            .parse(|text| values::choice(text, &short).or_else(|_| Word::parse(text)))?;
        let limit = rule.get("above").or(rule.get("below"));
        let limit = limit.ok_or_else(|| rule.table_error("this rule needs `above` or `below`"))?;
        Ok(Self { statistic, unit: limit.parse(|text| checked_unit(split_unit(text).1, thermal))? })
    }

    fn example() -> Self {
        Self { statistic: Statistic::Mean, unit: Unit::Raw }
    }

    fn keys(&self, _: Option<Thermal>) -> Value {
        json!({ "unit": self.unit.symbol(), "statistic": self.statistic })
    }

    fn describe(&self) -> String {
        format!("{:?}", self.statistic).to_lowercase()
    }

    fn request(&self, _: Video) -> Request {
        Request::Statistics
    }

    fn evaluator(&self) -> Evaluator {
        let level = *self;
        Box::new(move |input, measurement| {
            let RuleMeasurement::Level(Some(zone)) = measurement else {
                return Evaluation::default();
            };
            let (raw, position) = match level.statistic {
                Statistic::Mean => (zone.mean, None),
                Statistic::Deviation => (zone.deviation, None),
                Statistic::Minimum => (zone.minimum.0.into(), Some(zone.minimum.1)),
                Statistic::Maximum => (zone.maximum.0.into(), Some(zone.maximum.1)),
            };
            // Rounded before it is compared, so that exactly 80 °C is never above 80 °C.
            let value = rounded(in_unit(level, input.video.thermal, raw));
            let grid = input.grid;
            let tiles =
                position.map(|at| vec![at.y / grid.tile * grid.columns() + at.x / grid.tile]);
            let sample = Sample { value, position, tiles, ..Sample::default() };
            Evaluation { samples: vec![(None, sample)], ..Evaluation::default() }
        })
    }

    fn defaults(&self) -> (f64, Duration, Duration) {
        (128.0, Duration::from_secs(1), Duration::from_secs(3))
    }

    fn quantity(&self) -> Quantity {
        match self.statistic {
            Statistic::Deviation => Quantity::Difference(self.unit),
            _ => Quantity::Level(self.unit),
        }
    }

    fn limit(&self, text: &str, _: &str) -> Result<f64, Invalid> {
        match (split_unit(text).0, self.unit) {
            (number, Unit::Raw) => values::within(number, 0.0..=u16::MAX.into()),
            (number, _) => values::number(number),
        }
    }

    fn hysteresis(&self, text: &str) -> Result<f64, Invalid> {
        match split_unit(text) {
            (_, Some(unit)) if unit != self.unit => {
                Err("give it in the unit of the rule's limit".into())
            }
            (number, _) => values::within(number, 0.0..=u16::MAX.into()),
        }
    }

    fn usual_hysteresis(&self, video: Video) -> Option<f64> {
        Some(match (self.unit, video.depth) {
            (Unit::Raw, Depth::U8) => 2.0,
            (Unit::Raw, Depth::U16) => 20.0,
            (Unit::Celsius, _) => 0.5,
            (Unit::Fahrenheit, _) => 0.5 * FAHRENHEIT_PER_CELSIUS,
        })
    }

    fn extent(&self, video: Video) -> (f64, f64) {
        let white = f64::from(video.depth.white());
        let most = if self.statistic == Statistic::Deviation { white / 2.0 } else { white };
        (in_unit(*self, video.thermal, 0.0), in_unit(*self, video.thermal, most))
    }

    fn obstacle(&self, video: Video) -> Option<&'static str> {
        (self.unit != Unit::Raw && video.depth == Depth::U8).then_some(DEGREES_IN_8_BITS)
    }
}

/// Turns a statistic of levels or counts into the rule's unit.
fn in_unit(level: Level, thermal: Option<Thermal>, raw: f64) -> f64 {
    let Some(thermal) = thermal.filter(|_| level.unit != Unit::Raw) else { return raw };
    // A deviation is a difference of temperatures, so the offsets drop out.
    let (celsius, freezing) = match level.statistic {
        Statistic::Deviation => (raw * thermal.scale, 0.0),
        _ => (thermal.celsius(raw), 32.0),
    };
    match level.unit {
        Unit::Fahrenheit => celsius * FAHRENHEIT_PER_CELSIUS + freezing,
        _ => celsius,
    }
}
