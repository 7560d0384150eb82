//! Jobs: descriptions of work on raw addresses, of which one launch does a whole table.

use bytemuck::{Pod, bytes_of};

use super::Stream;
use crate::Error;
use crate::model::geometry::Size;
use crate::ops::pixel::Kind;

/// The most blocks that a grid has downwards.
const JOBS_PER_LAUNCH: usize = 65_535;

/// Rows of samples that the GPU can reach. Address and pitch are multiples of a sample's size.
/// Kernels are fastest where both are multiples of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: u64,
    /// Bytes from row to row.
    pub pitch: u32,
    pub size: Size,
    pub kind: Kind,
}

impl Region {
    /// Rows without padding.
    pub fn packed(address: u64, size: Size, kind: Kind) -> Self {
        Self { address, pitch: size.width * kind.bytes(), size, kind }
    }
}

/// The argument of a kernel `(const Job* table, Job only)`, which gives row `blockIdx.y` of its
/// grid to that job of the table, or to `only` if the table is null.
pub trait Job: Pod {
    const KERNEL: &str;
    const THREADS: u32;

    /// The kernel lets the blocks beyond these do nothing.
    fn blocks(&self) -> u32;
}

impl Stream {
    /// Does all of `jobs` in one launch. They may differ in size and depth. The GPU reads them
    /// from the copy at `table`, in device or pinned memory; a single job needs no copy.
    ///
    /// # Safety
    ///
    /// [The promise](super), for `table` and for every address in the jobs, which run in no order.
    pub unsafe fn run<J: Job>(&self, jobs: &[J], table: u64) -> Result<(), Error> {
        for (index, jobs) in jobs.chunks(JOBS_PER_LAUNCH).enumerate() {
            let offset = (index * JOBS_PER_LAUNCH * size_of::<J>()) as u64;
            let table = if jobs.len() == 1 { 0 } else { table + offset };
            let blocks = [jobs.iter().map(J::blocks).fold(1, u32::max), jobs.len() as u32];
            let arguments = [bytes_of(&table), bytes_of(&jobs[0])];
            // SAFETY: the caller's promise, and these are the arguments of a job's kernel.
            unsafe { self.launch(J::KERNEL, blocks, J::THREADS, arguments)? };
        }
        Ok(())
    }
}
