//! NVIDIA's NPP, loaded at run time, on a non-blocking stream of the primary context.
#![allow(unsafe_code, reason = "NPP is a C library")]

use std::ffi::c_void;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result};
use libloading::Library;
use tilewatch::ops::{Rect, Size};

use crate::Outcome;

/// `NppStreamContext`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Context {
    stream: *mut c_void,
    device: i32,
    multiprocessors: i32,
    threads_per_multiprocessor: i32,
    threads_per_block: i32,
    shared_bytes_per_block: usize,
    capability: [i32; 2],
    stream_flags: u32,
    reserved: i32,
}

/// `NppiSize`, and `NppiRect` with its corner first.
#[repr(C)]
struct Numbers<const N: usize>([u32; N]);

/// `NppiInterpolationMode`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Interpolation {
    Nearest = 1,
    Linear = 2,
    Super = 8,
}

/// Pixels without padding, or a result.
pub struct Buffer {
    memory: CudaSlice<u8>,
    address: u64,
    size: Size,
    step: u32,
}

impl Buffer {
    pub fn read<P: Pod>(&self) -> Outcome<Vec<P>> {
        let bytes = self.memory.stream().clone_dtoh(&self.memory)?;
        self.memory.stream().synchronize()?;
        Ok(pod_collect_to_vec(&bytes))
    }

    fn extent(&self) -> Numbers<2> {
        Numbers([self.size.width, self.size.height])
    }

    fn whole(&self) -> Numbers<4> {
        Numbers([0, 0, self.size.width, self.size.height])
    }
}

pub struct Npp {
    libraries: Vec<Library>,
    stream: Arc<CudaStream>,
    context: Context,
    /// Far more than any of the functions asks for.
    scratch: Buffer,
}

/// The function called `$name`, as a closure that adds the context and checks the status.
macro_rules! function {
    ($npp:ident, $name:expr, $($argument:ident: $type:ty),*) => {{
        let name: String = $name;
        // SAFETY: each use below spells out the signature in NPP's headers.
        let find = |library: &Library| unsafe {
            library.get::<unsafe extern "C" fn($($type,)* Context) -> i32>(name.as_bytes()).ok().map(|found| *found)
        };
        let function = $npp.libraries.iter().find_map(find).ok_or(format!("NPP has no {name}"))?;
        move |$($argument: $type),*| -> Outcome {
            // SAFETY: the addresses are of buffers that fit, and those are freed in stream order.
            let status = unsafe { function($($argument,)* $npp.context) };
            if status == 0 { Ok(()) } else { Err(format!("{name} gave status {status}").into()) }
        }
    }};
}

impl Npp {
    pub fn load() -> Outcome<Self> {
        // SAFETY: these are NVIDIA's libraries.
        let open = |name: &str| unsafe { Library::new(name) };
        let libraries = ["libnppc.so", "libnppist.so", "libnppig.so", "libnppial.so"].map(open);
        let gpu = CudaContext::new(0)?;
        // SAFETY: there is only one stream.
        unsafe { gpu.disable_event_tracking() };
        let stream = gpu.new_stream()?;
        let (major, minor) = gpu.compute_capability()?;
        let context = Context {
            stream: stream.cu_stream().cast(),
            device: 0,
            multiprocessors: gpu.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: gpu
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            threads_per_block: gpu
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes_per_block: gpu
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
                as usize,
            capability: [major, minor],
            stream_flags: 1,
            reserved: 0,
        };
        let scratch = allocate::<u8>(&stream, Size::new(8192, 8192))?;
        Ok(Self {
            libraries: libraries.into_iter().collect::<Result<_, _>>()?,
            stream,
            context,
            scratch,
        })
    }

    pub fn blank<P>(&self, size: Size) -> Outcome<Buffer> {
        allocate::<P>(&self.stream, size)
    }

    pub fn upload<P: Pod>(&self, size: Size, pixels: &[P]) -> Outcome<Buffer> {
        let mut buffer = self.blank::<P>(size)?;
        self.stream.memcpy_htod(cast_slice::<P, u8>(pixels), &mut buffer.memory)?;
        Ok(buffer)
    }

    pub fn synchronize(&self) -> Outcome {
        Ok(self.stream.synchronize()?)
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Outcome {
        let bytes = from.memory.len().min(to.memory.len());
        // SAFETY: both are that long, and are freed in stream order.
        Ok(unsafe {
            result::memcpy_dtod_async(to.address, from.address, bytes, self.stream.cu_stream())
        }?)
    }

    /// Counts in a rectangle, into the 32-bit number at an index of the last buffer. Here and
    /// below, `kind` is the type as NPP spells it, such as `8u`.
    pub fn count<T: Copy>(
        &self,
        kind: &str,
        range: RangeInclusive<T>,
    ) -> Outcome<impl Fn(&Buffer, Rect, &Buffer, usize) -> Outcome> {
        let call = function!(self, format!("nppiCountInRange_{kind}_C1R_Ctx"),
            source: u64, step: u32, size: Numbers<2>, count: u64, low: T, high: T, scratch: u64);
        Ok(move |source: &Buffer, rect: Rect, counts: &Buffer, index: usize| {
            let corner =
                source.address + u64::from(rect.y * source.step + rect.x * size_of::<T>() as u32);
            let (size, count) =
                (Numbers([rect.width, rect.height]), counts.address + 4 * index as u64);
            call(
                corner,
                source.step,
                size,
                count,
                *range.start(),
                *range.end(),
                self.scratch.address,
            )
        })
    }

    pub fn resize(
        &self,
        kind: &str,
        mode: Interpolation,
    ) -> Outcome<impl Fn(&Buffer, &Buffer) -> Outcome> {
        let call = function!(self, format!("nppiResize_{kind}_C1R_Ctx"),
            source: u64, step: u32, size: Numbers<2>, region: Numbers<4>,
            target: u64, target_step: u32, target_size: Numbers<2>, target_region: Numbers<4>, mode: Interpolation);
        Ok(move |from: &Buffer, to: &Buffer| {
            call(
                from.address,
                from.step,
                from.extent(),
                from.whole(),
                to.address,
                to.step,
                to.extent(),
                to.whole(),
                mode,
            )
        })
    }

    /// This `kind` includes the channels, as in `8u_C3`.
    pub fn difference(&self, kind: &str) -> Outcome<impl Fn(&Buffer, &Buffer, &Buffer) -> Outcome> {
        let call = function!(self, format!("nppiAbsDiff_{kind}R_Ctx"),
            first: u64, first_step: u32, second: u64, second_step: u32, target: u64, target_step: u32, size: Numbers<2>);
        Ok(move |a: &Buffer, b: &Buffer, to: &Buffer| {
            call(a.address, a.step, b.address, b.step, to.address, to.step, to.extent())
        })
    }

    /// Writes two doubles.
    pub fn mean_and_deviation(
        &self,
        kind: &str,
    ) -> Outcome<impl Fn(&Buffer, &Buffer, &Buffer) -> Outcome> {
        let call = function!(self, format!("nppiMean_StdDev_{kind}_C1MR_Ctx"),
            source: u64, step: u32, mask: u64, mask_step: u32, size: Numbers<2>, scratch: u64, mean: u64, deviation: u64);
        Ok(move |source: &Buffer, mask: &Buffer, result: &Buffer| {
            let (scratch, at) = (self.scratch.address, result.address);
            call(
                source.address,
                source.step,
                mask.address,
                mask.step,
                source.extent(),
                scratch,
                at,
                at + 8,
            )
        })
    }

    /// Writes the minimum, the maximum and their two points, eight bytes apart.
    pub fn extremes(&self, kind: &str) -> Outcome<impl Fn(&Buffer, &Buffer, &Buffer) -> Outcome> {
        let call = function!(self, format!("nppiMinMaxIndx_{kind}_C1MR_Ctx"),
            source: u64, step: u32, mask: u64, mask_step: u32, size: Numbers<2>,
            minimum: u64, maximum: u64, minimum_at: u64, maximum_at: u64, scratch: u64);
        Ok(move |source: &Buffer, mask: &Buffer, result: &Buffer| {
            let (scratch, at) = (self.scratch.address, result.address);
            call(
                source.address,
                source.step,
                mask.address,
                mask.step,
                source.extent(),
                at,
                at + 8,
                at + 16,
                at + 24,
                scratch,
            )
        })
    }
}

fn allocate<P>(stream: &Arc<CudaStream>, size: Size) -> Outcome<Buffer> {
    let memory = stream.alloc_zeros(size.area() * size_of::<P>())?;
    let address = memory.device_ptr(stream).0;
    Ok(Buffer { memory, address, size, step: size.width * size_of::<P>() as u32 })
}
