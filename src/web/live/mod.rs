//! What the page knows of the running node. The rules thread writes it and the server reads it,
//! each under a lock that is never held across I/O or pixel work.

mod camera;
mod demand;
mod history;
mod notices;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{broadcast, watch};

pub use self::camera::CameraView;
pub use self::history::{SECONDS as HISTORY_SECONDS, Trace};
use self::notices::Notices;
use crate::analyzer::outcome::Observation;
use crate::config::settings::Settings;
use crate::model::record::{Event, EventState, Record};
use crate::storage::journal::Occurrence;

/// How far a reader of the stream of records may fall behind.
const RECORDS_QUEUED: usize = 1024;
const EVENTS_KEPT: usize = 500;

pub struct Live {
    node: Mutex<Node>,
    started: Instant,
    records: broadcast::Sender<Arc<Record>>,
    /// The serial number of the newest picture of any camera.
    pictures: watch::Sender<u64>,
}

pub struct Node {
    pub settings: Arc<Settings>,
    pub cameras: HashMap<String, CameraView>,
    pub notices: Notices,
    /// The newest last. They stand in for a journal where there is none.
    pub events: VecDeque<Occurrence>,
    /// How many events have started or ended, which tells a client when to list them again.
    pub event_records: u64,
}

impl Live {
    pub fn new(settings: &Settings) -> Self {
        let node = Node {
            settings: Arc::new(settings.clone()),
            cameras: HashMap::new(),
            notices: Notices::default(),
            events: VecDeque::new(),
            event_records: 0,
        };
        let live = Self {
            node: Mutex::new(node),
            started: Instant::now(),
            records: broadcast::Sender::new(RECORDS_QUEUED),
            pictures: watch::Sender::new(0),
        };
        live.reconfigure(settings);
        live
    }

    pub fn node(&self) -> MutexGuard<'_, Node> {
        self.node.lock()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.node().settings.clone()
    }

    /// Whole seconds since the start, which histories are dated by.
    pub fn second(&self) -> u32 {
        self.started.elapsed().as_secs() as u32
    }

    pub fn records(&self) -> broadcast::Receiver<Arc<Record>> {
        self.records.subscribe()
    }

    pub fn pictures(&self) -> watch::Receiver<u64> {
        self.pictures.subscribe()
    }

    pub fn reconfigure(&self, settings: &Settings) {
        let node = &mut *self.node();
        let mut before = std::mem::take(&mut node.cameras);
        for camera in &settings.cameras {
            let view = match before.remove(&camera.name) {
                Some(view) => view.reconfigured(camera),
                None => CameraView::new(camera.clone()),
            };
            node.cameras.insert(camera.name.clone(), view);
        }
        node.settings = Arc::new(settings.clone());
    }

    pub fn record(&self, record: &Record) {
        if self.records.receiver_count() > 0 {
            let _ = self.records.send(Arc::new(record.clone()));
        }
        let mut node = self.node();
        match record {
            Record::Event(event) => node.keep_event(event),
            Record::Notice(notice) if notice.camera.is_none() => node.notices.add(notice),
            _ => {}
        }
        if let Some(view) = record.camera().and_then(|name| node.cameras.get_mut(name)) {
            view.record(record);
        }
    }

    pub fn observe(&self, observation: &Observation) {
        let mut node = self.node();
        let Some(view) = node.cameras.get_mut(&observation.layout.camera.name) else { return };
        if view.observe(observation, Instant::now(), self.second()) {
            self.pictures.send_modify(|serial| {
                *serial += 1;
                view.latest = Some((*serial, Arc::new(observation.clone())));
            });
        }
    }

    pub fn is_watched(&self, camera: &str) -> bool {
        self.node().cameras.get(camera).is_some_and(|view| view.is_watched(Instant::now()))
    }

    pub fn wants_picture(&self, camera: &str) -> bool {
        self.node().cameras.get(camera).is_some_and(|view| view.wants_picture(Instant::now()))
    }
}

impl Node {
    fn keep_event(&mut self, event: &Event) {
        self.event_records += 1;
        if event.state == EventState::End {
            if let Some(kept) = self.events.iter_mut().rfind(|kept| kept.start.id == event.id) {
                kept.end = Some(event.clone());
            }
            return;
        }
        let sequence = self.events.back().map_or(1, |last| last.sequence + 1);
        if self.events.len() == EVENTS_KEPT {
            self.events.pop_front();
        }
        self.events.push_back(Occurrence { sequence, start: event.clone(), end: None });
    }
}
