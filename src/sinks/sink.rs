//! The trait that each sink implements, and the retry loop that they share.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;

use super::alert::schedule::Position;
use super::consumer::Consumer;
use crate::capture::settings::CameraConfig;
use crate::model::secret::Secret;
use crate::schema::{Invalid, Node};
use crate::storage::worker::StopMode;

/// What the rest of the config says, for a sink's own keys to refer to.
pub struct Site<'a> {
    pub cameras: &'a [Arc<CameraConfig>],
    pub position: Option<Position>,
    /// The page's public address, ending in a slash.
    pub page: Option<String>,
}

/// The settings of one destination.
pub trait Sink: Debug {
    /// The schema of its key in the config.
    type Keys: JsonSchema
    where
        Self: Sized;

    fn read(tables: &[Node], site: &Site) -> Result<Vec<Self>, Invalid>
    where
        Self: Sized;

    /// Unique and free of secrets: the key of its cursor, and its label in metrics and notices.
    fn name(&self) -> String;

    /// For `tilewatch check`.
    fn describe(&self) -> String;

    fn secrets(&self) -> Vec<Secret>;

    fn ca_file(&self) -> Option<&Path>;

    /// Starts nothing yet.
    fn client(&self, consumer: Arc<Consumer>) -> Client;

    /// Names under which a journal may still hold its cursor, the likeliest first.
    fn former_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where it leaves state behind. If a reload changes this, that state is taken back.
    fn footprint(&self) -> Vec<Option<&str>> {
        Vec::new()
    }

    /// Whether it sends snapshots, which are then taken even without a journal.
    fn wants_pictures(&self) -> bool {
        false
    }

    fn longest_pause(&self) -> Duration {
        Duration::from_secs(30)
    }
}

/// Delivers records until its consumer should stop, or until it fails. It is then called again.
pub type Client = Box<dyn FnMut() -> Result<(), RetryableError> + Send>;

/// A failure after which the records are tried again. `cause` holds no secret.
#[derive(Debug)]
pub struct RetryableError {
    pub cause: String,
    pub retry_after: Duration,
}

impl<Cause: ToString> From<Cause> for RetryableError {
    fn from(cause: Cause) -> Self {
        Self { cause: cause.to_string(), retry_after: Duration::ZERO }
    }
}

pub fn run(consumer: &Consumer, mut client: Client) {
    // The program's end is worth one more attempt, if there is something to deliver.
    while !consumer.should_stop() {
        let mode = consumer.control.mode();
        let Err(error) = client() else { return };
        if consumer.control.mode() != mode && consumer.is_idle() {
            return;
        }
        consumer.failed(&error.cause);
        if mode == StopMode::Drain {
            return;
        }
        let pause = consumer.backoff.lock().pause();
        consumer.control.sleep(pause.max(error.retry_after));
    }
}
