//! MQTT: records, retained state, Home Assistant's discovery, and the arming switch.

mod connection;
mod discovery;
mod mirror;
mod retained;
mod session;
mod topics;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::Sender;

pub use self::topics::level;

use self::session::Session;
use self::topics::Topics;
use super::consumer::Consumer;
use crate::model::command::Command;
use crate::model::outputs::MqttSettings;
use crate::model::redaction::redact_library;
use crate::storage::worker::{Backoff, Notify, StopMode};

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// What outlasts a connection.
pub struct Client {
    consumer: Consumer,
    settings: MqttSettings,
    topics: Topics,
    news: Notify,
    commands: Sender<Command>,
    backoff: Backoff,
    /// By topic, the snapshot that a connection ended on. A broker that finds a message too large
    /// says so only by hanging up, and must not be offered it again and again.
    suspect: HashMap<String, Arc<[u8]>>,
}

impl Client {
    pub fn new(
        consumer: Consumer,
        settings: MqttSettings,
        node: &str,
        news: &Notify,
        commands: &Sender<Command>,
    ) -> Self {
        Self {
            consumer,
            topics: Topics::new(&settings, node),
            settings,
            news: news.clone(),
            commands: commands.clone(),
            backoff: Backoff::up_to(LONGEST_PAUSE),
            suspect: HashMap::new(),
        }
    }

    /// Connects again and again, until it is told to stop.
    pub fn run(mut self) {
        loop {
            let order = self.consumer.control.order();
            // The program's end is worth one more attempt, if there is something to deliver.
            if order != StopMode::Run && (order != StopMode::Drain || self.consumer.is_idle()) {
                return;
            }
            let Err(cause) = Session::connect(&mut self).and_then(Session::run) else { return };
            if self.consumer.control.order() != order && self.consumer.is_idle() {
                return;
            }
            let MqttSettings { host, port, .. } = &self.settings;
            self.consumer.failed(&format!("{host}:{port}: {}", redact_library(&cause)));
            if order == StopMode::Drain {
                return;
            }
            self.consumer.control.rest(self.backoff.pause());
        }
    }
}
