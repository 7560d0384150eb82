//! Ends every wait for a camera: when time is up, the connection is closed or the camera is stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, TryRecvError};
use parking_lot::Mutex;

use crate::capture::fault::{Fault, Reason};

/// The longest that a wait goes without a look at its deadline.
pub const POLL: Duration = Duration::from_millis(100);

/// Its clones are the same deadline.
#[derive(Clone)]
pub struct Deadline(Arc<Shared>);

struct Shared {
    stop: Receiver<()>,
    is_cancelled: AtomicBool,
    /// When it was set, and for how long.
    limit: Mutex<Option<(Instant, Duration)>>,
}

impl Deadline {
    /// It is cancelled when `stop` is disconnected.
    pub fn new(stop: Receiver<()>) -> Self {
        Self(Arc::new(Shared { stop, is_cancelled: false.into(), limit: Mutex::default() }))
    }

    pub fn after(limit: Duration) -> Self {
        let deadline = Self::new(channel::never());
        deadline.set(limit);
        deadline
    }

    pub fn set(&self, limit: Duration) {
        *self.0.limit.lock() = Some((Instant::now(), limit));
    }

    /// From now on, the watchdog judges silence.
    pub fn lift(&self) {
        *self.0.limit.lock() = None;
    }

    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<(), Fault> {
        self.check_cancelled()?;
        match *self.0.limit.lock() {
            Some((since, limit)) if since.elapsed() >= limit => Err(Reason::NoFrames.because(
                format!("it gave no answer within {}", humantime::format_duration(limit)),
            )),
            _ => Ok(()),
        }
    }

    pub fn sleep_until(&self, due: Instant) -> Result<(), Fault> {
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            self.check_cancelled()?;
            std::thread::sleep(left.min(POLL));
        }
        self.check_cancelled()
    }

    fn check_cancelled(&self) -> Result<(), Fault> {
        let is_stopped = self.0.stop.try_recv() == Err(TryRecvError::Disconnected);
        match is_stopped || self.0.is_cancelled.load(Ordering::Relaxed) {
            true => Err(Reason::Disconnected.because("the connection was closed")),
            false => Ok(()),
        }
    }
}
