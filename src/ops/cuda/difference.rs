//! The job of `kernels/difference.cu`.

use bytemuck::bytes_of;
use bytemuck::{Pod, Zeroable};

use super::{Region, Stream};
use crate::Error;

const THREADS: u32 = 128;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct DifferenceJob {
    first: u64,
    second: u64,
    target: u64,
    first_pitch: u32,
    second_pitch: u32,
    target_pitch: u32,
    samples: u32,
    kind: u32,
    unused: u32,
}

impl DifferenceJob {
    /// The regions have one size and hold `u8` or `u16`.
    ///
    /// # Safety
    ///
    /// [The promise](super).
    pub unsafe fn launch(
        stream: &Stream,
        [first, second, target]: [Region; 3],
    ) -> Result<(), Error> {
        let job = Self {
            first: first.address,
            second: second.address,
            target: target.address,
            first_pitch: first.pitch,
            second_pitch: second.pitch,
            target_pitch: target.pitch,
            samples: target.size.width,
            kind: target.kind as u32,
            unused: 0,
        };
        let blocks =
            [(job.samples * target.kind.bytes()).div_ceil(16 * THREADS), target.size.height];
        // SAFETY: the caller's promise, and this is the kernel's argument.
        unsafe { stream.launch("absolute_difference", blocks, THREADS, [bytes_of(&job)]) }
    }
}
