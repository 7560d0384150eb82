//! Device memory that keeps [the promise](super) by itself, by knowing the queues that use it.
//!
//! Work within one queue is in order already, so it costs no event. A queue's owner waits for it
//! before letting go of it, so one that is gone has no work left.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{DeviceBuffer, Gpu, Queue};
use crate::Error;

pub struct TrackedBuffer {
    buffer: DeviceBuffer,
    gpu: Gpu,
    writer: Weak<Queue>,
    /// The queues that have used it since the last write, the writer among them.
    users: Mutex<Vec<Weak<Queue>>>,
}

impl TrackedBuffer {
    /// Zeros, as far as any queue can tell.
    pub fn new(queue: &Arc<Queue>, bytes: usize) -> Result<Self, Error> {
        let (gpu, buffer) = (queue.gpu().clone(), DeviceBuffer::new(queue.gpu(), bytes)?);
        let mut tracked = Self { buffer, gpu, writer: Weak::new(), users: Mutex::default() };
        // SAFETY: `write` keeps the promise.
        unsafe { queue.stream().clear(tracked.write(queue)?, bytes)? };
        Ok(tracked)
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The address, for work that `queue` is given during this borrow, and that only reads.
    pub fn read(&self, queue: &Arc<Queue>) -> Result<u64, Error> {
        let is_user = self.users.lock().iter().any(|user| user.as_ptr() == Arc::as_ptr(queue));
        if !is_user {
            self.writer.upgrade().map_or(Ok(()), |writer| queue.follow(&writer))?;
            let mut users = self.users.lock();
            users.retain(|user| user.strong_count() > 0);
            users.push(Arc::downgrade(queue));
        }
        Ok(self.buffer.address())
    }

    /// The address, once the last write is complete.
    pub fn finished(&self) -> Result<u64, Error> {
        self.writer.upgrade().map_or(Ok(()), |writer| writer.stream().synchronize())?;
        Ok(self.buffer.address())
    }

    /// The address, for any work that `queue` is given during this borrow.
    pub fn write(&mut self, queue: &Arc<Queue>) -> Result<u64, Error> {
        let users = self.users.get_mut();
        let others = users.iter().filter(|user| user.as_ptr() != Arc::as_ptr(queue));
        others.filter_map(Weak::upgrade).try_for_each(|other| queue.follow(&other))?;
        self.writer = Arc::downgrade(queue);
        users.clear();
        users.push(self.writer.clone());
        Ok(self.buffer.address())
    }
}

impl Drop for TrackedBuffer {
    fn drop(&mut self) {
        for queue in self.users.get_mut().iter().filter_map(Weak::upgrade) {
            // A failure has ended the queue's work too.
            let _ = queue.stream().synchronize();
        }
    }
}
