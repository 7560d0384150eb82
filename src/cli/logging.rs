//! The log on standard error, with its secrets masked.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::model::error::Error;
use crate::model::redaction;
use crate::sinks::lines::Lines;

const LARGEST_BACKLOG: usize = 1 << 20;
const FLUSH: Duration = Duration::from_millis(200);
/// Their debug lines hold headers and packets in spellings that could not be masked.
const TALKATIVE: [&str; 4] = ["ureq", "rumqttc", "rustls", "hyper"];

/// Set by a run, whose cameras must not wait for the log's reader.
static QUEUE: OnceLock<Lines> = OnceLock::new();

struct Logger {
    filter: env_logger::Logger,
    dropped: AtomicU64,
}

pub fn init() {
    let wanted = env_logger::Env::default().default_filter_or("warn,tilewatch=info");
    let filter = env_logger::Builder::from_env(wanted).build();
    log::set_max_level(filter.filter().max(LevelFilter::Error));
    let logger = Box::new(Logger { filter, dropped: AtomicU64::new(0) });
    log::set_boxed_logger(logger).expect("this is the only logger");
}

/// From now on the log never blocks, and its lines go above `bar`.
pub fn detach(bar: ProgressBar) -> Result<(), Error> {
    let queue = Lines::start("log", AboveBar(bar, Forgiving))?;
    QUEUE.get_or_init(|| queue);
    Ok(())
}

/// Says why the program fails, whatever `RUST_LOG` is.
pub fn report(error: &Error) {
    say(&format!("error: {error}"));
}

pub fn say(text: &str) {
    let line = redaction::redact(text);
    match QUEUE.get() {
        Some(queue) => queue.push(line.as_bytes()),
        // There is nowhere to say that standard error is gone.
        None => drop(writeln!(io::stderr(), "{line}")),
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let is_talkative = || TALKATIVE.iter().any(|name| metadata.target().starts_with(name));
        self.filter.enabled(metadata) && !(metadata.level() > Level::Info && is_talkative())
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if QUEUE.get().is_some_and(|queue| queue.backlog() > LARGEST_BACKLOG) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        if let dropped @ 1.. = self.dropped.swap(0, Ordering::Relaxed) {
            say(&format!(
                "warning: {dropped} lines of this log were dropped while it was not read"
            ));
        }
        let (mut message, target) = (record.args().to_string(), record.target());
        if !target.starts_with(env!("CARGO_CRATE_NAME")) {
            message = redaction::redact_library(&message);
        }
        say(&match record.level() {
            Level::Error => format!("error: {message}"),
            Level::Warn => format!("warning: {message}"),
            Level::Info => message,
            Level::Debug | Level::Trace => format!("debug: {target}: {message}"),
        });
    }

    fn flush(&self) {
        QUEUE.get().map(|queue| queue.flush(Instant::now() + FLUSH));
    }
}

/// Writes to a terminal without running into the progress bar.
pub struct AboveBar<W>(pub ProgressBar, pub W);

impl<W: Write> Write for AboveBar<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        // The bar's lock is the rules thread's too, so it is held only while the bar shows.
        match self.0.length() {
            Some(_) => self.0.suspend(|| self.1.write(text)),
            None => self.1.write(text),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

/// Standard error, which never fails: a log on a full disk may work again later.
struct Forgiving;

impl Write for Forgiving {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        io::stderr().write(text).or(Ok(text.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
