//! Streams, the events that order them, and the copies and launches that they queue.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUmemorytype, CUresult};

use super::{Gpu, Region};
use crate::Error;

/// A queue that never waits for the default stream. Dropping it waits for its work.
pub struct Stream {
    gpu: Gpu,
    handle: sys::CUstream,
}

// SAFETY: a stream is not tied to the thread that made it. It is not `Sync`, so that its order
// is that of one thread's calls.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let (mut handle, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: writes one handle.
        gpu.call("create a stream", || unsafe { sys::cuStreamCreate(&mut handle, flags) })?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The `CUstream`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.handle.cast()
    }

    /// `event` happens once all that is queued so far is done.
    pub fn record(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both handles are alive.
        self.gpu
            .call("record an event", || unsafe { sys::cuEventRecord(event.handle, self.handle) })
    }

    /// What is queued from now on waits for `event`, as last recorded. The caller does not.
    pub fn wait_for(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both handles are alive.
        self.gpu.call("order two streams", || unsafe {
            sys::cuStreamWaitEvent(self.handle, event.handle, 0)
        })
    }

    /// Waits for all that is queued. It spins meanwhile.
    pub fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the handle is alive.
        self.gpu.call("finish its work", || unsafe { sys::cuStreamSynchronize(self.handle) })
    }

    /// # Safety
    ///
    /// [The promise](super), which covers `from` too, beyond this borrow.
    pub unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        self.gpu.call("upload", || unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.handle)
        })
    }

    /// # Safety
    ///
    /// [The promise](super), which covers `to` too, beyond this borrow.
    pub unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        self.gpu.call("download", || unsafe {
            sys::cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.handle)
        })
    }

    /// Copies between regions of one size and kind, in device or cached pinned memory.
    ///
    /// # Safety
    ///
    /// [The promise](super).
    pub unsafe fn copy(&self, to: Region, from: Region) -> Result<(), Error> {
        let rows = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: null(),
            srcDevice: from.address,
            srcArray: null_mut(),
            srcPitch: from.pitch as usize,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: to.address,
            dstArray: null_mut(),
            dstPitch: to.pitch as usize,
            WidthInBytes: (from.size.width * from.kind.bytes()) as usize,
            Height: from.size.height as usize,
        };
        // SAFETY: the caller's promise.
        self.gpu.call("copy", || unsafe { sys::cuMemcpy2DAsync_v2(&rows, self.handle) })
    }

    /// # Safety
    ///
    /// [The promise](super).
    pub unsafe fn clear(&self, address: u64, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let clear = || unsafe { sys::cuMemsetD8Async(address, 0, bytes, self.handle) };
        self.gpu.call("clear memory", clear)
    }

    /// Launches the kernel called `name`, from any file of `kernels/`, on `blocks` (across and
    /// down) of `threads` threads.
    ///
    /// # Safety
    ///
    /// `arguments` are the bytes of that kernel's parameters, with [the promise](super) for each
    /// address that it follows.
    pub unsafe fn launch<const N: usize>(
        &self,
        name: &str,
        blocks: [u32; 2],
        threads: u32,
        arguments: [&[u8]; N],
    ) -> Result<(), Error> {
        let (kernel, [across, down]) = (self.gpu.kernel(name)?, blocks);
        let mut arguments = arguments.map(|bytes| bytes.as_ptr().cast_mut().cast::<c_void>());
        let (stream, list) = (self.handle, arguments.as_mut_ptr());
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        self.gpu.call("launch a kernel", || unsafe {
            sys::cuLaunchKernel(kernel, across, down, 1, threads, 1, 1, 0, stream, list, null_mut())
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.synchronize();
        // SAFETY: the handle is not used again.
        let _ = self.gpu.call("end a stream", || unsafe { sys::cuStreamDestroy_v2(self.handle) });
    }
}

/// A place in a stream. One that was never recorded counts as done.
pub struct Event {
    gpu: Gpu,
    handle: sys::CUevent,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    const SLEEPS: u32 = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;

    /// One whose [`Self::wait`] answers sooner, because it spins.
    pub fn spinning(gpu: &Gpu) -> Result<Self, Error> {
        Self::create(gpu, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
    }

    /// One whose [`Self::wait`] sleeps, and that notes when it happened, for [`Self::since`].
    pub fn timed(gpu: &Gpu) -> Result<Self, Error> {
        Self::create(gpu, Self::SLEEPS)
    }

    fn create(gpu: &Gpu, flags: u32) -> Result<Self, Error> {
        let mut handle = null_mut();
        // SAFETY: writes one handle.
        gpu.call("create an event", || unsafe { sys::cuEventCreate(&mut handle, flags) })?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    /// Returns once it has happened.
    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: the handle is alive.
        self.gpu.call("finish its work", || unsafe { sys::cuEventSynchronize(self.handle) })
    }

    pub fn is_done(&self) -> Result<bool, Error> {
        let mut done = true;
        // SAFETY: the handle is alive.
        self.gpu.call("finish its work", || match unsafe { sys::cuEventQuery(self.handle) } {
            CUresult::CUDA_ERROR_NOT_READY => {
                done = false;
                CUresult::CUDA_SUCCESS
            }
            status => status,
        })?;
        Ok(done)
    }

    /// Both must be timed and done. Zero if `earlier` came later.
    pub fn since(&self, earlier: &Self) -> Result<Duration, Error> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive.
        self.gpu.call("time two events", || unsafe {
            sys::cuEventElapsedTime(&mut milliseconds, earlier.handle, self.handle)
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver keeps an event that is awaited.
        let _ = self.gpu.call("end an event", || unsafe { sys::cuEventDestroy_v2(self.handle) });
    }
}
