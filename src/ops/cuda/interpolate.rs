//! The job of `kernels/interpolate.cu`.

use bytemuck::bytes_of;
use bytemuck::{Pod, Zeroable};

use super::{Region, Stream};
use crate::Error;
use crate::ops::scaling::Sampling;

const THREADS: u32 = 128;
/// Target rows that a thread makes.
const ROWS: u32 = 4;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct InterpolateJob {
    source: u64,
    target: u64,
    source_pitch: u32,
    target_pitch: u32,
    across: Sampling,
    down: Sampling,
}

impl InterpolateJob {
    pub const BILINEAR: &str = "resize_bilinear";
    pub const NEAREST: &str = "resize_nearest";

    /// # Safety
    ///
    /// [The promise](super), and `kernel` is one of the two above.
    pub unsafe fn launch(
        stream: &Stream,
        kernel: &str,
        source: Region,
        target: Region,
    ) -> Result<(), Error> {
        let job = Self {
            source: source.address,
            target: target.address,
            source_pitch: source.pitch,
            target_pitch: target.pitch,
            across: Sampling::new(source.size.width, target.size.width),
            down: Sampling::new(source.size.height, target.size.height),
        };
        let blocks = [target.size.width.div_ceil(THREADS), target.size.height.div_ceil(ROWS)];
        // SAFETY: the caller's promise, and this is the argument of both kernels.
        unsafe { stream.launch(kernel, blocks, THREADS, [bytes_of(&job)]) }
    }
}
