//! The background model on the GPU: the job of `kernels/motion_global.cu` and `kernels/motion.cu`.
#![allow(unsafe_code, reason = "kernels are launched on raw addresses")]

use bytemuck::{Pod, Zeroable};

use super::block::{Block, Cells, PIXELS, SIDE};
use super::rates::Rates;
use crate::Error;
use crate::model::geometry::{Grid, Size};
use crate::model::motion::Scene;
use crate::ops::cuda::{Job, Region, Stream};
use crate::ops::pixel::Kind;

/// The room for the global statistics, which keeps the blocks after it aligned.
const GLOBAL_BYTES: usize = 256;

/// The device memory of one background. It needs no clearing, and a 16-byte alignment.
pub fn state_bytes(size: Size) -> usize {
    GLOBAL_BYTES + Grid { size, tile: PIXELS }.tiles() * (size_of::<Block>() + size_of::<Cells>())
}

/// A [`Scene`] as the GPU writes it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SceneReport {
    changed: u32,
    restarting: u32,
}

impl From<SceneReport> for Scene {
    fn from(report: SceneReport) -> Self {
        Self { changed: report.changed, restarting: report.restarting != 0 }
    }
}

/// One frame's [`step`](super::Background::step) of one background.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MotionJob {
    picture: u64,
    watched: u64,
    state: u64,
    foreground: u64,
    scene: u64,
    width: u32,
    height: u32,
    pitch: u32,
    kind: u32,
    rates: Rates,
}

impl MotionJob {
    /// `watched` and `foreground` are bytes without padding, of the size of `picture`. `state` has
    /// [`state_bytes`], and `scene` receives a [`SceneReport`].
    pub fn new(
        picture: Region,
        watched: Option<u64>,
        state: u64,
        foreground: u64,
        scene: u64,
        rates: Rates,
    ) -> Self {
        assert_ne!(picture.kind, Kind::F32);
        let Region { address, pitch, size: Size { width, height }, kind } = picture;
        let (watched, kind) = (watched.unwrap_or(0), kind as u32);
        Self {
            picture: address,
            watched,
            state,
            foreground,
            scene,
            width,
            height,
            pitch,
            kind,
            rates,
        }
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

/// Queues all of `jobs`, no two of which share a state. `table` holds a copy of them.
///
/// # Safety
///
/// As for [`Stream::run`].
pub unsafe fn launch(stream: &Stream, jobs: &[MotionJob], table: u64) -> Result<(), Error> {
    // SAFETY: the caller's promise. Both kernels read the same table.
    unsafe {
        stream.run(bytemuck::cast_slice::<_, GlobalJob>(jobs), table)?;
        stream.run(jobs, table)
    }
}
