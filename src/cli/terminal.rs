//! What a run shows: JSON Lines on standard output, and a progress bar on a terminal.

use std::fs::File;
use std::io::ErrorKind;
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::guard::Guard;
use super::logging;
use crate::model::error::Error;
use crate::model::record::{Notice, Record};
use crate::node::Observer;
use crate::sinks::lines::Lines;

// Bytes that may wait for the reader. Files pause first, then live `tiles` records are dropped,
// and only long after that the other live records.
const FILES_PAUSE: usize = 1 << 20;
const TILES_DROP: usize = 4 << 20;
const EVENTS_DROP: usize = 8 << 20;
/// What the reader gets to take the last records, once the run has been stopped.
const LAST_CALL: Duration = Duration::from_millis(1500);

pub struct Terminal {
    lines: Lines,
    stdout: File,
    bar: ProgressBar,
    guard: Guard,
    line: Vec<u8>,
    /// Since the reader last kept up.
    dropped: u64,
    has_reported_block: bool,
    stopped: Option<Instant>,
}

impl Terminal {
    pub fn start(stdout: File, guard: Guard) -> Result<Self, Error> {
        let writer = stdout.try_clone().map_err(|error| failed(&error))?;
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr())
            .with_style(style.expect("the template is fixed"));
        logging::detach(bar.clone())?;
        let lines = match std::io::IsTerminal::is_terminal(&writer) {
            true => Lines::start("records", logging::AboveBar(bar.clone(), writer))?,
            false => Lines::start("records", writer)?,
        };
        Ok(Self {
            lines,
            stdout,
            bar,
            guard,
            line: Vec::new(),
            dropped: 0,
            has_reported_block: false,
            stopped: None,
        })
    }

    /// Waits until the reader has every record. After a stop, it waits only briefly.
    pub fn finish(mut self) {
        self.show_progress(None);
        if self.dropped > 0 {
            let notice = self.report_dropped();
            self.write(&notice);
        }
        while !self.lines.flush(Instant::now() + Duration::from_millis(50)) {
            self.guard.beat();
            self.note_stop();
            if self.stopped.is_some_and(|stopped| stopped.elapsed() > LAST_CALL) {
                let bytes = self.lines.backlog();
                return log::warn!("standard output is not read: gave up {bytes} bytes of records");
            }
        }
        self.look_after_reader();
    }

    fn write(&mut self, record: &Record) {
        self.line.clear();
        serde_json::to_writer(&mut self.line, record).expect("a record is plain data");
        self.lines.push(&self.line);
    }

    fn note_stop(&mut self) {
        if self.stopped.is_none() && self.guard.stop().is_stopped() {
            self.stopped = Some(Instant::now());
        }
    }

    /// A reader that has had enough, as `head` does, ends the run quietly.
    fn look_after_reader(&self) {
        match self.lines.failure() {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                self.guard.fail(&failed(&error))
            }
            Some(_) => self.guard.stop().stop(),
            // A quiet camera may give no record for hours, and so no write that could fail.
            None if has_hung_up(&self.stdout) => self.guard.stop().stop(),
            None => {}
        }
    }

    fn report_dropped(&mut self) -> Record {
        self.has_reported_block = false;
        let dropped = std::mem::take(&mut self.dropped);
        notice("stdout_dropped", format!("{dropped} records did not reach standard output"))
    }

    fn show_progress(&self, progress: Option<(Duration, Duration)>) {
        match progress.filter(|_| !self.bar.is_hidden()) {
            Some((done, length)) => {
                if self.bar.is_finished() {
                    self.bar.reset();
                }
                self.bar.set_length(length.as_millis() as u64);
                self.bar.set_position(done.as_millis() as u64);
            }
            None if self.bar.length().is_some() => {
                self.bar.finish_and_clear();
                self.bar.unset_length();
            }
            None => {}
        }
    }
}

impl Observer for Terminal {
    fn record(&mut self, record: &Record) {
        let room = match record {
            Record::Tiles(tiles) => tiles.time.map(|_| TILES_DROP),
            Record::Tracks(tracks) => tracks.time.map(|_| TILES_DROP),
            Record::Event(event) => event.time.map(|_| EVENTS_DROP),
            Record::Value(value) => value.time.map(|_| EVENTS_DROP),
            Record::Camera(camera) => camera.time.map(|_| EVENTS_DROP),
            Record::Loss(_) | Record::Notice(_) => Some(EVENTS_DROP),
            Record::Summary(_) => {
                self.note_stop();
                None
            }
        };
        match room.is_some_and(|room| self.lines.backlog() > room) {
            true => self.dropped += 1,
            false => self.write(record),
        }
    }

    fn source_failed(&mut self, error: &Error) {
        logging::report(error);
    }

    fn tick(&mut self, progress: Option<(Duration, Duration)>) -> Vec<Record> {
        self.guard.beat();
        self.look_after_reader();
        self.show_progress(progress);
        if self.dropped > 0 && !self.is_behind() {
            vec![self.report_dropped()]
        } else if self.dropped > 0 && !std::mem::replace(&mut self.has_reported_block, true) {
            let detail = "standard output is not read fast enough, so records are left out of it";
            vec![notice("stdout_blocked", detail.to_owned())]
        } else {
            Vec::new()
        }
    }

    fn is_behind(&self) -> bool {
        self.lines.backlog() > FILES_PAUSE
    }
}

fn notice(reason: &str, detail: String) -> Record {
    log::warn!("{detail}");
    let (time, reason) = (Some(SystemTime::now()), reason.to_owned());
    Record::Notice(Notice { camera: None, time, reason, detail })
}

fn failed(error: &std::io::Error) -> Error {
    Error::failed(format!("standard output: {error}"))
}

fn has_hung_up(file: &File) -> bool {
    let mut watched = [PollFd::new(file, PollFlags::empty())];
    rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
