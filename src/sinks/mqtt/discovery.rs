//! Describes the node and its cameras to Home Assistant, one message for each entity.

use serde_json::{Value, json};

use super::retained::Message;
use super::topics::{Topics, identifier};
use crate::analyzer::rules::Rule;
use crate::analyzer::rules::kind::Quantity;
use crate::analyzer::settings::CameraSettings;
use crate::model::record::Kind;
use crate::status::{counters, event_sources};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One device and its entities.
struct Device<'a> {
    topics: &'a Topics,
    description: Value,
    messages: Vec<Message>,
}

impl Device<'_> {
    /// `path` identifies the entity for good. It is available while the node is, and with a
    /// `camera` while that is too.
    fn add(&mut self, component: &str, path: &[&str], camera: Option<&str>, mut entity: Value) {
        let object = identifier(path);
        let Some(topic) = self.topics.config(component, &object) else { return };
        let camera = camera.map(|camera| self.topics.of_camera(camera, "availability"));
        let needs = [self.topics.of_node("availability")].into_iter().chain(camera);
        entity["availability"] = needs.map(|topic| json!({ "topic": topic })).collect();
        entity["availability_mode"] = "all".into();
        entity["unique_id"] = format!("{}_{object}", self.topics.node_id()).into();
        entity["device"] = self.description.clone();
        entity["origin"] = json!({ "name": "tilewatch", "sw_version": VERSION });
        entity["qos"] = 1.into();
        if let Some(fields) = entity.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.messages.push(Message::new(topic, &entity.to_string()));
    }
}

pub fn node(topics: &Topics) -> Vec<Message> {
    let description = json!({
        "identifiers": [topics.node_id()],
        "name": topics.node,
        "manufacturer": "tilewatch",
        "model": "Node",
        "sw_version": VERSION,
    });
    let mut device = Device { topics, description, messages: Vec::new() };
    let health = json!({
        "name": "Problem",
        "device_class": "problem",
        "state_topic": topics.of_node("health"),
        "value_template": "{{ 'OFF' if value_json.healthy else 'ON' }}",
        "json_attributes_topic": topics.of_node("health"),
    });
    device.add("binary_sensor", &["health"], None, health);
    device.messages
}

/// `snapshots` says whether there will be any.
pub fn camera(topics: &Topics, camera: &CameraSettings, snapshots: bool) -> Vec<Message> {
    let name = camera.name.as_str();
    let description = json!({
        "identifiers": [format!("{}_{}", topics.node_id(), identifier(&[name]))],
        "name": name,
        "manufacturer": "tilewatch",
        "model": "Camera",
        "via_device": topics.node_id(),
    });
    let mut device = Device { topics, description, messages: Vec::new() };

    for (rule, kind) in event_sources(camera) {
        let entity = json!({
            "name": title(&rule, kind),
            "device_class": device_class(kind),
            "state_topic": topics.of_rule(name, &rule, "state"),
        });
        device.add("binary_sensor", &[name, "rule", &rule], Some(name), entity);
    }
    for rule in camera.rules.iter().filter(|it| it.measure.kind() != Kind::Crossing) {
        let entity = value_sensor(topics.of_rule(name, &rule.name, "value"), rule);
        device.add("sensor", &[name, "value", &rule.name], Some(name), entity);
    }
    for (rule, way) in counters(camera) {
        let entity = json!({
            "name": format!("{} {}", title(rule, Kind::Crossing), way.as_str()),
            "icon": "mdi:counter",
            "state_topic": topics.of_rule(name, rule, way.as_str()),
            "state_class": "total_increasing",
        });
        device.add("sensor", &[name, way.as_str(), rule], None, entity);
    }
    for zone in &camera.zones {
        let entity = json!({
            "name": format!("Zone {}", zone.name),
            "state_topic": topics.of_zone(name, &zone.name),
        });
        device.add("binary_sensor", &[name, "zone", &zone.name], Some(name), entity);
    }

    // These are of most use while the camera is offline.
    let connection = json!({
        "name": "Connection",
        "device_class": "connectivity",
        "entity_category": "diagnostic",
        "state_topic": topics.of_camera(name, "availability"),
        "payload_on": "online",
        "payload_off": "offline",
    });
    device.add("binary_sensor", &[name, "connection"], None, connection);
    let armed = json!({
        "name": "Armed",
        "icon": "mdi:shield-home",
        "state_topic": topics.of_camera(name, "armed"),
        "command_topic": topics.of_camera(name, "armed/set"),
    });
    device.add("switch", &[name, "armed"], None, armed);
    if snapshots {
        let image = json!({
            "name": "Last snapshot",
            "image_topic": topics.of_camera(name, "snapshot"),
            "content_type": "image/jpeg",
        });
        device.add("image", &[name, "snapshot"], None, image);
    }
    device.messages
}

/// The user's own names stay as they are.
fn title(rule: &str, kind: Kind) -> String {
    match rule == kind.as_str() {
        true => rule[..1].to_uppercase() + &rule[1..].replace('_', " "),
        false => rule.to_owned(),
    }
}

fn device_class(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Motion => Some("motion"),
        Kind::Object => Some("occupancy"),
        Kind::Covered | Kind::Blurred | Kind::Moved => Some("tamper"),
        Kind::Dark | Kind::Bright | Kind::Frozen => Some("problem"),
        _ => None,
    }
}

fn value_sensor(topic: String, rule: &Rule) -> Value {
    let (template, unit, class) = match rule.measure.quantity() {
        Quantity::Level(unit) => {
            ("{{ value_json }}", unit.symbol(), unit.symbol().and(Some("temperature")))
        }
        // Home Assistant must not convert a difference as a temperature.
        Quantity::Difference(unit) => ("{{ value_json }}", unit.symbol(), None),
        Quantity::Count => ("{{ value_json }}", None, None),
        Quantity::Share => (
            "{{ (value_json * 100) | round(2) if value_json is number else None }}",
            Some("%"),
            None,
        ),
    };
    let (what, decimals) = match rule.measure.quantity() {
        Quantity::Count => ("count", 0),
        _ => ("value", 1),
    };
    json!({
        "name": format!("{} {what}", title(&rule.name, rule.measure.kind())),
        "state_topic": topic,
        "value_template": template,
        "unit_of_measurement": unit,
        "device_class": class,
        "state_class": "measurement",
        "suggested_display_precision": decimals,
    })
}
