//! Wires cameras, engine, rules and outputs into a running node.

mod api;
mod cameras;
mod dispatcher;
mod gpu;
pub mod memory;
pub mod objects;
pub mod outputs;
mod run_loop;
mod validate;

use std::time::Duration;

use crossbeam::channel::{self, Receiver};

pub use self::api::{Config, Stop};
pub use self::cameras::most_open_files;
pub use self::memory::available as available_memory;
pub use self::run_loop::run;
pub use self::validate::validate;

use crate::analyzer::outcome::Observation;
use crate::model::command::{Command, NodeHandle, Reply};
use crate::model::error::Error;
use crate::model::record::Record;

/// Whoever started the run. It is called on the rules thread, which waits for it.
pub trait Observer {
    fn record(&mut self, record: &Record);

    /// Comes after the frame's records.
    fn observe(&mut self, _observation: &Observation) {}

    /// A file could not be read. The other cameras go on.
    fn source_failed(&mut self, _error: &Error) {}

    /// Comes when the node is up, and then a few times a second. While files are being read,
    /// `progress` is their time done and their length. What it returns goes out as records.
    fn tick(&mut self, _progress: Option<(Duration, Duration)>) -> Vec<Record> {
        Vec::new()
    }

    /// Files wait while this is true. Live cameras cannot.
    fn is_behind(&self) -> bool {
        false
    }
}

/// The way to a node for signals, the page and the broker.
pub struct Commands {
    pub sender: NodeHandle,
    receiver: Receiver<(Command, Reply)>,
}

impl Default for Commands {
    fn default() -> Self {
        let (sender, receiver) = channel::unbounded();
        Self { sender: NodeHandle(sender), receiver }
    }
}

/// A run that came to its end or was stopped.
pub struct Finished {
    /// Each has been given to [`Observer::source_failed`].
    pub failures: Vec<Error>,
}
