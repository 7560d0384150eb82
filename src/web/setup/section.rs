//! The parts of a config that forms can change, and what of them a client may see.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Entry, urls};
use crate::capture::settings::Source;
use crate::config::SCHEMA;
use crate::schema::Segment;
use crate::web::edit::{ConfigFile, private_digest, tables};

/// The keys of an alert whose URL is itself the secret.
pub const SERVICES: [&str; 4] = ["ntfy", "telegram", "slack", "discord"];
/// Free text names a file or a program, unless it is listed here.
const TEXTS: [&str; 7] = ["source", "url", "user", "password", "token", "message", "public_url"];
/// The first is a program, and the editor has the others.
const LEFT_OUT: [&str; 5] = ["command", "zones", "masks", "lines", "rule"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Camera,
    Alert,
    Mqtt,
    Journal,
    /// Only where the links in alerts lead. A form must not be able to lock anybody in or out.
    Http,
    /// The position at the top of the file.
    Node,
}

impl Section {
    pub const ALL: [Self; 6] =
        [Self::Camera, Self::Alert, Self::Mqtt, Self::Journal, Self::Http, Self::Node];

    pub fn key(self) -> &'static str {
        match self {
            Self::Camera => "camera",
            Self::Alert => "alert",
            Self::Mqtt => "mqtt",
            Self::Journal => "journal",
            Self::Http => "http",
            Self::Node => "node",
        }
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::Camera | Self::Alert)
    }

    pub fn can_be_removed(self) -> bool {
        !matches!(self, Self::Http | Self::Node)
    }

    /// The key of the secret that goes to the host of its URL.
    pub fn secret(self) -> Option<&'static str> {
        match self {
            Self::Camera | Self::Mqtt => Some("password"),
            Self::Alert => Some("token"),
            _ => None,
        }
    }

    pub fn url_keys(self) -> &'static [&'static str] {
        match self {
            Self::Camera => &["source"],
            Self::Mqtt => &["url"],
            Self::Alert => &SERVICES,
            _ => &[],
        }
    }

    /// The schema of each key that a form may set.
    pub fn keys(self) -> Map<String, Value> {
        let table = if self == Self::Node { &*SCHEMA } else { &SCHEMA["properties"][self.key()] };
        let table = if self.is_list() { &table["items"] } else { table };
        let is_open = |(key, schema): &(&String, &Value)| match (self, key.as_str()) {
            (Self::Node, key) => ["latitude", "longitude"].contains(&key),
            (Self::Http, key) => key == "public_url",
            (_, key) if schema["format"] == "template" => {
                TEXTS.contains(&key) || SERVICES.contains(&key)
            }
            (_, key) => !LEFT_OUT.contains(&key),
        };
        let keys = table["properties"].as_object().into_iter().flatten().filter(is_open);
        keys.map(|(key, schema)| (key.clone(), schema.clone())).collect()
    }

    /// Of the entries that the file has. One of a kind has the section's.
    pub fn names(self, file: &ConfigFile) -> Vec<String> {
        match self {
            Self::Camera => file.settings.cameras.iter().map(|it| it.name.clone()).collect(),
            Self::Alert => file.alert_names().collect(),
            Self::Mqtt | Self::Journal if tables(&file.typed[self.key()]).is_empty() => Vec::new(),
            _ => vec![self.key().to_owned()],
        }
    }
}

impl<'a> Entry<'a> {
    pub fn path(self) -> Vec<Segment> {
        let index = || self.index.unwrap_or_else(|| self.section.names(self.file).len());
        match self.section {
            Section::Node => Vec::new(),
            section if section.is_list() => vec![section.key().into(), index().into()],
            section => vec![section.key().into()],
        }
    }

    pub fn typed(self) -> &'a Value {
        match (self.section, self.index) {
            (Section::Node, _) => &self.file.typed,
            (section, Some(index)) => self.file.table(section.key(), index),
            (_, None) => &Value::Null,
        }
    }

    pub fn name(self) -> Option<String> {
        Some(self.section.names(self.file).swap_remove(self.index?))
    }

    /// Covers the entry's own keys, and so not a camera's rules.
    pub fn revision(self) -> String {
        let own =
            self.typed().as_object().into_iter().flatten().filter(|(key, _)| match self.section {
                Section::Node => self.section.keys().contains_key(*key),
                // They alone may tell two unnamed cameras apart.
                _ => self.typed()["name"].is_null() || !LEFT_OUT[1..].contains(&key.as_str()),
            });
        private_digest(&json!(Vec::from_iter(own)))
    }

    /// What a form starts from. A variable stays as it is typed.
    pub fn values(self) -> Map<String, Value> {
        let (keys, mut values) = (self.section.keys(), Map::new());
        let is_shown = |key: &str| {
            keys.contains_key(key)
                && Some(key) != self.section.secret()
                && !self.section.url_keys().contains(&key)
        };
        for (key, value) in
            self.typed().as_object().into_iter().flatten().filter(|(key, _)| is_shown(key))
        {
            values.insert(key.clone(), unescaped(value));
        }
        values.extend(
            self.name().filter(|_| self.section.is_list()).map(|it| ("name".to_owned(), it.into())),
        );
        if let Some((key, address)) = self.address() {
            values.insert(key.to_owned(), urls::shown(self.section, &address).into());
            if let Some(user) = address.user.filter(|_| keys.contains_key("user")) {
                values.entry("user").or_insert(user.into());
            }
        }
        values
    }

    /// Whether it has a password or a token.
    pub fn has_secret(self) -> bool {
        let Some(key) = self.section.secret() else { return false };
        let in_url = || self.address().is_some_and(|(_, address)| address.password.is_some());
        [key, &format!("{key}_file")].iter().any(|key| !self.typed()[key].is_null())
            || self.section != Section::Alert && in_url()
    }

    /// What only the config file can set, in words that give nothing away.
    fn fixed(self) -> Option<String> {
        let settings = &self.file.settings;
        Some(match self.section {
            Section::Camera => match &settings.cameras[self.index?].capture.source {
                Source::File(_) => "a file".to_owned(),
                Source::Device(_) => "a device".to_owned(),
                Source::Launch(_) => "a launch line".to_owned(),
                Source::Url { .. } | Source::Csi(_) => return None,
            },
            Section::Alert if !self.typed()["command"].is_null() => "a command".to_owned(),
            Section::Journal => settings.outputs.journal.as_ref()?.dir.display().to_string(),
            _ => return None,
        })
    }

    pub fn show(self) -> Value {
        json!({
            "name": self.name(),
            "revision": self.revision(),
            "values": self.values(),
            "has_secret": self.has_secret(),
            "fixed": self.fixed(),
        })
    }
}

fn unescaped(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace("$$", "$").into(),
        Value::Array(items) => items.iter().map(unescaped).collect(),
        other => other.clone(),
    }
}
