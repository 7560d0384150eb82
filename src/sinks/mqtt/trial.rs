//! The test message of the page.

use std::time::{Duration, Instant};

use rumqttc::Packet;

use super::connection::Connection;
use super::settings::MqttSettings;
use super::topics::Topics;
use crate::model::error::Error;
use crate::model::redaction::redact_library;
use crate::sinks::sink::RetryableError;

/// Longer than a connection's own limit, whose error says more.
const PATIENCE: Duration = Duration::from_secs(17);

impl MqttSettings {
    /// Publishes one message that is not retained, beside the node's own connection.
    pub fn send_test(&self, node: &str) -> Result<String, Error> {
        let topics = Topics::new(self, node);
        let (topic, deadline) = (topics.of_node("test"), Instant::now() + PATIENCE);
        let publish = || -> Result<(), RetryableError> {
            let connection = Connection::open_beside(self, &topics)?;
            connection.publish(&topic, b"This is a test.", false)?;
            loop {
                let packet = connection.packets.recv_deadline(deadline);
                if let Packet::PubAck(_) = packet.map_err(|_| "the broker does not answer")?? {
                    connection.close();
                    return Ok(());
                }
            }
        };
        let Self { host, port, .. } = self;
        publish()
            .map(|()| format!("the broker at {host}:{port} took a message on {topic}"))
            .map_err(|it| Error::failed(format!("{host}:{port}: {}", redact_library(&it.cause))))
    }
}
