//! Which records a webhook or an alert wants: `cameras`, `rules`, `kinds` and `labels`.

use std::sync::Arc;

use schemars::JsonSchema;

use crate::analyzer::rules::KINDS;
use crate::capture::settings::CameraConfig;
use crate::model::record::{Kind, Record};
use crate::schema::types::key_type;
use crate::schema::{Invalid, Node, limits, names, values};
use crate::status::event_sources;

pub const HEALTH: [Kind; 6] =
    [Kind::Covered, Kind::Blurred, Kind::Moved, Kind::Dark, Kind::Bright, Kind::Frozen];
/// The reasons of the notices that are trouble.
pub const NOTICES: [&str; 2] = ["rule_inactive", "evidence_lost"];
/// The kind of a camera's going and of its return.
const OFFLINE: &str = "offline";

key_type!(Words: String = names::name, {
    "type": ["array", "string", "number"],
    "items": { "type": ["string", "number"] },
    "maxItems": limits::LIST_ITEMS,
});

/// The items of a key of the type [`Words`], which may also be one word without brackets.
pub fn words<'a>(table: &Node<'a>, key: &str) -> Result<Vec<Node<'a>>, Invalid> {
    let Some(field) = table.get(key) else { return Ok(Vec::new()) };
    match field.value.as_array() {
        Some(items) if items.is_empty() => Err(field.error("the list is empty; fill or remove it")),
        Some(_) => Ok(field.items()),
        None => Ok(vec![field]),
    }
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys {
    /// Only these cameras.
    cameras: Option<Words>,
    /// Only these rules and health checks.
    rules: Option<Words>,
    /// Only these kinds of event or trouble, such as `motion`, `covered` or `offline`.
    kinds: Option<Words>,
    /// Only objects with these labels.
    labels: Option<Words>,
}

/// An empty list lets everything pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub cameras: Vec<String>,
    pub rules: Vec<String>,
    pub kinds: Vec<String>,
    pub labels: Vec<String>,
}

impl Filter {
    /// Every name must exist, since a misspelt one would silence its destination.
    pub fn read(table: &Node, cameras: &[Arc<CameraConfig>]) -> Result<Self, Invalid> {
        let known = Vec::from_iter(cameras.iter().map(|camera| camera.name.clone()));
        let chosen = among(table, "cameras", "no such camera", &known)?;
        let cameras = || cameras.iter().filter(|camera| allows(&chosen, Some(&camera.name)));
        let rules = sorted(cameras().flat_map(|it| event_sources(it)).map(|(name, _)| name));
        let labels = cameras().flat_map(|camera| &camera.rules);
        let labels = sorted(labels.flat_map(|it| it.measure.labels().unwrap_or_default()).cloned());
        let labels = match table.get("labels") {
            // The rule may be still to come: it is drawn on the page of a running node.
            Some(_) if labels.is_empty() => {
                log::warn!("{}: `labels` is set, but no rule looks for objects", table.key());
                let items = words(table, "labels")?;
                let label = |item: &Node| item.parse(|text| Words::parse(&text.to_lowercase()));
                items.iter().map(label).collect::<Result<_, _>>()?
            }
            _ => among(table, "labels", "no rule of these cameras has this label", &labels)?,
        };
        let kinds = words(table, "kinds")?.into_iter().map(|item| item.parse(kinds_named));
        Ok(Self {
            rules: among(table, "rules", "these cameras have no such rule", &rules)?,
            kinds: kinds.collect::<Result<Vec<_>, _>>()?.concat(),
            cameras: chosen,
            labels,
        })
    }

    /// A record without the field of a list that is set does not pass.
    pub fn passes(&self, record: &Record) -> bool {
        let (rule, label) = match record {
            Record::Event(event) => (Some(&*event.rule), event.label.as_deref()),
            Record::Value(value) => (Some(&*value.rule), None),
            _ => (None, None),
        };
        allows(&self.cameras, record.camera())
            && allows(&self.kinds, kind_of(record))
            && allows(&self.rules, rule)
            && allows(&self.labels, label)
    }

    /// Whoever waits for a person at the gate must hear that the gate cannot be seen. So `labels`
    /// leaves no trouble out, and `rules` only the health checks and rules that it lacks.
    pub fn passes_trouble(&self, record: &Record) -> bool {
        let is_of_rule = |rule: &String| match record {
            Record::Event(event) => event.rule == *rule,
            Record::Notice(notice) if notice.reason == "rule_inactive" => {
                notice.detail.contains(&format!("\"{rule}\""))
            }
            _ => true,
        };
        allows(&self.cameras, record.camera())
            && allows(&self.kinds, kind_of(record))
            && (self.rules.is_empty() || self.rules.iter().any(is_of_rule))
    }
}

/// The word by which `kinds` names a record.
pub fn kind_of(record: &Record) -> Option<&str> {
    match record {
        Record::Event(event) => Some(event.kind.as_str()),
        Record::Value(value) => Some(value.kind.as_str()),
        Record::Camera(_) => Some(OFFLINE),
        Record::Notice(notice) => Some(&notice.reason),
        _ => None,
    }
}

fn allows(list: &[String], word: Option<&str>) -> bool {
    list.is_empty() || list.iter().any(|it| Some(it.as_str()) == word)
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

fn among(table: &Node, key: &str, cause: &str, known: &[String]) -> Result<Vec<String>, Invalid> {
    let find = |name: &str| {
        let alike = || known.iter().find(|it| it.to_lowercase() == name.to_lowercase());
        let found = known.iter().find(|it| *it == name).or_else(alike).cloned();
        found.ok_or_else(|| format!("{cause}; {}", names::suggest(name, known)).into())
    };
    words(table, key)?.iter().map(|item| item.parse(find)).collect()
}

/// `health` and `trouble` each stand for several.
fn kinds_named(text: &str) -> Result<Vec<String>, Invalid> {
    let health = HEALTH.map(Kind::as_str);
    let trouble = [&health[..], &NOTICES, &[OFFLINE]].concat();
    let events = KINDS.iter().map(|it| it.example.kind()).chain([Kind::SceneChange]);
    let single = Vec::from_iter(events.map(Kind::as_str).chain(trouble.iter().copied()));
    let choices = single.iter().map(|word| (*word, std::slice::from_ref(word)));
    let choices = choices.chain([("health", &health[..]), ("trouble", &trouble[..])]);
    let kinds = values::choice(text, &Vec::from_iter(choices))?;
    Ok(kinds.iter().map(ToString::to_string).collect())
}
