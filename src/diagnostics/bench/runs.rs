//! Runs of the whole program on copies of one file, timed while all of its cameras are going.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Mark, Speed};
use crate::analyzer::outcome::Observation;
use crate::analyzer::settings::AnalysisSize;
use crate::capture;
use crate::capture::settings::{CameraConfig, Decode};
use crate::config::settings::Settings;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::health::HealthSettings;
use crate::model::record::Record;
use crate::node::{self, Commands, Config, Observer, Stop};

/// Reading the process's CPU clock visits every thread, so it is not done for every frame.
const MARK_INTERVAL: Duration = Duration::from_millis(20);
/// Start-up goes on for a moment after the last camera's first frame, and shows in the delay.
const SETTLING: Duration = Duration::from_secs(1);
const LONGEST_STOP: Duration = Duration::from_secs(20);

#[derive(Serialize)]
pub struct Live {
    pub frames: u64,
    pub dropped: u64,
    /// While some cameras had yet to start, or were being stopped.
    pub dropped_in_start_up: u64,
    /// From the appsink to the frame's records.
    pub delay_median_ms: f64,
    pub delay_p99_ms: f64,
}

/// All frames are decoded, and all but one a second are skipped before anything touches them.
pub fn decoding(settings: &Settings, length: Duration) -> Result<Speed, Error> {
    let settings = changed(settings, |camera| {
        camera.capture.fps = Some(1.0);
        camera.size = AnalysisSize::Exact(Size::new(16, 16));
        camera.rules.clear();
        camera.health = HealthSettings::OFF;
    });
    Timer::run(settings, Duration::ZERO, length)?.speed()
}

pub fn whole(settings: &Settings, length: Duration) -> Result<Speed, Error> {
    Timer::run(settings.clone(), Duration::ZERO, length)?.speed()
}

/// Frames that are not decoded count too. `None` if the file is over before that can be timed.
pub fn on_change(settings: &Settings, length: Duration) -> Result<Option<Speed>, Error> {
    let settings = changed(settings, |camera| camera.capture.decode = Decode::OnChange);
    Ok(Timer::run(settings, Duration::ZERO, length)?.speed().ok())
}

/// The file plays at its own pace, and frames that wait too long are dropped.
pub fn live(settings: &Settings, length: Duration) -> Result<Live, Error> {
    let settings = changed(settings, |camera| camera.capture.live = Some(true));
    let Timer { mut delays, missed, dropped, .. } = Timer::run(settings, SETTLING, length)?;
    delays.sort();
    let percentile = |share: usize| {
        let delay = delays.get(delays.len() * share / 100).ok_or_else(too_short)?;
        Ok(delay.as_secs_f64() * 1e3)
    };
    Ok(Live {
        frames: delays.len() as u64,
        dropped: missed,
        dropped_in_start_up: dropped.saturating_sub(missed),
        delay_median_ms: percentile(50)?,
        delay_p99_ms: percentile(99)?,
    })
}

fn changed(settings: &Settings, change: impl Fn(&mut CameraConfig)) -> Settings {
    let mut settings = settings.clone();
    settings.cameras.iter_mut().for_each(|camera| change(Arc::make_mut(camera)));
    settings
}

fn too_short() -> Error {
    Error::usage(
        "the file ends before all cameras have started; give a longer one, or fewer cameras",
    )
}

#[derive(Default)]
struct Timer {
    cameras: usize,
    settling: Duration,
    length: Duration,
    all_started: Option<Instant>,
    stop: Stop,
    /// For each camera: its last frame, and how many marks there were by then.
    last: HashMap<String, (u64, usize)>,
    /// Decoded so far, skipped frames too.
    frames: u64,
    /// From the end of the start-up.
    marks: Vec<(Instant, Mark)>,
    delays: Vec<Duration>,
    /// Not analysed, since the first mark.
    missed: u64,
    /// In the whole run.
    dropped: u64,
}

impl Timer {
    fn run(settings: Settings, settling: Duration, length: Duration) -> Result<Self, Error> {
        let mut timer =
            Self { cameras: settings.cameras.len(), settling, length, ..Self::default() };
        let (mut config, stop) = (Config::from_settings(settings), timer.stop.clone());
        // The copies stand for cameras, which all run at once.
        config.most_open_files = Some(timer.cameras);
        let finished = node::run(&config, &mut timer, &stop, Commands::default())?;
        // Cameras that are still stopping would disturb the next measurement.
        capture::wait_for_pipelines(Instant::now() + LONGEST_STOP);
        finished.failures.into_iter().next().map_or(Ok(timer), Err)
    }

    /// Up to the last frame of the camera that ended first.
    fn speed(&self) -> Result<Speed, Error> {
        let marks = self.last.values().map(|&(_, marks)| marks).min().unwrap_or(0);
        match self.marks[..marks] {
            [(_, start), .., (_, end)] => Ok(end.speed_since(start)),
            _ => Err(too_short()),
        }
    }
}

impl Observer for Timer {
    fn record(&mut self, record: &Record) {
        if let Record::Summary(summary) = record {
            self.dropped += summary.dropped;
        }
    }

    fn observe(&mut self, Observation { layout, stamp, .. }: &Observation) {
        let now = Instant::now();
        let place = (stamp.frame, self.marks.len());
        let advance = match self.last.get_mut(&layout.camera.name) {
            Some(last) => stamp.frame - std::mem::replace(last, place).0,
            None => self.last.insert(layout.camera.name.clone(), place).map_or(1, |_| 0),
        };
        self.frames += advance;
        if self.last.len() < self.cameras || self.stop.is_stopped() {
            return;
        }
        if now - *self.all_started.get_or_insert(now) < self.settling {
            return;
        }
        self.missed += advance - 1;
        self.delays.push(now - stamp.arrived);
        if self.marks.last().is_none_or(|&(at, _)| now - at >= MARK_INTERVAL) {
            self.marks.push((now, Mark::now(self.frames)));
        }
        if now - self.marks[0].0 >= self.length {
            self.stop.stop();
        }
    }
}
