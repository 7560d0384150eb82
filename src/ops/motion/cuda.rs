//! The background model on the GPU: the job of the three kernels `kernels/motion*.cu`.
#![allow(unsafe_code, reason = "kernels are launched on raw addresses")]

use bytemuck::{Pod, Zeroable};

use super::block::{Cells, PIXELS, SIDE};
use super::rates::Rates;
use crate::Error;
use crate::model::geometry::{Grid, Size};
use crate::model::motion::Scene;
use crate::ops::cuda::{Job, Region, Stream};
use crate::ops::pixel::Kind;

/// The room for the global statistics, which keeps the blocks after it aligned.
const GLOBAL_BYTES: usize = 256;
/// A `Block` and a `Node` of the kernels.
const BLOCK_BYTES: usize = 64 + 208;

/// The device memory of one background. It needs no clearing, and a 16-byte alignment.
pub fn state_bytes(size: Size) -> usize {
    GLOBAL_BYTES + Grid { size, tile: PIXELS }.tiles() * (BLOCK_BYTES + size_of::<Cells>())
}

/// A [`Scene`] as the GPU writes it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SceneReport {
    changed: u32,
    restarting: u16,
    learning: u16,
}

impl From<SceneReport> for Scene {
    fn from(report: SceneReport) -> Self {
        let SceneReport { changed, restarting, learning } = report;
        Self { changed, restarting: restarting != 0, learning: learning != 0 }
    }
}

/// Where a job writes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Outputs {
    /// It has [`state_bytes`].
    pub state: u64,
    /// A byte for each pixel, without padding.
    pub marks: u64,
    /// A [`SceneReport`].
    pub scene: u64,
    /// A [`BlockReport`](crate::model::motion::BlockReport) for each block.
    pub reports: u64,
}

/// One frame's [`step`](super::Background::step) of one background.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MotionJob {
    picture: u64,
    chroma: [u64; 2],
    watched: u64,
    pub outputs: Outputs,
    width: u32,
    height: u32,
    pitch: u32,
    kind: u32,
    rates: Rates,
}

impl MotionJob {
    /// `chroma` and `watched` are as in a [`Frame`](super::Frame), without padding.
    pub fn new(
        picture: Region,
        chroma: Option<[u64; 2]>,
        watched: Option<u64>,
        outputs: Outputs,
        rates: Rates,
    ) -> Self {
        assert_ne!(picture.kind, Kind::F32);
        let Region { address, pitch, size: Size { width, height }, kind } = picture;
        let (chroma, watched, kind) = (chroma.unwrap_or([0; 2]), watched.unwrap_or(0), kind as u32);
        Self { picture: address, chroma, watched, outputs, width, height, pitch, kind, rates }
    }
}

impl Job for MotionJob {
    const KERNEL: &str = "motion";
    const THREADS: u32 = 128;

    fn blocks(&self) -> u32 {
        let grid = Grid { size: Size::new(self.width, self.height), tile: PIXELS };
        (grid.tiles() * SIDE).div_ceil(Self::THREADS as usize) as u32
    }
}

/// The same job, for the kernel that goes first.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct GlobalJob {
    job: MotionJob,
}

impl Job for GlobalJob {
    const KERNEL: &str = "motion_global";
    const THREADS: u32 = 256;

    fn blocks(&self) -> u32 {
        1
    }
}

/// The same job, for the kernel that goes last.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct RegionsJob {
    job: MotionJob,
}

impl Job for RegionsJob {
    const KERNEL: &str = "motion_regions";
    const THREADS: u32 = 512;

    fn blocks(&self) -> u32 {
        1
    }
}

/// Queues all of `jobs`, no two of which share a state. `table` holds a copy of them.
///
/// # Safety
///
/// As for [`Stream::run`].
pub unsafe fn launch(stream: &Stream, jobs: &[MotionJob], table: u64) -> Result<(), Error> {
    // SAFETY: the caller's promise. The kernels read the same table.
    unsafe {
        stream.run(bytemuck::cast_slice::<_, GlobalJob>(jobs), table)?;
        stream.run(jobs, table)?;
        stream.run(bytemuck::cast_slice::<_, RegionsJob>(jobs), table)
    }
}
