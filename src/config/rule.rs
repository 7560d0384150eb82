//! Reads `[[camera.rule]]`.

use std::time::Duration;

use super::document::Table;
use super::values::{self, DAY};
use super::{limits, names};
use crate::model::camera::CameraSettings;
use crate::model::error::Error;
use crate::model::motion::Motion;
use crate::model::record::Kind;
use crate::model::rule::{
    Colour, Level, Limit, Measure, PixelRange, Rule, Statistic, Thermal, Unit,
};
use crate::model::zone::Zone;

const COMMON_KEYS: &[&str] =
    &["name", "kind", "zone", "above", "below", "hysteresis", "hold", "release"];
const KINDS: &[(&str, Kind)] =
    &[("motion", Kind::Motion), ("range", Kind::Range), ("level", Kind::Level)];
const KIND_KEYS: &[(&str, Kind)] = &[
    ("sensitivity", Kind::Motion),
    ("absorb", Kind::Motion),
    ("range", Kind::Range),
    ("hue", Kind::Range),
    ("saturation", Kind::Range),
    ("statistic", Kind::Level),
];
/// A pixel that is almost grey has a hue too, but only by chance.
const LEAST_SATURATION_OF_A_HUE: f64 = 0.2;

/// `camera` has its zones and its thermal scale.
pub fn read_all(table: &Table, camera: &CameraSettings) -> Result<Vec<Rule>, Error> {
    let mut rules: Vec<Rule> = Vec::new();
    for table in table.tables("rule", limits::RULES)? {
        let rule = read(&table, camera)?;
        if rules.iter().any(|other| other.name == rule.name) {
            let name = names::quoted(&rule.name);
            return Err(table.error(format!("two rules are called {name}; give each its `name`")));
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn read(table: &Table, camera: &CameraSettings) -> Result<Rule, Error> {
    let kind_keys = KIND_KEYS.iter().map(|(key, _)| key);
    table.only(&Vec::from_iter(COMMON_KEYS.iter().chain(kind_keys).copied()))?;
    let kind = table.require("kind")?.parse(|text| values::choice(text, KINDS))?;
    for (key, owner) in KIND_KEYS.iter().filter(|(_, owner)| *owner != kind) {
        if let Some(field) = table.get(key) {
            let (owner, kind) = (owner.as_str(), kind.as_str());
            return Err(field.error(format!("this is for {owner} rules, not for {kind} rules")));
        }
    }
    let limit_field = match (table.get("above"), table.get("below")) {
        (Some(_), Some(below)) => return Err(below.error("give either this or `above`")),
        (above, below) => above.or(below),
    };
    let (measure, limit) = match kind {
        Kind::Level => {
            let statistic = table.require("statistic")?.parse(statistic)?;
            let field =
                limit_field.ok_or_else(|| table.error("this rule needs `above` or `below`"))?;
            let (limit, unit) = field.parse(|text| level(text, camera.thermal))?;
            (Measure::Level(Level { statistic, unit }), Some(limit))
        }
        _ => {
            let measure = match kind {
                Kind::Motion => Measure::Motion(motion(table)?),
                _ => Measure::Range(pixel_range(table, camera.thermal)?),
            };
            let share = limit_field.map(|field| field.parse(|text| share(text, field.key)));
            (measure, share.transpose()?)
        }
    };
    let default = Rule::new(measure);
    let time = |key| table.parse(key, |text| values::duration(text, Duration::ZERO..=7 * DAY));
    Ok(Rule {
        name: table.parse("name", names::name)?.unwrap_or(default.name),
        zone: table.parse("zone", |name| zone(name, &camera.zones))?,
        limit: match limit {
            Some(limit) if table.get("above").is_some() => Limit::Above(limit),
            Some(limit) => Limit::Below(limit),
            None => default.limit,
        },
        hysteresis: table.parse("hysteresis", |text| hysteresis(text, &default.measure))?,
        hold: time("hold")?.unwrap_or(default.hold),
        release: time("release")?.unwrap_or(default.release),
        measure: default.measure,
    })
}

fn zone(name: &str, zones: &[Zone]) -> Result<String, String> {
    let known: Vec<&str> = zones.iter().map(|zone| zone.name.as_str()).collect();
    let alike: Vec<_> = known.iter().filter(|z| z.to_lowercase() == name.to_lowercase()).collect();
    match alike[..] {
        _ if known.contains(&name) => Ok(name.to_owned()),
        [only] => Ok((*only).to_owned()),
        _ => Err(format!("no such zone in [camera.zones]; {}", names::suggest(name, &known))),
    }
}

fn share(text: &str, key: &str) -> Result<f64, String> {
    if split_unit(text).1.is_some() {
        return Err("this rule's limit is a share of its zone; a temperature goes in `range`, or \
                    in a rule of kind `level`"
            .into());
    }
    match (key, values::share(text)?) {
        ("above", 1.0) => Err("no share is above 1, so the rule could never fire".into()),
        ("below", 0.0) => Err("no share is below 0, so the rule could never fire".into()),
        (_, share) => Ok(share),
    }
}

/// A difference, in the unit of the rule's limit.
fn hysteresis(text: &str, measure: &Measure) -> Result<f64, String> {
    match (measure, split_unit(text)) {
        (Measure::Level(level), (_, Some(unit))) if unit != level.unit => {
            Err("give it in the unit of the rule's limit".into())
        }
        (Measure::Level(_), (number, _)) => values::within(number, 0.0..=u16::MAX.into()),
        _ => values::share(text),
    }
}

fn motion(table: &Table) -> Result<Motion, Error> {
    let default = Motion::default();
    let absorb = |text: &str| values::duration(text, Duration::from_secs(1)..=DAY);
    Ok(Motion {
        sensitivity: table.parse("sensitivity", values::share)?.unwrap_or(default.sensitivity),
        absorb: table.parse("absorb", absorb)?.unwrap_or(default.absorb),
    })
}

fn statistic(text: &str) -> Result<Statistic, String> {
    use Statistic::{Deviation, Maximum, Mean, Minimum};
    let words =
        [("mean", Mean), ("deviation", Deviation), ("minimum", Minimum), ("maximum", Maximum)];
    values::choice(text, &[("min", Minimum), ("max", Maximum)])
        .or_else(|_| values::choice(text, &words))
}

fn pixel_range(table: &Table, thermal: Option<Thermal>) -> Result<PixelRange, Error> {
    let hue = table.parse("hue", |text| {
        let (from, to) = values::ends(text, "340..20")?;
        let degrees = |end: &str| values::within(end.trim_end_matches('°'), 0.0..=360.0);
        Ok([degrees(from)?, degrees(to)?])
    })?;
    let saturation = table.parse("saturation", |text| {
        values::range(values::ends(text, "0.4..1")?, 0.0..=1.0, values::share)
    })?;
    let colour = (hue.is_some() || saturation.is_some()).then(|| Colour {
        hue: hue.unwrap_or([0.0, 360.0]),
        saturation: saturation.unwrap_or(LEAST_SATURATION_OF_A_HUE..=1.0),
    });
    match table.parse("range", |text| luma(text, thermal))? {
        Some(range) => Ok(PixelRange { colour, ..range }),
        None if colour.is_some() => Ok(PixelRange { luma: 0..=255, thermal: false, colour }),
        None => Err(table.error("this rule needs `range`, `hue` or `saturation`")),
    }
}

fn luma(text: &str, thermal: Option<Thermal>) -> Result<PixelRange, String> {
    let (low, high) = values::ends(text, "200..255")?;
    let ((low, low_unit), (high, high_unit)) = (split_unit(low), split_unit(high));
    if low_unit.zip(high_unit).is_some_and(|(low, high)| low != high) {
        return Err("give both ends in one unit".into());
    }
    let (unit, Some(thermal)) = (checked_unit(high_unit.or(low_unit), thermal)?, thermal) else {
        let luma = values::levels(&format!("{low}..{high}"))?;
        return Ok(PixelRange { luma, thermal: false, colour: None });
    };
    let counts = values::range((low, high), f64::MIN..=f64::MAX, |end| {
        Ok(to_counts(values::number(end)?, unit, thermal))
    })?;
    // Both ends count, so the error of the division must not push one past a whole count.
    let first = (counts.start() - 1e-6).ceil().max(0.0);
    let last = (counts.end() + 1e-6).floor().min(u16::MAX.into());
    if first > last {
        return Err(format!("no pixel can lie in this range; {}", span(thermal)));
    }
    Ok(PixelRange { luma: first as u16..=last as u16, thermal: unit != Unit::Raw, colour: None })
}

fn level(text: &str, thermal: Option<Thermal>) -> Result<(f64, Unit), String> {
    let (number, unit) = split_unit(text);
    match checked_unit(unit, thermal)? {
        Unit::Raw => Ok((values::within(number, 0.0..=u16::MAX.into())?, Unit::Raw)),
        unit => Ok((values::number(number)?, unit)),
    }
}

fn split_unit(text: &str) -> (&str, Option<Unit>) {
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || " °℃℉".contains(c));
    let word = text[number.len()..].to_lowercase().replace([' ', '°', 'º'], "");
    match word.trim_start_matches("deg") {
        "c" | "℃" | "celsius" => (number, Some(Unit::Celsius)),
        "f" | "℉" | "fahrenheit" => (number, Some(Unit::Fahrenheit)),
        "counts" => (number, Some(Unit::Raw)),
        _ => (text, None),
    }
}

/// On a thermal camera a bare 80 could be degrees or counts, and guessing would hide a fire.
fn checked_unit(unit: Option<Unit>, thermal: Option<Thermal>) -> Result<Unit, String> {
    match (unit, thermal) {
        (None, Some(_)) => Err("on a thermal camera, give the unit: °C, °F or counts".into()),
        (Some(Unit::Celsius | Unit::Fahrenheit), None) => Err("degrees need the camera's scale, \
             such as `thermal = { scale = 0.01, offset = -273.15 }` for hundredths of a kelvin"
            .into()),
        (unit, _) => Ok(unit.unwrap_or(Unit::Raw)),
    }
}

fn to_counts(value: f64, unit: Unit, thermal: Thermal) -> f64 {
    match unit {
        Unit::Raw => value,
        Unit::Celsius => (value - thermal.offset) / thermal.scale,
        Unit::Fahrenheit => to_counts((value - 32.0) / 1.8, Unit::Celsius, thermal),
    }
}

fn span(thermal: Thermal) -> String {
    let (least, most) = (thermal.celsius(0.0), thermal.celsius(u16::MAX.into()));
    format!("the camera measures {least:.2} to {most:.2} °C in steps of {}", thermal.scale)
}
