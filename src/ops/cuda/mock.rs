//! For unit tests: contexts on the CUDA mock, and plain ways to move data in and out.

#[path = "../../../tests/support/cuda_mock.rs"]
#[allow(dead_code, reason = "the tests that run the program use the rest")]
mod built;

use std::ffi::{CString, c_char};
use std::ptr::null;
use std::sync::LazyLock;

use bytemuck::Pod;
use libloading::Library;

use super::{DeviceBuffer, Gpu, Stream};

/// Once a library of that name is loaded, it is the one that cudarc is given.
static LIBRARIES: LazyLock<[Library; 2]> = LazyLock::new(|| {
    // SAFETY: these are the mock's libraries.
    ["libcuda.so", "cufft/libcufft.so"]
        .map(|name| unsafe { Library::new(built::FOLDER.join(name)) }.unwrap())
});

/// A context of its own, which a fault in another test's does not touch. `options`, such as
/// `"integrated,fail_launch=3"`, are listed in `tests/cuda_mock/driver.h`.
pub fn gpu(options: &str) -> Gpu {
    let options = CString::new(options).unwrap();
    // SAFETY: this is the function's signature, and the text is taken back before it is dropped.
    let gpu = unsafe {
        let set = LIBRARIES[0].get::<unsafe extern "C" fn(*const c_char)>("mock_options").unwrap();
        set(options.as_ptr());
        let gpu = Gpu::open_private();
        set(null());
        gpu.unwrap()
    };
    assert!(gpu.name().contains("mock"), "another test loaded the real driver first");
    gpu
}

/// Waits until `values` are on the device.
pub fn upload<T: Pod>(stream: &Stream, values: &[T]) -> DeviceBuffer {
    let buffer = DeviceBuffer::new(stream.gpu(), size_of_val(values)).unwrap();
    // SAFETY: both sides have this size, and outlive the wait.
    unsafe { stream.upload(buffer.address(), bytemuck::cast_slice(values)) }.unwrap();
    stream.synchronize().unwrap();
    buffer
}

/// What `buffer` holds once the stream's work is done.
pub fn download<T: Pod>(stream: &Stream, buffer: &DeviceBuffer) -> Vec<T> {
    let mut values = vec![T::zeroed(); buffer.size() / size_of::<T>()];
    // SAFETY: both sides have this size, and outlive the wait.
    unsafe { stream.download(bytemuck::cast_slice_mut(&mut values), buffer.address()) }.unwrap();
    stream.synchronize().unwrap();
    values
}
