//! `tilewatch selftest`: proves the pixel code, the engine and the decoders on this machine.

pub mod background;
mod checks;
mod crops;
mod decoders;
mod hardware;
mod known_scene;
pub mod operations;
mod scenarios;
pub mod synthetic_scene;
#[cfg(test)]
mod tests;
mod video;
mod zero_copy;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use self::checks::{Check, Need};
use super::doctor::board::Board;
use crate::analyzer::engine::{Engine, Outcomes, Route};
use crate::analyzer::settings::{BackendChoice, BackendKey};
use crate::model::error::Error;
use crate::ops::cuda::{Gpu, has_cufft};
use crate::ops::{Backend, Device};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to test; auto is the CPU, and the GPU if there is one [default: auto]
    #[arg(long, value_name = "auto|cuda|cpu", value_parser = BackendKey::parse)]
    backend: Option<BackendChoice>,

    /// Use small images and few rounds, for sanitizers and emulators
    #[arg(long)]
    quick: bool,

    /// Run only the checks whose name contains this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

/// What a check runs on, and how thoroughly.
pub struct Subject {
    device: Device,
    quick: bool,
}

impl Subject {
    /// For checks that have [`Need::Gpu`].
    fn gpu(&self) -> Result<&Gpu, Error> {
        self.device.gpu().ok_or_else(|| Error::usage("this check needs a GPU"))
    }

    fn engine(&self) -> Result<(Engine, Outcomes), Error> {
        match self.device.gpu() {
            Some(gpu) => Engine::on_gpu(Route::best_for(gpu), gpu.clone()),
            None => Engine::on_cpu(),
        }
    }

    fn pick<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }
}

/// Gives the exit status: 3 if the GPU is unusable or failed a check, or else 1 if the CPU failed
/// one or none could run.
pub fn run(Arguments { backend, quick, only }: Arguments, output: File) -> Result<u8, Error> {
    let mut report = Report { output, passed: 0, failed: 0, skipped: 0, status: 0 };
    let choice = backend.unwrap_or_default();
    let gpu = match choice {
        BackendChoice::Auto => Device::cuda(),
        BackendChoice::Cuda => Ok(Device::cuda()?),
        BackendChoice::Cpu => Err(Error::usage("--backend cpu was given")),
    };
    report.say(&gpu.as_ref().map_or_else(
        |why| format!("GPU: none, because {why}"),
        |gpu| format!("GPU: {}", gpu.name()),
    ));
    let root = Path::new("/");
    if let (Err(why), BackendChoice::Auto) = (&gpu, choice)
        && let Some(hardware) = hardware::expected_gpu(root)
    {
        let cause = format!("this machine has NVIDIA hardware ({hardware}), but {why}");
        report.fail("the GPU", Backend::Cuda, &cause, 3);
    }
    let cpu = Subject { device: Device::cpu(), quick };
    let gpu = gpu.ok().map(|device| Subject { device, quick });
    let mut checks = checks::all();
    checks.extend(checks::of_a_hardware_decoder(gpu.is_some(), Board::find(root).is_some()));
    checks.extend(gpu.as_ref().and_then(checks::of_a_jetson));
    if let Some(text) = only {
        checks.retain(|check| check.name.contains(&text));
        if checks.is_empty() {
            return Err(Error::usage(format!("no check on this machine has `{text}` in its name")));
        }
    }
    for check in checks {
        if check.need == Need::H264 && !checks::has_h264_decoder() {
            report.skip(&check, Backend::Cpu, "there is none; install gstreamer1.0-libav");
            continue;
        }
        let on_cpu = choice != BackendChoice::Cuda && check.need != Need::Gpu;
        if on_cpu && check.need == Need::Queue {
            report.skip(&check, Backend::Cpu, "it cannot fail on the CPU, which queues no work");
        } else if on_cpu {
            report.run(&check, &cpu, Backend::Cpu);
        }
        match &gpu {
            None if on_cpu && choice == BackendChoice::Cpu => {}
            None => report.skip(&check, Backend::Cuda, "no GPU"),
            Some(gpu) if check.need == Need::Fft && !has_cufft() => {
                report.skip(&check, Backend::Cuda, "cuFFT is not installed");
                // What users of this machine get instead: the GPU's planes, correlated on the CPU.
                report.run(
                    &Check { name: format!("{}, in place of cuFFT", check.name), ..check },
                    gpu,
                    Backend::Cpu,
                );
            }
            Some(gpu) => report.run(&check, gpu, Backend::Cuda),
        }
    }
    let Report { passed, failed, skipped, .. } = report;
    report.say(&format!("{passed} passed, {failed} failed, {skipped} skipped"));
    if passed + failed == 0 {
        return Err(Error::failed("no check could run"));
    }
    Ok(report.status)
}

struct Report {
    output: File,
    passed: u32,
    failed: u32,
    skipped: u32,
    status: u8,
}

impl Report {
    fn run(&mut self, check: &Check, subject: &Subject, backend: Backend) {
        let started = Instant::now();
        let result = (check.run)(subject);
        let (name, seconds) = (&check.name, started.elapsed().as_secs_f32());
        match result {
            Ok(()) => {
                self.passed += 1;
                self.say(&format!("ok       {backend:4}  {name} ({seconds:.1} s)"));
            }
            Err(error) => {
                let status = if subject.device.gpu().is_some() { 3 } else { 1 };
                self.fail(name, backend, &error.to_string(), status);
            }
        }
    }

    fn fail(&mut self, name: &str, backend: Backend, cause: &str, status: u8) {
        self.failed += 1;
        self.status = self.status.max(status);
        self.say(&format!("FAILED   {backend:4}  {name}: {cause}"));
    }

    fn skip(&mut self, check: &Check, backend: Backend, why: &str) {
        self.skipped += 1;
        self.say(&format!("skipped  {backend:4}  {}: {why}", check.name));
    }

    fn say(&mut self, line: &str) {
        // The exit status tells the result even if nobody reads the lines.
        let _ = writeln!(self.output, "{line}");
    }
}
