//! What the broker should hold for the node's status.

use std::sync::Arc;

use super::topics::Topics;
use crate::model::record::Kind;
use crate::status::health::Health;
use crate::status::{CameraStatus, Link, counters, event_sources};
use crate::storage::persisted::PersistedState;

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
    let rules = event_sources(settings).into_iter().map(|(rule, kind)| {
        let (topic, on) = (topics.of_rule(name, &rule, "state"), camera.is_open(&rule));
        // Nor does quiet prove anything while the detector is out of order.
        match !on && matches!(kind, Kind::Object | Kind::Crossing) && camera.is_inactive(&rule) {
            true => Message::new(topic, UNKNOWN),
            false => state(topic, on),
        }
    });
    let zones = settings.zones.iter().map(|zone| {
        let mut rules = settings.rules.iter().filter(|rule| rule.zone.as_ref() == Some(&zone.name));
        state(topics.of_zone(name, &zone.name), rules.any(|rule| camera.is_open(&rule.name)))
    });
    let mut messages: Vec<_> = rules.chain(zones).collect();
    let (at, word) = if online { (messages.len(), "online") } else { (0, "offline") };
    messages.insert(at, Message::new(topics.of_camera(name, "availability"), word));
    messages
}

/// What each of the user's rules measures, as a JSON number or `null`, and whether that is a count
/// of objects. A crossing rule has its totals instead.
pub fn values(topics: &Topics, camera: &CameraStatus) -> Vec<(Message, bool)> {
    let rules = camera.settings.rules.iter().filter(|it| it.measure.kind() != Kind::Crossing);
    let values = rules.map(|rule| {
        let value = camera.value(&rule.name).map(|value| (value * 1e4).round() / 1e4);
        let topic = topics.of_rule(&camera.settings.name, &rule.name, "value");
        let is_count = rule.measure.kind() == Kind::Object;
        let value = match value {
            Some(count) if is_count => serde_json::Value::from(count as u64),
            value => value.into(),
        };
        (Message::new(topic, &value.to_string()), is_count)
    });
    values.collect()
}

pub fn totals(topics: &Topics, camera: &CameraStatus, persisted: &PersistedState) -> Vec<Message> {
    let name = &camera.settings.name;
    let totals = counters(&camera.settings).map(|(rule, way)| {
        let total = persisted.total(name, rule, way);
        Message::new(topics.of_rule(name, rule, way.as_str()), &total.to_string())
    });
    totals.collect()
}

pub fn snapshot(topics: &Topics, camera: &CameraStatus) -> Option<Message> {
    let payload = camera.snapshot.clone()?;
    Some(Message { topic: topics.of_camera(&camera.settings.name, "snapshot"), payload })
}

pub fn health(topics: &Topics, health: &Health) -> Message {
    let json = serde_json::to_string(health).expect("a verdict has a JSON form");
    Message::new(topics.of_node("health"), &json)
}
