//! `run --annotate`: a run whose one camera is also written to a file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::analyzer::outcome::Observation;
use crate::capture::{self, settings::Source};
use crate::cli::terminal::Terminal;
use crate::evidence::annotate::Annotator;
use crate::model::error::Error;
use crate::model::record::Record;
use crate::node::{self, Commands, Config, Finished, Observer, Stop};

/// As [`node::run`].
pub fn run(
    path: &Path,
    config: &Config,
    terminal: &mut Terminal,
    stop: &Stop,
    commands: Commands,
) -> Result<Finished, Error> {
    let [camera] = &config.loaded.settings.cameras[..] else {
        let advice = "give one source, or choose a config's camera with --camera";
        return Err(Error::usage(format!("--annotate takes one camera; {advice}")));
    };
    let message =
        |cause: &dyn std::fmt::Display| format!("--annotate: {}: {cause}", path.display());
    if let Some(cause) = refusal(path, &camera.capture.source) {
        return Err(Error::usage(message(&cause)));
    }
    capture::init()?;
    let (is_new, failed) = (!path.exists(), |error: io::Error| Error::failed(message(&error)));
    let file = File::options().write(true).create(true).truncate(false).open(path);
    let mut has_frames = false;
    let finished = Annotator::new(file.map_err(failed)?).map_err(failed).and_then(|annotator| {
        let mut observer =
            Annotating { terminal, annotator, camera: &camera.name, stop, written: Ok(()) };
        let finished = node::run(config, &mut observer, stop, commands);
        let Annotating { annotator, written, .. } = observer;
        has_frames = annotator.has_frames();
        if annotator.dropped > 0 {
            let lost = annotator.dropped;
            log::warn!("{}", message(&format!("the encoder had no time for {lost} frames")));
        }
        let written = written.and_then(|()| annotator.finish()).map_err(failed);
        finished.and_then(|finished| written.map(|()| finished))
    });
    if is_new && !has_frames {
        let _ = fs::remove_file(path);
    }
    finished
}

fn refusal(path: &Path, source: &Source) -> Option<&'static str> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let is_output = |other: &Path| identity(other).is_some() && identity(other) == identity(path);
    let names_a_file = |word: &str| {
        let is_remote = word.contains("://") && !word.contains("file://");
        ["location", "uri"].iter().any(|key| word.starts_with(key)) && !is_remote
    };
    let is_mp4 = |ending: &str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    match source {
        Source::File(file) if is_output(file) => {
            Some("this is the source, which would be lost; choose another name")
        }
        // A launch line can name its file in many ways, such as by a pattern.
        Source::Launch(words)
            if path.is_file() && words.iter().any(|it| names_a_file(it.expose())) =>
        {
            Some("this could be the source of the launch line; remove it, or choose another name")
        }
        _ if !["mp4", "m4v", "mov"].into_iter().any(is_mp4) => {
            Some("it writes MP4, so give a file that ends in .mp4")
        }
        _ => None,
    }
}

struct Annotating<'a> {
    terminal: &'a mut Terminal,
    annotator: Annotator,
    /// A reload may add others.
    camera: &'a str,
    stop: &'a Stop,
    written: io::Result<()>,
}

impl Observer for Annotating<'_> {
    fn observe(&mut self, observation: &Observation) {
        // After a signal there is time to end the file, but not for the frames that still wait.
        if observation.layout.camera.name == self.camera && !self.stop.is_stopped() {
            self.written = self.annotator.write(observation).inspect_err(|_| self.stop.stop());
        }
    }

    fn record(&mut self, record: &Record) {
        self.terminal.record(record);
    }

    fn source_failed(&mut self, error: &Error) {
        self.terminal.source_failed(error);
    }

    fn tick(&mut self, progress: Option<(Duration, Duration)>) -> Vec<Record> {
        self.terminal.tick(progress)
    }

    fn is_behind(&self) -> bool {
        self.terminal.is_behind()
    }
}
