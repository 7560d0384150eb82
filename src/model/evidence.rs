//! The account of snapshots and clips on their way to the disk, and of those that were lost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// Files wait for the disk beyond this many bytes.
const BEHIND: usize = 16 << 20;
/// Beyond this many, evidence is given up.
const FULL: usize = 128 << 20;

#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    bytes: usize,
    shares: usize,
    losses: BTreeMap<String, Losses>,
}

/// One camera's snapshots and clips that could not be kept.
pub struct Losses {
    pub count: u64,
    /// What became of the latest.
    pub cause: String,
}

/// Counts as waiting until it is dropped.
pub struct Share {
    backlog: Arc<Backlog>,
    bytes: usize,
}

impl Backlog {
    pub fn share(self: &Arc<Self>, bytes: usize) -> Share {
        let mut state = self.state.lock();
        state.bytes += bytes;
        state.shares += 1;
        Share { backlog: self.clone(), bytes }
    }

    pub fn is_behind(&self) -> bool {
        self.state.lock().bytes > BEHIND
    }

    pub fn is_full(&self) -> bool {
        self.state.lock().bytes > FULL
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().shares == 0
    }

    /// False if something still waits at `deadline`.
    pub fn wait(&self, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        self.emptied.wait_while_until(&mut state, |state| state.shares > 0, deadline);
        state.shares == 0
    }

    pub fn lose(&self, camera: &str, cause: String) {
        let losses = &mut self.state.lock().losses;
        let count = losses.get(camera).map_or(0, |earlier| earlier.count) + 1;
        losses.insert(camera.to_owned(), Losses { count, cause });
    }

    /// By camera, since this was last asked.
    pub fn take_losses(&self) -> BTreeMap<String, Losses> {
        std::mem::take(&mut self.state.lock().losses)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut state = self.backlog.state.lock();
        state.bytes -= self.bytes;
        state.shares -= 1;
        if state.shares == 0 {
            self.backlog.emptied.notify_all();
        }
    }
}
