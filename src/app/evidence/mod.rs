//! Gives events their snapshots and clips, and names them in the records. See `docs/evidence.md`.

mod names;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::capture::Tap;
use crate::capture::clips::{Clipper, NoClip, Writers};
use crate::model::error::Error;
use crate::model::evidence::{Backlog, Losses};
use crate::model::observation::{Observation, Phase};
use crate::model::outputs::EvidenceSettings;
use crate::model::record::{CameraState, Event, EventState, Record};
use crate::model::settings::Settings;
use crate::model::time::MediaTime;
use crate::output::snapshots::{Marks, Order, Publisher, Snapshots};

/// A picture that is asked for when `hold` begins may come too late for a shorter one.
const SHORT_HOLD: Duration = Duration::from_millis(250);
/// A full disk is reported this often, not once for each event.
const REPORT_EVERY: Duration = Duration::from_secs(60);

/// What the operator should know of a camera's evidence.
pub struct Trouble {
    pub camera: String,
    pub reason: &'static str,
    pub detail: String,
}

pub struct Evidence {
    settings: Option<EvidenceSettings>,
    /// The folder is the journal's, not that of `--snapshots`.
    in_journal: bool,
    backlog: Arc<Backlog>,
    publish: Publisher,
    /// Started with the first snapshot.
    snapshots: Option<Snapshots>,
    /// Those whose events started on a frame that came without its picture.
    waiting: Vec<Order>,
    clippers: HashMap<String, Clipper>,
    /// The snapshot and the clip of each open event, by its id.
    open: HashMap<String, (Option<String>, Option<String>)>,
    /// The cameras of which it has been said that they get no clips.
    clipless: HashSet<String>,
    troubles: Vec<Trouble>,
    next_report: Instant,
    lost: u64,
}

impl Evidence {
    pub fn start(settings: &Settings, publish: Publisher) -> Result<Self, Error> {
        let mut evidence = Self {
            settings: None,
            in_journal: false,
            backlog: Arc::default(),
            publish,
            snapshots: None,
            waiting: Vec::new(),
            clippers: HashMap::new(),
            open: HashMap::new(),
            clipless: HashSet::new(),
            troubles: Vec::new(),
            next_report: Instant::now(),
            lost: 0,
        };
        evidence.reconfigure(settings);
        if let Some(wanted) = evidence.settings.as_ref().filter(|_| !evidence.in_journal) {
            fs::create_dir_all(&wanted.dir).map_err(|error| {
                let dir = wanted.dir.display();
                Error::failed(format!("--snapshots: cannot make the folder {dir}: {error}"))
            })?;
        }
        Ok(evidence)
    }

    pub fn reconfigure(&mut self, settings: &Settings) {
        self.settings = settings.outputs.evidence.clone();
        self.in_journal = settings.outputs.journal.is_some();
        self.clipless.clear();
        let mut before = std::mem::take(&mut self.clippers);
        let Some(clips) = self.settings.as_ref().and_then(|it| it.clips) else { return };
        for name in settings.cameras.iter().map(|camera| &camera.name) {
            let new = || Clipper::new(name, clips, Writers(self.backlog.clone()));
            let mut clipper = before.remove(name).unwrap_or_else(new);
            clipper.reconfigure(clips);
            self.clippers.insert(name.clone(), clipper);
        }
    }

    pub fn tap(&self, camera: &str) -> Option<Tap> {
        self.clippers.get(camera).map(Clipper::tap)
    }

    pub fn takes_snapshots(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.snapshots)
    }

    /// A picture costs a copy, so a live camera gives them only while an event may be near. A file
    /// gives them all, for its snapshots to be the same every time.
    pub fn wants_picture(&self, observation: &Observation) -> bool {
        let camera = &observation.layout.camera;
        self.takes_snapshots()
            && (observation.stamp.time.is_none()
                || is_holding(observation)
                || camera.rules.iter().any(|rule| rule.hold < SHORT_HOLD)
                || self.waiting.iter().any(|order| order.marks.layout.camera.name == camera.name))
    }

    /// Files should wait while this is true.
    pub fn is_behind(&self) -> bool {
        self.settings.is_some() && self.backlog.is_behind()
    }

    pub fn is_writing(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Takes a frame and the records that it caused.
    pub fn observe(&mut self, observation: &Observation, records: &mut [Record]) {
        let camera = &observation.layout.camera.name;
        if observation.picture.is_some() {
            let is_due = |order: &mut Order| order.marks.layout.camera.name == *camera;
            for order in self.waiting.extract_if(.., is_due).collect::<Vec<_>>() {
                self.take_snapshot(order, observation);
            }
        }
        for record in records.iter_mut() {
            if let Record::Event(event @ Event { state: EventState::Start, .. }) = record {
                self.begin(event, observation);
            }
        }
        self.note(records);
        if let Some(clipper) = self.clippers.get_mut(camera) {
            clipper.advance(observation.stamp.pts, is_holding(observation));
        }
    }

    /// Takes records among which no event starts without [`Self::observe`].
    pub fn note(&mut self, records: &mut [Record]) {
        for record in records {
            match record {
                Record::Event(event) if event.state == EventState::End => self.end(event),
                Record::Camera(it) if it.state == CameraState::Offline => self.cut(&it.camera),
                _ => {}
            }
        }
    }

    /// The camera has delivered its last frame, for now.
    pub fn cut(&mut self, camera: &str) {
        self.clippers.get_mut(camera).map(Clipper::cut);
        for _ in self.waiting.extract_if(.., |order| order.marks.layout.camera.name == camera) {
            self.backlog.lose(camera, "the video ended before a snapshot was taken".into());
        }
    }

    fn begin(&mut self, event: &mut Event, observation: &Observation) {
        let Some(EvidenceSettings { dir, snapshots, .. }) = self.settings.clone() else { return };
        let stem = names::stem(event);
        if snapshots {
            let name = format!("{}{stem}.jpg", if self.in_journal { "snapshots/" } else { "" });
            let order = Order { path: dir.join(&name), marks: Marks::of(event, observation) };
            event.snapshot = self.take_snapshot(order, observation).then_some(name);
        }
        if let Some(clipper) = self.clippers.get_mut(&event.camera) {
            let (pts, size) = (observation.stamp.pts, observation.layout.source);
            match clipper.begin_event(&event.id, pts, size, (&dir, format!("clips/{stem}.mp4"))) {
                Ok(name) => event.clip = Some(name),
                Err(cause @ NoClip::Gone) => {
                    self.backlog.lose(&event.camera, format!("no clip was made: {cause}"));
                }
                Err(cause) if self.clipless.insert(event.camera.clone()) => {
                    let detail = format!("events get no clips, since {cause}");
                    let camera = event.camera.clone();
                    self.troubles.push(Trouble { camera, reason: "no_clips", detail });
                }
                Err(_) => {}
            }
        }
        self.open.insert(event.id.clone(), (event.snapshot.clone(), event.clip.clone()));
    }

    fn end(&mut self, event: &mut Event) {
        (event.snapshot, event.clip) = self.open.remove(&event.id).unwrap_or_default();
        if let Some(clipper) = self.clippers.get_mut(&event.camera) {
            let milliseconds = (event.pts * 1000.0).round() as u64;
            clipper.end_event(&event.id, MediaTime(Duration::from_millis(milliseconds)));
        }
    }

    /// False if there will be no such snapshot.
    fn take_snapshot(&mut self, order: Order, observation: &Observation) -> bool {
        let Some(picture) = observation.picture.clone() else {
            self.waiting.push(order);
            return true;
        };
        let lose = |cause| self.backlog.lose(&observation.layout.camera.name, cause);
        if picture.size() != order.marks.layout.grid.size {
            lose("the video changed its size before a snapshot was taken".into());
            return false;
        }
        if self.snapshots.is_none() {
            let started = Snapshots::start(self.backlog.clone(), self.publish.clone());
            let failed = |error| lose(format!("cannot start a thread for snapshots: {error}"));
            self.snapshots = started.map_err(failed).ok();
        }
        self.snapshots.as_ref().is_some_and(|snapshots| snapshots.take(order, picture))
    }

    /// What has come up since this was last asked.
    pub fn troubles(&mut self) -> Vec<Trouble> {
        if Instant::now() >= self.next_report {
            for (camera, Losses { count, cause }) in self.backlog.take_losses() {
                let more = (count > 1).then(|| format!(" ({count} snapshots or clips lost)"));
                let detail = cause + &more.unwrap_or_default();
                self.troubles.push(Trouble { camera, reason: "evidence_lost", detail });
                self.lost += count;
                self.next_report = Instant::now() + REPORT_EVERY;
            }
        }
        std::mem::take(&mut self.troubles)
    }

    /// Completes the files by `deadline`. It fails if `--snapshots` is left without one.
    pub fn finish(&mut self, deadline: Instant) -> (Vec<Trouble>, Result<(), Error>) {
        self.clippers.clear();
        let is_complete = self.backlog.wait(deadline);
        if !is_complete {
            log::warn!("the disk is too slow: the last snapshots or clips are incomplete");
        }
        self.next_report = Instant::now();
        let troubles = self.troubles();
        let result = match self.in_journal || is_complete && self.lost == 0 {
            true => Ok(()),
            false => Err(Error::failed("--snapshots: not every snapshot could be written")),
        };
        (troubles, result)
    }
}

fn is_holding(observation: &Observation) -> bool {
    observation.readings.iter().any(|reading| reading.phase == Phase::Holding)
}
