//! A thread that can be woken, told to stop, and waited for no longer than a deadline.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::atomic::AtomicCell;
use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};

/// Wakes one thread. Calls that it has not seen yet count as one.
#[derive(Clone)]
pub struct Notify {
    notify: Sender<()>,
    notified: Receiver<()>,
}

impl Default for Notify {
    fn default() -> Self {
        let (notify, notified) = bounded(1);
        Self { notify, notified }
    }
}

impl Notify {
    pub fn notify(&self) {
        let _ = self.notify.try_send(());
    }

    pub fn wait(&self, limit: Duration) {
        let _ = self.notified.recv_timeout(limit);
    }

    pub fn notified(&self) -> &Receiver<()> {
        &self.notified
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StopMode {
    #[default]
    Run,
    /// The program is ending: do what is left, but give up at the first failure.
    Drain,
    /// Stop now, since another worker takes over.
    Yield,
    /// Stop now, and take back what was announced.
    Retire,
}

/// How its owner wakes and stops a worker.
#[derive(Clone, Default)]
pub struct Control {
    mode: Arc<AtomicCell<StopMode>>,
    pub wake: Notify,
}

impl Control {
    pub fn mode(&self) -> StopMode {
        self.mode.load()
    }

    /// Sleeps for `pause`, unless a stop comes first.
    pub fn sleep(&self, pause: Duration) {
        let until = Instant::now() + pause;
        while self.mode() == StopMode::Run && Instant::now() < until {
            self.wake.wait(until.saturating_duration_since(Instant::now()));
        }
    }
}

pub struct Worker {
    control: Control,
    /// Nothing is ever sent. It disconnects when the thread ends.
    ended: Receiver<()>,
}

impl Worker {
    /// Runs `work` once `predecessor` has ended, so that the two never interleave.
    pub fn spawn(
        name: &str,
        control: Control,
        predecessor: Option<Self>,
        work: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (alive, ended) = bounded::<()>(0);
        let body = move || {
            let _alive = alive;
            if let Some(predecessor) = predecessor {
                let _ = predecessor.ended.recv();
            }
            work();
        };
        thread::Builder::new().name(name.to_owned()).spawn(body).expect("a thread can be started");
        Self { control, ended }
    }

    pub fn stop(&self, mode: StopMode) {
        self.control.mode.store(mode);
        self.control.wake.notify();
    }

    pub fn wake(&self) {
        self.control.wake.notify();
    }

    /// Whether the thread has ended by `deadline`.
    pub fn wait(&self, deadline: Instant) -> bool {
        self.ended.recv_deadline(deadline) == Err(RecvTimeoutError::Disconnected)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if matches!(self.control.mode(), StopMode::Run | StopMode::Drain) {
            self.stop(StopMode::Yield);
        }
    }
}
