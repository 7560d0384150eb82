//! The topic layout, and names made fit for it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::settings::MqttSettings;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A name as one level of a topic. Different names give different levels.
pub fn level(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

/// Names as one word of the few characters that Home Assistant allows in a discovery topic:
/// something to recognise them by, and a hash that keeps them apart.
pub fn identifier(names: &[&str]) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let readable: String = names.join("_").chars().take(48).map(plain).collect();
    let hash = Sha256::digest(names.iter().map(|name| level(name)).collect::<Vec<_>>().join("/"));
    let hash = hex::encode(&hash[..6]);
    format!("{readable}_{hash}")
}

pub struct Topics {
    pub node: String,
    base: String,
    discovery: Option<String>,
}

impl Topics {
    pub fn new(settings: &MqttSettings, node: &str) -> Self {
        let base = format!("{}/{}", settings.prefix, level(node));
        Self { node: node.to_owned(), base, discovery: settings.discovery.clone() }
    }

    pub fn client_id(&self) -> String {
        format!("tilewatch-{}", level(&self.node))
    }

    pub fn of_node(&self, leaf: &str) -> String {
        format!("{}/{leaf}", self.base)
    }

    pub fn of_camera(&self, camera: &str, leaf: &str) -> String {
        format!("{}/{}/{leaf}", self.base, level(camera))
    }

    pub fn of_rule(&self, camera: &str, rule: &str, leaf: &str) -> String {
        self.of_camera(camera, &format!("rule/{}/{leaf}", level(rule)))
    }

    pub fn of_zone(&self, camera: &str, zone: &str) -> String {
        self.of_camera(camera, &format!("zone/{}/state", level(zone)))
    }

    /// The camera that `topic` is about, and the rest of the topic.
    pub fn parse<'a>(&self, topic: &'a str) -> Option<(String, &'a str)> {
        let (camera, leaf) = topic.strip_prefix(&self.base)?.strip_prefix('/')?.split_once('/')?;
        Some((percent_decode_str(camera).decode_utf8().ok()?.into_owned(), leaf))
    }

    /// The node's name in Home Assistant.
    pub fn node_id(&self) -> String {
        format!("tilewatch_{}", identifier(&[&self.node]))
    }

    /// `None` while discovery is off.
    pub fn config(&self, component: &str, object: &str) -> Option<String> {
        Some(format!("{}/{component}/{}/{object}/config", self.discovery.as_ref()?, self.node_id()))
    }

    /// Where Home Assistant says that it has started.
    pub fn birth(&self) -> Option<String> {
        Some(format!("{}/status", self.discovery.as_ref()?))
    }

    pub fn commands(&self) -> Vec<String> {
        self.birth().into_iter().chain([self.of_node("+/armed/set")]).collect()
    }

    /// Filters for what an earlier process may have left retained. Snapshots are too large to
    /// fetch, and go with their cameras.
    pub fn leftovers(&self) -> Vec<String> {
        let own = ["+/availability", "+/armed", "+/rule/+/+", "+/zone/+/state"];
        self.config("+", "+").into_iter().chain(own.map(|leaf| self.of_node(leaf))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const NAMES: [&str; 14] = [
        "a b",
        "a_b",
        "a-b",
        "a/b",
        "a+b",
        "a#b",
        "A b",
        "a%20b",
        "aéb",
        "aèb",
        "ae\u{301}b",
        "$SYS",
        "门",
        "\0\n",
    ];

    #[test]
    fn awkward_names_give_valid_and_distinct_levels_that_lead_back_to_them() {
        let topics = Topics { node: "n".into(), base: "t/n".into(), discovery: None };
        for name in NAMES {
            let topic = topics.of_camera(name, "armed/set");
            assert!(topic.bytes().all(|c| c.is_ascii_graphic() && !b"+#$".contains(&c)), "{topic}");
            assert_eq!(topics.parse(&topic), Some((name.to_owned(), "armed/set")));
        }
        assert_eq!(level("Porte d'entrée-2"), "Porte%20d%27entr%C3%A9e-2");
    }

    #[test]
    fn identifiers_keep_names_and_their_boundaries_apart() {
        let pairs = NAMES.iter().flat_map(|a| NAMES.map(|b| identifier(&[a, b])));
        let all: HashSet<_> =
            pairs.chain([["a_b", "c"], ["a", "b_c"]].map(|it| identifier(&it))).collect();
        assert_eq!(all.len(), NAMES.len().pow(2) + 2);
        assert!(all.iter().all(|id| id.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')));
    }

    /// Home Assistant knows entities by these, so a change would orphan users' automations.
    #[test]
    fn identifiers_never_change() {
        assert_eq!(identifier(&["Gate", "rule", "motion"]), "gate_rule_motion_ba323fd58a97");
    }
}
