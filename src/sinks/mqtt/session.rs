//! What is said over one connection to the broker.
//!
//! It sends a batch and waits until all of it is acknowledged. Records come first. The retained
//! state is brought up to date only when no record is due, so it never runs ahead of the journal.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, select};
use rumqttc::{Packet, Publish, QoS};
use serde::Deserialize;

use super::Client;
use super::connection::Link;
use super::mirror::Mirror;
use super::retained::{Message, OFF, ON};
use crate::model::command::Command;
use crate::sinks::consumer::Delivery;
use crate::status::Link as CameraLink;
use crate::storage::worker::StopMode;

/// The verdict also changes with time alone, which rings no notifier.
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
const BATCH: usize = 20;
/// For any sign of progress from a broker that still answers pings.
const PATIENCE: Duration = Duration::from_secs(60);
/// MQTT marks no end of the retained messages. They are taken to be over after this much quiet.
const RETAINED_OVER: Duration = Duration::from_secs(1);
/// A connection that ends sooner does not shorten the pause before the next.
const STEADY: Duration = Duration::from_secs(30);

/// The fields of a record that decide its topics.
#[derive(Default, Deserialize)]
struct Address {
    r#type: String,
    camera: Option<String>,
    rule: Option<String>,
    zone: Option<String>,
    state: Option<String>,
}

pub struct Session<'a> {
    client: &'a mut Client,
    link: Link,
    mirror: Mirror,
    unacknowledged: usize,
    /// Until when the broker is listened to for what earlier connections left.
    asking_until: Option<Instant>,
    /// Something besides a record may have changed.
    is_stale: bool,
}

impl<'a> Session<'a> {
    pub fn connect(client: &'a mut Client) -> Result<Self, String> {
        client.consumer.asks();
        let link = Link::open(&client.settings, &client.topics)?;
        let control = &client.consumer.control;
        loop {
            select! {
                recv(link.packets) -> connected => {
                    connected.map_err(|it| it.to_string())??;
                    break;
                }
                recv(control.wake.notified()) -> _ => match control.order() {
                    StopMode::Run => {}
                    StopMode::Drain if !client.consumer.is_idle() => {}
                    _ => return Err("stopped while connecting".to_owned()),
                },
            }
        }
        link.subscribe(client.topics.leftovers(), QoS::AtMostOnce)?;
        link.subscribe(client.topics.commands(), QoS::AtLeastOnce)?;
        let (mirror, asking_until) = (Mirror::default(), Some(Instant::now() + PATIENCE));
        Ok(Self { client, link, mirror, unacknowledged: 0, asking_until, is_stale: true })
    }

    /// Returns without an error only when it has been told to stop.
    pub fn run(mut self) -> Result<(), String> {
        let started = Instant::now();
        let result = self.converse();
        if started.elapsed() > STEADY {
            self.client.backoff.reset();
        }
        result
    }

    fn converse(&mut self) -> Result<(), String> {
        loop {
            let order = self.client.consumer.control.order();
            if matches!(order, StopMode::Yield | StopMode::Retire)
                || order == StopMode::Drain && self.client.consumer.is_idle()
            {
                return self.leave(order);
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
        let present = consumer.shared.present.lock().clone();
        if consumer.is_idle() {
            self.mirror.update(topics, &consumer.shared, &present, self.asking_until.is_some());
            self.is_stale = false;
        }
    }

    /// Waits for something to do.
    fn listen(&mut self) -> Result<(), String> {
        let asking = self.asking_until.map(|until| until.saturating_duration_since(Instant::now()));
        select! {
            recv(self.link.packets) -> packet => {
                self.hear(packet.map_err(|error| error.to_string())??);
                return Ok(());
            }
            recv(self.client.consumer.control.wake.notified()) -> _ => {}
            recv(self.client.news.notified()) -> _ => {}
            default(asking.map_or(HEALTH_INTERVAL, |left| left.min(HEALTH_INTERVAL))) => {
                self.is_stale |= self.mirror.is_outdated(&self.client.topics, &self.client.consumer.shared);
                return Ok(());
            }
        }
        self.is_stale = true;
        Ok(())
    }

    /// Sends `deliveries` and some of the retained messages that are due.
    fn send(&mut self, deliveries: &[Delivery]) -> Result<(), String> {
        for delivery in deliveries {
            let topic = self.route(&delivery.json);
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
        self.client.consumer.asks();
        self.await_acknowledgements()?;
        // Not at the connection: a broker may accept that, and hang up at every message.
        self.client.consumer.works();
        if let Some(picture) = picture {
            self.client.suspect.remove(&picture.topic);
        }
        deliveries.iter().for_each(|delivery| self.client.consumer.delivered(delivery));
        Ok(())
    }

    /// Gives a record's topic, and has the start of an event turn its states on.
    fn route(&mut self, json: &str) -> String {
        let unreadable = || Address { r#type: "unknown".to_owned(), ..Address::default() };
        let address = serde_json::from_str(json).unwrap_or_else(|_| unreadable());
        let topics = &self.client.topics;
        let Some(camera) = &address.camera else { return topics.of_node(&address.r#type) };
        if let (Some(rule), Some("start")) = (&address.rule, address.state.as_deref()) {
            self.mirror.pulse(topics.of_rule(camera, rule, "state"));
            address.zone.iter().for_each(|zone| self.mirror.pulse(topics.of_zone(camera, zone)));
        }
        topics.of_camera(camera, &address.r#type)
    }

    fn retain(&mut self, message: &Message) -> Result<(), String> {
        self.unacknowledged += 1;
        self.link.publish(&message.topic, &message.payload, true)
    }

    /// rumqttc ends the connection at an acknowledgement that it did not ask for, so counting
    /// them is enough.
    fn await_acknowledgements(&mut self) -> Result<(), String> {
        let deadline = Instant::now() + PATIENCE;
        while self.unacknowledged > 0 {
            match self.link.packets.recv_deadline(deadline) {
                Ok(packet) => self.hear(packet?),
                Err(RecvTimeoutError::Timeout) => return Err("the broker confirms nothing".into()),
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(())
    }

    fn hear(&mut self, packet: Packet) {
        match &packet {
            Packet::PubAck(_) => self.unacknowledged = self.unacknowledged.saturating_sub(1),
            Packet::Publish(message) if message.retain => self.hear_leftover(message),
            // A retained command is an old one, and is not obeyed at each connection.
            Packet::Publish(message) => self.handle_command(message),
            _ => {}
        }
        if matches!(packet, Packet::SubAck(_) | Packet::Publish(Publish { retain: true, .. })) {
            self.asking_until = self.asking_until.map(|_| Instant::now() + RETAINED_OVER);
        }
    }

    fn hear_leftover(&mut self, message: &Publish) {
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
                let is_unknown = consumer.shared.kept.lock().get(&camera).armed.is_none();
                if is_unknown {
                    self.arm(camera, false);
                }
            }
            _ => {}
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
        let is_ours = self.client.consumer.shared.present.lock().cameras.contains_key(&camera);
        if is_ours && self.client.commands.try_send(Command::Arm { camera, armed }).is_err() {
            log::warn!("mqtt: a command to arm or disarm came too late, and is ignored");
        }
    }

    fn leave(&mut self, order: StopMode) -> Result<(), String> {
        let Client { consumer, topics, .. } = &*self.client;
        let availability = topics.of_node("availability");
        match order {
            StopMode::Retire => self.mirror.keep_only(&HashSet::new()),
            _ => {
                let mut present = consumer.shared.present.lock().clone();
                if order == StopMode::Drain {
                    present.cameras.values_mut().for_each(|it| it.link = CameraLink::Offline);
                }
                self.mirror.update(topics, &consumer.shared, &present, self.asking_until.is_some());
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
