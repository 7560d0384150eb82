//! Rules: the keys that all of them have, and the list of their kinds. A kind is one file.

mod arrivals;
pub mod crossing;
mod greyness;
pub mod kind;
pub mod level;
pub mod motion;
pub mod object;
pub mod range;
pub mod tracked;
pub mod units;

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::LazyLock;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value};

use self::kind::{Limit, RuleKind};
use self::units::Thermal;
use super::settings::CameraSettings;
use crate::model::record::Kind;
use crate::model::zone::Zone;
use crate::schema::types::{Delay, Name, Number, key_type};
use crate::schema::{self, Invalid, Node, names, values};

macro_rules! kinds {
    ($($kind:ident($settings:ty),)*) => {
        /// The kind of a rule, with that kind's settings.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Measure {
            $($kind($settings),)*
        }

        impl Measure {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* }
            }
        }

        impl Deref for Measure {
            type Target = dyn RuleKind;

            fn deref(&self) -> &Self::Target {
                match self { $(Self::$kind(settings) => settings,)* }
            }
        }

        pub static KINDS: LazyLock<Vec<Listed>> = LazyLock::new(|| vec![$(Listed {
            example: Measure::$kind(<$settings>::example()),
            keys: schema::of::<<$settings as RuleKind>::Keys>()["properties"].as_object().cloned().unwrap_or_default(),
            read: |rule, thermal| <$settings>::read(rule, thermal).map(Measure::$kind),
        },)*]);
    };
}

kinds! {
    Motion(motion::Motion),
    Range(range::PixelRange),
    Level(level::Level),
    Object(object::Object),
    Crossing(crossing::Crossing),
}

pub struct Listed {
    pub example: Measure,
    /// The schema of each key that only this kind has.
    pub keys: Map<String, Value>,
    read: fn(&Node, Option<Thermal>) -> Result<Measure, Invalid>,
}

/// `None` for scene change and the health checks.
pub fn listed(kind: Kind) -> Option<&'static Listed> {
    KINDS.iter().find(|listed| listed.example.kind() == kind)
}

fn kind_named(text: &str) -> Result<&'static Listed, Invalid> {
    values::choice(text, &Vec::from_iter(KINDS.iter().map(|it| (it.example.kind().as_str(), it))))
}

key_type!(KindName: &'static Listed = kind_named, {
    "type": "string",
    "examples": Vec::from_iter(KINDS.iter().map(|listed| listed.example.kind())),
});

key_type!(Interval: seconds in Duration::from_secs(1)..=values::DAY);

#[derive(Deserialize, JsonSchema)]
struct Keys {
    /// Unique within its camera. The default is the kind.
    #[serde(default, with = "Name")]
    name: Option<String>,
    #[serde(with = "KindName")]
    kind: &'static Listed,
    /// One of the camera's zones. The default is the whole picture.
    #[serde(default, with = "Name")]
    zone: Option<String>,
    /// The rule fires while its value is above this.
    #[schemars(with = "Option<Number>")]
    above: Option<Value>,
    /// The rule fires while its value is below this.
    #[schemars(with = "Option<Number>")]
    below: Option<Value>,
    /// How far the value must come back within the limit for an event to end.
    #[schemars(with = "Option<Number>")]
    hysteresis: Option<Value>,
    /// How long the condition must hold before an event starts.
    #[serde(default, with = "Delay")]
    hold: Option<Duration>,
    /// How long it must be gone before the event ends.
    #[serde(default, with = "Delay")]
    release: Option<Duration>,
    /// Give a `value` record for each interval of this length.
    #[serde(default, with = "Interval")]
    report: Option<Duration>,
}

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
    /// The interval of its `value` records.
    pub report: Option<Duration>,
}

impl Rule {
    /// The rule for `measure` with every default, named after its kind.
    pub fn new(measure: Measure) -> Self {
        let ((above, hold, release), name) = (measure.defaults(), measure.kind().as_str().into());
        Self {
            name,
            zone: None,
            measure,
            limit: Limit::Above(above),
            hysteresis: None,
            report: None,
            hold,
            release,
        }
    }

    pub fn needs_model(&self) -> bool {
        self.measure.labels().is_some_and(|labels| !labels.is_empty())
    }

    /// `camera` has its zones, lines and thermal scale already.
    pub fn read(table: &Node, camera: &CameraSettings) -> Result<Self, Invalid> {
        let keys: Keys = table.read()?;
        for field in table.entries().iter().filter(|it| !keys.kind.keys.contains_key(it.key())) {
            if let Some(owner) = KINDS.iter().find(|owner| owner.keys.contains_key(field.key())) {
                let [owner, kind] = [owner, keys.kind].map(|it| it.example.kind().as_str());
                return Err(field.error(format!("this is for {owner} rules, not for {kind} rules")));
            }
        }
        if keys.above.is_some() && keys.below.is_some() {
            return Err(table.at("below").error("give either this or `above`"));
        }
        let mut default = Self::new((keys.kind.read)(table, camera.thermal)?);
        if let Measure::Crossing(crossing) = &mut default.measure {
            crossing.line = table.at("line").parse(|name| shape(name, "line", &camera.lines))?;
        }
        let limit = |key| table.at(key).parse(|text| default.measure.limit(text, key));
        let hysteresis = |_| table.at("hysteresis").parse(|text| default.measure.hysteresis(text));
        Ok(Self {
            zone: keys
                .zone
                .map(|_| table.at("zone").parse(|name| shape(name, "zone", &camera.zones)))
                .transpose()?,
            limit: match (keys.above, keys.below) {
                (Some(_), _) => Limit::Above(limit("above")?),
                (_, Some(_)) => Limit::Below(limit("below")?),
                _ => default.limit,
            },
            hysteresis: keys.hysteresis.map(hysteresis).transpose()?,
            name: keys.name.unwrap_or(default.name),
            hold: keys.hold.unwrap_or(default.hold),
            release: keys.release.unwrap_or(default.release),
            report: keys.report,
            measure: default.measure,
        })
    }
}

impl JsonSchema for Rule {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Keys::json_schema(generator);
        if let Some(Value::Object(keys)) = schema.get_mut("properties") {
            keys.extend(KINDS.iter().flat_map(|listed| listed.keys.clone()));
        }
        schema
    }
}

/// `what` is `zone` or `line`.
fn shape(name: &str, what: &str, zones: &[Zone]) -> Result<String, Invalid> {
    let known: Vec<&str> = zones.iter().map(|zone| zone.name.as_str()).collect();
    let alike: Vec<_> = known.iter().filter(|z| z.to_lowercase() == name.to_lowercase()).collect();
    match alike[..] {
        _ if known.contains(&name) => Ok(name.to_owned()),
        [only] => Ok((*only).to_owned()),
        _ => {
            Err(format!("no such {what} in [camera.{what}s]; {}", names::suggest(name, &known))
                .into())
        }
    }
}
