//! The engine and the rules without a decoder, and the bare copies to hold them against.

use std::hint::black_box;
use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::footage::Footage;
use super::{Mark, Speed, microseconds_each};
use crate::analyzer::engine::{Engine, FrameSender, Statistics};
use crate::analyzer::events::Origin;
use crate::analyzer::frame::Frame;
use crate::analyzer::{Analyzer, Options, WhenFull};
use crate::config::settings::Settings;
use crate::diagnostics::preloaded::{Place, PreloadedFrame};
use crate::model::error::Error;
use crate::model::measurement::Stamp;
use crate::model::time::MediaTime;

/// Frames of each camera that are left out, while memory is allocated and the scene is learned.
const WARM_UP: u64 = 150;
const COPY_ROUNDS: usize = 9;

#[derive(Serialize)]
pub struct Analysis {
    /// Where the frames lie at the start.
    pub memory: Place,
    #[serde(flatten)]
    pub speed: Speed,
    pub frames_per_batch: f64,
    pub stages: Vec<StageTime>,
    /// The share of the kernels' time during which the next batch was being uploaded.
    pub overlap: f64,
}

#[derive(Serialize)]
pub struct StageTime {
    pub stage: &'static str,
    pub us_per_frame: f64,
}

pub fn measure(
    settings: &Settings,
    footage: &Footage,
    place: Place,
    length: Duration,
) -> Result<Analysis, Error> {
    let mut analyzer = Analyzer::new(Options { backend: settings.backend, ..Options::default() })?;
    let preloaded_frames = preload(&analyzer.engine, footage, place)?;
    let senders: Vec<_> = settings
        .cameras
        .iter()
        .map(|camera| analyzer.add(camera.analysis.clone(), None, Origin::default()))
        .collect();
    // A camera's own thread copies its frames to pinned memory. Nothing else takes it any time.
    let copies = analyzer.engine.gpu().is_some() && place == Place::Host;
    let feeders = if copies { thread::available_parallelism().map_or(1, NonZero::get) } else { 1 };
    let measured = thread::scope(|scope| {
        for share in senders.chunks(senders.len().div_ceil(feeders)) {
            let (preloaded_frames, apart) =
                (&preloaded_frames, (preloaded_frames.len() / senders.len()).max(1));
            scope.spawn(move || feed(share, footage, preloaded_frames, apart));
        }
        let measured = evaluate(&mut analyzer, senders.len(), length);
        analyzer.engine.close();
        measured
    });
    analyzer.finish()?;
    let (speed, totals, rules) =
        measured.ok_or_else(|| Error::failed("the engine ended by itself"))?;

    let time =
        |(stage, time)| StageTime { stage, us_per_frame: microseconds_each(time, totals.frames) };
    let kernels = totals.device[1];
    Ok(Analysis {
        memory: place,
        speed,
        frames_per_batch: totals.frames as f64 / totals.batches as f64,
        stages: totals.stages().into_iter().chain([("rules", rules)]).map(time).collect(),
        overlap: if kernels.is_zero() { 0.0 } else { totals.overlap.div_duration_f64(kernels) },
    })
}

fn preload(engine: &Engine, footage: &Footage, place: Place) -> Result<Vec<PreloadedFrame>, Error> {
    footage.frames.iter().map(|frame| engine.preload(frame, place)).collect()
}

/// Plays the frames round and round until the engine ends, each camera `apart` from the next.
fn feed(
    senders: &[FrameSender],
    footage: &Footage,
    preloaded_frames: &[PreloadedFrame],
    apart: usize,
) {
    for frame in 0u32.. {
        let stamp = Stamp::recorded(frame.into(), MediaTime(footage.interval * frame));
        for sender in senders {
            let memory = preloaded_frames
                [(frame as usize + sender.id().0 as usize * apart) % preloaded_frames.len()]
            .memory();
            let frame =
                Frame::stamped(stamp, footage.format, memory).expect("the format fits its frames");
            if sender.push(frame, WhenFull::Wait).is_err() {
                return;
            }
        }
    }
}

/// Runs the rules. Gives the speed, the engine's times and the rules' time after the warm-up.
fn evaluate(
    analyzer: &mut Analyzer,
    cameras: usize,
    length: Duration,
) -> Option<(Speed, Statistics, Duration)> {
    let (mut frames, mut rules, mut start) = (0, Duration::ZERO, None);
    for batch in analyzer.outcomes.clone() {
        let began = Instant::now();
        for (camera, outcome) in batch {
            let report = black_box(analyzer.evaluate(camera, outcome));
            frames += u64::from(report.is_some_and(|it| it.observation.is_some()));
        }
        rules += began.elapsed();
        if frames >= WARM_UP * cameras as u64 {
            let (now, totals) = (Mark::now(frames), analyzer.engine.statistics());
            let (start, before, rules_before) = *start.get_or_insert((now, totals, rules));
            if now.wall - start.wall >= length {
                return Some((now.speed_since(start), totals.since(&before), rules - rules_before));
            }
        }
    }
    None
}

/// Microseconds to copy one frame within host memory.
pub fn time_copy(footage: &Footage) -> f64 {
    let mut target = footage.frames[0].clone();
    let round = |_| {
        let started = Instant::now();
        footage.frames.iter().for_each(|frame| black_box(&mut target).copy_from_slice(frame));
        started.elapsed()
    };
    median_each((0..COPY_ROUNDS).map(round).collect(), footage)
}

/// Microseconds to upload one frame from pinned memory, if there is a GPU.
pub fn time_upload(engine: &Engine, footage: &Footage) -> Result<Option<f64>, Error> {
    if engine.gpu().is_none() {
        return Ok(None);
    }
    let preloaded_frames = preload(engine, footage, Place::Pinned)?;
    let rounds: Option<Vec<_>> = (0..COPY_ROUNDS)
        .map(|_| engine.time_uploads(&preloaded_frames))
        .collect::<Result<_, _>>()?;
    Ok(rounds.map(|rounds| median_each(rounds, footage)))
}

fn median_each(mut rounds: Vec<Duration>, footage: &Footage) -> f64 {
    rounds.sort();
    microseconds_each(rounds[rounds.len() / 2], footage.frames.len() as u64)
}
