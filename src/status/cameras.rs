//! The present state of the cameras, as the records and frames so far tell it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;

use super::delivery::DeliveryHealth;
use crate::analyzer::outcome::Observation;
use crate::analyzer::rules::Measure;
use crate::analyzer::settings::CameraSettings;
use crate::capture::settings::{CameraConfig, Decode};
use crate::model::measurement::Totals;
use crate::model::record::{
    self, CameraState, Direction, EndReason, Event, EventState, Kind, Loss, Record,
};

/// `loss` records come every few seconds, so this much quiet means that the loss is over.
const LOSS_OVER: Duration = Duration::from_secs(30);

/// Frames that come more rarely than this are not taken for a camera's keyframe interval.
const LONGEST_KEYFRAME_INTERVAL: Duration = Duration::from_secs(300);

/// What only the engine knows.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub backend: &'static str,
    /// By camera.
    pub totals: Vec<(String, Totals)>,
    /// How long each stage has been busy so far.
    pub stages: Vec<(&'static str, Duration)>,
    pub hung_stage: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// No frame has come yet.
    Waiting,
    Online,
    Offline,
    /// A file has been read to its end.
    Finished,
}

#[derive(Clone)]
pub struct CameraStatus {
    pub settings: Arc<CameraConfig>,
    pub link: Link,
    pub last_frame: Option<Instant>,
    /// Whether a frame has been analysed since the camera came online.
    pub is_analysed: bool,
    /// Whether that frame was live.
    pub is_live: bool,
    /// The longest time between two analysed frames, since the camera came online.
    longest_gap: Duration,
    /// The start of each open event, and when it came. A rule has one for each subject.
    pub open: Vec<(Instant, Event)>,
    /// Why it is offline, until a frame is analysed again.
    pub offline: Option<record::Camera>,
    /// Its source is over, and no other takes its place.
    pub has_ended: bool,
    /// A reload has changed its source, and the new one has not started.
    pub awaits_source: bool,
    /// Each rule's value in the last frame.
    pub values: Vec<(Arc<str>, Option<f64>)>,
    pub snapshot: Option<Arc<[u8]>>,
    /// Events so far, by rule.
    pub events: BTreeMap<String, u64>,
    pub reconnects: u64,
    pub lost_packets: u64,
    loss: Option<(Instant, Loss)>,
}

impl CameraStatus {
    fn new(settings: Arc<CameraConfig>) -> Self {
        Self {
            settings,
            link: Link::Waiting,
            last_frame: None,
            is_analysed: false,
            is_live: false,
            longest_gap: Duration::ZERO,
            open: Vec::new(),
            offline: None,
            has_ended: false,
            awaits_source: false,
            values: Vec::new(),
            snapshot: None,
            events: BTreeMap::new(),
            reconnects: 0,
            lost_packets: 0,
            loss: None,
        }
    }

    pub fn has_lasting_loss(&self) -> bool {
        self.loss().is_some_and(|loss| loss.lasting)
    }

    /// The last report of a link that is losing packets now.
    pub fn loss(&self) -> Option<&Loss> {
        self.loss.as_ref().filter(|(at, _)| at.elapsed() < LOSS_OVER).map(|(_, loss)| loss)
    }

    pub fn is_open(&self, rule: &str) -> bool {
        self.open.iter().any(|(_, event)| event.rule == rule)
    }

    /// Whether a frame has been analysed as lately as the camera's settings let one expect.
    pub fn is_analysed_lately(&self, now: Instant) -> bool {
        let capture = &self.settings.capture;
        let skipped = capture.fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps));
        let keyframes = match capture.decode {
            Decode::All => Duration::ZERO,
            // A camera that takes longer than this to its first keyframe does not come online.
            Decode::Keyframes | Decode::OnChange => {
                2 * capture.first_frame_timeout.max(self.longest_gap)
            }
        };
        let allowed = capture.stall_timeout + skipped + keyframes;
        self.is_analysed && self.last_frame.is_some_and(|last| now <= last + allowed)
    }

    /// Whether `rule` got the last frame, and made nothing of it.
    pub fn is_inactive(&self, rule: &str) -> bool {
        self.values.iter().any(|(name, value)| **name == *rule && value.is_none())
    }

    /// What `rule` measures now. A camera that is not online measures nothing.
    pub fn value(&self, rule: &str) -> Option<f64> {
        let (_, value) = self.values.iter().find(|(name, _)| **name == *rule)?;
        value.filter(|_| self.link == Link::Online)
    }

    /// Says whether that is news.
    fn come_online(&mut self) -> bool {
        self.reconnects += u64::from(self.link == Link::Offline && self.last_frame.is_some());
        let is_news = std::mem::replace(&mut self.link, Link::Online) != Link::Online;
        if is_news {
            (self.is_analysed, self.longest_gap) = (false, Duration::ZERO);
        }
        is_news
    }

    fn note_event(&mut self, event: &Event) {
        // The frame's readings come later, and the state must not be published with older ones.
        // The value of one object's event is not the rule's.
        if event.track.is_none()
            && let Some((_, value)) = self.values.iter_mut().find(|(rule, _)| **rule == *event.rule)
        {
            *value = Some(event.value);
        }
        if event.state == EventState::Start {
            self.open.push((Instant::now(), event.clone()));
            *self.events.entry(event.rule.clone()).or_default() += 1;
            return;
        }
        self.open.retain(|(_, open)| open.id != event.id);
        // The camera's own record may come later, and it must not look quiet in between.
        if matches!(event.reason, Some(EndReason::Offline | EndReason::Shutdown)) {
            self.link = Link::Offline;
        }
    }
}

/// The name and kind of everything that can raise an event on `camera`, its own rules first.
pub fn event_sources(camera: &CameraSettings) -> Vec<(String, Kind)> {
    let mut event_sources: Vec<_> =
        camera.rules.iter().map(|rule| (rule.name.clone(), rule.measure.kind())).collect();
    let scene =
        event_sources.iter().any(|(_, kind)| *kind == Kind::Motion).then_some(Kind::SceneChange);
    let checks = scene.into_iter().chain(camera.health.kinds.iter().copied());
    event_sources.extend(checks.map(|kind| (camera.check_name(kind), kind)));
    event_sources
}

/// The name of each of the camera's crossing rules, with each direction that it counts.
pub fn counters(camera: &CameraSettings) -> impl Iterator<Item = (&str, Direction)> {
    let rules = camera.rules.iter().filter_map(|rule| match &rule.measure {
        Measure::Crossing(crossing) => Some((rule.name.as_str(), crossing)),
        _ => None,
    });
    rules.flat_map(|(name, crossing)| crossing.directions().map(move |it| (name, it)))
}

#[derive(Clone)]
pub struct Status {
    pub node: String,
    pub cameras: BTreeMap<String, CameraStatus>,
    /// Whether events get snapshots.
    pub snapshots: bool,
    pub progress: Progress,
    /// When the rules thread last gave its `progress`.
    pub heartbeat: Instant,
    /// From the appsink to the verdict, for live frames, in seconds.
    pub delay: Histogram,
    /// By destination. Each is its consumer's own.
    pub deliveries: BTreeMap<String, Weak<Mutex<DeliveryHealth>>>,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            node: String::new(),
            cameras: BTreeMap::new(),
            snapshots: false,
            progress: Progress::default(),
            heartbeat: Instant::now(),
            delay: Histogram::new([
                0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0,
            ]),
            deliveries: BTreeMap::new(),
        }
    }
}

impl Status {
    pub fn configure(&mut self, node: &str, snapshots: bool, cameras: &[Arc<CameraConfig>]) {
        (self.node, self.snapshots) = (node.to_owned(), snapshots);
        let mut before = std::mem::take(&mut self.cameras);
        for camera in cameras {
            let mut now =
                before.remove(&camera.name).unwrap_or_else(|| CameraStatus::new(camera.clone()));
            if now.settings.capture != camera.capture {
                (now.link, now.awaits_source, now.offline, now.has_ended) =
                    (Link::Waiting, true, None, false);
            }
            now.settings = camera.clone();
            self.cameras.insert(camera.name.clone(), now);
        }
    }

    pub fn note(&mut self, record: &Record) {
        let Some(camera) = record.camera().and_then(|name| self.cameras.get_mut(name)) else {
            return;
        };
        match record {
            Record::Event(event) => camera.note_event(event),
            Record::Camera(news) if news.state == CameraState::Online => _ = camera.come_online(),
            Record::Camera(news) => {
                (camera.link, camera.offline) = (Link::Offline, Some(news.clone()))
            }
            Record::Loss(loss) => {
                camera.lost_packets += loss.packets;
                camera.loss = Some((Instant::now(), loss.clone()));
            }
            _ => {}
        }
    }

    pub fn source_started(&mut self, camera: &str) {
        self.cameras.get_mut(camera).into_iter().for_each(|camera| camera.awaits_source = false);
    }

    /// One that never gave a frame, or has failed, stays a problem.
    pub fn source_ended(&mut self, camera: &str) {
        if let Some(camera) = self.cameras.get_mut(camera) {
            camera.has_ended = true;
            camera.link = if camera.link == Link::Online { Link::Finished } else { Link::Offline };
        }
    }

    /// Says whether this is the camera's first frame, the first after an outage, or one in which
    /// an object rule's count has changed.
    pub fn observe(&mut self, observation: &Observation) -> bool {
        let arrived = observation.stamp.arrived;
        if observation.stamp.live {
            self.delay.observe(arrived.elapsed().as_secs_f64());
        }
        let Some(camera) = self.cameras.get_mut(&observation.layout.camera.name) else {
            return false;
        };
        // A frame from before a reload says nothing of the new source.
        if camera.link == Link::Waiting && camera.awaits_source {
            return false;
        }
        (camera.offline, camera.has_ended) = (None, false);
        let recounted = observation
            .readings
            .iter()
            .zip(&camera.values)
            .any(|(now, (_, before))| now.kind == Kind::Object && now.value != *before);
        camera.values.clear();
        camera.values.extend(observation.readings.iter().map(|it| (it.rule.clone(), it.value)));
        let is_news = camera.come_online() || !camera.is_analysed;
        if let Some(last) = camera.last_frame.replace(arrived).filter(|_| !is_news) {
            let gap = arrived.saturating_duration_since(last).min(LONGEST_KEYFRAME_INTERVAL);
            camera.longest_gap = camera.longest_gap.max(gap);
        }
        (camera.is_analysed, camera.is_live) = (true, observation.stamp.live);
        is_news || recounted
    }
}
