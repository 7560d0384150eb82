//! One connection to the broker.
//!
//! rumqttc would reconnect by itself and forget what was in flight. Here a connection ends at its
//! first error, and the cursor decides what the next one sends.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, EventLoop, LastWill, MqttOptions,
    Packet, QoS, StateError, SubscribeFilter, TlsConfiguration, Transport, mqttbytes,
};
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::oneshot;

use super::settings::MqttSettings;
use super::topics::Topics;
use crate::sinks::sink::RetryableError;
use crate::tls;

/// The broker publishes the last will after one and a half times this.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
/// For connecting, and for writing one message, in seconds.
const NETWORK_TIMEOUT: u64 = 15;
const LARGEST_INCOMING: usize = 1 << 20;
const LARGEST_OUTGOING: usize = 256 << 20;
/// Well above what a session sends before it waits for the acknowledgements.
const REQUESTS: usize = 100;

/// Dropping it closes the connection, and the broker then publishes the last will.
pub struct Connection {
    client: AsyncClient,
    /// An error is the last.
    pub packets: Receiver<Result<Packet, RetryableError>>,
    _hang_up: oneshot::Sender<()>,
}

impl Connection {
    pub fn open(settings: &MqttSettings, topics: &Topics) -> Result<Self, RetryableError> {
        let mut options = options(settings, topics.client_id())?;
        let topic = topics.of_node("availability");
        options.set_last_will(LastWill::new(topic, "offline", QoS::AtLeastOnce, true));
        Self::start(options)
    }

    /// One that the broker does not take for the node's own, and that has no last will.
    pub fn open_beside(settings: &MqttSettings, topics: &Topics) -> Result<Self, RetryableError> {
        Self::start(options(settings, topics.client_id() + "-test")?)
    }

    fn start(options: MqttOptions) -> Result<Self, RetryableError> {
        let (client, mut events) = AsyncClient::new(options, REQUESTS);
        events.network_options.set_connection_timeout(NETWORK_TIMEOUT);
        events.network_options.set_tcp_nodelay(true);
        let (sender, packets) = bounded(REQUESTS);
        let (_hang_up, hung_up) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime?;
        let work = async move {
            tokio::select! { () = pump(events, sender) => {}, _ = hung_up => {} }
        };
        let thread = thread::Builder::new().name("mqtt-link".to_owned());
        thread.spawn(move || runtime.block_on(work))?;
        Ok(Self { client, packets, _hang_up })
    }

    pub fn publish(&self, topic: &str, payload: &[u8], retain: bool) -> Result<(), RetryableError> {
        self.sent(self.client.try_publish(topic, QoS::AtLeastOnce, retain, payload))
    }

    pub fn subscribe(&self, filters: Vec<String>, qos: QoS) -> Result<(), RetryableError> {
        let filters = filters.into_iter().map(|filter| SubscribeFilter::new(filter, qos));
        self.sent(self.client.try_subscribe_many(filters))
    }

    pub fn unsubscribe(&self, filters: Vec<String>) -> Result<(), RetryableError> {
        filters.into_iter().try_for_each(|filter| self.sent(self.client.try_unsubscribe(filter)))
    }

    /// Says goodbye, and gives the broker a moment to hang up.
    pub fn close(&self) {
        let _ = self.client.try_disconnect();
        while let Ok(Ok(_)) = self.packets.recv_timeout(Duration::from_millis(200)) {}
    }

    /// A request fails once the connection has, and the connection knows why.
    fn sent(&self, result: Result<(), rumqttc::ClientError>) -> Result<(), RetryableError> {
        result.map_err(|error| {
            self.packets.try_iter().find_map(Result::err).unwrap_or_else(|| error.into())
        })
    }
}

fn options(settings: &MqttSettings, client_id: String) -> Result<MqttOptions, RetryableError> {
    let mut options = MqttOptions::new(client_id, &settings.host, settings.port);
    options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(LARGEST_INCOMING, LARGEST_OUTGOING);
    if let Some(user) = &settings.user {
        options.set_credentials(user, settings.password.as_ref().map_or("", |it| it.expose()));
    }
    if settings.tls {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(tls::roots(settings.ca_file.as_deref())?);
        let config = ClientConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        options.set_transport(Transport::Tls(TlsConfiguration::Rustls(Arc::new(config))));
    }
    Ok(options)
}

/// `poll` must not be cancelled and then resumed, so it has a thread of its own.
async fn pump(mut events: EventLoop, packets: Sender<Result<Packet, RetryableError>>) {
    loop {
        let packet = match events.poll().await {
            Ok(Event::Incoming(packet)) => Ok(packet),
            Ok(Event::Outgoing(_)) => continue,
            Err(error) => Err(explain(&error).into()),
        };
        let is_last = packet.is_err();
        if packets.send(packet).is_err() || is_last {
            return;
        }
    }
}

fn explain(error: &ConnectionError) -> String {
    match error {
        ConnectionError::ConnectionRefused(
            ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
        ) => "the broker refuses the user or the password".to_owned(),
        ConnectionError::MqttState(StateError::ConnectionAborted) => {
            "the broker closed the connection (if it keeps doing so, check the port, TLS, and \
             that no other node has this name)"
                .to_owned()
        }
        ConnectionError::MqttState(StateError::AwaitPingResp) | ConnectionError::NetworkTimeout => {
            "the broker does not answer".to_owned()
        }
        ConnectionError::Io(error)
        | ConnectionError::MqttState(
            StateError::Io(error) | StateError::Deserialization(mqttbytes::Error::Io(error)),
        ) => error.to_string(),
        other => other.to_string(),
    }
}
