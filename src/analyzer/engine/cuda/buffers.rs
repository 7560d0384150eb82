//! The memory and the events of one slot. Buffers grow to the largest batch, and then stay.

use std::ops::Range;

use super::stream::Span;
use crate::model::error::Error;
use crate::ops::cuda::{Caching, DeviceBuffer, Gpu, PinnedBuffer};

pub struct Buffers {
    pub frames: Arena,
    /// For each frame, where kernels find what was in pinned memory.
    pub sources: Vec<u64>,
    /// Pictures, foregrounds and masks that stay on the GPU.
    pub scratch: Arena,
    /// All that goes back to the host, side by side, so that one copy takes it there.
    pub results: Arena,
    /// Where the results lie, in the order in which the frames use them.
    pub parts: Vec<Range<usize>>,
    /// For each frame, the first of its parts.
    pub first_parts: Vec<usize>,
    pub downloaded: PinnedBuffer,
    pub tables: Arena,
    pub written_tables: PinnedBuffer,
    /// What this slot's work, or earlier work on the measure stream, is the last to use.
    pub retired: Vec<Box<dyn Send>>,
    pub upload: Span,
    pub measure: Span,
    pub download: Span,
}

impl Buffers {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Ok(Self {
            frames: Arena::new(gpu)?,
            sources: Vec::new(),
            scratch: Arena::new(gpu)?,
            results: Arena::new(gpu)?,
            parts: Vec::new(),
            first_parts: Vec::new(),
            downloaded: PinnedBuffer::new(gpu, 0, Caching::Cached)?,
            tables: Arena::new(gpu)?,
            written_tables: PinnedBuffer::new(gpu, 0, Caching::Cached)?,
            retired: Vec::new(),
            upload: Span::new(gpu)?,
            measure: Span::new(gpu)?,
            download: Span::new(gpu)?,
        })
    }

    /// The upload, if this batch has one.
    pub fn uploading(&self) -> Option<&Span> {
        (self.frames.used() > 0).then_some(&self.upload)
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        for span in [&self.upload, &self.measure, &self.download] {
            let _ = span.end.wait();
        }
    }
}

/// Device memory that is handed out from the front, anew for each batch.
pub struct Arena {
    buffer: DeviceBuffer,
    used: usize,
}

impl Arena {
    const ALIGNMENT: usize = 256;

    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Ok(Self { buffer: DeviceBuffer::new(gpu, 0)?, used: 0 })
    }

    pub fn clear(&mut self) {
        self.used = 0;
    }

    /// The address is void if [`Self::grow`] then has to grow.
    pub fn take(&mut self, bytes: usize) -> u64 {
        let start = self.used.next_multiple_of(Self::ALIGNMENT);
        self.used = start + bytes;
        self.buffer.address() + start as u64
    }

    /// Makes room for all that was taken. If that took new memory, all must be taken again.
    pub fn grow(&mut self, gpu: &Gpu) -> Result<bool, Error> {
        let overflowed = self.used > self.buffer.size();
        if overflowed {
            self.buffer = DeviceBuffer::new(gpu, with_headroom(self.used))?;
        }
        Ok(overflowed)
    }

    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    pub fn used(&self) -> usize {
        self.used
    }
}

/// The first `bytes` of `buffer`, which is replaced if it is too small.
pub fn reserve<'a>(
    buffer: &'a mut PinnedBuffer,
    gpu: &Gpu,
    bytes: usize,
) -> Result<&'a mut [u8], Error> {
    if buffer.bytes().len() < bytes {
        *buffer = PinnedBuffer::new(gpu, with_headroom(bytes), Caching::Cached)?;
    }
    Ok(&mut buffer.bytes_mut()[..bytes])
}

/// Freeing a buffer stalls the whole GPU, so it should be rare.
fn with_headroom(bytes: usize) -> usize {
    bytes + (bytes / 4).max(1 << 20)
}
