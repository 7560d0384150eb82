//! A camera's shapes and rules as the editor has them. A draft has no place for a source or a path.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::{Refused, tables};
use crate::analyzer::rules::kind::{Limit, Quantity};
use crate::analyzer::rules::units::{Thermal, Unit, split_unit};
use crate::analyzer::rules::{self, Measure, listed};
use crate::analyzer::settings::CameraSettings;
use crate::model::record::Kind;
use crate::model::zone::Zone;
use crate::schema::{Invalid, Segment, names, values};

const COUNTS: &str = "counts";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub zones: Vec<Shape>,
    pub masks: Vec<Shape>,
    #[serde(default)]
    pub lines: Vec<Shape>,
    pub rules: Vec<Rule>,
}

/// Which of the file's shapes or rules this is, whatever has become of its name and values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    /// Its place in its list, at the draft's revision.
    At(usize),
    New,
    #[default]
    #[serde(skip)]
    Unstated,
}

impl Id {
    pub fn is_unstated(&self) -> bool {
        *self == Self::Unstated
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    #[serde(default, skip_serializing_if = "Id::is_unstated")]
    pub id: Id,
    pub name: String,
    pub corners: Vec<[f64; 2]>,
}

/// A rule in plain numbers, however the file spells them. What is left out has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    #[serde(default, skip_serializing_if = "Id::is_unstated")]
    pub id: Id,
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
    /// `None` lets a motion rule start early, which no number does.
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

    /// With ids, and with the ranges in the unit that the camera's table, `typed`, has them in.
    pub fn to_edit(camera: &CameraSettings, typed: &Value) -> Self {
        let mut draft = Self::of(camera);
        for shapes in [&mut draft.zones, &mut draft.masks, &mut draft.lines] {
            shapes.iter_mut().enumerate().for_each(|(at, shape)| shape.id = Id::At(at));
        }
        draft.rules.iter_mut().enumerate().for_each(|(at, rule)| rule.id = Id::At(at));
        for (rule, typed) in draft.rules.iter_mut().zip(tables(&typed["rule"])) {
            if let Some((range, unit)) = typed["range"].as_str().and_then(temperatures) {
                (rule.keys["range"], rule.unit) = (range, Some(unit.to_owned()));
            }
        }
        draft
    }

    /// The degrees that its rules use, if any does.
    pub fn degrees(&self) -> Option<&str> {
        self.rules.iter().filter_map(|rule| rule.unit.as_deref()).find(|unit| *unit != COUNTS)
    }

    /// On a thermal camera, a number without a unit is in the degrees of its other rules.
    pub fn with_units(mut self, camera: &CameraSettings) -> Self {
        let degrees = self.degrees().or(Unit::Celsius.symbol()).map(str::to_owned);
        for rule in self.rules.iter_mut().filter(|it| camera.thermal.is_some() && it.has_levels()) {
            rule.unit = rule.unit.take().or(degrees.clone());
        }
        self
    }

    /// `camera` with this draft's shapes and rules, checked as the config file's are.
    pub fn lay_over(&self, camera: &CameraSettings) -> Result<CameraSettings, Refused> {
        for (kind, shapes) in [("zone", &self.zones), ("mask", &self.masks), ("line", &self.lines)]
        {
            let mut taken = names::UniqueNames::default();
            for shape in shapes {
                let name =
                    names::name(&shape.name).map_err(|cause| format!("a {kind}: {cause}"))?;
                if !taken.take(&name) {
                    return Err(format!("the name {name:?} is used twice").into());
                }
            }
        }
        let shapes =
            |all: &[Shape]| Value::from_iter(all.iter().map(|it| (&*it.name, json!(it.corners))));
        let rule = |rule: &Rule| {
            let keys = rule.spelled().into_iter();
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
        let CameraSettings { zones, masks, lines, rules, .. } =
            CameraSettings::from_keys(&keys).map_err(|invalid| self.explain(&invalid))?;
        Ok(CameraSettings { zones, masks, lines, rules, ..camera.clone() })
    }

    /// Names the draft's field in place of the file's key.
    fn explain(&self, invalid: &Invalid) -> Refused {
        let [Segment::Key(_), Segment::Index(at), rest @ ..] = &invalid.path[..] else {
            return invalid.to_string().into();
        };
        let field = match rest.first() {
            Some(Segment::Key(key)) if key == "above" || key == "below" => Some("threshold"),
            Some(Segment::Key(key)) => Some(key.as_str()),
            _ => None,
        };
        let (name, cause) = (&self.rules[*at].name, invalid.cause().to_owned());
        let key = field.map(|field| format!("`{field}`: ")).unwrap_or_default();
        let message = format!("rule {name:?}: {key}{cause}");
        Refused { error: message, rule: Some(*at), field: field.map(str::to_owned), cause }
    }
}

/// The ends and the unit of a range in degrees, unless a variable hides them.
fn temperatures(typed: &str) -> Option<(Value, &'static str)> {
    let (low, high) = values::ends(typed, "").ok()?;
    let [(low, low_unit), (high, high_unit)] = [low, high].map(split_unit);
    let end =
        |text: &str| if text.is_empty() { Some(None) } else { values::number(text).ok().map(Some) };
    Some((json!([end(low)?, end(high)?]), high_unit.or(low_unit)?.symbol()?))
}

impl Shape {
    pub fn all(zones: &[Zone]) -> Vec<Self> {
        let shape = |Zone { name, corners }| Self { id: Id::Unstated, name, corners };
        zones.iter().cloned().map(shape).collect()
    }
}

impl Rule {
    pub fn of(rule: &rules::Rule, thermal: Option<Thermal>) -> Self {
        let mut keys = normalise(rule.measure.keys(thermal));
        if let Measure::Range(range) = &rule.measure {
            let are_open =
                [range.thermal && *range.luma.start() == 0, *range.luma.end() == u16::MAX];
            (0..2).filter(|&end| are_open[end]).for_each(|end| keys["range"][end] = Value::Null);
        }
        let starts_early = matches!(&rule.measure, Measure::Motion(motion) if !motion.always_holds);
        let mut shown = Self {
            id: Id::Unstated,
            name: rule.name.clone(),
            kind: rule.measure.kind(),
            zone: rule.zone.clone(),
            limit: if matches!(rule.limit, Limit::Above(_)) { Side::Above } else { Side::Below },
            threshold: rule.limit.threshold(),
            unit: keys.shift_remove("unit").and_then(|unit| Some(unit.as_str()?.to_owned())),
            hysteresis: rule.hysteresis,
            hold: (!starts_early).then_some(rule.hold.as_secs_f64()),
            release: Some(rule.release.as_secs_f64()),
            report: rule.report.map(|it| it.as_secs_f64()),
            keys,
        };
        if thermal.is_some() && shown.has_levels() {
            shown.unit.get_or_insert(COUNTS.to_owned());
        }
        shown
    }

    fn has_levels(&self) -> bool {
        matches!(self.kind, Kind::Level | Kind::Range)
    }

    /// What a new rule starts from: the defaults, and a guess for the keys that have none.
    pub fn starting_point(kind: Kind) -> Self {
        let example = listed(kind).unwrap_or(&rules::KINDS[0]).example.clone();
        Self { id: Id::New, ..Self::of(&rules::Rule::new(example), None) }
    }

    /// The same for a thermal camera, in `degrees`.
    pub fn thermal_starting_point(kind: Kind, degrees: &str) -> Self {
        let mut rule = Self::starting_point(kind);
        let is_fahrenheit = Some(degrees) == Unit::Fahrenheit.symbol();
        let (warm, hot) = if is_fahrenheit { (140.0, 176.0) } else { (60.0, 80.0) };
        match kind {
            Kind::Level => (rule.keys["statistic"], rule.threshold) = ("maximum".into(), hot),
            Kind::Range => rule.keys["range"] = json!([warm, null]),
            _ => return rule,
        }
        Self { unit: Some(degrees.to_owned()), ..rule }
    }

    pub fn limit_key(&self) -> &'static str {
        if self.limit == Side::Above { "above" } else { "below" }
    }

    /// Each key that it can have, as a config spells it, in the order in which a new rule is
    /// written.
    pub fn spelled(&self) -> Vec<(&'static str, Option<Value>)> {
        let (listed, unit) = (listed(self.kind), self.unit.as_deref());
        let is_share = listed.is_none_or(|it| it.example.quantity() == Quantity::Share);
        let number =
            |it: f64| if it == f64::from(it as i32) { json!(it as i32) } else { json!(it) };
        let seconds = |seconds: f64| json!(format!("{seconds}s"));
        let own = listed.into_iter().flat_map(|it| &it.keys).map(|(key, schema)| {
            let spell = |value: &Value| {
                let ends = serde_json::from_value::<[Option<f64>; 2]>(value.clone()).ok();
                let ends =
                    ends.map(|ends| ends.map(|it| it.map_or(String::new(), |it| it.to_string())));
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
            ("hold", self.hold.filter(|_| has_times).map(seconds)),
            ("release", self.release.filter(|_| has_times).map(seconds)),
            ("report", self.report.map(seconds)),
        ];
        first.into_iter().chain(own).chain(last).collect()
    }
}
