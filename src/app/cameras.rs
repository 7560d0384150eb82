//! The cameras of a node through their life: started, changed by a reload, ended or removed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::destinations::Destinations;
use super::vet::Sources;
use crate::capture::Capture;
use crate::detect::Watcher;
use crate::engine::{Engine, Inlet};
use crate::model::camera::CameraSettings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::measurement::{CameraId, Outcome, Totals};
use crate::model::record::{EndReason, Record, Summary};
use crate::model::settings::Settings;

/// How long a pipeline gets to let go of its device or finish its recording.
const TEARDOWN: Duration = Duration::from_secs(5);

pub struct Cameras {
    /// In the order of the config, then those that are being removed.
    cameras: Vec<Camera>,
    feeds: BTreeMap<CameraId, Feed>,
    /// Starts the ids of live events, so that no other process repeats one.
    origin: String,
    tiles: bool,
    backend: &'static str,
}

/// What outlasts a change of source.
struct Camera {
    settings: Arc<CameraSettings>,
    is_live: bool,
    feed: Option<CameraId>,
    next: Next,
    /// Of its earlier feeds.
    totals: Totals,
    view: Option<ReferenceView>,
}

/// What becomes of a camera once it has no feed.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Start,
    Rest,
    Remove,
}

/// One source on its way through the engine and the rules.
struct Feed {
    name: String,
    capture: Capture,
    inlet: Inlet,
    watcher: Watcher,
    /// When the engine said its last word of it.
    closed: Option<Instant>,
    new_view: Option<ReferenceView>,
}

impl Cameras {
    pub fn new(settings: &Settings, backend: &'static str) -> Self {
        Self {
            cameras: Vec::new(),
            feeds: BTreeMap::new(),
            origin: format!("{}-{:012x}", settings.node, fastrand::u64(..1 << 48)),
            tiles: settings.tiles,
            backend,
        }
    }

    /// Takes up the cameras of `settings`. Only a change to its capture settings stops a pipeline.
    pub fn configure(&mut self, settings: &Settings, sources: &Sources) {
        let named = |camera: Camera| (camera.settings.name.clone(), camera);
        let mut before: BTreeMap<_, _> = self.cameras.drain(..).map(named).collect();
        for (settings, source) in settings.cameras.iter().zip(sources) {
            let mut camera = before.remove(&settings.name).unwrap_or_else(|| Camera::new(settings));
            let feed = camera.feed.map(|id| &self.feeds[&id]);
            if camera.next == Next::Remove || camera.settings.capture != settings.capture {
                feed.inspect(|feed| feed.capture.stop(EndReason::Reconfigured));
                camera.next = Next::Start;
            } else if camera.settings != *settings {
                feed.inspect(|feed| feed.inlet.reconfigure(settings.clone()));
            }
            camera.settings = settings.clone();
            camera.is_live = source.as_ref().is_ok_and(|source| source.live);
            self.cameras.push(camera);
        }
        for camera in before.into_values() {
            camera.feed.inspect(|id| self.feeds[id].capture.stop(EndReason::Reconfigured));
            self.cameras.push(Camera { next: Next::Remove, ..camera });
        }
    }

    /// A reload may have turned clips on or off.
    pub fn renew_taps(&self, out: &Destinations) {
        self.feeds.values().for_each(|feed| feed.capture.set_tap(out.tap(&feed.name)));
    }

    /// Lets go of the feeds that are over and starts those that are due. Gives the failures.
    pub fn advance(&mut self, engine: &Engine, out: &mut Destinations) -> Vec<Error> {
        let mut failures = Vec::new();
        for camera in &mut self.cameras {
            if let Some(id) = camera.feed.take_if(|id| self.feeds[id].is_over()) {
                let feed = self.feeds.remove(&id).expect("a camera's feed is listed");
                camera.totals = sum(camera.totals, feed.inlet.totals());
                camera.view = feed.new_view.or(camera.view.take());
                failures.extend(feed.capture.join(Instant::now()).err());
                if camera.next == Next::Rest {
                    out.source_ended(&feed.name);
                }
            }
        }
        // A new camera may need the device that another one is still letting go of.
        let is_stopping = |camera: &Camera| camera.feed.is_some() && camera.next != Next::Rest;
        let is_clear = !self.cameras.iter().any(is_stopping);
        for camera in self.cameras.iter_mut().filter(|it| is_clear && it.next == Next::Start) {
            let feed = camera.start(engine, out, &self.origin, self.tiles);
            self.feeds.insert(feed.inlet.id(), feed);
        }
        let is_gone = |camera: &mut Camera| camera.next == Next::Remove && camera.feed.is_none();
        for camera in self.cameras.extract_if(.., is_gone) {
            out.send(&mut [camera.summary(camera.totals, self.backend)]);
        }
        failures
    }

    /// Whether `advance` has something to wait for.
    pub fn is_changing(&self) -> bool {
        self.feeds.values().any(|feed| feed.closed.is_some())
    }

    /// A node without cameras has not ended: it waits for a reload to give it some.
    pub fn have_ended(&self) -> bool {
        !self.cameras.is_empty() && self.feeds.is_empty()
    }

    /// Runs the rules on what the engine reports of a camera. True if that was its last word.
    pub fn judge(&mut self, id: CameraId, outcome: Outcome, out: &mut Destinations) -> bool {
        let Some(feed) = self.feeds.get_mut(&id) else { return false };
        let mut records = Vec::new();
        match outcome {
            Outcome::Began(layout) => feed.watcher.begin(layout, &mut records),
            Outcome::Measured(measurement) => {
                let view = measurement.health.as_ref().and_then(|it| it.new_reference.as_ref());
                if let Some(view) = view.filter(|_| measurement.stamp.time.is_some()) {
                    out.store_view(&feed.name, view.clone());
                    feed.new_view = Some(view.clone());
                }
                let observation = feed.watcher.observe(measurement, &mut records);
                out.send_frame(&observation, &mut records);
                feed.inlet.want_pictures(out.wants_picture(&observation));
                return false;
            }
            Outcome::Ended(reason) => feed.watcher.end(reason, now(), &mut records),
            Outcome::Reported(record) => records.push(record),
            Outcome::Closed => {
                feed.closed = Some(Instant::now());
                out.source_closed(&feed.name);
            }
        }
        out.send(&mut records);
        feed.closed.is_some()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.cameras.iter().any(|camera| camera.settings.name == name)
    }

    /// For the camera of that name, or for all.
    pub fn accept_view(&self, name: Option<&str>) {
        let chosen = self.feeds.values().filter(|feed| name.is_none_or(|name| name == feed.name));
        chosen.for_each(|feed| feed.inlet.accept_view());
    }

    pub fn arm(&mut self, name: &str, armed: bool, out: &mut Destinations) {
        let mut records = Vec::new();
        for feed in self.feeds.values_mut().filter(|feed| feed.name == name) {
            feed.watcher.arm(armed, now(), &mut records);
        }
        out.send(&mut records);
    }

    pub fn totals(&self) -> Vec<(String, Totals)> {
        let totals = |camera: &Camera| (camera.settings.name.clone(), self.totals_of(camera));
        self.cameras.iter().map(totals).collect()
    }

    fn totals_of(&self, camera: &Camera) -> Totals {
        camera.feed.map_or(camera.totals, |id| sum(camera.totals, self.feeds[&id].inlet.totals()))
    }

    /// Each file's time done and length, by its feed.
    pub fn progress(&self) -> HashMap<CameraId, (Duration, Duration)> {
        self.feeds.iter().filter_map(|(id, feed)| Some((*id, feed.capture.progress()?))).collect()
    }

    pub fn stop(&self) {
        self.feeds.values().for_each(|feed| feed.capture.stop(EndReason::Shutdown));
    }

    /// Whether the engine has delivered all that it had.
    pub fn are_closed(&self) -> bool {
        self.feeds.values().all(|feed| feed.closed.is_some())
    }

    /// Ends the events that a failed engine left open, and gives each camera its summary.
    pub fn conclude(&mut self, out: &mut Destinations) {
        let mut records = Vec::new();
        for feed in self.feeds.values_mut().filter(|feed| feed.closed.is_none()) {
            feed.watcher.end(EndReason::Shutdown, now(), &mut records);
        }
        records.extend(self.cameras.iter().map(|it| it.summary(self.totals_of(it), self.backend)));
        out.send(&mut records);
    }

    /// Waits for stopped pipelines, some of which have a recording to finish.
    pub fn join(self, deadline: Instant) {
        for feed in self.feeds.into_values() {
            if let Err(error) = feed.capture.join(deadline) {
                log::debug!("while stopping: {error}");
            }
        }
    }
}

impl Camera {
    fn new(settings: &Arc<CameraSettings>) -> Self {
        Self {
            settings: settings.clone(),
            is_live: false,
            feed: None,
            next: Next::Start,
            totals: Totals::default(),
            view: None,
        }
    }

    fn start(&mut self, engine: &Engine, out: &Destinations, origin: &str, tiles: bool) -> Feed {
        let name = self.settings.name.clone();
        // A file starts from nothing, so that it gives the same events every time.
        let view = self.view.clone().or_else(|| out.view(&name)).filter(|_| self.is_live);
        let inlet = engine.add_camera(self.settings.clone(), view);
        inlet.want_pictures(out.wants_first_picture());
        let mut watcher = Watcher::new(origin, inlet.id(), tiles);
        watcher.arm(out.is_armed(&name), None, &mut Vec::new());
        let (source, tap) = (self.settings.capture.clone(), out.tap(&name));
        let capture = Capture::start(&name, source, inlet.clone(), engine.gpu(), tap);
        (self.feed, self.next) = (Some(inlet.id()), Next::Rest);
        Feed { name, capture, inlet, watcher, closed: None, new_view: None }
    }

    fn summary(&self, totals: Totals, backend: &str) -> Record {
        Record::Summary(Summary {
            camera: self.settings.name.clone(),
            time: now().filter(|_| self.is_live),
            file: self.settings.capture.source.file_label(),
            frames: totals.frames,
            dropped: totals.dropped,
            backend: backend.to_owned(),
        })
    }
}

impl Feed {
    fn is_over(&self) -> bool {
        self.closed.is_some_and(|closed| self.capture.is_finished() || closed.elapsed() > TEARDOWN)
    }
}

fn sum(a: Totals, b: Totals) -> Totals {
    Totals { frames: a.frames + b.frames, dropped: a.dropped + b.dropped }
}

fn now() -> Option<SystemTime> {
    Some(SystemTime::now())
}
