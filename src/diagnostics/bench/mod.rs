//! `tilewatch bench`: measures this machine with the default rules. See `docs/commands.md`.

mod analysis;
mod footage;
mod report;
mod runs;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use self::footage::Footage;
use self::report::{Copies, Report, Runs, Video};
use super::preloaded::Place;
use crate::analyzer::engine::Engine;
use crate::analyzer::settings::{BackendChoice, BackendKey};
use crate::capture;
use crate::config::settings::Settings;
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::schema::limits;

/// Stands in where a file does not declare its frame rate.
const USUAL_RATE: f64 = 30.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording from your camera [default: a test picture, 1080p H.264]
    file: Option<PathBuf>,

    /// How many cameras play it at once
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=limits::CAMERAS as i64))]
    cameras: u16,

    /// Where the pixels are counted [default: auto]
    #[arg(long, value_name = "auto|cuda|cpu", value_parser = BackendKey::parse)]
    backend: Option<BackendChoice>,

    /// How long each of the measurements lasts
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,

    /// Measure only the analysis, without a decoder
    #[arg(long)]
    analysis_only: bool,

    /// Write the figures as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, mut output: File) -> Result<(), Error> {
    let report = match &arguments.file {
        Some(file) => measure(file, &arguments)?,
        None => measure(footage::test_clip()?.path(), &arguments)?,
    };
    let text = match arguments.json {
        true => serde_json::to_string(&report).expect("a report is plain data"),
        false => report.to_string(),
    };
    writeln!(output, "{text}").map_err(|error| Error::failed(format!("standard output: {error}")))
}

fn measure(file: &Path, arguments: &Arguments) -> Result<Report, Error> {
    if !file.is_file() {
        return Err(Error::failed(format!("{}: no such file", file.display())));
    }
    // Kept to the end, so that its context and kernels are made only once.
    let (engine, _outcomes) = Engine::start(arguments.backend.unwrap_or_default())?;
    if let Some(cause) = &engine.gpu_error {
        log::info!("using the CPU: {cause}");
    }
    let gpu = engine.gpu();
    let backend = if gpu.is_some() { BackendChoice::Cuda } else { BackendChoice::Cpu };
    let overrides = Overrides { backend: Some(backend), ..Overrides::default() };
    let files = vec![file.as_os_str().to_owned(); arguments.cameras.into()];
    let settings: Settings = config::from_arguments(&files, &overrides, &|_| false)?.settings;
    let (camera, length) = (&settings.cameras[0], Duration::from_secs(arguments.seconds));
    let stream = capture::probe(&camera.name, &camera.capture, gpu.clone())
        .map_err(|fault| Error::failed(format!("{}: {}", file.display(), fault.detail)))?;
    let rate = stream.rate.unwrap_or(USUAL_RATE);

    log::info!("measuring the analysis alone");
    let footage = Footage::decode(camera, rate)?;
    let places: &[Place] = match gpu {
        Some(_) => &[Place::Host, Place::Pinned, Place::Device],
        None => &[Place::Host],
    };
    let analyse = |&place| analysis::measure(&settings, &footage, place, length);
    let analysis: Vec<_> = places.iter().map(analyse).collect::<Result<_, _>>()?;
    let copies = Copies {
        host_us: analysis::time_copy(&footage),
        upload_us: analysis::time_upload(&engine, &footage)?,
    };
    drop(footage);

    let Size { width, height } = stream.size;
    let video = Video { codec: stream.codec, width, height, rate, decoder: stream.path };
    let measure_runs = || {
        log::info!("measuring the decoder alone, whole runs, and live cameras");
        // Each camera would say that it is online.
        log::set_max_level(log::max_level().min(log::LevelFilter::Warn));
        let (decoding, whole) =
            (runs::decoding(&settings, length)?, runs::whole(&settings, length)?);
        Ok::<_, Error>(Runs::new(
            &video,
            &analysis,
            decoding,
            whole,
            runs::on_change(&settings, length)?,
            runs::live(&settings, length)?,
        ))
    };
    let runs = (!arguments.analysis_only).then(measure_runs).transpose()?;
    let (backend, gpu) = (engine.backend(), gpu.map(|gpu| gpu.name().to_owned()));
    Ok(Report { backend, gpu, cameras: arguments.cameras, video, copies, analysis, runs })
}

/// A number of frames, and what they took.
#[derive(Clone, Copy, Serialize)]
struct Speed {
    frames_per_second: f64,
    /// Of all threads of the process.
    cpu_us_per_frame: f64,
}

/// A reading of the frame count and the clocks.
#[derive(Clone, Copy)]
struct Mark {
    frames: u64,
    wall: Duration,
    cpu: Duration,
}

impl Mark {
    fn now(frames: u64) -> Self {
        let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
        Self { frames, wall: read(ClockId::Monotonic), cpu: read(ClockId::ProcessCPUTime) }
    }

    fn speed_since(self, start: Self) -> Speed {
        let frames = self.frames - start.frames;
        Speed {
            frames_per_second: frames as f64 / (self.wall - start.wall).as_secs_f64(),
            cpu_us_per_frame: microseconds_each(self.cpu - start.cpu, frames),
        }
    }
}

fn microseconds_each(time: Duration, count: u64) -> f64 {
    time.as_secs_f64() * 1e6 / count as f64
}
