//! The benchmark's figures, what follows from them, and their form for people.

use std::fmt;

use serde::Serialize;

use super::Speed;
use super::analysis::Analysis;
use super::runs::Live;
use crate::capture::NVDEC;
use crate::diagnostics::preloaded::Place;

/// The rest is kept for the network, the outputs and a busy scene.
const USABLE: f64 = 0.8;

#[derive(Serialize)]
pub struct Report {
    pub backend: &'static str,
    pub gpu: Option<String>,
    pub cameras: u16,
    pub video: Video,
    pub copies: Copies,
    pub analysis: Vec<Analysis>,
    #[serde(flatten)]
    pub runs: Option<Runs>,
}

#[derive(Serialize)]
pub struct Runs {
    decoding: Speed,
    whole: Speed,
    /// The same with `decode = "on_change"`.
    on_change: Option<Speed>,
    live: Live,
    /// `decoder`, or the slowest stage.
    bottleneck: &'static str,
    /// Cameras like this one, with every frame analysed.
    capacity: u64,
    /// Cameras that are as quiet as this recording, with `decode = "on_change"`.
    capacity_on_change: Option<u64>,
}

#[derive(Serialize)]
pub struct Video {
    pub codec: String,
    pub width: u32,
    pub height: u32,
    pub rate: f64,
    pub decoder: &'static str,
}

/// Microseconds to move one frame's luma.
#[derive(Serialize)]
pub struct Copies {
    pub host_us: f64,
    pub upload_us: Option<f64>,
}

impl Runs {
    pub fn new(
        video: &Video,
        analysis: &[Analysis],
        decoding: Speed,
        whole: Speed,
        on_change: Option<Speed>,
        live: Live,
    ) -> Self {
        let delivered = if video.decoder == NVDEC { Place::Device } else { Place::Host };
        let bottleneck = (analysis.iter())
            .filter(|it| {
                it.memory == delivered && it.speed.frames_per_second < decoding.frames_per_second
            })
            .flat_map(|analysis| &analysis.stages)
            .max_by(|a, b| a.us_per_frame.total_cmp(&b.us_per_frame))
            .map_or("decoder", |slowest| slowest.stage);
        let cameras = |speed: Speed| (USABLE * speed.frames_per_second / video.rate) as u64;
        let (capacity, capacity_on_change) = (cameras(whole), on_change.map(cameras));
        Self { decoding, whole, on_change, live, bottleneck, capacity, capacity_on_change }
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:>8.0} frames/s {:>9.1} µs of CPU a frame",
            self.frames_per_second, self.cpu_us_per_frame
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cameras, copies, runs, .. } = self;
        let Video { codec, width, height, rate, decoder } = &self.video;
        let place = self.gpu.as_deref().unwrap_or("the CPU");
        writeln!(
            f,
            "{cameras} × {codec} {width}x{height} at {rate:.0} frames/s, {decoder} decoder, analysed on {place}"
        )?;

        writeln!(f, "\nCeilings")?;
        if let Some(runs) = runs {
            writeln!(f, "  decoding alone     {}", runs.decoding)?;
        }
        for (name, time) in
            [("copying the luma", Some(copies.host_us)), ("uploading it", copies.upload_us)]
        {
            if let Some(time) = time {
                writeln!(f, "  {name:<19}{:>8.0} frames/s {time:>9.1} µs a frame", 1e6 / time)?;
            }
        }

        writeln!(f, "\nAnalysis alone")?;
        for analysis in &self.analysis {
            let memory = match analysis.memory {
                Place::Host => "in host memory",
                Place::Pinned => "in pinned memory",
                Place::Device => "on the GPU",
            };
            let times =
                analysis.stages.iter().map(|it| format!("{} {:.1}", it.stage, it.us_per_frame));
            writeln!(f, "  {memory:<19}{}", analysis.speed)?;
            write!(
                f,
                "    µs a frame: {}; {:.1} frames a batch",
                Vec::from_iter(times).join(", "),
                analysis.frames_per_batch
            )?;
            if analysis.overlap > 0.0 {
                write!(
                    f,
                    "; uploads overlap {:.0}% of the kernels' time",
                    100.0 * analysis.overlap
                )?;
            }
            writeln!(f)?;
        }

        let Some(Runs { whole, on_change, live, bottleneck, capacity, capacity_on_change, .. }) =
            runs
        else {
            return Ok(());
        };
        writeln!(f, "\nWhole run            {whole}")?;
        if let Some(speed) = on_change {
            writeln!(f, "  with on_change     {speed}")?;
        }
        let Live {
            frames,
            dropped,
            dropped_in_start_up,
            delay_median_ms: median,
            delay_p99_ms: p99,
        } = live;
        writeln!(
            f,
            "Live                 {frames:>8} frames analysed, {dropped} dropped, and {dropped_in_start_up} in start-up"
        )?;
        writeln!(
            f,
            "Delay                {median:>8.2} ms median, {p99:.2} ms at the 99th percentile"
        )?;
        writeln!(f, "Bottleneck           {bottleneck}")?;
        write!(
            f,
            "Capacity             {capacity} such cameras, with {:.0}% in reserve",
            100.0 * (1.0 - USABLE)
        )?;
        match capacity_on_change {
            Some(cameras) => {
                write!(f, "\n  with on_change     {cameras}, if they are as quiet as this video")
            }
            None => write!(f, "\n  with on_change     unknown: give a longer video"),
        }
    }
}
