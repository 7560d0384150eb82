//! How a draft's values are written in TOML.

use toml_edit::{Array, Value};

use super::draft::{Rule, Shape, Side};
use crate::model::record::Kind;

/// Each key that a rule can have, in the order in which a new rule is written. A `thermal` camera
/// needs the unit of a number of counts spelt out.
pub fn keys(rule: &Rule, thermal: bool) -> [(&'static str, Option<Value>); 13] {
    let unit = rule.unit.as_deref().or(thermal.then_some("counts"));
    let threshold = match unit.filter(|_| rule.kind == Kind::Level) {
        Some(unit) => text(&format!("{} {unit}", rule.threshold)),
        None => number(rule.threshold),
    };
    let span = |[low, high]: [f64; 2], unit: Option<&str>| {
        text(format!("{low}..{high} {}", unit.unwrap_or_default()).trim_end())
    };
    let seconds = |seconds: f64| text(&format!("{seconds}s"));
    [
        ("name", Some(text(&rule.name))),
        ("kind", Some(text(rule.kind.as_str()))),
        ("zone", rule.zone.as_deref().map(text)),
        ("sensitivity", rule.sensitivity.map(number)),
        ("absorb", rule.absorb.map(seconds)),
        ("range", rule.range.map(|range| span(range, unit))),
        ("hue", rule.hue.map(|hue| span(hue, None))),
        ("saturation", rule.saturation.map(|saturation| span(saturation, None))),
        ("statistic", rule.statistic.as_deref().map(text)),
        (limit_key(rule), Some(threshold)),
        ("hysteresis", rule.hysteresis.map(number)),
        ("hold", rule.hold.map(seconds)),
        ("release", rule.release.map(seconds)),
    ]
}

pub fn limit_key(rule: &Rule) -> &'static str {
    match rule.limit {
        Side::Above => "above",
        Side::Below => "below",
    }
}

pub fn corners(shape: &Shape) -> Value {
    Array::from_iter(shape.corners.iter().map(|&corner| Array::from_iter(corner))).into()
}

/// The only way in for text. It doubles each dollar, so that none can open a `${VARIABLE}`.
fn text(text: &str) -> Value {
    text.replace('$', "$$").into()
}

fn number(number: f64) -> Value {
    if number == f64::from(number as i32) { (number as i64).into() } else { number.into() }
}
