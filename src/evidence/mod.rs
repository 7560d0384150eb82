//! Gives events their snapshots and clips, for their records to name. See `docs/journal.md`.

pub mod annotate;
pub mod clips;
mod held;
mod names;
pub mod overlay;
pub mod render;
pub mod snapshots;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::clips::{Clipper, EventClips, Writers};
pub use self::held::{Files, HeldRecords, Item};
use self::snapshots::{BestView, Marks, Publisher, Request, Snapshots, Source, Target};
use crate::analyzer::outcome::{Observation, Phase};
use crate::capture::Tap;
use crate::capture::settings::CameraConfig;
use crate::model::error::Error;
use crate::model::evidence::{Backlog, FileStatus, Losses};
use crate::model::outputs::EvidenceSettings;
use crate::model::record::{CameraState, Event, EventState, Kind, Record};
use crate::model::time::MediaTime;
use crate::storage::journal::EvidenceStore;
use crate::storage::shared::Shared;

/// A picture that is asked for when `hold` begins may come too late for a shorter one.
const SHORT_HOLD: Duration = Duration::from_millis(250);
/// A full disk is reported this often, not once for each event.
const REPORT_EVERY: Duration = Duration::from_secs(60);
/// How often it is tried whether evidence can be stored.
const PROBE_EVERY: Duration = Duration::from_secs(3);
/// Of one camera, since each holds a whole frame. With more, the oldest object's is stored early.
const MOST_VIEWS_HELD: usize = 8;

/// What the operator should know of a camera's evidence.
pub struct Trouble {
    pub camera: String,
    pub reason: &'static str,
    pub detail: String,
}

#[derive(Default)]
struct OpenEvent {
    snapshot: Option<FileStatus>,
    clips: EventClips,
    camera: String,
    best_view: Option<BestView>,
}

impl OpenEvent {
    /// From then on its records name that view.
    fn store_best_view(&mut self, target: Option<&Target>, snapshots: &Snapshots) {
        if let Some((status, request, frame)) =
            self.best_view.as_mut().zip(target).and_then(|(it, to)| it.take(to))
        {
            self.snapshot = Some(status);
            snapshots.take(request, Source::Full(frame));
        }
    }

    fn files(&self) -> Files {
        Files { snapshot: self.snapshot.clone(), clips: self.clips.parts() }
    }
}

pub struct Evidence {
    settings: Option<EvidenceSettings>,
    /// `None` if neither the settings nor an alert want any.
    target: Option<Target>,
    /// The folder of the open events' files, also while the settings have none.
    dir: Option<PathBuf>,
    storage: Arc<Shared>,
    backlog: Arc<Backlog>,
    snapshots: Snapshots,
    /// Those whose events started on a frame that came without its picture.
    waiting: Vec<Request>,
    clippers: HashMap<String, Clipper>,
    /// By the events' ids.
    open: HashMap<String, OpenEvent>,
    /// The cameras of which it has been said that they get no clips.
    clipless: HashSet<String>,
    troubles: Vec<Trouble>,
    next_report: Instant,
    next_probe: Instant,
    lost: u64,
}

impl Evidence {
    pub fn start(storage: Arc<Shared>, publish: Publisher) -> Result<Self, Error> {
        let backlog = Arc::<Backlog>::default();
        let snapshots = Snapshots::start(backlog.clone(), publish).map_err(|error| {
            Error::failed(format!("cannot start the snapshots thread: {error}"))
        })?;
        Ok(Self {
            settings: None,
            target: None,
            dir: None,
            storage,
            backlog,
            snapshots,
            waiting: Vec::new(),
            clippers: HashMap::new(),
            open: HashMap::new(),
            clipless: HashSet::new(),
            troubles: Vec::new(),
            next_report: Instant::now(),
            next_probe: Instant::now(),
            lost: 0,
        })
    }

    /// That of `--snapshots`.
    pub fn make_folder(&self) -> Result<(), Error> {
        if let Some(Target::Folder(dir)) = &self.target {
            fs::create_dir_all(dir).map_err(|error| {
                let dir = dir.display();
                Error::failed(format!("--snapshots: cannot make the folder {dir}: {error}"))
            })?;
        }
        Ok(())
    }

    pub fn reconfigure(
        &mut self,
        settings: Option<EvidenceSettings>,
        in_journal: bool,
        for_alerts: bool,
        cameras: &[Arc<CameraConfig>],
    ) {
        self.settings = settings;
        self.target = self.settings.as_ref().map(|it| match in_journal {
            true => Target::Journal(EvidenceStore::new(&self.storage, &it.dir)),
            false => Target::Folder(it.dir.clone()),
        });
        if for_alerts && !in_journal {
            self.target.get_or_insert(Target::Nowhere);
        }
        let moves = |dir: &PathBuf| self.dir.replace(dir.clone()).is_some_and(|it| it != *dir);
        let has_moved = self.settings.as_ref().map(|it| &it.dir).is_some_and(moves);
        if has_moved {
            // An end names files within the folder of its time.
            for event in self.open.values_mut() {
                event.snapshot = None;
                event.clips.clear();
            }
        }
        if has_moved || self.target.is_none() {
            self.waiting.clear();
        }
        self.clipless.clear();
        self.reconfigure_clips(cameras, has_moved);
    }

    fn reconfigure_clips(&mut self, cameras: &[Arc<CameraConfig>], has_moved: bool) {
        let mut before = std::mem::take(&mut self.clippers);
        let clips = self.settings.as_ref().and_then(|it| it.clips);
        let (Some(clips), Some(Target::Journal(store))) = (clips, &self.target) else {
            for (camera, _) in before.iter().filter(|(_, clipper)| clipper.has_open_event()) {
                self.backlog.lose(camera, "a clip was cut short: clips were turned off".into());
            }
            return;
        };
        let writers = Writers { backlog: self.backlog.clone(), store: Arc::new(store.clone()) };
        for name in cameras.iter().map(|camera| &camera.name) {
            let new = || Clipper::new(name, clips, writers.clone());
            let mut clipper = before.remove(name).unwrap_or_else(new);
            clipper.reconfigure(clips);
            if has_moved {
                clipper.move_to(writers.clone());
            }
            self.clippers.insert(name.clone(), clipper);
        }
    }

    pub fn tap(&self, camera: &str) -> Option<Tap> {
        self.clippers.get(camera).map(Clipper::tap)
    }

    pub fn takes_snapshots(&self) -> bool {
        self.settings.as_ref().map_or(self.target.is_some(), |settings| settings.snapshots)
    }

    /// A picture costs a copy, so a live camera gives them only while an event may be near. A file
    /// gives them all, for its snapshots to be the same every time.
    pub fn wants_picture(&self, observation: &Observation) -> bool {
        let camera = &observation.layout.camera;
        self.takes_snapshots()
            && (!observation.stamp.live
                || is_holding(observation)
                || camera.rules.iter().any(|rule| rule.hold < SHORT_HOLD && !rule.needs_model())
                || self
                    .waiting
                    .iter()
                    .any(|request| request.marks.layout.camera.name == camera.name))
    }

    /// Files should wait while this is true.
    pub fn is_behind(&self) -> bool {
        self.target.is_some() && self.backlog.is_behind()
    }

    pub fn is_writing(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// From a lost snapshot or clip until one could be stored again.
    pub fn is_failing(&self) -> bool {
        self.settings.is_some() && self.backlog.is_failing()
    }

    /// Takes a frame and the records that it caused, and gives each record's files.
    pub fn observe(&mut self, observation: &Observation, records: &[Record]) -> Vec<Files> {
        let camera = &observation.layout.camera.name;
        if observation.picture.is_some() {
            let is_due = |request: &mut Request| request.marks.layout.camera.name == *camera;
            for request in self.waiting.extract_if(.., is_due).collect::<Vec<_>>() {
                self.take_snapshot(request, observation);
            }
        }
        if observation.tracks.is_some() && self.takes_snapshots() {
            self.keep_best_views(observation);
        }
        let files = Vec::from_iter(records.iter().map(|record| match record {
            Record::Event(it) if it.state == EventState::Start => self.begin(it, observation),
            _ => self.note(record),
        }));
        if let Some(clipper) = self.clippers.get_mut(camera) {
            clipper.advance(observation.stamp.pts, is_holding(observation));
        }
        files
    }

    fn keep_best_views(&mut self, observation: &Observation) {
        let own = self.open.values_mut().filter(|it| it.camera == observation.layout.camera.name);
        let mut holding = Vec::from_iter(own.filter_map(|open| {
            let view = open.best_view.as_mut()?;
            view.consider(observation);
            Some((view.holder()?, open))
        }));
        holding.sort_by_key(|(track, _)| std::cmp::Reverse(*track));
        for (_, open) in holding.into_iter().skip(MOST_VIEWS_HELD) {
            open.store_best_view(self.target.as_ref(), &self.snapshots);
        }
    }

    /// Takes a record other than a start, and gives its files.
    pub fn note(&mut self, record: &Record) -> Files {
        match record {
            Record::Event(event) if event.state == EventState::End => return self.end(event),
            Record::Camera(it) if it.state == CameraState::Offline => self.cut(&it.camera),
            _ => {}
        }
        Files::default()
    }

    /// The camera's source has delivered its last frame.
    pub fn close(&mut self, camera: &str) {
        self.cut(camera);
        self.clippers.get_mut(camera).map(Clipper::close);
    }

    /// The camera has delivered its last frame, for now.
    fn cut(&mut self, camera: &str) {
        self.clippers.get_mut(camera).map(Clipper::cut);
        for _ in self.waiting.extract_if(.., |request| request.marks.layout.camera.name == camera) {
            self.backlog.lose(camera, "the video ended before a snapshot was taken".into());
        }
    }

    fn begin(&mut self, event: &Event, observation: &Observation) -> Files {
        let Some(target) = self.target.clone() else { return Files::default() };
        let (stem, mut open) = (names::stem(event), OpenEvent::default());
        open.camera = event.camera.clone();
        if self.takes_snapshots() {
            let (status, reporter) = FileStatus::pending();
            let marks = Marks::of(event, observation);
            let request =
                Request { target, event: event.id.clone(), stem: stem.clone(), marks, reporter };
            let mut rules = observation.layout.camera.rules.iter();
            let has_model = rules.any(|rule| rule.name == event.rule && rule.needs_model());
            match observation.tracks.as_ref().and_then(|it| it.frame.clone()).filter(|_| has_model)
            {
                Some(frame) => self.snapshots.take(request, Source::Full(frame)),
                None => self.take_snapshot(request, observation),
            }
            if event.kind == Kind::Object {
                open.best_view = BestView::new(event, names::best_view(event), observation);
            }
            open.snapshot = Some(status);
        }
        if let Some(clipper) = self.clippers.get_mut(&event.camera) {
            let frames = (observation.layout.source, observation.layout.orientation);
            match clipper.begin_event((&event.id, stem.unique), observation.stamp.pts, frames) {
                Ok(clips) => open.clips = clips,
                Err(cause) if self.clipless.insert(event.camera.clone()) => {
                    let detail = format!("events get no clips, since {cause}");
                    let camera = event.camera.clone();
                    self.troubles.push(Trouble { camera, reason: "no_clips", detail });
                }
                Err(_) => {}
            }
        }
        let files = open.files();
        self.open.insert(event.id.clone(), open);
        files
    }

    fn end(&mut self, event: &Event) -> Files {
        if let Some(clipper) = self.clippers.get_mut(&event.camera) {
            let milliseconds = (event.pts * 1000.0).round() as u64;
            clipper.end_event(&event.id, MediaTime(Duration::from_millis(milliseconds)));
        }
        let mut open = self.open.remove(&event.id).unwrap_or_default();
        open.store_best_view(self.target.as_ref(), &self.snapshots);
        open.files()
    }

    fn take_snapshot(&mut self, request: Request, observation: &Observation) {
        match observation.picture.clone() {
            None => {
                request.reporter.awaiting_picture();
                self.waiting.push(request);
            }
            Some(picture) if picture.size() != request.marks.layout.grid.size => {
                let cause = "the video changed its size before a snapshot was taken".into();
                self.backlog.lose(&observation.layout.camera.name, cause);
            }
            Some(picture) => self.snapshots.take(request, Source::Analysed(picture)),
        }
    }

    /// Finds out now and then whether evidence can be stored, without waiting for an event.
    pub fn probe(&mut self) {
        if let Some((settings, target)) = self.settings.as_ref().zip(self.target.as_ref())
            && Instant::now() >= self.next_probe
        {
            self.snapshots.probe(target.clone(), [settings.snapshots, settings.clips.is_some()]);
            self.next_probe = Instant::now() + PROBE_EVERY;
        }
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
        let is_folder = matches!(self.target, Some(Target::Folder(_)));
        let result = match !is_folder || is_complete && self.lost == 0 {
            true => Ok(()),
            false => Err(Error::failed("--snapshots: not every snapshot could be written")),
        };
        (troubles, result)
    }
}

fn is_holding(observation: &Observation) -> bool {
    observation.readings.iter().any(|reading| reading.phase == Phase::Holding)
}
