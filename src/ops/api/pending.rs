//! Results that are on their way to the host.

use std::fmt;

use crate::Error;
use crate::ops::cuda::Lease;

/// A result that cannot be read before it is complete. It borrows nothing, and may be sent to
/// another thread, dropped or forgotten at any time.
#[must_use = "the result is read with `wait`"]
pub struct Pending<T>(State<T>);

type Reader<T> = Box<dyn FnOnce(&[u8]) -> T + Send>;

enum State<T> {
    Ready(T),
    Queued(Lease, Reader<T>),
}

impl<T> Pending<T> {
    pub(super) fn ready(result: T) -> Self {
        Self(State::Ready(result))
    }

    pub(super) fn queued(lease: Lease, read: impl FnOnce(&[u8]) -> T + Send + 'static) -> Self {
        Self(State::Queued(lease, Box::new(read)))
    }

    /// Whether [`Self::wait`] would return at once, with the result or with an error.
    pub fn is_ready(&self) -> bool {
        match &self.0 {
            State::Ready(_) => true,
            State::Queued(lease, _) => lease.is_done().unwrap_or(true),
        }
    }

    /// Waits for the operation, but not for those that were queued after it.
    pub fn wait(self) -> Result<T, Error> {
        match self.0 {
            State::Ready(result) => Ok(result),
            State::Queued(mut lease, read) => lease.wait().map(read),
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("ready", &self.is_ready()).finish()
    }
}
