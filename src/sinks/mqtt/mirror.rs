//! Brings the broker's retained topics in line with the present, by sending only what differs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::discovery;
use super::retained::{self, Message, on_off};
use super::topics::Topics;
use crate::capture::settings::CameraConfig;
use crate::status::{Monitor, Status};

/// How often a measured value may be published, unless its camera's state changes too.
const VALUE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Mirror {
    /// What the broker holds once `due` has been sent. `None` where that is not known.
    held: HashMap<String, Option<Arc<[u8]>>>,
    pub due: VecDeque<Message>,
    /// What `configs` was made from.
    described: Option<(Vec<Arc<CameraConfig>>, bool)>,
    configs: Vec<Message>,
    values_sent: Option<Instant>,
}

impl Mirror {
    /// The broker has this topic from an earlier connection.
    pub fn found(&mut self, topic: String) {
        self.held.entry(topic).or_default();
    }

    /// Has the next `update` send everything again, except for the pictures.
    pub fn repeat(&mut self) {
        let held = self.held.iter_mut().filter(|(topic, _)| !topic.ends_with("/snapshot"));
        held.for_each(|(_, payload)| *payload = None);
        self.values_sent = None;
    }

    /// Turns a state on, so that an event shows even if it is over by the next `update`. Before
    /// the first `update` this does nothing: old records must not set off automations.
    pub fn pulse(&mut self, topic: String) {
        if self.held.get(&topic).is_some_and(Option::is_some) {
            self.set(&Message::new(topic, retained::ON));
        }
    }

    /// Says whether that is a change.
    fn set(&mut self, message: &Message) -> bool {
        let held = self.held.get(&message.topic).and_then(Option::as_ref);
        if held.is_some_and(|it| Arc::ptr_eq(it, &message.payload) || *it == message.payload) {
            return false;
        }
        self.held.insert(message.topic.clone(), Some(message.payload.clone()));
        self.due.push_back(message.clone());
        true
    }

    /// Whether values are due, or the broker holds another verdict than the present one.
    pub fn is_outdated(&self, topics: &Topics, monitor: &Monitor) -> bool {
        let Message { topic, payload } = retained::health(topics, &monitor.health());
        self.values_sent.is_none_or(|sent| sent.elapsed() >= VALUE_INTERVAL)
            || self.held.get(&topic) != Some(&Some(payload))
    }

    /// While the broker is still being `asked` what it holds, totals wait, and so does a switch that
    /// nobody has set.
    pub fn update(&mut self, topics: &Topics, monitor: &Monitor, status: &Status, asked: bool) {
        let values_are_due = self.values_sent.is_none_or(|sent| sent.elapsed() >= VALUE_INTERVAL);
        if values_are_due {
            self.values_sent = Some(Instant::now());
        }
        let mut wanted = HashSet::new();
        for (name, camera) in &status.cameras {
            let (states, values) =
                (retained::states(topics, camera), retained::values(topics, camera));
            let changed = states.iter().fold(false, |changed, state| self.set(state) | changed);
            for (value, is_count) in &values {
                let held = self.held.get(&value.topic).and_then(Option::as_deref);
                if changed || *is_count || values_are_due || held == Some(b"null") {
                    self.set(value);
                }
            }
            let (switch, armed) =
                (topics.of_camera(name, "armed"), monitor.storage.persisted.lock().get(name).armed);
            if armed.is_some() || !asked {
                self.set(&Message::new(switch.clone(), on_off(armed.unwrap_or(true))));
            }
            let totals = retained::totals(topics, camera, &monitor.storage.persisted.lock());
            totals.iter().filter(|_| !asked).for_each(|total| _ = self.set(total));
            let values = values.into_iter().map(|(value, _)| value);
            wanted.extend(
                states.into_iter().chain(values).chain(totals).map(|message| message.topic),
            );
            wanted.insert(switch);
            wanted.extend(status.snapshots.then(|| topics.of_camera(name, "snapshot")));
        }
        self.describe(topics, status);
        let node = [
            retained::health(topics, &monitor.health()),
            // After the cameras, whose retained state may be that of a process that crashed.
            Message::new(topics.of_node("availability"), "online"),
        ];
        for message in self.configs.clone().into_iter().chain(node) {
            self.set(&message);
            wanted.insert(message.topic);
        }
        self.keep_only(&wanted);
        for camera in status.cameras.values().filter(|_| status.snapshots) {
            retained::snapshot(topics, camera).iter().for_each(|snapshot| _ = self.set(snapshot));
        }
    }

    fn describe(&mut self, topics: &Topics, status: &Status) {
        let cameras = status.cameras.values().map(|camera| camera.settings.clone());
        let wanted = (cameras.collect::<Vec<_>>(), status.snapshots);
        if self.described.as_ref() != Some(&wanted) {
            let cameras = wanted.0.iter().flat_map(|it| discovery::camera(topics, it, wanted.1));
            self.configs = discovery::node(topics).into_iter().chain(cameras).collect();
            self.described = Some(wanted);
        }
    }

    /// Removes every other topic. Entities go before the topics that they read.
    pub fn keep_only(&mut self, wanted: &HashSet<String>) {
        let stale = self.held.extract_if(|topic, _| !wanted.contains(topic));
        let mut stale: Vec<_> = stale.map(|(topic, _)| topic).collect();
        stale.sort_by_key(|topic| !topic.ends_with("/config"));
        self.due.extend(stale.into_iter().map(|topic| Message::new(topic, "")));
    }
}
