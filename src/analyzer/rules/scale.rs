//! The values that a rule can take on a given stream: its unit, its hysteresis, and whether it
//! can work there at all.

use crate::model::measurement::Layout;
use crate::model::picture::Depth;
use crate::model::rule::{Level, Limit, Measure, Rule, Statistic, Thermal, Unit};

/// The default hysteresis takes at most this part of the way from the limit to the scale's end.
const HYSTERESIS_SHARE: f64 = 0.2;
const HYSTERESIS_LEVELS: f64 = 2.0;
const HYSTERESIS_COUNTS: f64 = 20.0;
const HYSTERESIS_CELSIUS: f64 = 0.5;
const FAHRENHEIT_PER_CELSIUS: f64 = 1.8;

/// Turns a statistic of levels or counts into the rule's unit.
pub fn in_unit(level: Level, thermal: Option<Thermal>, raw: f64) -> f64 {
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

pub fn hysteresis(rule: &Rule, layout: &Layout) -> f64 {
    let (least, most) = extent(rule, layout);
    let (below, above) = (rule.limit.threshold() - least, most - rule.limit.threshold());
    let way_back = if matches!(rule.limit, Limit::Above(_)) { below } else { above };
    let usual = match rule.measure {
        Measure::Motion(_) | Measure::Range(_) => HYSTERESIS_SHARE * below.min(above),
        Measure::Level(level) => match (level.unit, layout.depth) {
            (Unit::Raw, Depth::U8) => HYSTERESIS_LEVELS,
            (Unit::Raw, Depth::U16) => HYSTERESIS_COUNTS,
            (Unit::Celsius, _) => HYSTERESIS_CELSIUS,
            (Unit::Fahrenheit, _) => HYSTERESIS_CELSIUS * FAHRENHEIT_PER_CELSIUS,
        },
    };
    // Were it wider than the way back, an event could never end.
    let chosen = rule.hysteresis.unwrap_or(usual.min(HYSTERESIS_SHARE * way_back));
    chosen.min(way_back).max(0.0)
}

/// Why `rule`, which watches `pixels`, can raise no event on this stream, and what to try.
pub fn obstacle(rule: &Rule, layout: &Layout, pixels: u64) -> Option<String> {
    let eight_bit = layout.depth == Depth::U8;
    let (degrees, range) = match &rule.measure {
        Measure::Motion(_) => (false, None),
        Measure::Range(range) => (range.thermal, Some(range)),
        Measure::Level(level) => (level.unit != Unit::Raw, None),
    };
    let (least, most) = extent(rule, layout);
    Some(if pixels == 0 {
        let size = layout.grid.size;
        format!("it watches no pixel at {size}; enlarge its zone or `size`, or shrink the masks")
    } else if degrees && eight_bit {
        "it is set in degrees, but the video has 8 bits; use the camera's 16-bit grey format".into()
    } else if range.is_some_and(|range| range.colour.is_some()) && !layout.colour {
        "it looks for a colour, but the video is grey; use a range of brightness".into()
    } else if eight_bit && range.is_some_and(|range| *range.luma.start() > u8::MAX.into()) {
        "its range lies above 255, the brightest level of 8-bit video".into()
    } else if rule.limit.excess(least).max(rule.limit.excess(most)) <= 0.0 {
        let threshold = rule.limit.threshold();
        let (least, most) = (super::rounded(least), super::rounded(most));
        format!("its value runs from {least} to {most} on this video, and never passes {threshold}")
    } else {
        return None;
    })
}

/// The least and the most that the rule can measure.
fn extent(rule: &Rule, layout: &Layout) -> (f64, f64) {
    let Measure::Level(level) = rule.measure else { return (0.0, 1.0) };
    let white = match layout.depth {
        Depth::U8 => f64::from(u8::MAX),
        Depth::U16 => f64::from(u16::MAX),
    };
    let most = if level.statistic == Statistic::Deviation { white / 2.0 } else { white };
    let thermal = layout.camera.thermal;
    (in_unit(level, thermal, 0.0), in_unit(level, thermal, most))
}
