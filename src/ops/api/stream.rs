//! Streams, and the ways of pixels to and from a device.

use std::fmt;
use std::iter::zip;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};

use super::pending::Pending;
use super::pixel::Pixel;
use super::plane::{DevicePlane, View, ViewMut, packed, span};
use crate::Error;
use crate::model::geometry::Size;
use crate::ops::cpu::AreaResizer;
use crate::ops::cuda::Queue;

/// Does operations in the order of the calls. It can move to another thread, but only one uses it
/// at a time. Dropping it waits for its work.
///
/// An operation fails at once if sizes do not match or a plane is another device's, with
/// [status](Error::exit_status) 2. A fault of the GPU has status 3. It may be reported by a later
/// call, and spoils the device for good.
pub struct Stream {
    pub(super) worker: Worker,
    /// No other stream has the same.
    pub(super) number: u64,
}

pub enum Worker {
    Reference,
    Cpu(Box<AreaResizer>),
    Cuda(Arc<Queue>),
}

impl Stream {
    pub(super) fn new(worker: Worker) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { worker, number: MADE.fetch_add(1, Ordering::Relaxed) }
    }

    /// What runs its operations.
    pub fn backend(&self) -> Backend {
        match self.worker {
            Worker::Reference => Backend::Reference,
            Worker::Cpu(_) => Backend::Cpu,
            Worker::Cuda(_) => Backend::Cuda,
        }
    }

    pub(super) fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.worker {
            Worker::Cuda(queue) => Some(queue),
            _ => None,
        }
    }

    /// A plane of zeros. Its sides are 1 to 32,768 pixels.
    pub fn plane<P: Pixel>(&mut self, size: Size) -> Result<DevicePlane<P>, Error> {
        DevicePlane::new(self.queue(), size)
    }

    /// A plane with a copy of `pixels`, which are its rows without padding.
    pub fn plane_from<P: Pixel>(
        &mut self,
        size: Size,
        pixels: &[P],
    ) -> Result<DevicePlane<P>, Error> {
        if pixels.len() != size.area() {
            let (needed, given) = (size.area(), pixels.len());
            return Err(Error::usage(format!(
                "a plane of {size} has {needed} pixels, not {given}"
            )));
        }
        let mut plane = self.plane(size)?;
        self.upload(pixels, size.width as usize, plane.view_mut())?;
        Ok(plane)
    }

    /// Fills `target` from rows that start `stride` pixels apart. They are copied to pinned
    /// memory during the call, and travel on from there.
    ///
    /// ```
    /// # use tilewatch::ops::{Device, Rect, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let mut plane = stream.plane::<u8>(Size::new(3, 2))?;
    /// stream.upload(&[1, 2, 99, 99, 3, 4], 4, plane.region_mut(Rect::new(1, 0, 2, 2))?)?;
    /// assert_eq!(stream.download(plane.view())?.wait()?, [0, 1, 2, 0, 3, 4]);
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn upload<P: Pixel>(
        &mut self,
        pixels: &[P],
        stride: usize,
        target: ViewMut<P>,
    ) -> Result<(), Error> {
        let (size, given) = (target.size(), pixels.len());
        let width = size.width as usize;
        if stride < width || given < span(size, stride) {
            return Err(Error::usage(format!(
                "{given} pixels with a stride of {stride} do not fill {size}"
            )));
        }
        let copy = |to: &mut [P], to_stride: usize| {
            let rows =
                zip(to.chunks_mut(to_stride), pixels.chunks(stride)).take(size.height as usize);
            rows.for_each(|(to, from)| to[..width].copy_from_slice(&from[..width]));
        };
        let Some(queue) = self.queue() else {
            return target.on_host().map(|target| copy(target.data, target.stride));
        };
        let (target, bytes) = (target.on_gpu(queue)?, size.area() * size_of::<P>());
        let lease = queue.lend(bytes, |memory| {
            copy(cast_slice_mut(&mut memory.bytes_mut()[..bytes]), width);
            // SAFETY: from lent memory to a region of the same size.
            unsafe { queue.stream().copy(target, packed::<P>(memory.address(), size)) }
        });
        lease.map(drop)
    }

    /// The rows of `source` without padding, as they are at this point of the stream.
    pub fn download<P: Pixel>(&mut self, source: View<P>) -> Result<Pending<Vec<P>>, Error> {
        let size = source.size();
        let Some(queue) = self.queue() else {
            let source = source.on_host()?;
            let rows: Vec<_> = (0..size.height).map(|y| source.row(y)).collect();
            return Ok(Pending::ready(rows.concat()));
        };
        let source = source.on_gpu(queue)?;
        // SAFETY: from a region to lent memory of the same size.
        let lease = queue.lend(size.area() * size_of::<P>(), |memory| unsafe {
            queue.stream().copy(packed::<P>(memory.address(), size), source)
        })?;
        Ok(Pending::queued(lease, |bytes| cast_slice(bytes).to_vec()))
    }

    /// Waits for all of its work. Nothing needs this to be correct, but timing does.
    pub fn synchronize(&mut self) -> Result<(), Error> {
        self.queue().map_or(Ok(()), |queue| queue.stream().synchronize())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Planes take a queue that is gone as done, and it is gone before its own drop waits.
        let _ = self.synchronize();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("backend", &self.backend()).finish()
    }
}

/// An implementation of the operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Plain, slow code that specifies each operation.
    Reference,
    /// The CPU, with AVX2 or NEON where it has them.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reference => "reference",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}
