//! Leads from an NVMM surface through EGL to CUDA addresses, with libraries loaded at run time.
#![allow(unsafe_code, reason = "GPU memory mapping")]

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;

use super::surface::Surface;
use crate::analyzer::engine::Gpu;
use crate::capture::fault::DecodeError;

type Handle = *mut c_void;

/// CUDA's `CUeglFrame`.
#[repr(C)]
#[derive(Default)]
struct EglFrame {
    planes: [u64; 3],
    size: [u32; 3],
    pitch: u32,
    plane_count: u32,
    channels: u32,
    frame_type: u32,
    formats: [u32; 2],
}

const _: () =
    assert!(size_of::<EglFrame>() == 64 && std::mem::offset_of!(EglFrame, frame_type) == 48);

const PITCH_FRAME: u32 = 1;

pub struct Libraries {
    map_image: unsafe extern "C" fn(Handle, c_int) -> c_int,
    unmap_image: unsafe extern "C" fn(Handle, c_int) -> c_int,
    register: unsafe extern "C" fn(*mut Handle, Handle, c_uint) -> c_uint,
    get_frame: unsafe extern "C" fn(*mut EglFrame, Handle, c_uint, c_uint) -> c_uint,
    unregister: unsafe extern "C" fn(Handle) -> c_uint,
    _loaded: [Library; 2],
}

impl Libraries {
    pub fn get() -> Result<&'static Self, DecodeError> {
        static LIBRARIES: LazyLock<Result<Libraries, DecodeError>> = LazyLock::new(|| {
            Libraries::load()
                .map_err(|error| match std::error::Error::source(&error) {
                    Some(cause) => cause.to_string(),
                    None => error.to_string(),
                })
                .map_err(Into::into)
        });
        LIBRARIES.as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: these are NVIDIA's libraries, the types are those of their headers, and the
        // libraries are kept beside the functions.
        unsafe {
            let surface = Library::new("libnvbufsurface.so.1.0.0")?;
            let cuda = Library::new("libcuda.so.1")?;
            Ok(Self {
                map_image: *surface.get("NvBufSurfaceMapEglImage")?,
                unmap_image: *surface.get("NvBufSurfaceUnMapEglImage")?,
                register: *cuda.get("cuGraphicsEGLRegisterImage")?,
                get_frame: *cuda.get("cuGraphicsResourceGetMappedEglFrame")?,
                unregister: *cuda.get("cuGraphicsUnregisterResource")?,
                _loaded: [surface, cuda],
            })
        }
    }
}

/// A surface that the GPU can read. Dropping it undoes each step, the last first, and only then
/// lets go of the surface.
pub struct Registration {
    libraries: &'static Libraries,
    gpu: Gpu,
    mapped: bool,
    resource: Option<Handle>,
    /// Of the luma and the chroma plane.
    pub addresses: [u64; 2],
    pub surface: Surface,
}

// SAFETY: the resource is only used in `drop`, which binds the context to its thread.
unsafe impl Send for Registration {}
// SAFETY: shared access only reads.
unsafe impl Sync for Registration {}

impl Registration {
    pub fn new(
        libraries: &'static Libraries,
        gpu: Gpu,
        surface: Surface,
    ) -> Result<Self, DecodeError> {
        let mut this =
            Self { libraries, gpu, mapped: false, resource: None, addresses: [0; 2], surface };
        this.addresses = match this.surface.addresses {
            Some(addresses) => addresses,
            None => this.register()?,
        };
        Ok(this)
    }

    fn register(&mut self) -> Result<[u64; 2], DecodeError> {
        self.gpu.bind().map_err(|error| error.to_string())?;
        // SAFETY: the surface is alive and has an entry 0.
        self.mapped = unsafe { (self.libraries.map_image)(self.surface.raw(), 0) } == 0;
        if !self.mapped {
            return Err(match std::env::var_os("DISPLAY") {
                Some(_) => "NvBufSurfaceMapEglImage failed; unset DISPLAY, which misleads EGL",
                None => "NvBufSurfaceMapEglImage failed; is NVIDIA's EGL driver installed?",
            }
            .into());
        }
        let mut resource = null_mut();
        // SAFETY: the image is mapped and the context current. Some boards refuse the read-only flag.
        let status =
            unsafe { (self.libraries.register)(&mut resource, self.surface.egl_image(), 0) };
        check("cuGraphicsEGLRegisterImage", status)?;
        self.resource = Some(resource);
        let mut frame = EglFrame::default();
        // SAFETY: the resource is registered, and `frame` has the layout of a `CUeglFrame`.
        let status = unsafe { (self.libraries.get_frame)(&mut frame, resource, 0, 0) };
        check("cuGraphicsResourceGetMappedEglFrame", status)?;
        if (frame.frame_type, frame.plane_count, frame.pitch)
            != (PITCH_FRAME, 2, self.surface.pitches[0])
        {
            return Err("CUDA does not see the NVMM buffer as two pitched planes".into());
        }
        Ok([frame.planes[0], frame.planes[1]])
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // Binding fails only after a GPU fault, which ends the process.
        if let Some(resource) = self.resource
            && self.gpu.bind().is_ok()
        {
            // SAFETY: the resource is registered, and every frame that used it has been dropped.
            unsafe { (self.libraries.unregister)(resource) };
        }
        if self.mapped {
            // SAFETY: the surface is still alive, and CUDA has let go of its image.
            unsafe { (self.libraries.unmap_image)(self.surface.raw(), 0) };
        }
    }
}

fn check(call: &str, status: c_uint) -> Result<(), DecodeError> {
    match status {
        0 => Ok(()),
        _ => Err(format!("{call} failed with CUDA error {status}").into()),
    }
}
