//! Reads the descriptor that an NVMM buffer holds in place of pixels: NVIDIA's `NvBufSurface`.
#![allow(unsafe_code, reason = "GPU memory mapping")]

use std::ffi::c_void;
use std::mem::offset_of;

use gstreamer as gst;

use crate::analyzer::frame::LumaRange;
use crate::capture::fault::DecodeError;
use crate::model::geometry::Size;

/// The start of `NvBufSurface`. Its size differs between JetPacks; these offsets do not.
#[repr(C)]
#[derive(Clone, Copy)]
struct Batch {
    gpu: u32,
    capacity: u32,
    filled: u32,
    contiguous: u8,
    memory_type: u32,
    entries: *const Entry,
}

/// The start of `NvBufSurfaceParams`. Its size differs too, so only the first of a list is read.
#[repr(C)]
#[derive(Clone, Copy)]
struct Entry {
    width: u32,
    height: u32,
    pitch: u32,
    colour_format: u32,
    layout: u32,
    descriptor: u64,
    data_size: u32,
    data: u64,
    plane_count: u32,
    plane_sizes: [u32; 8],
    plane_pitches: [u32; 4],
    plane_offsets: [u32; 4],
    unread: [u8; 196],
    egl_image: *mut c_void,
}

const _: () = {
    assert!(offset_of!(Batch, memory_type) == 16 && offset_of!(Batch, entries) == 24);
    assert!(offset_of!(Entry, data) == 40 && offset_of!(Entry, plane_pitches) == 84);
    assert!(offset_of!(Entry, plane_offsets) == 100 && offset_of!(Entry, egl_image) == 312);
};

const CUDA_DEVICE: u32 = 2;
const SURFACE_ARRAY: u32 = 4;
const PITCH_LINEAR: u32 = 0;

/// One pitch-linear NV12 picture. It keeps the allocation alive, but lets its buffer be reused.
pub struct Surface {
    memory: gst::Memory,
    batch: *mut Batch,
    /// Of the luma and the chroma plane.
    pub pitches: [u32; 2],
    pub range: LumaRange,
    /// The planes' device addresses, or `None` where only EGL leads to them.
    pub addresses: Option<[u64; 2]>,
}

// SAFETY: the descriptor belongs to `memory`, which may be shared between threads, and NVIDIA's
// library is not tied to a thread.
unsafe impl Send for Surface {}
// SAFETY: shared access only reads.
unsafe impl Sync for Surface {}

impl Surface {
    /// Refuses whatever is not a picture of `size` that kernels can read.
    ///
    /// # Safety
    ///
    /// `memory` came with the caps feature `memory:NVMM` from one of NVIDIA's elements.
    pub unsafe fn new(memory: gst::Memory, size: Size) -> Result<Self, DecodeError> {
        // `nvvidconv` hands out the descriptor's own address, which lives as long as the memory.
        let batch = match memory.map_readable() {
            Ok(map) if map.len() >= size_of::<Batch>() => map.as_ptr().cast::<Batch>().cast_mut(),
            _ => return Err("the NVMM buffer holds no descriptor".into()),
        };
        // SAFETY: the mapping was long enough, and any bits make a `Batch`.
        let Batch { capacity, filled, memory_type, entries, .. } =
            unsafe { batch.read_unaligned() };
        if capacity != 1 || filled > 1 || entries.is_null() {
            return Err("the NVMM buffer is not an NvBufSurface of one picture".into());
        }
        if ![CUDA_DEVICE, SURFACE_ARRAY].contains(&memory_type) {
            return Err(format!("the NVMM buffer has the unknown memory type {memory_type}").into());
        }
        // SAFETY: this is an `NvBufSurface` with one entry, which is longer than ours.
        let entry = unsafe { entries.read() };
        let range = match entry.colour_format {
            6 | 33 | 36 => LumaRange::Limited,
            7 | 34 => LumaRange::Full,
            other => {
                return Err(format!("the NVMM buffer has colour format {other}, not NV12").into());
            }
        };
        if entry.layout != PITCH_LINEAR {
            return Err("the NVMM buffer is block-linear".into());
        }
        let pitches = [entry.plane_pitches[0], entry.plane_pitches[1]];
        let covers = Size::new(entry.width, entry.height) == size
            && pitches[0] >= size.width
            && pitches[1] >= size.width.next_multiple_of(2);
        if !covers {
            return Err(format!("the NVMM buffer does not hold a picture of {size}").into());
        }
        let addresses = (memory_type == CUDA_DEVICE)
            .then(|| [0, 1].map(|plane| entry.data + u64::from(entry.plane_offsets[plane])));
        Ok(Self { memory, batch, pitches, range, addresses })
    }

    pub fn is(&self, memory: &gst::MemoryRef) -> bool {
        self.memory.as_ptr() == memory.as_ptr()
    }

    /// The `NvBufSurface`, for NVIDIA's library.
    pub fn raw(&self) -> *mut c_void {
        self.batch.cast()
    }

    /// Null unless the surface is mapped as an EGL image.
    pub fn egl_image(&self) -> *mut c_void {
        // SAFETY: `new` checked both pointers, and `memory` keeps them valid.
        unsafe { (*self.batch.read_unaligned().entries).egl_image }
    }
}
