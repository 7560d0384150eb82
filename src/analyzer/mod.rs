//! Frames in, records out. It needs no GStreamer, reads no file but a [`Model`]'s, and no wall clock.
//!
//! ```
//! use std::time::Duration;
//! use tilewatch::analyzer::{Analyzer, CameraSetup, Format, Frame, Options, Sample, WhenFull};
//! use tilewatch::{Record, ops::Size};
//!
//! let setup: CameraSetup = serde_json::from_str(
//!     r#"{ "name": "lamp", "rule": [{ "kind": "range", "range": "200..", "hold": 0 }] }"#,
//! )?;
//! let mut analyzer = Analyzer::new(Options::default())?;
//! let camera = analyzer.add_camera(setup);
//! let format = Format::grey(Size::new(64, 48), 64, Sample::Byte);
//! camera.push(Frame::new(0, Duration::ZERO, format, vec![255; 64 * 48])?, WhenFull::Wait)?;
//!
//! let report = analyzer.recv().unwrap();
//! assert!(matches!(&report.records[..], [Record::Event(start)] if start.value == 1.0));
//! analyzer.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod engine;
pub(crate) mod events;
pub(crate) mod frame;
pub(crate) mod health;
pub(crate) mod objects;
pub(crate) mod outcome;
pub(crate) mod rules;
pub(crate) mod settings;
#[cfg(all(test, feature = "node"))]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Deserializer};

pub use self::engine::{Closed, FrameSender, WhenFull};
use self::engine::{Engine, Outcomes, Route};
use self::events::{Origin, RuleEngine};
pub use self::frame::{
    Colours, Component, DeviceMemory, Format, Frame, HostMemory, LumaRange, Sample,
};
pub use self::objects::detector::{Model, Runtime};
use self::outcome::{Observation, Outcome};
pub use self::settings::BackendChoice;
use self::settings::CameraSettings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
pub use crate::model::measurement::CameraId;
use crate::model::record::{EndReason, Record};
use crate::ops::Device;

/// What all cameras of an analyzer have in common.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where the pixels are counted.
    pub backend: BackendChoice,
    /// Whether each frame's counts come as `tiles` records.
    pub tiles: bool,
    /// Whether each frame's objects come as a `tracks` record.
    pub tracks: bool,
    /// Finds objects for the rules that have labels. Without it they are inactive.
    pub model: Option<Model>,
    /// Starts the ids of live events.
    pub node: String,
    /// Dates the ends of live events that no frame causes. Without it, the last frame does.
    pub clock: Option<fn() -> SystemTime>,
    /// A camera whose analysis would need more bytes fails the analyzer, before any is taken.
    pub memory_limit: Option<u64>,
}

/// One camera's name, size, zones, masks, lines, rules and health checks. It deserializes from the keys
/// of a config's `[[camera]]`, without those of its source, in any format that serde reads.
#[derive(Clone, Debug)]
pub struct CameraSetup(Arc<CameraSettings>);

impl CameraSetup {
    /// Motion over the whole picture, and the usual health checks.
    pub fn new(name: impl Into<String>) -> Self {
        Self(CameraSettings::new(name).into())
    }
}

impl<'de> Deserialize<'de> for CameraSetup {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let settings = CameraSettings::from_keys(&Deserialize::deserialize(from)?);
        settings.map(|it| Self(it.into())).map_err(serde::de::Error::custom)
    }
}

/// What came of one frame, or of the end of a run or a camera.
#[derive(Debug)]
pub struct Report {
    /// Whose it is.
    pub camera: CameraId,
    /// Often none.
    pub records: Vec<Record>,
    /// The camera is closed, and nothing more comes of it.
    pub is_last: bool,
    pub(crate) observation: Option<Observation>,
    /// Set when this frame became the health checks' reference.
    pub(crate) reference: Option<ReferenceView>,
}

impl Report {
    /// The number of the frame that it is about, if it is about one.
    pub fn frame(&self) -> Option<u64> {
        self.observation.as_ref().map(|observation| observation.stamp.frame)
    }
}

/// Analyses any number of cameras on a fixed set of threads.
///
/// The rules run on the thread that takes the reports. Only a few reports can wait, so a thread
/// that both pushes and receives must take each frame's report before it pushes many more.
pub struct Analyzer {
    pub(crate) engine: Engine,
    pub(crate) outcomes: Outcomes,
    pending: VecDeque<(CameraId, Outcome)>,
    cameras: BTreeMap<CameraId, RuleEngine>,
    options: Options,
    /// Aligns the intervals of `value` records to a local clock.
    pub(crate) utc_offset: Option<events::reports::UtcOffset>,
    /// Keeps the ids of live events apart from those of any other process.
    instance: u64,
}

impl Analyzer {
    /// Starts the threads.
    ///
    /// # Errors
    ///
    /// If a thread cannot start, or CUDA is asked for and cannot be used.
    pub fn new(options: Options) -> Result<Self, Error> {
        Ok(Self::on(Engine::start(options.backend)?, options))
    }

    /// As [`Self::new`], but in the CUDA context of `device`, or on the CPU if it has none.
    ///
    /// # Errors
    ///
    /// If a thread cannot start, or the GPU fails.
    pub fn on_device(device: &Device, options: Options) -> Result<Self, Error> {
        let engine = match device.gpu() {
            Some(gpu) => Engine::on_gpu(Route::best_for(gpu), gpu.clone()),
            None => Engine::on_cpu(),
        };
        Ok(Self::on(engine?, options))
    }

    pub(crate) fn on((mut engine, outcomes): (Engine, Outcomes), options: Options) -> Self {
        engine.memory_limit = options.memory_limit.unwrap_or(u64::MAX);
        engine.set_model(options.model.clone());
        let (pending, cameras) = Default::default();
        Self {
            engine,
            outcomes,
            pending,
            cameras,
            options,
            utc_offset: None,
            instance: fastrand::u64(..1 << 48),
        }
    }

    /// `cuda` or `cpu`.
    pub fn backend(&self) -> &'static str {
        self.engine.backend()
    }

    /// The sender may be moved to the camera's own thread.
    pub fn add_camera(&mut self, setup: CameraSetup) -> FrameSender {
        self.add(setup.0, None, Origin::default())
    }

    pub(crate) fn add(
        &mut self,
        settings: Arc<CameraSettings>,
        reference: Option<ReferenceView>,
        origin: Origin,
    ) -> FrameSender {
        let sender = self.engine.add_camera(settings, reference);
        let live_prefix = format!("{}-{:012x}-{}", self.options.node, self.instance, sender.id().0);
        let mut rules = RuleEngine::new(Origin { live_prefix, ..origin }, self.options.tiles);
        rules.writes_tracks = self.options.tracks;
        rules.reports.utc_offset = self.utc_offset;
        self.cameras.insert(sender.id(), rules);
        sender
    }

    /// Waits for the next report. `None` if no camera is open, or the analyzer has failed.
    pub fn recv(&mut self) -> Option<Report> {
        while !self.cameras.is_empty() {
            match self.try_recv() {
                Some(report) => return Some(report),
                None => self.pending.extend(self.outcomes.recv().ok()?),
            }
        }
        None
    }

    /// The next report, if one is ready.
    pub fn try_recv(&mut self) -> Option<Report> {
        loop {
            match self.pending.pop_front() {
                Some((camera, outcome)) => {
                    if let Some(report) = self.evaluate(camera, outcome) {
                        return Some(report);
                    }
                }
                None => self.pending.extend(self.outcomes.try_recv().ok()?),
            }
        }
    }

    /// Gives `on_report` every report, until the analyzer is [closed](Self::close) or fails. The
    /// lock is free while it waits and during those calls, so other threads can add cameras.
    pub fn serve(shared: &Mutex<Self>, mut on_report: impl FnMut(Report)) {
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let outcomes = lock().outcomes.clone();
        for (camera, outcome) in outcomes.into_iter().flatten() {
            let report = lock().evaluate(camera, outcome);
            report.into_iter().for_each(&mut on_report);
        }
    }

    /// Closes every camera, now and later. The frames that were pushed still get their reports.
    pub fn close(&self) {
        self.engine.close();
    }

    /// What has stopped the analysis, if anything has.
    pub fn failure(&self) -> Option<Error> {
        self.engine.failure()
    }

    /// For a caller that takes [`Self::outcomes`] itself, to wait for other things too.
    pub(crate) fn evaluate(&mut self, camera: CameraId, outcome: Outcome) -> Option<Report> {
        let (rules, mut records) = (self.cameras.get_mut(&camera)?, Vec::new());
        let (mut observation, mut reference, mut is_last) = (None, None, false);
        match outcome {
            Outcome::Began(layout) => rules.begin(layout, &mut records),
            Outcome::Measured(measurement) => {
                reference = measurement.health.as_ref().and_then(|it| it.new_reference.clone());
                observation = Some(rules.observe(measurement, &mut records));
            }
            Outcome::Ended(reason) => {
                rules.end(reason, self.options.clock.map(|now| now()), &mut records)
            }
            Outcome::Reported(record) => records.push(record),
            Outcome::Closed => is_last = self.cameras.remove(&camera).is_some(),
        }
        let is_news = observation.is_some() || is_last || !records.is_empty();
        is_news.then_some(Report { camera, records, is_last, observation, reference })
    }

    /// A disarmed camera raises health events only. Gives the ends of the events that this closes.
    pub fn set_armed(&mut self, camera: CameraId, armed: bool) -> Vec<Record> {
        let mut records = Vec::new();
        if let Some(rules) = self.cameras.get_mut(&camera) {
            rules.arm(armed, self.options.clock.map(|now| now()), &mut records);
        }
        records
    }

    /// Why any of the camera's rules cannot work on its present video.
    pub(crate) fn warnings(&self, camera: CameraId) -> Vec<String> {
        self.cameras.get(&camera).map(RuleEngine::warnings).unwrap_or_default()
    }

    /// Ends the open events at once. Call it when a push has failed or [`Self::recv`] has given
    /// `None` early, since [`Self::finish`] then gives only the error.
    pub fn abandon(&mut self) -> Vec<Record> {
        let (time, mut records) = (self.options.clock.map(|now| now()), Vec::new());
        for mut rules in std::mem::take(&mut self.cameras).into_values() {
            rules.end(EndReason::Shutdown, time, &mut records);
        }
        records
    }

    /// Closes every camera, ends the threads, and gives the records that had not been taken.
    ///
    /// # Errors
    ///
    /// If the GPU or a stage failed at any time.
    pub fn finish(mut self) -> Result<Vec<Record>, Error> {
        self.engine.close();
        let records = std::iter::from_fn(|| self.recv()).flat_map(|it| it.records).collect();
        drop(self.outcomes);
        self.engine.finish().map(|()| records)
    }
}
