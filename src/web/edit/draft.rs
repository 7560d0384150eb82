//! All that the API can change of a camera. A draft has no place for a source or a path.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::analyzer::rules::kind::{Limit, Quantity};
use crate::analyzer::rules::units::Thermal;
use crate::analyzer::rules::{self, listed};
use crate::analyzer::settings::CameraSettings;
use crate::model::record::Kind;
use crate::model::zone::Zone;
use crate::schema::{Invalid, Segment};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub zones: Vec<Shape>,
    pub masks: Vec<Shape>,
    #[serde(default)]
    pub lines: Vec<Shape>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub name: String,
    pub corners: Vec<[f64; 2]>,
}

/// A rule in plain numbers, however the file spells them. What is left out has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    pub limit: Side,
    pub threshold: f64,
    /// Of a level rule's threshold, or of a range rule's range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hysteresis: Option<f64>,
    pub hold: Option<f64>,
    pub release: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<f64>,
    /// Those of its kind.
    #[serde(flatten, deserialize_with = "deserialize_keys")]
    pub keys: Map<String, Value>,
}

fn deserialize_keys<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    let keys = Map::deserialize(from)?;
    match keys.keys().find(|key| !rules::KINDS.iter().any(|kind| kind.keys.contains_key(*key))) {
        Some(key) => Err(D::Error::custom(format!("unknown field `{key}`"))),
        None => Ok(normalise(keys.into())),
    }
}

/// Without nulls, and with 120 as 120.0, so that keys that mean the same are equal.
fn normalise(keys: Value) -> Map<String, Value> {
    fn floats(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(floats).collect(),
            _ => value.as_f64().map_or_else(|| value.clone(), Value::from),
        }
    }
    let keys = keys.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    keys.map(|(key, value)| (key.clone(), floats(value))).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Above,
    Below,
}

impl Draft {
    pub fn of(camera: &CameraSettings) -> Self {
        Self {
            zones: Shape::all(&camera.zones),
            masks: Shape::all(&camera.masks),
            lines: Shape::all(&camera.lines),
            rules: camera.rules.iter().map(|rule| Rule::of(rule, camera.thermal)).collect(),
        }
    }

    /// Changes whenever the draft does. It covers no secret, so it gives none away.
    pub fn revision(&self) -> String {
        let json = serde_json::to_vec(self).expect("a draft is plain data");
        BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(json)[..12])
    }

    /// `camera` with this draft's shapes and rules, checked as the config file's are.
    pub fn lay_over(&self, camera: &CameraSettings) -> Result<CameraSettings, Invalid> {
        for shapes in [&self.zones, &self.masks, &self.lines] {
            let mut names: Vec<_> = shapes.iter().map(|shape| &shape.name).collect();
            names.sort_unstable();
            if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("the name {:?} is used twice", twice[0]).into());
            }
        }
        let shapes =
            |all: &[Shape]| Value::from_iter(all.iter().map(|it| (&*it.name, json!(it.corners))));
        let rule = |rule: &Rule| {
            let keys = rule.spelled(camera.thermal.is_some()).into_iter();
            let mut keys =
                Map::from_iter(keys.filter_map(|(key, value)| Some((key.into(), value?))));
            // A key that its kind lacks is passed on, to be refused by its name.
            for (key, value) in &rule.keys {
                keys.entry(key).or_insert(value.to_string().into());
            }
            keys
        };
        let mut keys = json!({
            "zones": shapes(&self.zones),
            "masks": shapes(&self.masks),
            "lines": shapes(&self.lines),
            "rule": Vec::from_iter(self.rules.iter().map(rule)),
        });
        if let Some(Thermal { scale, offset }) = camera.thermal {
            keys["thermal"] = json!({ "scale": scale, "offset": offset });
        }
        let CameraSettings { zones, masks, lines, rules, .. } = CameraSettings::from_keys(&keys)
            .map_err(|invalid| match &invalid.path[..] {
                [Segment::Key(key), Segment::Index(at), ..] if key == "rule" => {
                    format!("rule {:?}: {invalid}", self.rules[*at].name).into()
                }
                _ => invalid,
            })?;
        Ok(CameraSettings { zones, masks, lines, rules, ..camera.clone() })
    }
}

impl Shape {
    pub fn all(zones: &[Zone]) -> Vec<Self> {
        let shape = |zone: &Zone| Self { name: zone.name.clone(), corners: zone.corners.clone() };
        zones.iter().map(shape).collect()
    }
}

impl Rule {
    pub fn of(rule: &rules::Rule, thermal: Option<Thermal>) -> Self {
        let mut keys = normalise(rule.measure.keys(thermal));
        Self {
            name: rule.name.clone(),
            kind: rule.measure.kind(),
            zone: rule.zone.clone(),
            limit: if matches!(rule.limit, Limit::Above(_)) { Side::Above } else { Side::Below },
            threshold: rule.limit.threshold(),
            unit: keys.shift_remove("unit").and_then(|unit| Some(unit.as_str()?.to_owned())),
            hysteresis: rule.hysteresis,
            hold: Some(rule.hold.as_secs_f64()),
            release: Some(rule.release.as_secs_f64()),
            report: rule.report.map(|it| it.as_secs_f64()),
            keys,
        }
    }

    /// What a new rule starts from: the defaults, and a guess for the keys that have none.
    pub fn starting_point(kind: Kind) -> Self {
        let example = listed(kind).unwrap_or(&rules::KINDS[0]).example.clone();
        Self::of(&rules::Rule::new(example), None)
    }

    pub fn limit_key(&self) -> &'static str {
        if self.limit == Side::Above { "above" } else { "below" }
    }

    /// Each key that it can have, as a config spells it, in the order in which a new rule is
    /// written. A `thermal` camera needs the unit of a number of counts spelt out.
    pub fn spelled(&self, thermal: bool) -> Vec<(&'static str, Option<Value>)> {
        let (listed, unit) =
            (listed(self.kind), self.unit.as_deref().or(thermal.then_some("counts")));
        let is_share = listed.is_none_or(|it| it.example.quantity() == Quantity::Share);
        let number =
            |it: f64| if it == f64::from(it as i32) { json!(it as i32) } else { json!(it) };
        let seconds = |seconds: f64| json!(format!("{seconds}s"));
        let own = listed.into_iter().flat_map(|it| &it.keys).map(|(key, schema)| {
            let spell = |value: &Value| {
                let ends = serde_json::from_value::<[f64; 2]>(value.clone()).ok();
                match (schema["x-control"].as_str(), value.as_f64(), ends, unit) {
                    (Some("seconds"), Some(time), ..) => seconds(time),
                    (Some("levels"), _, Some([low, high]), Some(unit)) => {
                        json!(format!("{low}..{high} {unit}"))
                    }
                    (_, _, Some([low, high]), _) => json!(format!("{low}..{high}")),
                    (_, plain, ..) => plain.map_or_else(|| value.clone(), number),
                }
            };
            (key.as_str(), self.keys.get(key).map(spell))
        });
        let threshold = match unit.filter(|_| !is_share) {
            Some(unit) => json!(format!("{} {unit}", self.threshold)),
            None => number(self.threshold),
        };
        let skippable_hold = listed
            .filter(|_| self.kind == Kind::Motion)
            .map(|it| it.example.defaults().1.as_secs_f64());
        let first = [
            ("name", Some(json!(self.name))),
            ("kind", Some(json!(self.kind))),
            ("zone", self.zone.clone().map(Value::from)),
        ];
        // Neither kind that tracks has a limit, and a crossing has no times either.
        let has_times = self.kind != Kind::Crossing;
        let has_limit = has_times && self.kind != Kind::Object;
        let last = [
            (self.limit_key(), has_limit.then_some(threshold)),
            ("hysteresis", self.hysteresis.map(number)),
            // Writing a motion rule's default `hold` into the file would turn its early starts off.
            (
                "hold",
                self.hold.filter(|&hold| has_times && Some(hold) != skippable_hold).map(seconds),
            ),
            ("release", self.release.filter(|_| has_times).map(seconds)),
            ("report", self.report.map(seconds)),
        ];
        first.into_iter().chain(own).chain(last).collect()
    }
}
