//! What every back end's resize is told: where the samples lie, and how levels are mapped.

use bytemuck::{Pod, Zeroable};

use crate::model::geometry::Size;
use crate::model::plane::Plane;

/// No side of a plane may be longer, so that positions times lengths fit 32 bits.
pub const LONGEST_SIDE: u32 = 32_768;

/// A plane whose samples may be interleaved with others. Distances are in samples.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a, T> {
    /// Starts at the first sample, and may end at the last.
    pub data: &'a [T],
    pub size: Size,
    /// From row to row.
    pub stride: usize,
    /// From sample to sample.
    pub step: usize,
    /// How far each sample is shifted right when it is read. 0 for bytes.
    pub shift: u32,
}

impl<'a, T> Samples<'a, T> {
    /// From the first sample of a row to its last.
    pub fn row(&self, y: u32) -> &'a [T] {
        &self.data[y as usize * self.stride..][..(self.size.width as usize - 1) * self.step + 1]
    }
}

impl<'a, T> From<Plane<'a, T>> for Samples<'a, T> {
    fn from(plane: Plane<'a, T>) -> Self {
        Self { data: plane.data, size: plane.size, stride: plane.stride, step: 1, shift: 0 }
    }
}

/// The values that become 0 and 255. `black` is below `white`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    pub black: u16,
    pub white: u16,
}

impl Levels {
    pub fn span(self) -> u32 {
        u32::from(self.white - self.black)
    }

    /// Rounds half up, and clamps.
    pub fn map(self, value: u32) -> u32 {
        let above = value.saturating_sub(self.black.into()).min(self.span());
        (above * 255 + self.span() / 2) / self.span()
    }
}

/// One direction of an area resize, in the largest unit that divides the pixels of both planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The length of a source pixel.
    pub source: u32,
    /// The length of a target pixel, which is the sum of its weights.
    pub target: u32,
}

impl Axis {
    pub fn new(source_pixels: u32, target_pixels: u32) -> Self {
        let (mut divisor, mut rest) = (source_pixels, target_pixels);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Self { source: target_pixels / divisor, target: source_pixels / divisor }
    }

    /// The source pixels under the target pixel at `index`, each with the length that they share.
    pub fn weights(self, index: u32) -> impl Iterator<Item = (u32, u32)> {
        let (start, end) = (index * self.target, (index + 1) * self.target);
        (start / self.source..end.div_ceil(self.source)).map(move |pixel| {
            (pixel, end.min((pixel + 1) * self.source) - start.max(pixel * self.source))
        })
    }
}

/// Where the centres of target pixels lie in the source, in one direction. Mirrors `Sampling`
/// in `kernels/sampling.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sampling {
    /// Half of a target pixel, in 32 fractional bits. Rounded up, it keeps `nearest` exact.
    half_step: u64,
    source_pixels: u32,
    target_pixels: u32,
}

impl Sampling {
    const FRACTION_BITS: u32 = 11;
    /// The sum of the weights of [`Self::around`].
    pub const ONE: u32 = 1 << Self::FRACTION_BITS;

    pub fn new(source_pixels: u32, target_pixels: u32) -> Self {
        let half_step = (u64::from(source_pixels) << 31).div_ceil(target_pixels.into());
        Self { half_step, source_pixels, target_pixels }
    }

    fn centre(self, index: u32) -> u64 {
        u64::from(2 * index + 1) * self.half_step
    }

    pub fn nearest(self, index: u32) -> u32 {
        (self.centre(index) >> 32) as u32
    }

    /// The source pixels on both sides of a centre, with their weights. Edge pixels repeat.
    pub fn around(self, index: u32) -> [(u32, u32); 2] {
        let dropped = 32 - Self::FRACTION_BITS;
        let centre = ((self.centre(index) + (1 << (dropped - 1))) >> dropped) as u32;
        let position = centre.saturating_sub(Self::ONE / 2);
        let (first, fraction) = (position / Self::ONE, position % Self::ONE);
        [(first, Self::ONE - fraction), ((first + 1).min(self.source_pixels - 1), fraction)]
    }
}
