//! MQTT: records, retained state, Home Assistant's discovery, and the arming switch.

mod connection;
mod discovery;
mod mirror;
mod retained;
mod session;
pub mod settings;
mod topics;
mod trial;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use self::session::Session;
use self::settings::MqttSettings;
use self::topics::Topics;
pub use self::topics::level;
use super::consumer::Consumer;
use super::sink::{Client, Sink, Site};
use crate::model::redaction::redact_library;
use crate::model::secret::Secret;
use crate::schema::{Invalid, Node};

impl Sink for MqttSettings {
    type Keys = settings::Keys;

    fn read(tables: &[Node], _: &Site) -> Result<Vec<Self>, Invalid> {
        tables.iter().map(settings::read).collect()
    }

    fn name(&self) -> String {
        "mqtt".into()
    }

    fn describe(&self) -> String {
        format!("MQTT at {}:{}", self.host, self.port)
    }

    fn secrets(&self) -> Vec<Secret> {
        Vec::from_iter(self.password.clone())
    }

    fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    fn client(&self, consumer: Arc<Consumer>) -> Client {
        let (settings, topics) = (self.clone(), Topics::new(self, &consumer.node));
        let mut client = session::Client { consumer, settings, topics, suspect: HashMap::new() };
        Box::new(move || {
            Session::connect(&mut client).and_then(Session::run).map_err(|error| {
                let MqttSettings { host, port, .. } = &client.settings;
                format!("{host}:{port}: {}", redact_library(&error.cause)).into()
            })
        })
    }

    fn footprint(&self) -> Vec<Option<&str>> {
        vec![Some(&self.prefix), self.discovery.as_deref()]
    }

    fn longest_pause(&self) -> Duration {
        Duration::from_secs(10)
    }
}
