//! A CUDA context, the kernels loaded into it, and its first fault.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use crate::Error;

/// JetPack 5's, in the driver's numbering.
const OLDEST_DRIVER: i32 = 11_040;
/// The compute capability that the PTX is made for.
const OLDEST_GPU: (i32, i32) = (6, 1);

/// The PTX made from one file of `kernels/`.
struct Module {
    kernels: &'static [&'static str],
    ptx: &'static CStr,
}

static MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// A context on the first GPU. Clones share it, and every stream, event and buffer holds one.
#[derive(Clone)]
pub struct Gpu(Arc<Context>);

struct Context {
    handle: sys::CUcontext,
    device: sys::CUdevice,
    ownership: Ownership,
    name: String,
    integrated: bool,
    driver_version: i32,
    /// For each of [`MODULES`].
    modules: Vec<OnceLock<Result<Loaded, Error>>>,
    fault: OnceLock<Error>,
}

enum Ownership {
    Primary,
    Private,
    /// Another library's, with what keeps it alive.
    Borrowed {
        handle: sys::CUcontext,
        _owner: Box<dyn Send + Sync>,
    },
}

struct Loaded {
    module: sys::CUmodule,
    kernels: Vec<sys::CUfunction>,
}

// SAFETY: the driver lets any thread use a context and its modules.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Gpu {
    /// Whether NVIDIA's driver is installed, whether or not it works.
    pub(crate) fn has_driver() -> bool {
        // SAFETY: it only loads the driver's library.
        unsafe { sys::is_culib_present() }
    }

    /// The primary context, which other libraries in the process share, with every kernel
    /// compiled. The error is one line that says why there is no GPU to use.
    pub fn open() -> Result<Self, Error> {
        let gpu = Self::create(Ownership::Primary)?;
        (0..MODULES.len()).try_for_each(|module| gpu.module(module).map(drop))?;
        Ok(gpu)
    }

    /// A context of its own, destroyed with its last clone. Kernels are compiled at first use.
    pub fn open_private() -> Result<Self, Error> {
        Self::create(Ownership::Private)
    }

    /// Another library's context. Kernels are compiled at first use.
    ///
    /// # Safety
    ///
    /// `handle` is a `CUcontext` on the first GPU, and stays one until `owner` is dropped.
    pub unsafe fn borrow(handle: *mut c_void, owner: Box<dyn Send + Sync>) -> Result<Self, Error> {
        let (mut flags, mut is_active) = (0, 0);
        let (device, _) = first_device()?;
        // SAFETY: writes two integers.
        check("describe its context", unsafe {
            sys::cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active)
        })?;
        // Opening the primary context only to compare it would take hundreds of megabytes.
        let primary = (is_active != 0).then(|| Self::create(Ownership::Primary)).transpose()?;
        match primary.filter(|primary| primary.raw_context() == handle) {
            Some(primary) => Ok(primary),
            None => Self::create(Ownership::Borrowed { handle: handle.cast(), _owner: owner }),
        }
    }

    fn create(ownership: Ownership) -> Result<Self, Error> {
        let (device, driver_version) = first_device()?;
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: writes one integer.
            let status = unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) };
            check("describe the GPU", status).map(|()| value)
        };
        let mut name = [0u8; 256];
        // SAFETY: the length leaves the last byte 0.
        check("name the GPU", unsafe {
            sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)
        })?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < OLDEST_GPU {
            return Err(Error::gpu(format!(
                "{name} has compute capability {major}.{minor}, and the kernels need 6.1"
            )));
        }
        let integrated = attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        let mut handle = null_mut();
        // SAFETY: each writes one handle. A new context is also made current, which is undone.
        unsafe {
            match ownership {
                Ownership::Primary => {
                    check("open the GPU", sys::cuDevicePrimaryCtxRetain(&mut handle, device))?;
                }
                Ownership::Private => {
                    check("open the GPU", sys::cuCtxCreate_v2(&mut handle, 0, device))?;
                    sys::cuCtxPopCurrent_v2(&mut null_mut());
                }
                Ownership::Borrowed { handle: borrowed, .. } => handle = borrowed,
            }
        }
        let modules = MODULES.iter().map(|_| OnceLock::new()).collect();
        let fault = OnceLock::new();
        let context =
            Context { handle, device, ownership, name, integrated, driver_version, modules, fault };
        Ok(Self(Arc::new(context)))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether the GPU shares the host's memory, as a Jetson's does.
    pub fn is_integrated(&self) -> bool {
        self.0.integrated
    }

    pub fn is_primary(&self) -> bool {
        matches!(self.0.ownership, Ownership::Primary)
    }

    /// The `CUcontext`, valid while this value lives.
    pub fn raw_context(&self) -> *mut c_void {
        self.0.handle.cast()
    }

    /// The `CUdevice`.
    pub fn device(&self) -> i32 {
        self.0.device
    }

    /// The newest CUDA release that the driver runs, as 1000 * major + 10 * minor.
    pub fn driver_version(&self) -> i32 {
        self.0.driver_version
    }

    /// Makes the context this thread's current one, for other libraries. Nothing here needs it.
    pub fn bind(&self) -> Result<(), Error> {
        // SAFETY: the context is alive.
        self.latch("use the GPU", unsafe { sys::cuCtxSetCurrent(self.0.handle) })
    }

    /// Makes all that wait on this GPU's primary context sleep, where they would spin. That
    /// includes GStreamer's decoders, which wait once for every frame.
    pub fn sleep_while_waiting(&self) -> Result<(), Error> {
        let flags = sys::CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32;
        // SAFETY: the device exists. Since CUDA 11, its context may be in use.
        check("set how it waits", unsafe {
            sys::cuDevicePrimaryCtxSetFlags_v2(self.0.device, flags)
        })
    }

    /// Bytes of device memory that no process has taken.
    pub fn free_memory(&self) -> Result<usize, Error> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: writes two integers.
        self.call("measure memory", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free)
    }

    /// Makes a driver call in this context. `what` completes "CUDA failed to".
    pub fn call(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<(), Error> {
        self.latch(what, self.within(call)?)
    }

    /// Runs `work` with this context current, and leaves the thread's own as it was.
    pub(super) fn within<T>(&self, work: impl FnOnce() -> T) -> Result<T, Error> {
        // SAFETY: the context is alive.
        self.latch("use the GPU", unsafe { sys::cuCtxPushCurrent_v2(self.0.handle) })?;
        let result = work();
        // SAFETY: takes off what was pushed above.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        Ok(result)
    }

    /// Later failures only echo the first, so that one is reported.
    fn latch(&self, what: &str, status: CUresult) -> Result<(), Error> {
        check(what, status).map_err(|error| match status {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => error,
            _ => self.0.fault.get_or_init(|| error).clone(),
        })
    }

    pub(super) fn kernel(&self, name: &str) -> Result<sys::CUfunction, Error> {
        for (index, module) in MODULES.iter().enumerate() {
            if let Some(kernel) = module.kernels.iter().position(|kernel| *kernel == name) {
                return Ok(self.module(index)?.kernels[kernel]);
            }
        }
        Err(Error::gpu(format!("no kernel is called {name}")))
    }

    fn module(&self, index: usize) -> Result<&Loaded, Error> {
        let loaded = self.0.modules[index].get_or_init(|| self.load(&MODULES[index]));
        loaded.as_ref().map_err(Error::clone)
    }

    fn load(&self, source: &Module) -> Result<Loaded, Error> {
        let mut module = null_mut();
        // SAFETY: the PTX ends in a 0.
        self.call("compile the kernels", || unsafe {
            sys::cuModuleLoadData(&mut module, source.ptx.as_ptr().cast())
        })?;
        let kernels = source.kernels.iter().map(|&name| {
            let (mut kernel, name) = (null_mut(), CString::new(name).unwrap_or_default());
            // SAFETY: the module is loaded, and the name ends in a 0.
            self.call("find a kernel", || unsafe {
                sys::cuModuleGetFunction(&mut kernel, module, name.as_ptr())
            })?;
            Ok(kernel)
        });
        Ok(Loaded { module, kernels: kernels.collect::<Result<_, Error>>()? })
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.0.handle == other.0.handle
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every stream held the context and was drained when dropped, so no kernel runs.
        unsafe {
            if matches!(self.ownership, Ownership::Private) {
                sys::cuCtxDestroy_v2(self.handle);
                return;
            }
            // The context may outlive this reference, and its modules with it.
            if sys::cuCtxPushCurrent_v2(self.handle) == CUresult::CUDA_SUCCESS {
                for loaded in self.modules.iter().filter_map(|module| module.get()?.as_ref().ok()) {
                    sys::cuModuleUnload(loaded.module);
                }
                sys::cuCtxPopCurrent_v2(&mut null_mut());
            }
            if matches!(self.ownership, Ownership::Primary) {
                sys::cuDevicePrimaryCtxRelease_v2(self.device);
            }
        }
    }
}

/// With the driver's version.
fn first_device() -> Result<(sys::CUdevice, i32), Error> {
    // SAFETY: loads NVIDIA's driver, whose functions then write one integer each.
    unsafe {
        // cudarc panics on a missing library or function, so both are ruled out first.
        if !sys::is_culib_present() {
            return Err(Error::gpu("no NVIDIA driver is installed (libcuda.so.1 is missing)"));
        }
        let (mut version, mut device) = (0, 0);
        check("tell its version", sys::cuDriverGetVersion(&mut version))?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(Error::gpu(format!(
                "the NVIDIA driver is for CUDA {major}.{minor}, and 11.4 (JetPack 5) is needed"
            )));
        }
        check("start", sys::cuInit(0))?;
        check("find a GPU", sys::cuDeviceGet(&mut device, 0))?;
        Ok((device, version))
    }
}

fn check(what: &str, status: CUresult) -> Result<(), Error> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let error = DriverError(status);
    let cause = error.error_string().unwrap_or(c"unknown error").to_string_lossy();
    Err(Error::gpu(format!("CUDA failed to {what}: {cause} (error {})", status as u32)))
}
