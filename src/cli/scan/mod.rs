//! `tilewatch scan`: lists the events in many recordings.

mod listing;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use self::listing::{Format, Listing};
use super::guard::Guard;
use super::{logging, run, stdout};
use crate::analyzer::rules::object::Object;
use crate::analyzer::settings::{AnalysisSize, BackendChoice, BackendKey, SizeKey};
use crate::capture::settings::{Decode, Frames};
use crate::config::Overrides;
use crate::config::objects::ModelSource;
use crate::config::settings::Loaded;
use crate::model::error::Error;
use crate::node::Commands;
use crate::scan::{self, Observer, Outputs, Scanned, files};
use crate::schema::values;
use crate::{capture, config};

const EXAMPLES: &str = "\
Examples:
  tilewatch scan /media/dvr
  tilewatch scan /media/dvr --decode on_change --format csv --cut visits --heatmap heat.png
  tilewatch scan /media/dvr --config yard.toml --camera gate --objects person";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Recordings, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How the events are listed
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    /// Which frames are decoded; on_change is the fast way [default: all]
    #[arg(long, value_name = "all|on_change|keyframes", value_parser = Frames::parse)]
    decode: Option<Decode>,

    /// Write each event as an MP4 file in this folder, without encoding it again
    #[arg(long, value_name = "DIR")]
    cut: Option<PathBuf>,

    /// Save a picture of each event in this folder
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,

    /// Paint where the activity was into this .png or .jpg
    #[arg(long, value_name = "FILE")]
    heatmap: Option<PathBuf>,

    /// Take a camera's zones, masks and rules from this config, and start none of its outputs
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// That camera, if the config has several
    #[arg(long, value_name = "NAME", requires = "config")]
    camera: Option<String>,

    /// One object rule in place of all other rules, for labels such as person,vehicle,animal
    #[arg(long, value_name = "LABELS", value_parser = run::object_rule)]
    objects: Option<Object>,

    /// The model that finds objects [default: yolox-nano]
    #[arg(long, value_name = "FILE|hf:ORG/REPO/FILE", value_parser = run::model)]
    model: Option<ModelSource>,

    /// Where the pixels are counted [default: auto]
    #[arg(long, value_name = "auto|cuda|cpu", value_parser = BackendKey::parse)]
    backend: Option<BackendChoice>,

    /// The analysis size [default: longer side 640, never enlarged]
    #[arg(long, value_name = "WxH|source", value_parser = SizeKey::parse)]
    size: Option<AnalysisSize>,

    /// Analyse at most this many frames a second
    #[arg(long, value_name = "N", value_parser = values::fps)]
    fps: Option<f64>,
}

/// Gives the exit status of a scan that has said what failed.
pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let loaded = arguments.camera()?;
    let Arguments { paths, format, cut: cuts, snapshots, heatmap, .. } = arguments;
    let outputs = Outputs { snapshots, cuts, heatmap };
    let output = stdout::take()?;
    capture::init()?;
    let found = files::find(&paths, outputs.cuts.as_deref());
    found.failures.iter().for_each(logging::report);
    if found.recordings.is_empty() {
        let none = Error::failed("there is no video among these files");
        return if found.failures.is_empty() { Err(none) } else { Ok(1) };
    }

    let listing = Listing::new(output, format, &outputs, &found.recordings);
    let guard = Guard::start(Commands::default().sender)?;
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left");
    let bar = ProgressBar::new(found.recordings.iter().map(|it| it.bytes).sum())
        .with_style(style.expect("the template is fixed"));
    logging::detach(bar.clone())?;
    let totals = Totals { failed: found.failures.len(), ..Totals::default() };
    let mut terminal = Terminal { listing, bar, guard, all: found.recordings.len(), totals };
    let (began, stop) = (Instant::now(), terminal.guard.stop().clone());
    let scanned = scan::run(&loaded, &found.recordings, &outputs, &stop, &mut terminal);
    terminal.bar.finish_and_clear();
    scanned?;
    logging::say(&terminal.summary(found.passed_over, began.elapsed()));
    let has_failures = terminal.totals.failed > 0 || terminal.totals.has_losses;
    Ok(terminal.guard.finish().unwrap_or(has_failures.into()))
}

impl Arguments {
    /// The camera whose rules apply. Its source is a placeholder.
    fn camera(&self) -> Result<Loaded, Error> {
        let overrides = Overrides {
            backend: self.backend,
            size: self.size,
            fps: self.fps,
            decode: self.decode,
            objects: self.objects.clone(),
            model: self.model.clone(),
            camera: self.camera.clone(),
            replay: Some("recording".into()),
            ..Overrides::default()
        };
        match &self.config {
            Some(path) => config::load(path, &overrides),
            None => config::from_arguments(&[".".into()], &overrides, &|_| false),
        }
    }
}

struct Terminal {
    listing: Listing,
    bar: ProgressBar,
    guard: Guard,
    all: usize,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    files: usize,
    with_events: usize,
    events: usize,
    length: Duration,
    failed: usize,
    has_losses: bool,
}

impl Observer for Terminal {
    fn scanned(&mut self, scanned: Scanned) -> Result<(), Error> {
        let Scanned { recording, rows, length, failure } = scanned;
        let totals = &mut self.totals;
        (totals.files, totals.length) = (totals.files + 1, totals.length + length);
        totals.with_events += usize::from(!rows.is_empty());
        totals.events += rows.len();
        totals.failed += usize::from(failure.is_some());
        failure.iter().for_each(logging::report);
        self.bar.set_message(format!("{} of {} files", totals.files, self.all));
        match self.listing.write(&recording.path, &rows, &self.bar) {
            // A reader that has had enough, as `head` does, ends the scan quietly.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.guard.stop().stop(),
            written => written.map_err(|it| Error::failed(format!("standard output: {it}")))?,
        }
        Ok(())
    }

    fn lost(&mut self, error: &Error) {
        self.totals.has_losses = true;
        logging::report(error);
    }

    fn progress(&mut self, bytes: u64) {
        self.bar.set_position(bytes);
    }
}

impl Terminal {
    fn summary(&self, passed_over: usize, took: Duration) -> String {
        let Totals { files, with_events, events, length, failed, .. } = self.totals;
        let count =
            |count: usize, thing| format!("{count} {thing}{}", ["s", ""][usize::from(count == 1)]);
        let mut parts = vec![format!(
            "{} in {with_events} of {}: {} of video in {:.1} s",
            count(events, "event"),
            count(files, "file"),
            HumanDuration(length),
            took.as_secs_f64()
        )];
        parts.extend((failed > 0).then(|| format!("{failed} failed")));
        parts.extend((passed_over > 0).then(|| format!("{passed_over} passed over as no video")));
        parts.extend(self.guard.stop().is_stopped().then(|| "stopped before the end".to_owned()));
        parts.join("; ")
    }
}
