//! What the broker should hold for the node's status.

use std::sync::Arc;

use super::topics::Topics;
use crate::status::health::Health;
use crate::status::{CameraStatus, Link, event_sources};

pub const ON: &str = "ON";
pub const OFF: &str = "OFF";
/// The state of a rule whose camera sees nothing. It is Home Assistant's word for "unknown".
const UNKNOWN: &str = "None";

/// A retained message. An empty one removes the topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub topic: String,
    pub payload: Arc<[u8]>,
}

impl Message {
    pub fn new(topic: String, payload: &str) -> Self {
        Self { topic, payload: payload.as_bytes().into() }
    }
}

pub fn on_off(on: bool) -> &'static str {
    if on { ON } else { OFF }
}

/// A camera's availability and its rules' and zones' states. It becomes unavailable before its
/// states go, and available after they are back, so that it never looks quiet while it is blind.
pub fn states(topics: &Topics, camera: &CameraStatus) -> Vec<Message> {
    let (settings, name) = (&camera.settings, &camera.settings.name);
    let online = camera.link == Link::Online;
    // On a link that keeps losing frames, an alarm is still true, but quiet proves nothing.
    let is_known = |on: bool| online && (on || !camera.has_lasting_loss());
    let state = |topic, on| Message::new(topic, if is_known(on) { on_off(on) } else { UNKNOWN });
    let rules = event_sources(settings).into_iter();
    let rules =
        rules.map(|(rule, _)| state(topics.of_rule(name, &rule, "state"), camera.is_open(&rule)));
    let zones = settings.zones.iter().map(|zone| {
        let mut rules = settings.rules.iter().filter(|rule| rule.zone.as_ref() == Some(&zone.name));
        state(topics.of_zone(name, &zone.name), rules.any(|rule| camera.is_open(&rule.name)))
    });
    let mut messages: Vec<_> = rules.chain(zones).collect();
    let (at, word) = if online { (messages.len(), "online") } else { (0, "offline") };
    messages.insert(at, Message::new(topics.of_camera(name, "availability"), word));
    messages
}

/// What each of the user's rules measures, as a JSON number or `null`.
pub fn values(topics: &Topics, camera: &CameraStatus) -> Vec<Message> {
    let values = camera.settings.rules.iter().map(|rule| {
        let value = camera.value(&rule.name).map(|value| (value * 1e4).round() / 1e4);
        let topic = topics.of_rule(&camera.settings.name, &rule.name, "value");
        Message::new(topic, &serde_json::Value::from(value).to_string())
    });
    values.collect()
}

pub fn snapshot(topics: &Topics, camera: &CameraStatus) -> Option<Message> {
    let payload = camera.snapshot.clone()?;
    Some(Message { topic: topics.of_camera(&camera.settings.name, "snapshot"), payload })
}

pub fn health(topics: &Topics, health: &Health) -> Message {
    let json = serde_json::to_string(health).expect("a verdict has a JSON form");
    Message::new(topics.of_node("health"), &json)
}
