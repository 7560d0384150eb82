//! What object and crossing rules have in common: labels, and which tracks they watch.

use std::sync::Arc;

use super::kind::{Input, Video};
use crate::analyzer::objects::detector::Model;
use crate::analyzer::objects::{Track, labels};
use crate::model::picture::Depth;
use crate::schema::types::key_type;
use crate::schema::{Invalid, Node, limits, names};

key_type!(Labels: Vec<String> = words, {
    "type": ["array", "string"],
    "items": { "type": "string", "examples": ["person", "vehicle", "animal"] },
    "maxItems": limits::LABELS,
    "x-control": "words",
});

/// Labels with commas between them, each once.
fn words(text: &str) -> Result<Vec<String>, Invalid> {
    let mut words = Vec::new();
    for word in text.split(',').filter(|word| !word.trim().is_empty()) {
        let word = names::name(word)?.to_lowercase();
        words.extend((!words.contains(&word)).then_some(word));
        if words.len() > limits::LABELS {
            return Err(format!("the limit is {} labels", limits::LABELS).into());
        }
    }
    if words.is_empty() {
        Err("expected labels, such as person or vehicle".into())
    } else {
        Ok(words)
    }
}

/// `None` unless the rule has the key.
pub fn read_labels(rule: &Node) -> Result<Option<Vec<String>>, Invalid> {
    let Some(field) = rule.get("labels") else { return Ok(None) };
    if !field.value.is_array() {
        return field.parse(words).map(Some);
    }
    let listed = field.items().into_iter().map(|item| item.parse(names::name));
    let listed = listed.collect::<Result<Vec<_>, _>>()?;
    words(&listed.join(",")).map(Some).map_err(|cause| field.error(cause))
}

pub fn obstacle(labels: &[String], video: Video) -> Option<&'static str> {
    (!labels.is_empty() && video.depth == Depth::U16)
        .then_some("the model cannot read 16-bit counts; use the camera's 8-bit picture")
}

/// The tracks that one rule watches.
pub struct Selection {
    labels: Vec<String>,
    /// The model that the labels were last checked against, and what is wrong with them.
    checked: Option<(Model, Option<Arc<str>>)>,
}

impl Selection {
    pub fn new(labels: &[String]) -> Self {
        Self { labels: labels.to_vec(), checked: None }
    }

    /// The rule's word for `track`, if it has one.
    pub fn label(&self, track: &Track) -> Option<&str> {
        labels::label_for(&self.labels, track.class.as_deref())
    }

    /// Why the rule may miss things now.
    pub fn trouble(&mut self, Input { tracks, .. }: &Input) -> Option<Arc<str>> {
        if self.labels.is_empty() {
            return None;
        }
        let Some(model) = &tracks.model else { return Some("no model is loaded yet".into()) };
        self.checked.take_if(|(known, _)| known != model);
        let (_, unknown) = self.checked.get_or_insert_with(|| {
            let unknown = self.labels.iter().find_map(|it| labels::unknown(it, model.classes()));
            (model.clone(), unknown.map(Arc::from))
        });
        unknown.clone().or_else(|| tracks.trouble.clone())
    }
}

/// Whether `place` is in the rule's zone, and under no mask.
pub fn is_watched(place: [f64; 2], Input { zone, camera, .. }: &Input) -> bool {
    zone.is_none_or(|zone| zone.contains(place))
        && !camera.masks.iter().any(|it| it.contains(place))
}
