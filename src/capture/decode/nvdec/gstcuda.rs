//! The few calls of `libgstcuda` that share our context and map its memory. The library came with
//! GStreamer 1.22 and is absent on Jetson, so it is opened at run time.
#![allow(unsafe_code, reason = "GPU memory mapping")]

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use gstreamer as gst;
use gstreamer::glib::translate::{ToGlibPtr, from_glib_full};
use gstreamer::prelude::*;
use gstreamer_video::{VideoMeta, ffi as video};

use crate::analyzer::engine::Gpu;
use crate::analyzer::frame::{DeviceMemory, Format, Memory};
use crate::capture::decode::frames::{describe, video_info};
use crate::capture::fault::DecodeError;

/// Without it, a map silently downloads the frame.
const MAP_CUDA: gst::ffi::GstMapFlags = 1 << 17;

/// How `GstCudaMemory` begins, in every release.
#[repr(C)]
struct CudaMemory {
    memory: gst::ffi::GstMemory,
    context: *mut gst::ffi::GstObject,
}

struct Library {
    wrap: unsafe extern "C" fn(*mut c_void, c_int) -> *mut gst::ffi::GstObject,
    publish: unsafe extern "C" fn(*mut gst::ffi::GstObject) -> *mut gst::ffi::GstContext,
    handle: unsafe extern "C" fn(*mut gst::ffi::GstObject) -> *mut c_void,
    is_cuda_memory: unsafe extern "C" fn(*mut gst::ffi::GstMemory) -> c_int,
    /// From 1.24 on, a buffer may still be in flight. Before, elements waited before they pushed.
    sync: Option<unsafe extern "C" fn(*mut CudaMemory)>,
}

impl Library {
    fn get() -> Result<&'static Self, DecodeError> {
        static LIBRARY: OnceLock<Result<Library, DecodeError>> = OnceLock::new();
        let open = || {
            Self::open().map_err(|cause| {
                format!("libgstcuda, of GStreamer 1.22 or later, is not usable: {cause}").into()
            })
        };
        LIBRARY.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn open() -> Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: the signatures are those of the library's headers, and it is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new("libgstcuda-1.0.so.0")?));
            if library.get::<unsafe extern "C" fn() -> c_int>("gst_cuda_load_library")?() == 0 {
                return Err("it cannot load the CUDA driver".into());
            }
            Ok(Self {
                wrap: *library.get("gst_cuda_context_new_wrapped")?,
                publish: *library.get("gst_context_new_cuda_context")?,
                handle: *library.get("gst_cuda_context_get_handle")?,
                is_cuda_memory: *library.get("gst_is_cuda_memory")?,
                sync: library.get("gst_cuda_memory_sync").ok().map(|symbol| *symbol),
            })
        }
    }
}

pub fn check_library() -> Result<(), DecodeError> {
    Library::get().map(drop)
}

/// The engine's context, as GStreamer's elements want it.
#[derive(Clone)]
pub struct SharedContext {
    library: &'static Library,
    context: gst::Context,
    gpu: Gpu,
}

impl SharedContext {
    pub fn of(gpu: &Gpu) -> Result<Self, DecodeError> {
        // Wrappers try to open peer access to each other, so there is only one. It also keeps the
        // context alive for a pipeline that outlasts its engine. Every engine has the primary
        // context of the same device, which is therefore the same one.
        static SHARED: OnceLock<Result<SharedContext, DecodeError>> = OnceLock::new();
        let shared = SHARED.get_or_init(|| Self::wrap(gpu)).clone()?;
        if shared.gpu != *gpu {
            return Err("GStreamer has been given another CUDA context".into());
        }
        Ok(shared)
    }

    fn wrap(gpu: &Gpu) -> Result<Self, DecodeError> {
        let library = Library::get()?;
        // SAFETY: `gpu` keeps the context alive. Both calls return a new reference or null.
        let context = unsafe {
            let wrapped: Option<gst::Object> =
                from_glib_full((library.wrap)(gpu.raw_context(), gpu.device()));
            let wrapped = wrapped.ok_or("GStreamer cannot share the CUDA context")?;
            from_glib_full((library.publish)(wrapped.to_glib_none().0))
        };
        Ok(Self { library, context, gpu: gpu.clone() })
    }

    /// The context that a pipeline has already.
    pub fn adopt(context: &gst::Context) -> Result<Self, DecodeError> {
        let library = Library::get()?;
        let owner = context.structure().get::<gst::Object>(context.context_type()).ok();
        let owner = owner.filter(|it| it.type_().name() == "GstCudaContext");
        let owner = owner.ok_or("the pipeline's CUDA context is empty")?;
        if owner.property::<u32>("cuda-device-id") != 0 {
            return Err("the pipeline's CUDA context is not on the first GPU".into());
        }
        // SAFETY: it is a `GstCudaContext` on the first GPU, and keeps its handle alive.
        let gpu = unsafe { Gpu::borrow((library.handle)(owner.as_ptr()), Box::new(owner)) };
        Ok(Self { library, context: context.clone(), gpu: gpu.map_err(|it| it.to_string())? })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub fn for_elements(&self) -> &gst::Context {
        &self.context
    }

    /// Waits until the frame is complete, and holds it for the kernels.
    pub fn map(&self, sample: &gst::Sample) -> Result<(Format, Memory), DecodeError> {
        let (buffer, caps) =
            sample.buffer().zip(sample.caps()).ok_or("a sample without a frame")?;
        let info = video_info(caps, false)?;
        // The rows of CUDA memory are padded far beyond what the caps say.
        let meta =
            buffer.meta::<VideoMeta>().ok_or("a frame in CUDA memory does not give its strides")?;
        let format = describe(&info, meta.stride())
            .filter(|format| format.is_plain() && meta.n_planes() <= 3)
            .ok_or_else(|| format!("the kernels cannot read {} in CUDA memory", info.name()))?;

        let memories = || buffer.iter_memories().map(|memory| memory.as_mut_ptr());
        // SAFETY: the buffer keeps its memories alive, and each is cast only after its type is known.
        let is_ours = |memory| unsafe {
            (self.library.is_cuda_memory)(memory) != 0
                && (self.library.handle)((*memory.cast::<CudaMemory>()).context)
                    == self.gpu.raw_context()
        };
        if !memories().all(is_ours) {
            return Err("a frame lies outside our CUDA context".into());
        }

        let mut frame = MaybeUninit::zeroed();
        // SAFETY: a frame that maps is initialised, and holds a reference to the buffer.
        let mapped = unsafe {
            let flags = gst::ffi::GST_MAP_READ | MAP_CUDA;
            if video::gst_video_frame_map(
                frame.as_mut_ptr(),
                info.to_glib_none().0,
                buffer.as_mut_ptr(),
                flags,
            ) == 0
            {
                return Err("a frame in CUDA memory cannot be mapped".into());
            }
            Mapped(frame.assume_init())
        };
        if let Some(sync) = self.library.sync {
            // SAFETY: all of them are CUDA memory, as checked above.
            memories().for_each(|memory| unsafe { sync(memory.cast()) });
        }
        let planes = std::array::from_fn(|plane| mapped.0.data[plane].addr() as u64);
        // SAFETY: the planes are in our context and complete, and the pool cannot use a mapped
        // buffer again.
        Ok((
            format,
            Memory::Device(unsafe {
                DeviceMemory::new(format.planes_at(planes), Box::new(mapped))
            }),
        ))
    }
}

struct Mapped(video::GstVideoFrame);

// SAFETY: a buffer may be unmapped and released on any thread.
unsafe impl Send for Mapped {}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: it was mapped once, and this is the only unmapping.
        unsafe { video::gst_video_frame_unmap(&mut self.0) }
    }
}
