//! Times the operations beside their baselines, and compares them with NPP's. `docs/testing.md` has
//! the method.
//!
//! Usage: `cargo bench --bench ops -- [cpu | gpu [MICROSECONDS]]`, where the number is what
//! `benches/baselines/torch_baseline.py` measured. It fails if a target is missed.

mod beside_npp;
mod cpu;
mod npp;
mod tiles;

use std::process::ExitCode;
use std::time::Instant;

use bytemuck::{cast_slice_mut, zeroed_vec};
use tilewatch::ops::{Device, DevicePlane, Pixel, Size, Stream};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const FRAME: Size = Size::new(1920, 1088);
const TILES: Size = Size::new(120, 68);
const SMALL: Size = Size::new(640, 360);
/// Timings go round this many distinct frames, so that no cache holds them.
const FRAMES: usize = 128;

fn main() -> Outcome<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let mut report = Report::default();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["cpu"] => cpu::run(&mut report)?,
        ["gpu"] => on_gpu(&mut report, None)?,
        ["gpu", torch] => on_gpu(&mut report, Some(torch.parse()?))?,
        _ => return Err("usage: ops [cpu | gpu [MICROSECONDS]]".into()),
    }
    Ok(if report.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn on_gpu(report: &mut Report, torch: Option<f64>) -> Outcome {
    let device = Device::cuda()?;
    println!("{}, {FRAME}, microseconds a frame", device.name());
    let (mut stream, npp) = (device.stream()?, npp::Npp::load()?);
    tiles::run(report, &mut stream, &npp, torch)?;
    beside_npp::run(report, &mut stream, &npp)
}

#[derive(Default)]
struct Report {
    missed: bool,
}

impl Report {
    fn line(&mut self, holds: bool, text: &str) {
        self.missed |= !holds;
        println!("{:6}  {text}", if holds { "ok" } else { "MISSED" });
    }

    /// Our time may be `most` times the baseline's.
    fn time(&mut self, what: &str, ours: f64, (baseline, theirs): (&str, f64), most: Option<f64>) {
        let times = |ratio: f64| {
            if ratio < 0.1 { format!("1/{:.0}", 1.0 / ratio) } else { format!("{ratio:.2}") }
        };
        let target = most.map(|most| format!(" (at most {})", times(most))).unwrap_or_default();
        let text = format!(
            "{what:40} {ours:7.2}  {baseline:13} {theirs:8.2}  ratio {}{target}",
            times(ours / theirs)
        );
        self.line(most.is_none_or(|most| ours <= most * theirs), &text);
    }
}

/// Median microseconds for each of `calls` calls that `round` makes, after two rounds of warming up.
fn median(rounds: usize, calls: usize, mut round: impl FnMut() -> Outcome) -> Outcome<f64> {
    let mut times = Vec::new();
    for _ in 0..2 + rounds {
        let started = Instant::now();
        round()?;
        times.push(started.elapsed().as_secs_f64() * 1e6 / calls as f64);
    }
    times[2..].sort_by(f64::total_cmp);
    Ok(times[2 + rounds / 2])
}

/// Of pairs of times, the one with the median ratio.
fn median_turn(mut turns: Vec<(f64, f64)>) -> (f64, f64) {
    turns.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    turns[turns.len() / 2]
}

/// Random frames. Each is a window on one buffer, so they all differ and are made quickly.
struct Noise<P> {
    pixels: Vec<P>,
    size: Size,
}

impl<P: Pixel> Noise<P> {
    fn new(size: Size, seed: u64, shape: impl Fn(P) -> P) -> Self {
        let mut pixels = zeroed_vec(size.area() + FRAMES);
        fastrand::Rng::with_seed(seed).fill(cast_slice_mut(&mut pixels));
        Self { pixels: pixels.into_iter().map(shape).collect(), size }
    }

    fn frames(&self) -> impl Iterator<Item = &[P]> {
        self.pixels.windows(self.size.area()).take(FRAMES)
    }

    fn planes(&self, stream: &mut Stream) -> Outcome<Vec<DevicePlane<P>>> {
        self.frames().map(|frame| Ok(stream.plane_from(self.size, frame)?)).collect()
    }
}

fn blank_planes<P: Pixel>(stream: &mut Stream, size: Size) -> Outcome<Vec<DevicePlane<P>>> {
    (0..FRAMES).map(|_| Ok(stream.plane(size)?)).collect()
}
