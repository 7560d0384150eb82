//! The job of `kernels/count.cu`.

use std::ops::RangeInclusive;

use bytemuck::bytes_of;
use bytemuck::{Pod, Zeroable};

use super::{Job, Region, Stream};
use crate::Error;
use crate::model::geometry::Grid;
use crate::ops::pixel::Sample;

const WHOLE_THREADS: u32 = 512;
const MOST_SHARES: u32 = 256;

/// Counts the pixels in a range, per tile.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CountJob {
    pixels: u64,
    mask: u64,
    counts: u64,
    pitch: u32,
    mask_pitch: u32,
    width: u32,
    height: u32,
    tile: u32,
    columns: u32,
    tiles: u32,
    /// A tile is shared by two to the power of this many threads.
    lane_bits: u32,
    kind: u32,
    low: u32,
    high: u32,
    counts_pitch: u32,
}

impl CountJob {
    /// Writes a `u32` for each tile, row by row, at `counts`. `T` is the type of `pixels`.
    pub fn new<T: Sample>(
        pixels: Region,
        mask: Option<Region>,
        range: RangeInclusive<T>,
        tile: u32,
        counts: u64,
    ) -> Self {
        assert!(pixels.kind == T::KIND && mask.is_none_or(|mask| mask.size == pixels.size));
        let grid = Grid { size: pixels.size, tile };
        // A thread gets about 256 bytes: enough loads in flight, and enough threads.
        let shares = grid.rect(0).size().area() * size_of::<T>() / 256;
        Self {
            pixels: pixels.address,
            mask: mask.map_or(0, |mask| mask.address),
            counts,
            pitch: pixels.pitch,
            mask_pitch: mask.map_or(0, |mask| mask.pitch),
            width: pixels.size.width,
            height: pixels.size.height,
            tile,
            columns: grid.columns(),
            tiles: grid.tiles() as u32,
            lane_bits: shares.clamp(1, 32).ilog2(),
            kind: T::KIND as u32,
            low: range.start().bits(),
            high: range.end().bits(),
            counts_pitch: grid.columns() * size_of::<u32>() as u32,
        }
    }

    /// With the rows of counts this many bytes apart.
    pub fn pitched(self, counts_pitch: u32) -> Self {
        Self { counts_pitch, ..self }
    }

    /// With at least four threads to a tile, since one frame alone leaves most of a GPU idle.
    pub fn spread(self) -> Self {
        let lane_bits = if self.tile >= 16 { self.lane_bits.max(2) } else { self.lane_bits };
        Self { lane_bits, ..self }
    }

    /// How many counts [`Self::launch_whole`] writes for `pixels`.
    pub fn shares(pixels: Region) -> u32 {
        let chunks = (pixels.size.width * pixels.kind.bytes()).div_ceil(16) * pixels.size.height;
        chunks.div_ceil(WHOLE_THREADS).min(MOST_SHARES)
    }

    /// Takes no notice of tiles, and writes `shares` counts that add up to that of the plane.
    ///
    /// # Safety
    ///
    /// [The promise](super).
    pub unsafe fn launch_whole(&self, stream: &Stream, shares: u32) -> Result<(), Error> {
        // SAFETY: the caller's promise, and this is the kernel's argument.
        unsafe { stream.launch("count_whole", [shares, 1], WHOLE_THREADS, [bytes_of(self)]) }
    }
}

impl Job for CountJob {
    const KERNEL: &str = "count_tiles";
    const THREADS: u32 = 128;

    fn blocks(&self) -> u32 {
        (self.tiles << self.lane_bits).div_ceil(Self::THREADS)
    }
}
