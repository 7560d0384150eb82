//! A stream with the pinned memory that carries its uploads and results.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytemuck::cast_slice;
use parking_lot::Mutex;

use super::graph::KernelGraph;
use super::{Caching, CountJob, DeviceBuffer, Event, Gpu, Job, PinnedBuffer, Stream};
use crate::Error;

const SMALLEST_PARCEL: usize = 1024;
/// With this many buffers of one size returned but still in flight, the caller waits for one.
const MOST_IN_FLIGHT: usize = 8;

/// One thread at a time gives it work. Others only wait for it, or record an event in it.
pub struct Queue {
    /// First, because dropping it waits for the work that uses the memory below.
    stream: Stream,
    /// By size, which is a power of two. The oldest come first.
    buffers: Mutex<BTreeMap<usize, VecDeque<StagingBuffer>>>,
    table: Mutex<Option<Table>>,
    count_graph: Mutex<Option<KernelGraph>>,
}

// SAFETY: the driver lets any thread use a stream.
unsafe impl Sync for Queue {}

/// Holds one table of jobs after the other, in the stream's order.
struct Table {
    memory: DeviceBuffer,
    /// A batch that is repeated on the same planes need not wait for an upload.
    sent: Vec<u8>,
}

struct StagingBuffer {
    memory: PinnedBuffer,
    /// Follows the last work that touches the memory.
    free: Event,
    known_free: bool,
}

impl Queue {
    pub fn new(gpu: &Gpu) -> Result<Arc<Self>, Error> {
        let stream = Stream::new(gpu)?;
        let (buffers, table, count_graph) = Default::default();
        Ok(Arc::new(Self { stream, buffers, table, count_graph }))
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn gpu(&self) -> &Gpu {
        self.stream.gpu()
    }

    /// What is queued from now on waits for all that `other` has been given.
    pub fn follow(&self, other: &Self) -> Result<(), Error> {
        let event = Event::spinning(self.gpu())?;
        other.stream.record(&event)?;
        self.stream.wait_for(&event)
    }

    /// Lends `work` at least `bytes` of pinned memory. It stays allocated and untouched until the
    /// stream has passed what `work` queues, whatever becomes of the lease.
    pub fn lend(
        self: &Arc<Self>,
        bytes: usize,
        work: impl FnOnce(&mut PinnedBuffer) -> Result<(), Error>,
    ) -> Result<Lease, Error> {
        let mut buffer = self.free_buffer(buffer_size(bytes))?;
        buffer.known_free = false;
        if let Err(error) = work(&mut buffer.memory).and_then(|()| self.stream.record(&buffer.free))
        {
            let _ = self.stream.synchronize();
            return Err(error);
        }
        Ok(Lease { queue: self.clone(), buffer: Some(buffer), bytes })
    }

    fn free_buffer(&self, size: usize) -> Result<StagingBuffer, Error> {
        let oldest = {
            let mut buffers = self.buffers.lock();
            let buffers = buffers.entry(size).or_default();
            let crowded = buffers.len() >= MOST_IN_FLIGHT;
            buffers.pop_front_if(|it| it.known_free || crowded || it.free.is_done().unwrap_or(true))
        };
        let Some(buffer) = oldest else {
            let memory = PinnedBuffer::new(self.gpu(), size, Caching::Cached)?;
            return Ok(StagingBuffer {
                memory,
                free: Event::spinning(self.gpu())?,
                known_free: true,
            });
        };
        if !buffer.known_free {
            buffer.free.wait()?;
        }
        Ok(buffer)
    }

    /// [`Stream::run`], with a table of the queue's own.
    ///
    /// # Safety
    ///
    /// [The promise](super), for every address in the jobs, which run in no order.
    pub unsafe fn run<J: Job>(self: &Arc<Self>, jobs: &[J]) -> Result<(), Error> {
        let table = if jobs.len() > 1 { self.send_table(cast_slice(jobs))? } else { 0 };
        // SAFETY: the caller's promise. The table is overwritten only by later work of this
        // stream, and freed only after a wait for it.
        unsafe { self.stream.run(jobs, table) }
    }

    /// [`Self::run`] for the tiles of one frame, which take less time to count than to launch.
    ///
    /// # Safety
    ///
    /// [The promise](super), for every address in the job.
    pub unsafe fn count_one(&self, job: CountJob) -> Result<(), Error> {
        // Only the queue's owner comes here, so nobody waits for this.
        let mut graph = self.count_graph.lock();
        let graph = match &mut *graph {
            Some(graph) => graph,
            none => none.insert(KernelGraph::new(self.gpu())?),
        };
        // SAFETY: the caller's promise, and this graph gets no other type of job.
        unsafe { graph.run(&self.stream, &job.spread()) }
    }

    fn send_table(self: &Arc<Self>, bytes: &[u8]) -> Result<u64, Error> {
        // Only the queue's owner comes here, so nobody waits for this.
        let mut table = self.table.lock();
        let table = match &mut *table {
            Some(table) if table.memory.size() >= bytes.len() => table,
            table => {
                self.stream.synchronize()?;
                table.insert(Table {
                    memory: DeviceBuffer::new(self.gpu(), 2 * bytes.len())?,
                    sent: Vec::new(),
                })
            }
        };
        let address = table.memory.address();
        if table.sent == bytes {
            return Ok(address);
        }
        table.sent.clear();
        self.lend(bytes.len(), |memory| {
            let copy = &mut memory.bytes_mut()[..bytes.len()];
            copy.copy_from_slice(bytes);
            // SAFETY: the table is long enough, and `lend` keeps the promise for the copy.
            unsafe { self.stream.upload(address, copy) }
        })?;
        table.sent.extend_from_slice(bytes);
        Ok(address)
    }
}

/// Pinned memory that queued work may still use. Dropping it returns the memory to its queue.
pub struct Lease {
    queue: Arc<Queue>,
    /// Taken only on drop.
    buffer: Option<StagingBuffer>,
    bytes: usize,
}

impl Lease {
    pub fn is_done(&self) -> Result<bool, Error> {
        self.buffer.as_ref().map_or(Ok(true), |buffer| buffer.free.is_done())
    }

    /// The bytes that were asked for, once the work is done.
    pub fn wait(&mut self) -> Result<&[u8], Error> {
        let buffer = self.buffer.as_mut().expect("it is not dropped");
        buffer.free.wait()?;
        buffer.known_free = true;
        Ok(&buffer.memory.bytes()[..self.bytes])
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take() {
            let size = buffer_size(self.bytes);
            self.queue.buffers.lock().entry(size).or_default().push_back(buffer);
        }
    }
}

fn buffer_size(bytes: usize) -> usize {
    bytes.max(SMALLEST_PARCEL).next_power_of_two()
}
