//! How one camera's frames are analysed, and the keys that say so.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Model;
use super::objects::labels;
use super::rules::motion::Motion;
use super::rules::units::Thermal;
use super::rules::{Measure, Rule};
use crate::model::geometry::{MAX_PIXELS, MAX_SIDE, Size};
use crate::model::health::HealthSettings;
use crate::model::record::Kind;
use crate::model::zone::{Line, Zone};
use crate::schema::types::{Name, key_type};
use crate::schema::values::{self, within};
use crate::schema::{self, Context, Invalid, Node, limits, names};

const DEFAULT_LONGER_SIDE: u32 = 640;
const CHECKS: [Kind; 6] =
    [Kind::Covered, Kind::Blurred, Kind::Moved, Kind::Dark, Kind::Bright, Kind::Frozen];

key_type!(BackendKey: BackendChoice, one of
    "auto" => BackendChoice::Auto, "cuda" => BackendChoice::Cuda, "cpu" => BackendChoice::Cpu);
key_type!(SizeKey: AnalysisSize = size, { "type": "string", "examples": ["640x360", "source"] });
key_type!(Tile: u32 = tile, { "type": ["integer", "string"] });
key_type!(Checks: () = |_| Ok(()), {
    "type": ["boolean", "string", "array", "object"],
    "items": { "type": "string", "examples": CHECKS },
    "properties": BTreeMap::from(CHECKS.map(|it| (it.as_str(), serde_json::json!({ "type": ["boolean", "string"] })))),
});
key_type!(Polygons: () = |_| Ok(()), {
    "type": "object",
    "maxProperties": limits::ZONES,
    "additionalProperties": {
        "maxItems": limits::POINTS,
        "x-items": "points",
        "examples": [[[0.1, 0.5], [0.6, 0.5], [0.7, 1.0]]],
    },
});

key_type!(Lines: () = |_| Ok(()), {
    "type": "object",
    "maxProperties": limits::LINES,
    "additionalProperties": { "maxItems": 4, "x-items": "points", "examples": [[[0.5, 0.0], [0.5, 1.0]]] },
});

/// Where the pixels are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    /// On the GPU if there is one that works.
    #[default]
    Auto,
    /// On the GPU, or not at all.
    Cuda,
    /// With SIMD.
    Cpu,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CameraSettings {
    /// Stands in every record, so it is unique and never holds credentials.
    #[serde(with = "Name")]
    pub name: String,
    /// The analysis size. By default the longer side is at most 640.
    #[serde(with = "SizeKey")]
    pub size: AnalysisSize,
    /// The side of a tile: an even number from 4 to 128, and 16 by default.
    #[serde(with = "Tile")]
    pub tile: u32,
    /// Turns the counts of 16-bit video into degrees.
    pub thermal: Option<Thermal>,
    #[serde(skip)]
    pub zones: Vec<Zone>,
    #[serde(skip)]
    pub masks: Vec<Zone>,
    #[serde(skip)]
    pub lines: Vec<Line>,
    #[serde(skip)]
    pub rules: Vec<Rule>,
    #[serde(skip)]
    pub health: HealthSettings,
    /// Takes the place of the analyzer's model.
    #[serde(skip)]
    pub model: Option<Model>,
    /// These give `tiles` and `tracks` records, whatever the analyzer's options say.
    #[serde(skip)]
    pub writes_tiles: bool,
    #[serde(skip)]
    pub writes_tracks: bool,
    /// Each frame comes back with its observation, to be drawn on.
    #[serde(skip)]
    pub keeps_frames: bool,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys {
    #[serde(flatten)]
    plain: CameraSettings,
    /// Whether the health checks are on, a list of those that are, or changes to the usual.
    health: Option<Checks>,
    /// Named polygons that rules look at. Their corners run from 0 to 1.
    zones: Option<Polygons>,
    /// Named polygons that no rule and no health check looks at.
    masks: Option<Polygons>,
    /// Named pairs of points that crossing rules count at.
    lines: Option<Lines>,
    /// The default is one motion rule over the whole picture.
    #[schemars(length(max = limits::RULES))]
    rule: Option<Vec<Rule>>,
}

/// Motion over the whole picture and the usual health checks.
impl Default for CameraSettings {
    fn default() -> Self {
        Self {
            name: "camera".into(),
            size: AnalysisSize::Default,
            tile: 16,
            zones: Vec::new(),
            masks: Vec::new(),
            lines: Vec::new(),
            rules: vec![Rule::new(Measure::Motion(Motion::default()))],
            health: HealthSettings::default(),
            thermal: None,
            model: None,
            writes_tiles: false,
            writes_tracks: false,
            keeps_frames: false,
        }
    }
}

impl CameraSettings {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// From keys that come from no file, so that they can name no variable.
    pub fn from_keys(keys: &Value) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Keys>);
        let context = Context::literal(keys);
        Self::read(&context.root(&context.root(keys).check(&SCHEMA)?))
    }

    pub fn read(table: &Node) -> Result<Self, Invalid> {
        let mut camera = Self {
            zones: shapes(&table.at("zones"), polygon)?,
            masks: shapes(&table.at("masks"), polygon)?,
            lines: shapes(&table.at("lines"), line)?,
            health: table.get("health").as_ref().map(health).transpose()?.unwrap_or_default(),
            ..table.read()?
        };
        if let Some(rules) = table.get("rule") {
            camera.rules.clear();
            for table in rules.items() {
                let rule = Rule::read(&table, &camera)?;
                if camera.rules.iter().any(|other| other.name == rule.name) {
                    let name = names::quoted(&rule.name);
                    return Err(table.table_error(format!(
                        "two rules are called {name}; give each its `name`"
                    )));
                }
                camera.rules.push(rule);
            }
        }
        Ok(camera)
    }

    /// The zone that `rule` names, or `None` for the whole picture.
    pub fn zone_of(&self, rule: &Rule) -> Option<&Zone> {
        self.zones.iter().find(|zone| Some(&zone.name) == rule.zone.as_ref())
    }

    /// The two ends of the line of that name.
    pub fn line(&self, name: &str) -> Option<[[f64; 2]; 2]> {
        self.lines.iter().find(|line| line.name == name)?.corners[..].try_into().ok()
    }

    /// The labels of each rule that tracks.
    fn label_lists(&self) -> impl Iterator<Item = &[String]> {
        self.rules.iter().filter_map(|rule| rule.measure.labels())
    }

    pub fn needs_model(&self) -> bool {
        self.rules.iter().any(Rule::needs_model)
    }

    /// Whether a rule tracks whatever moves.
    pub fn follows_patches(&self) -> bool {
        self.label_lists().any(<[String]>::is_empty)
    }

    /// The first rule's word for a track of this class, if any rule has one.
    pub fn label_for(&self, class: Option<&str>) -> Option<&str> {
        self.label_lists().find_map(|list| labels::label_for(list, class))
    }

    /// The name in records of a health check or of scene change: its kind, unless one of the
    /// user's rules is called that.
    pub fn check_name(&self, kind: Kind) -> String {
        let mut name = kind.as_str().to_owned();
        while self.rules.iter().any(|rule| rule.name == name) {
            name.insert_str(0, "health_");
        }
        name
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AnalysisSize {
    /// Longer side 640, shape kept, even, never enlarged.
    #[default]
    Default,
    Source,
    Exact(Size),
}

impl AnalysisSize {
    /// The size at which upright frames of `source` are analysed.
    pub fn of(self, source: Size) -> Size {
        match self {
            Self::Exact(size) => size,
            Self::Source => source,
            Self::Default => {
                let longer = source.width.max(source.height);
                let side = |side: u32| match longer > DEFAULT_LONGER_SIDE {
                    true => (side * DEFAULT_LONGER_SIDE + longer) / (2 * longer) * 2,
                    false => side & !1,
                };
                let fit = |length: u32| side(length).max(2).min(length);
                Size::new(fit(source.width), fit(source.height))
            }
        }
    }
}

fn size(text: &str) -> Result<AnalysisSize, Invalid> {
    if text.trim().eq_ignore_ascii_case("source") {
        return Ok(AnalysisSize::Source);
    }
    let side = |text: &str| text.trim().parse::<u64>().ok().filter(|&side| side > 0);
    let (width, height) = (text.split_once(['x', 'X', '×']))
        .and_then(|(width, height)| side(width).zip(side(height)))
        .ok_or("expected a width and a height such as 640x360, or `source`")?;
    if width.max(height) > u64::from(MAX_SIDE) || width * height > MAX_PIXELS as u64 {
        return Err(format!("the limit is {MAX_SIDE} a side and {MAX_PIXELS} pixels in all").into());
    }
    Ok(AnalysisSize::Exact(Size::new(width as u32, height as u32)))
}

fn tile(text: &str) -> Result<u32, Invalid> {
    let side = within(text, 4.0..=128.0).ok().filter(|side| side % 2.0 == 0.0);
    side.map(|side| side as u32).ok_or_else(|| "expected an even number from 4 to 128".into())
}

fn health(field: &Node) -> Result<HealthSettings, Invalid> {
    let mut kinds = HealthSettings::default().kinds;
    let words = CHECKS.map(|kind| (kind.as_str(), kind));
    match field.value {
        Value::Array(_) => {
            let listed =
                field.items().into_iter().map(|it| it.parse(|text| values::choice(text, &words)));
            kinds = listed.collect::<Result<_, _>>()?;
        }
        Value::Object(_) => {
            for (kind, switch) in
                CHECKS.iter().filter_map(|it| Some((*it, field.get(it.as_str())?)))
            {
                kinds.retain(|other| *other != kind);
                kinds.extend(switch.parse(values::switch)?.then_some(kind));
            }
        }
        _ => {
            let cause = "expected true, false, a list of checks, or { frozen = true }";
            if !field.parse(|text| values::switch(text).map_err(|_| cause.into()))? {
                kinds.clear();
            }
        }
    }
    Ok(HealthSettings { kinds: CHECKS.into_iter().filter(|kind| kinds.contains(kind)).collect() })
}

type Corners = Result<Vec<[f64; 2]>, Invalid>;

fn shapes(table: &Node, read: fn(&Node) -> Corners) -> Result<Vec<Zone>, Invalid> {
    let mut zones: Vec<Zone> = Vec::new();
    for field in table.entries() {
        let name = names::name(field.key()).map_err(|cause| field.error(cause))?;
        if zones.iter().any(|zone| zone.name == name) {
            return Err(field.error("this name is used twice"));
        }
        zones.push(Zone { name, corners: read(&field)? });
    }
    Ok(zones)
}

fn points(field: &Node) -> Corners {
    match field.value {
        Value::Array(_) => field.items().iter().map(point).collect(),
        Value::Object(_) => Err(field.error("expected points: [[x, y], …]")),
        _ => field.parse(flat_list),
    }
}

fn line(field: &Node) -> Corners {
    match points(field)?[..] {
        [from, to] if from != to => Ok(vec![from, to]),
        _ => Err(field.error("a line needs two different points: [[x, y], [x, y]]")),
    }
}

fn polygon(field: &Node) -> Corners {
    let corners = points(field)?;
    let (count, limit) = (corners.len(), limits::POINTS);
    if count > limit {
        Err(field.error(format!("there are {count} points, and the limit is {limit}")))
    } else if count < 3 {
        Err(field.error("a polygon needs at least 3 points"))
    } else if is_flat(&corners) {
        Err(field.error("the points lie on one line, so they enclose nothing"))
    } else {
        Ok(corners)
    }
}

fn point(field: &Node) -> Result<[f64; 2], Invalid> {
    match &field.items()[..] {
        [x, y] => Ok([x.parse(coordinate)?, y.parse(coordinate)?]),
        _ => Err(field.error("expected each point as [x, y]")),
    }
}

/// Frigate's form: `x1,y1,x2,y2,…`.
fn flat_list(text: &str) -> Result<Vec<[f64; 2]>, Invalid> {
    let numbers = text.trim_end_matches(',').split(',').map(coordinate);
    let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
    match numbers.as_chunks() {
        (corners, []) => Ok(corners.to_vec()),
        _ => Err("the last point has an x and no y".into()),
    }
}

fn coordinate(text: &str) -> Result<f64, Invalid> {
    let cause = "coordinates run from 0 to 1; divide pixels by the picture's width and height";
    Some(values::number(text)?).filter(|n| (0.0..=1.0).contains(n)).ok_or_else(|| cause.into())
}

fn is_flat(corners: &[[f64; 2]]) -> bool {
    let [x, y] = corners[0];
    let Some([ax, ay]) = corners.iter().find(|&&corner| corner != [x, y]) else { return true };
    corners.iter().all(|[bx, by]| ((ax - x) * (by - y) - (ay - y) * (bx - x)).abs() < 1e-12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_size_keeps_the_shape_is_even_and_never_enlarges() {
        for ((width, height), expected) in [
            ((1920, 1080), (640, 360)),
            ((1920, 1088), (640, 362)),
            ((1080, 1920), (360, 640)),
            ((321, 241), (320, 240)),
            ((4000, 3), (640, 2)),
            ((1, 1), (1, 1)),
        ] {
            let size = AnalysisSize::Default.of(Size::new(width, height));
            assert_eq!((size.width, size.height), expected);
        }
    }
}
