//! `run --watch`: reloads when the config file changes, for where nobody can send a signal.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crossbeam::channel::RecvTimeoutError;

use crate::model::command::{Command, NodeHandle};
use crate::model::error::Error;
use crate::node::Stop;

const INTERVAL: Duration = Duration::from_millis(500);

/// Call it before the config is first read, so that no change is missed.
pub fn start(config: PathBuf, commands: NodeHandle, stop: Stop) -> Result<(), Error> {
    let mut loaded = version(&config);
    let watch = move || {
        let mut seen = loaded;
        while stop.stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            // A file that is still being written may be a valid config without its last cameras.
            let is_settled = std::mem::replace(&mut seen, version(&config)) == seen;
            if is_settled && seen.is_some() && seen != loaded {
                loaded = seen;
                drop(commands.send(Command::Reload));
            }
        }
    };
    let started = thread::Builder::new().name("config".into()).spawn(watch);
    started.map(drop).map_err(|cause| Error::failed(format!("--watch: {cause}")))
}

/// It follows links. Kubernetes replaces a mounted folder's files all at once, by changing a link.
fn version(path: &Path) -> Option<(u64, u64, i64, i64)> {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
