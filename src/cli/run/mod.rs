//! `tilewatch run`: watches cameras and files.

mod annotate;
mod watch;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileTypeExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use super::guard::Guard;
use super::stdout;
use super::terminal::Terminal;
use crate::analyzer::rules::object::Object;
use crate::analyzer::rules::tracked::Labels;
use crate::analyzer::settings::{AnalysisSize, BackendChoice, BackendKey, SizeKey, Tile};
use crate::capture;
use crate::capture::settings::{Decode, Frames};
use crate::config::objects::ModelSource;
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::node::{self, Commands, Config};
use crate::schema::{Invalid, values};

const STDIN: &str = "/dev/stdin";

const EXAMPLES: &str = "\
Examples:
  tilewatch run clip.mp4
  tilewatch run clip.mp4 --objects person,vehicle
  tilewatch run rtsp://viewer:password@192.0.2.7/stream1 --http 8790
  tilewatch run 'v4l2src ! jpegdec'
  tilewatch run clip.mp4 --annotate why.mp4
  ffmpeg -i clip.avi -f matroska - | tilewatch run -
  tilewatch run yard.toml
  tilewatch run yard.toml --camera gate --replay clip.mp4 --snapshots pictures

Signals: TERM and INT stop, HUP reloads the config, USR1 accepts the present views as the reference.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Files, folders, URLs, /dev/videoN, a gst-launch line or - for standard input, each a camera; or one .toml config
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<OsString>,

    /// Where the pixels are counted [default: auto]
    #[arg(long, value_name = "auto|cuda|cpu", value_parser = BackendKey::parse)]
    backend: Option<BackendChoice>,

    /// The analysis size [default: longer side 640, never enlarged]
    #[arg(long, value_name = "WxH|source", value_parser = SizeKey::parse)]
    size: Option<AnalysisSize>,

    /// The side of a tile: even, 4 to 128 [default: 16]
    #[arg(long, value_name = "N", value_parser = Tile::parse)]
    tile: Option<u32>,

    /// Analyse at most this many frames a second
    #[arg(long, value_name = "N", value_parser = values::fps)]
    fps: Option<f64>,

    /// Which frames are decoded; on_change rests while all is quiet [default: all]
    #[arg(long, value_name = "all|on_change|keyframes", value_parser = Frames::parse)]
    decode: Option<Decode>,

    /// One range rule in place of all other rules and health; both ends count
    #[arg(long, value_name = "LO..HI", value_parser = values::levels)]
    range: Option<RangeInclusive<u16>>,

    /// One object rule in place of all other rules, for labels such as person,vehicle,animal
    #[arg(long, value_name = "LABELS", value_parser = object_rule, conflicts_with = "range")]
    objects: Option<Object>,

    /// The model that finds objects [default: yolox-nano]
    #[arg(long, value_name = "FILE|hf:ORG/REPO/FILE", value_parser = model)]
    model: Option<ModelSource>,

    /// Write a `tracks` record per frame, with the objects in it
    #[arg(long)]
    tracks: bool,

    /// Write a `tiles` record per frame for each motion or range rule
    #[arg(long)]
    tiles: bool,

    /// Treat every source as live, and play files at their own pace
    #[arg(long)]
    live: bool,

    /// Run only this camera of the config, to standard output only
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,

    /// Run that camera's rules on a recording, to standard output only
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,

    /// Save a picture of each event in this folder
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,

    /// Write one camera's video to this MP4 file, with zones, tiles, boxes and counts drawn on it
    #[arg(long, value_name = "FILE")]
    annotate: Option<PathBuf>,

    /// Reload the config whenever its file changes, as HUP does
    #[arg(long)]
    watch: bool,

    /// Serve the page, the API and the metrics, as in 127.0.0.1:8790
    #[arg(long, value_name = "ADDRESS", value_parser = values::listen)]
    http: Option<SocketAddr>,
}

pub fn object_rule(labels: &str) -> Result<Object, Invalid> {
    Ok(Object { labels: Labels::parse(labels)?, at_least: None })
}

pub fn model(text: &str) -> Result<ModelSource, Invalid> {
    ModelSource::parse(text, Path::new(""))
}

/// The source that reads it.
fn standard_input() -> Result<OsString, Error> {
    if io::stdin().is_terminal() {
        return Err(Error::usage(
            "`-` reads standard input, which is a terminal; pipe video into it",
        ));
    }
    // Some programs give their child a socket in place of a pipe, and no path opens that.
    let is_socket = Path::new(STDIN).metadata().is_ok_and(|it| it.file_type().is_socket());
    Ok(if is_socket { "fdsrc fd=0" } else { STDIN }.into())
}

/// Gives the exit status of a run that got as far as handling signals, and has said what failed.
pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let commands = Commands::default();
    let guard = Guard::start(commands.sender.clone())?;
    if arguments.watch {
        let config = arguments.sources.iter().map(PathBuf::from).find(|it| config::is_config(it));
        let config = config.ok_or_else(|| Error::usage("--watch needs a .toml config"))?;
        watch::start(config, commands.sender.clone(), guard.stop().clone())?;
    }
    let mut terminal = Terminal::start(stdout::take()?, guard.clone())?;
    let run = || match (arguments.annotate.clone(), arguments.config()?) {
        (Some(path), config) => {
            annotate::run(&path, &config, &mut terminal, guard.stop(), commands)
        }
        (None, config) => node::run(&config, &mut terminal, guard.stop(), commands),
    };
    let has_failures = match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(finished)) => !finished.failures.is_empty(),
        Ok(Err(error)) => {
            guard.fail(&error);
            true
        }
        // The guard has reported it.
        Err(_) => true,
    };
    terminal.finish();
    Ok(guard.finish().unwrap_or(has_failures.into()))
}

impl Arguments {
    fn config(self) -> Result<Config, Error> {
        let Self { sources, backend, size, tile, fps, decode, range, tiles, live, .. } = self;
        let Self { camera, replay, snapshots, http, objects, model, tracks, .. } = self;
        let annotate = self.annotate.is_some();
        if sources.iter().filter(|source| *source == "-").count() > 1 {
            return Err(Error::usage("standard input can be only one of the sources"));
        }
        let named = |source: OsString| if source == "-" { standard_input() } else { Ok(source) };
        let sources = sources.into_iter().map(named).collect::<Result<Vec<_>, _>>()?;
        let replay = replay.map(|file| if file == Path::new("-") { STDIN.into() } else { file });
        #[rustfmt::skip]
        let overrides = Overrides {
            backend, size, tile, fps, range, tiles, live, camera, replay, snapshots, http,
            objects, model, tracks, annotate, decode,
        };
        match sources.iter().map(Path::new).find(|source| config::is_config(source)) {
            Some(path) if sources.len() == 1 => Config::load_with(path, overrides),
            Some(path) => Err(Error::usage(format!(
                "{}: a config runs alone; add the other sources to it as cameras",
                path.display()
            ))),
            None => {
                capture::init()?;
                let expanded = sources.into_iter().flat_map(|it| capture::sources_in(it.into()));
                let sources: Vec<_> = expanded.map(PathBuf::into_os_string).collect();
                let loaded = config::from_arguments(&sources, &overrides, &capture::is_element)?;
                Ok(Config::from_settings(loaded.settings))
            }
        }
    }
}
