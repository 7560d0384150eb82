//! The job of `kernels/statistics.cu`.

use bytemuck::pod_read_unaligned;
use bytemuck::{Pod, Zeroable};

use super::{Job, Region};
use crate::model::geometry::Size;
use crate::model::measurement::ZoneStatistics;
use crate::ops::moments::{Moments, RealMoments};

/// A block measures about this many pixels, or more where there would be too many bands.
const BAND_PIXELS: u32 = 8192;
const MOST_BANDS: u32 = 256;

/// Measures the pixels under a mask, as bands of rows that the host then merges.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct StatisticsJob {
    pixels: u64,
    mask: u64,
    bands: u64,
    pitch: u32,
    mask_pitch: u32,
    width: u32,
    height: u32,
    band_rows: u32,
    kind: u32,
}

impl StatisticsJob {
    /// Writes [`Self::output_bytes`] bytes at `output`, which is a multiple of 8.
    pub fn new(pixels: Region, mask: Option<Region>, output: u64) -> Self {
        assert!(mask.is_none_or(|mask| mask.size == pixels.size));
        Self {
            pixels: pixels.address,
            mask: mask.map_or(0, |mask| mask.address),
            bands: output,
            pitch: pixels.pitch,
            mask_pitch: mask.map_or(0, |mask| mask.pitch),
            width: pixels.size.width,
            height: pixels.size.height,
            band_rows: band_rows(pixels.size),
            kind: pixels.kind as u32,
        }
    }

    /// A multiple of 8.
    pub fn output_bytes(size: Size) -> usize {
        size.height.div_ceil(band_rows(size)) as usize * size_of::<Moments>()
    }

    /// Reads exactly the output of a job on `u8` or `u16` pixels.
    pub fn read(output: &[u8]) -> Option<ZoneStatistics> {
        Self::moments(output).statistics()
    }

    /// Of a job on `u8` or `u16` pixels.
    pub fn moments(output: &[u8]) -> Moments {
        let bands = output.chunks(size_of::<Moments>()).map(pod_read_unaligned);
        bands.fold(Moments::EMPTY, Moments::merge)
    }

    /// Of a job on `f32` pixels.
    pub fn real_moments(output: &[u8]) -> RealMoments {
        let bands = output.chunks(size_of::<RealMoments>()).map(pod_read_unaligned);
        bands.fold(RealMoments::EMPTY, RealMoments::merge)
    }
}

fn band_rows(size: Size) -> u32 {
    BAND_PIXELS.div_ceil(size.width).max(size.height.div_ceil(MOST_BANDS)).min(size.height)
}

impl Job for StatisticsJob {
    const KERNEL: &str = "statistics";
    const THREADS: u32 = 256;

    fn blocks(&self) -> u32 {
        self.height.div_ceil(self.band_rows)
    }
}
