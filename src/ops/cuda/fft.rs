//! Plans of cuFFT, which is loaded at run time. cudarc has no bindings for a CUDA as old as 11.4.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::{Arc, LazyLock};

use libloading::Library;

use super::Queue;
use crate::Error;
use crate::model::geometry::Size;

/// Those of CUDA 13, 12 and 11 follow the toolkit's own link.
const LIBRARIES: [&str; 4] = ["libcufft.so", "libcufft.so.12", "libcufft.so.11", "libcufft.so.10"];
const REAL_TO_COMPLEX: i32 = 0x2a;
const COMPLEX_TO_REAL: i32 = 0x2c;

type Sides = *const i32;
type Execute = unsafe extern "C" fn(plan: i32, from: u64, to: u64) -> i32;

/// Each gives a `cufftResult`, which is 0 for success.
struct Cufft {
    plan_many: unsafe extern "C" fn(
        *mut i32,
        i32,
        Sides,
        Sides,
        i32,
        i32,
        Sides,
        i32,
        i32,
        i32,
        i32,
    ) -> i32,
    set_stream: unsafe extern "C" fn(plan: i32, stream: *mut c_void) -> i32,
    forward: Execute,
    inverse: Execute,
    destroy: unsafe extern "C" fn(plan: i32) -> i32,
    _library: Library,
}

static CUFFT: LazyLock<Option<Cufft>> = LazyLock::new(|| {
    // SAFETY: loads NVIDIA's library, in whose header the functions have these signatures.
    unsafe {
        let library = LIBRARIES.into_iter().find_map(|name| Library::new(name).ok())?;
        Some(Cufft {
            plan_many: *library.get("cufftPlanMany").ok()?,
            set_stream: *library.get("cufftSetStream").ok()?,
            forward: *library.get("cufftExecR2C").ok()?,
            inverse: *library.get("cufftExecC2R").ok()?,
            destroy: *library.get("cufftDestroy").ok()?,
            _library: library,
        })
    }
});

pub fn has_cufft() -> bool {
    CUFFT.is_some()
}

/// Transforms a batch of packed images, on one queue for life. Dropping it waits for that queue.
pub struct FftPlan {
    cufft: &'static Cufft,
    queue: Arc<Queue>,
    handle: i32,
    forward: bool,
}

impl FftPlan {
    /// From pixels to spectra if `forward`, and otherwise back.
    pub fn new(
        queue: &Arc<Queue>,
        size: Size,
        images: usize,
        forward: bool,
    ) -> Result<Self, Error> {
        let cufft = CUFFT.as_ref().ok_or_else(|| Error::gpu("cuFFT is not installed"))?;
        let kind = if forward { REAL_TO_COMPLEX } else { COMPLEX_TO_REAL };
        let (mut handle, mut sides) = (0, [size.height as i32, size.width as i32]);
        let (sides, images) = (sides.as_mut_ptr(), images as i32);
        // SAFETY: reads two sides, and writes one handle.
        call(queue, "make a plan", || unsafe {
            (cufft.plan_many)(&mut handle, 2, sides, null(), 1, 0, null(), 1, 0, kind, images)
        })?;
        let plan = Self { cufft, queue: queue.clone(), handle, forward };
        // SAFETY: the plan keeps the stream alive.
        call(queue, "set a stream", || unsafe {
            (cufft.set_stream)(handle, queue.stream().raw())
        })?;
        Ok(plan)
    }

    /// The way back spoils what it reads.
    ///
    /// # Safety
    ///
    /// [The promise](super), for whole batches.
    pub unsafe fn run(&mut self, from: u64, to: u64) -> Result<(), Error> {
        let execute = if self.forward { self.cufft.forward } else { self.cufft.inverse };
        // SAFETY: the caller's promise, and `&mut` keeps other threads off the plan.
        call(&self.queue, "transform", || unsafe { execute(self.handle, from, to) })
    }
}

impl Drop for FftPlan {
    fn drop(&mut self) {
        let _ = self.queue.stream().synchronize();
        // SAFETY: its work is done, and the handle is not used again.
        let _ = call(&self.queue, "end a plan", || unsafe { (self.cufft.destroy)(self.handle) });
    }
}

fn call(queue: &Queue, what: &str, call: impl FnOnce() -> i32) -> Result<(), Error> {
    match queue.gpu().within(call)? {
        0 => Ok(()),
        status => Err(Error::gpu(format!("cuFFT failed to {what} (cufftResult {status})"))),
    }
}
