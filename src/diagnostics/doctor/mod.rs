//! `tilewatch doctor`: what this machine has and lacks, in a report that is safe to share.

pub mod board;
mod cameras;
mod devices;
mod finding;
mod gpu;
mod media;
mod objects;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use self::board::Board;
use self::finding::Finding;
use crate::analyzer::engine::Gpu;
use crate::analyzer::settings::BackendChoice;
use crate::capture;
use crate::capture::inventory::Inventory;
use crate::config::settings::{Loaded, Settings};
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::model::redaction;
use crate::storage::journal::Forecast;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also connect to these cameras: URLs, devices or files as for `run`, or one .toml config
    #[arg(value_name = "SOURCE")]
    sources: Vec<OsString>,
}

pub fn run(arguments: Arguments, output: File) -> Result<(), Error> {
    let mut report = Report { output, problems: 0 };
    let gpu = examine_machine(&mut report)?;
    let config = load(&arguments.sources)?;
    config.iter().for_each(|it| redaction::remember_all(&it.settings.secrets()));
    let gpu =
        gpu.filter(|_| config.as_ref().is_none_or(|it| it.settings.backend != BackendChoice::Cpu));
    report.add(objects::examine(config.as_ref(), gpu.as_ref()));
    if let Some(Loaded { settings, .. }) = config {
        report.add(examine_journal(&settings));
        report.add(cameras::examine(&settings.cameras, gpu.as_ref()));
    }
    match report.problems {
        0 => Ok(()),
        1 => Err(Error::failed("found 1 problem")),
        count => Err(Error::failed(format!("found {count} problems"))),
    }
}

fn load(sources: &[OsString]) -> Result<Option<Loaded>, Error> {
    let overrides = Overrides::default();
    match sources {
        [] => Ok(None),
        [path] if config::is_config(path.as_ref()) => {
            config::load(path.as_ref(), &overrides).map(Some)
        }
        _ => config::from_arguments(sources, &overrides, &capture::is_element).map(Some),
    }
}

fn examine_machine(report: &mut Report) -> Result<Option<Gpu>, Error> {
    let root = Path::new("/");
    let system = rustix::system::uname();
    let (machine, kernel) =
        (system.machine().to_string_lossy(), system.release().to_string_lossy());
    let board = Board::find(root);
    report.add([
        Finding::ok(
            "tilewatch",
            format!("{} on {machine}, Linux {kernel}", env!("CARGO_PKG_VERSION")),
        ),
        match &board {
            Some(board) => Finding::ok("board", board.to_string()),
            None => Finding::note("board", "not a Jetson"),
        },
    ]);
    report.add(devices::examine(root, board.is_some()));
    let (findings, gpu) = gpu::examine(board.as_ref());
    report.add(findings);

    capture::init()?;
    let inventory = Inventory::take();
    report.add(media::examine(&inventory, board.is_some() || inventory.has_jetson_plugins));
    Ok(gpu)
}

fn examine_journal(settings: &Settings) -> Option<Finding> {
    let (journal, evidence) = (settings.outputs.journal.as_ref()?, &settings.outputs.evidence);
    Some(match Forecast::of(journal, evidence.as_ref(), settings.cameras.len()) {
        Ok(forecast) if forecast.has_no_room() => Finding::problem(
            "journal",
            "its disk is full",
            "Free some room, or choose another `dir`.",
        ),
        Ok(forecast) if forecast.is_short() => Finding::note("journal", forecast.to_string()),
        Ok(forecast) => Finding::ok("journal", forecast.to_string()),
        Err(error) => Finding::problem(
            "journal",
            error.to_string(),
            "Check `dir` under [journal], and that this user may read it.",
        ),
    })
}

/// Prints findings as they come, so that a driver's crash leaves the lines before it.
struct Report {
    output: File,
    problems: usize,
}

impl Report {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.problems += usize::from(finding.is_problem());
            // A reader that has gone wants no more, and the exit status still tells the result.
            let _ = writeln!(self.output, "{}", redaction::redact(&finding.to_string()));
        }
    }
}
