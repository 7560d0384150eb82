//! What is said over one connection to the broker.
//!
//! It sends a batch and waits until all of it is acknowledged. Records come first. The retained
//! state is brought up to date only when no record is due, so it never runs ahead of the journal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, select};
use rumqttc::{Packet, Publish, QoS};

use super::connection::Connection;
use super::mirror::Mirror;
use super::retained::{Message, OFF, ON};
use super::settings::MqttSettings;
use super::topics::{Topics, level};
use crate::model::command::Command;
use crate::model::record::{Direction, Event, EventState, Record};
use crate::sinks::consumer::{Consumer, Delivery};
use crate::sinks::sink::RetryableError;
use crate::status::{Link as CameraLink, counters};
use crate::storage::worker::StopMode;

/// The verdict also changes with time alone, which wakes no thread.
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
const BATCH: usize = 20;
/// For any sign of progress from a broker that still answers pings.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
/// MQTT marks no end of the retained messages. They are taken to be over after this much quiet.
const RETAINED_OVER: Duration = Duration::from_secs(1);
/// A connection that ends sooner does not shorten the pause before the next.
const STEADY: Duration = Duration::from_secs(30);

/// What outlasts a connection.
pub struct Client {
    pub consumer: Arc<Consumer>,
    pub settings: MqttSettings,
    pub topics: Topics,
    /// By topic, the snapshot that a connection ended on. A broker that finds a message too large
    /// says so only by hanging up, and must not be offered it again and again.
    pub suspect: HashMap<String, Arc<[u8]>>,
}

pub struct Session<'a> {
    client: &'a mut Client,
    link: Connection,
    mirror: Mirror,
    unacknowledged: usize,
    /// Until when the broker is listened to for what earlier connections left.
    asking_until: Option<Instant>,
    /// Something besides a record may have changed.
    is_stale: bool,
}

impl<'a> Session<'a> {
    pub fn connect(client: &'a mut Client) -> Result<Self, RetryableError> {
        client.consumer.note_request();
        let link = Connection::open(&client.settings, &client.topics)?;
        let control = &client.consumer.control;
        loop {
            select! {
                recv(link.packets) -> connected => {
                    connected??;
                    break;
                }
                recv(control.wake.notified()) -> _ => if client.consumer.should_stop() {
                    return Err("stopped while connecting".into());
                },
            }
        }
        link.subscribe(client.topics.leftovers(), QoS::AtMostOnce)?;
        link.subscribe(client.topics.commands(), QoS::AtLeastOnce)?;
        let (mirror, asking_until) = (Mirror::default(), Some(Instant::now() + PROGRESS_TIMEOUT));
        Ok(Self { client, link, mirror, unacknowledged: 0, asking_until, is_stale: true })
    }

    /// Returns without an error only when it has been told to stop.
    pub fn run(mut self) -> Result<(), RetryableError> {
        let started = Instant::now();
        let result = self.serve();
        if started.elapsed() > STEADY {
            self.client.consumer.backoff.lock().reset();
        }
        result
    }

    fn serve(&mut self) -> Result<(), RetryableError> {
        loop {
            if self.client.consumer.should_stop() {
                return self.leave(self.client.consumer.control.mode());
            }
            if self.asking_until.take_if(|until| Instant::now() >= *until).is_some() {
                self.link.unsubscribe(self.client.topics.leftovers())?;
                self.is_stale = true;
            }
            let deliveries = self.client.consumer.next(BATCH);
            if deliveries.is_empty() && self.mirror.due.is_empty() && self.is_stale {
                self.update();
            }
            if deliveries.is_empty() && self.mirror.due.is_empty() {
                self.listen()?;
            } else {
                self.send(&deliveries)?;
            }
        }
    }

    fn update(&mut self) {
        let Client { consumer, topics, .. } = &*self.client;
        let status = consumer.monitor.status.lock().clone();
        if consumer.is_idle() {
            self.mirror.update(topics, &consumer.monitor, &status, self.asking_until.is_some());
            self.is_stale = false;
        }
    }

    /// Waits for something to do.
    fn listen(&mut self) -> Result<(), RetryableError> {
        let asking = self.asking_until.map(|until| until.saturating_duration_since(Instant::now()));
        select! {
            recv(self.link.packets) -> packet => {
                self.receive(packet??);
                return Ok(());
            }
            recv(self.client.consumer.control.wake.notified()) -> _ => {}
            recv(self.client.consumer.monitor.changed.notified()) -> _ => {}
            default(asking.map_or(HEALTH_INTERVAL, |left| left.min(HEALTH_INTERVAL))) => {
                self.is_stale |= self.mirror.is_outdated(&self.client.topics, &self.client.consumer.monitor);
                return Ok(());
            }
        }
        self.is_stale = true;
        Ok(())
    }

    /// Sends `deliveries` and some of the retained messages that are due.
    fn send(&mut self, deliveries: &[Delivery]) -> Result<(), RetryableError> {
        for delivery in deliveries {
            let topic = self.route(delivery.record.as_deref());
            self.link.publish(&topic, delivery.json.as_bytes(), false)?;
            self.unacknowledged += 1;
            self.is_stale = true;
        }
        let is_snapshot = |message: &mut Message| message.topic.ends_with("/snapshot");
        for _ in 0..BATCH {
            let Some(message) = self.mirror.due.pop_front_if(|it| !is_snapshot(it)) else { break };
            self.retain(&message)?;
        }
        // A picture travels alone, so that no record waits for its acknowledgement.
        let alone = self.unacknowledged == 0;
        let picture = self.mirror.due.pop_front_if(|message| alone && is_snapshot(message));
        let suspect = &mut self.client.suspect;
        let picture = picture.filter(|Message { topic, payload }| {
            let is_suspect = suspect.get(topic) == Some(payload);
            if is_suspect {
                log::warn!(
                    "mqtt: {topic}: left out a snapshot of {} bytes on which the connection \
                     ended; the broker may have a lower limit",
                    payload.len()
                );
            }
            !is_suspect
        });
        if let Some(picture) = &picture {
            suspect.insert(picture.topic.clone(), picture.payload.clone());
            self.retain(picture)?;
        }
        self.client.consumer.note_request();
        self.await_acknowledgements()?;
        // Not at the connection: a broker may accept that, and hang up at every message.
        self.client.consumer.note_success();
        if let Some(picture) = picture {
            self.client.suspect.remove(&picture.topic);
        }
        deliveries.iter().for_each(|delivery| self.client.consumer.delivered(delivery));
        Ok(())
    }

    /// Gives a record's topic, and has the start of an event turn its states on.
    fn route(&mut self, record: Option<&Record>) -> String {
        let topics = &self.client.topics;
        if let Some(Record::Event(Event { camera, rule, zone, state: EventState::Start, .. })) =
            record
        {
            self.mirror.pulse(topics.of_rule(camera, rule, "state"));
            zone.iter().for_each(|zone| self.mirror.pulse(topics.of_zone(camera, zone)));
        }
        let name = record.map_or("unknown", Record::type_name);
        record
            .and_then(Record::camera)
            .map_or(topics.of_node(name), |it| topics.of_camera(it, name))
    }

    fn retain(&mut self, message: &Message) -> Result<(), RetryableError> {
        self.unacknowledged += 1;
        self.link.publish(&message.topic, &message.payload, true)
    }

    /// rumqttc ends the connection at an acknowledgement that it did not ask for, so counting
    /// them is enough.
    fn await_acknowledgements(&mut self) -> Result<(), RetryableError> {
        let deadline = Instant::now() + PROGRESS_TIMEOUT;
        while self.unacknowledged > 0 {
            match self.link.packets.recv_deadline(deadline) {
                Ok(packet) => self.receive(packet?),
                Err(RecvTimeoutError::Timeout) => return Err("the broker confirms nothing".into()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn receive(&mut self, packet: Packet) {
        match &packet {
            Packet::PubAck(_) => self.unacknowledged = self.unacknowledged.saturating_sub(1),
            Packet::Publish(message) if message.retain => self.receive_leftover(message),
            // A retained command is an old one, and is not carried out at each connection.
            Packet::Publish(message) => self.handle_command(message),
            _ => {}
        }
        if matches!(packet, Packet::SubAck(_) | Packet::Publish(Publish { retain: true, .. })) {
            self.asking_until = self.asking_until.map(|_| Instant::now() + RETAINED_OVER);
        }
    }

    fn receive_leftover(&mut self, message: &Publish) {
        let Client { topics, consumer, .. } = &*self.client;
        if !topics.leftovers().iter().any(|filter| rumqttc::matches(&message.topic, filter)) {
            return;
        }
        self.mirror.found(message.topic.clone());
        match topics.parse(&message.topic) {
            Some((camera, "availability")) => {
                self.mirror.found(topics.of_camera(&camera, "snapshot"))
            }
            // Without a journal, only the broker remembers the switch.
            Some((camera, "armed")) if message.payload == OFF => {
                let is_unknown =
                    consumer.monitor.storage.persisted.lock().get(&camera).armed.is_none();
                if is_unknown {
                    self.arm(camera, false);
                }
            }
            // Or the totals.
            Some((camera, leaf)) => {
                let status = consumer.monitor.status.lock();
                let known = status.cameras.get(&camera).map(|it| it.settings.clone());
                drop(status);
                let is_it = |(rule, way): &(&str, Direction)| {
                    leaf == format!("rule/{}/{}", level(rule), way.as_str())
                };
                if let Some((rule, way)) = known.iter().flat_map(|it| counters(it)).find(is_it)
                    && let Ok(total) = serde_json::from_slice(&message.payload)
                {
                    consumer
                        .monitor
                        .storage
                        .persisted
                        .lock()
                        .raise_total(&camera, rule, way, total);
                }
            }
            None => {}
        }
    }

    fn handle_command(&mut self, message: &Publish) {
        let (topics, payload) = (&self.client.topics, message.payload.trim_ascii());
        let is = |word: &str| payload.eq_ignore_ascii_case(word.as_bytes());
        if topics.birth().as_ref() == Some(&message.topic) && is("online") {
            self.mirror.repeat();
            self.is_stale = true;
        } else if let Some((camera, "armed/set")) = topics.parse(&message.topic) {
            match is(ON) || is(OFF) {
                true => self.arm(camera, is(ON)),
                false => log::warn!("mqtt: {:?} takes ON or OFF", message.topic),
            }
        }
    }

    fn arm(&self, camera: String, armed: bool) {
        let is_ours = self.client.consumer.monitor.status.lock().cameras.contains_key(&camera);
        let command = Command::Arm { camera: Some(camera), armed, length: None };
        if is_ours && self.client.consumer.commands.send(command).is_err() {
            log::warn!("mqtt: a command to arm or disarm came too late, and is ignored");
        }
    }

    fn leave(&mut self, mode: StopMode) -> Result<(), RetryableError> {
        let Client { consumer, topics, .. } = &*self.client;
        let availability = topics.of_node("availability");
        match mode {
            StopMode::Retire => self.mirror.keep_only(&HashSet::new()),
            _ => {
                let mut status = consumer.monitor.status.lock().clone();
                if mode == StopMode::Drain {
                    status.cameras.values_mut().for_each(|it| it.link = CameraLink::Offline);
                }
                self.mirror.update(topics, &consumer.monitor, &status, self.asking_until.is_some());
                self.mirror.due.retain(|message| message.topic != availability);
                self.mirror.due.push_front(Message::new(availability, "offline"));
            }
        }
        while !self.mirror.due.is_empty() {
            self.send(&[])?;
        }
        self.link.close();
        Ok(())
    }
}
