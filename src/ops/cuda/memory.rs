//! Device memory, and pinned host memory that the GPU can reach.

use std::ptr::null_mut;
use std::slice;

use cudarc::driver::sys;

use super::Gpu;
use crate::Error;

/// Uninitialised bytes on the GPU, aligned to 256.
pub struct DeviceBuffer {
    gpu: Gpu,
    address: u64,
    size: usize,
}

impl DeviceBuffer {
    pub fn new(gpu: &Gpu, size: usize) -> Result<Self, Error> {
        let mut address = 0;
        // SAFETY: writes one address.
        gpu.call(&format!("allocate {size} bytes of device memory"), || unsafe {
            sys::cuMemAlloc_v2(&mut address, size.max(1))
        })?;
        Ok(Self { gpu: gpu.clone(), address, size })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: whoever queued work on it promised that it outlives that work.
        let _ = self.gpu.call("free device memory", || unsafe { sys::cuMemFree_v2(self.address) });
    }
}

/// How the CPU reaches pinned memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    Cached,
    /// Very slow for the CPU to read, so only for what it sends.
    WriteCombined,
}

/// Host bytes, 0 at first and aligned to 256, which copies and kernels use without the CPU.
pub struct PinnedBuffer {
    gpu: Gpu,
    host: *mut u8,
    address: u64,
    size: usize,
}

// SAFETY: it owns its bytes, as a `Box` does.
unsafe impl Send for PinnedBuffer {}
// SAFETY: as above.
unsafe impl Sync for PinnedBuffer {}

impl PinnedBuffer {
    pub fn new(gpu: &Gpu, size: usize, caching: Caching) -> Result<Self, Error> {
        let flags = match caching {
            Caching::Cached => sys::CU_MEMHOSTALLOC_DEVICEMAP,
            Caching::WriteCombined => {
                sys::CU_MEMHOSTALLOC_DEVICEMAP | sys::CU_MEMHOSTALLOC_WRITECOMBINED
            }
        };
        let mut host = null_mut();
        // SAFETY: writes one pointer.
        gpu.call(&format!("pin {size} bytes of memory"), || unsafe {
            sys::cuMemHostAlloc(&mut host, size.max(1), flags)
        })?;
        let mut buffer = Self { gpu: gpu.clone(), host: host.cast(), address: 0, size };
        // SAFETY: `host` was just allocated with this size, and as mapped.
        gpu.call("map pinned memory", || unsafe {
            buffer.host.write_bytes(0, size);
            sys::cuMemHostGetDevicePointer_v2(&mut buffer.address, host, 0)
        })?;
        Ok(buffer)
    }

    /// Where kernels find it.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they are initialised, and whoever lets the GPU write them promised not to look.
        unsafe { slice::from_raw_parts(self.host, self.size) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.host, self.size) }
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: whoever queued work on it promised that it outlives that work.
        let free = || unsafe { sys::cuMemFreeHost(self.host.cast()) };
        let _ = self.gpu.call("free pinned memory", free);
    }
}
