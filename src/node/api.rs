//! What other programs use to run a config.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};
use parking_lot::Mutex;

use super::{Commands, Observer};
use crate::capture;
use crate::config::settings::{Loaded, Settings};
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::model::record::Record;

const LONGEST_TEARDOWN: Duration = Duration::from_secs(10);

/// A validated config: cameras, their rules, and outputs. Its `Debug` form shows no password.
///
/// ```
/// use tilewatch::{Config, Record, Stop};
///
/// let config: Config = r#"
///     [[camera]]
///     source = "videotestsrc num-buffers=10"
/// "#
/// .parse()?;
///
/// let mut analysed = 0;
/// config.run(&Stop::new(), |record| {
///     if let Record::Summary(summary) = record {
///         analysed = summary.frames;
///     }
/// })?;
/// assert_eq!(analysed, 10);
/// # Ok::<(), tilewatch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) loaded: Loaded,
    /// What a reload reads again.
    pub(super) origin: Option<(PathBuf, Overrides)>,
    /// How many files are read at once, if not as many as suit the machine.
    pub(crate) most_open_files: Option<usize>,
}

impl Config {
    /// Reads a TOML file. Relative paths in it start from its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), Overrides::default())
    }

    pub(crate) fn load_with(path: &Path, overrides: Overrides) -> Result<Self, Error> {
        let loaded = config::load(path, &overrides)?;
        Ok(Self { loaded, origin: Some((path.to_owned(), overrides)), most_open_files: None })
    }

    pub(crate) fn from_settings(settings: Settings) -> Self {
        Self {
            loaded: Loaded { settings, places: Default::default() },
            origin: None,
            most_open_files: None,
        }
    }

    /// Watches the cameras until all of them have ended, as files do, or until `stop` is used.
    /// Either way, open events are ended and each camera gets its summary.
    ///
    /// `on_record` is called on this thread. While it runs, files wait and live cameras drop
    /// frames. The config's own outputs are served too. Nothing is written to standard output, no
    /// signal is handled, and messages go to the [`log`] crate. GLib's and GStreamer's log handlers
    /// are left alone, so `GST_DEBUG` can show a camera's password.
    ///
    /// # Errors
    ///
    /// If the run cannot start, if the GPU or a stage fails, or, once the other cameras have
    /// ended, if a file could not be read.
    pub fn run(&self, stop: &Stop, on_record: impl FnMut(&Record)) -> Result<(), Error> {
        let finished = super::run(self, &mut Callback(on_record), stop, Commands::default());
        // NVIDIA's exit handlers crash under a pipeline that is still stopping.
        capture::wait_for_pipelines(Instant::now() + LONGEST_TEARDOWN);
        let finished = finished?;
        match finished.failures.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(
                Vec::from_iter(finished.failures.iter().map(Error::to_string)).join("; "),
            )),
        }
    }
}

/// Reads TOML text. Relative paths in it start from the working directory.
impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut loaded = config::parse_with(text, Path::new("config"), &Overrides::default())?;
        loaded.settings.file = None;
        Ok(Self { loaded, origin: None, most_open_files: None })
    }
}

struct Callback<F>(F);

impl<F: FnMut(&Record)> Observer for Callback<F> {
    fn record(&mut self, record: &Record) {
        (self.0)(record);
    }

    fn source_failed(&mut self, error: &Error) {
        log::error!("{error}");
    }
}

/// Ends a [`Config::run`], from any thread or from its callback. Clones share one state.
#[derive(Clone, Debug)]
pub struct Stop {
    /// Nothing is ever sent. Dropping it wakes every receiver, now and later.
    running: Arc<Mutex<Option<Sender<()>>>>,
    pub(crate) stopped: Receiver<()>,
}

impl Stop {
    /// A handle that has not been used yet.
    pub fn new() -> Self {
        let (running, stopped) = channel::bounded(0);
        Self { running: Arc::new(Mutex::new(Some(running))), stopped }
    }

    /// Makes every run with this handle return soon, also one that starts later. Does not block.
    pub fn stop(&self) {
        self.running.lock().take();
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.running.lock().is_none()
    }
}

impl Default for Stop {
    fn default() -> Self {
        Self::new()
    }
}
