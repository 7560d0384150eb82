//! Cuts a rectangle from a YCbCr frame, scales it, and writes it as a network's input: three planes
//! of floats. The CPU's version is the specification, and `kernels/crop.cu` matches it bit for bit.

use bytemuck::{Pod, Zeroable};

use super::cuda::Job;
use super::scaling::Sampling;
use crate::model::colour::from_ycbcr;
use crate::model::geometry::{Rect, Size};

/// The most bilinear samples, in each direction, whose mean is one pixel.
const MOST_TAPS: u32 = 4;

/// Full-range luma, then Cb and Cr at half its size, without padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Planar {
    pub size: Size,
    pub has_chroma: bool,
}

impl Planar {
    /// Where each plane begins, and its size.
    pub fn planes(self) -> impl Iterator<Item = (usize, Size)> {
        let half = Size::new(self.size.width.div_ceil(2), self.size.height.div_ceil(2));
        let all =
            [(0, self.size), (self.size.area(), half), (self.size.area() + half.area(), half)];
        all.into_iter().take(if self.has_chroma { 3 } else { 1 })
    }

    pub fn bytes(self) -> usize {
        self.planes().map(|(_, size)| size.area()).sum()
    }
}

/// How a network wants its pixels. Each array is for red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Encoding {
    /// Which plane of the tensor holds the colour.
    pub plane: [u32; 3],
    /// A level from 0 to 255 becomes `(level - mean) * gain`.
    pub mean: [f32; 3],
    pub gain: [f32; 3],
    /// Fills the tensor to the right of the picture and below it.
    pub padding: f32,
}

impl Encoding {
    pub const RGB: Self = Self { plane: [0, 1, 2], mean: [0.0; 3], gain: [1.0; 3], padding: 0.0 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crop {
    /// Within the frame, and not empty.
    pub source: Rect,
    /// What it is scaled to. That lies in the top left corner of the tensor.
    pub scaled: Size,
    pub tensor: Size,
    pub encoding: Encoding,
}

/// A crop's part of one plane.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Window {
    /// The offset of its first sample in the frame, or on a GPU its address.
    first: u64,
    across: Sampling,
    down: Sampling,
    pitch: u32,
    taps: u32,
}

impl Crop {
    pub fn floats(&self) -> usize {
        3 * self.tensor.area()
    }

    fn windows(&self, frame: Planar) -> impl Iterator<Item = Window> {
        let Rect { x, y, width, height } = self.source;
        frame.planes().zip([1, 2, 2]).map(move |((start, plane), step)| {
            let (left, top) = (x / step, y / step);
            let (width, height) = (width.div_ceil(step), height.div_ceil(step));
            // A bilinear sample covers two pixels, so up to halving one is enough.
            let taps = (width.div_ceil(2 * self.scaled.width))
                .max(height.div_ceil(2 * self.scaled.height))
                .min(MOST_TAPS);
            Window {
                first: (start + top as usize * plane.width as usize + left as usize) as u64,
                across: Sampling::new(width, self.scaled.width * taps),
                down: Sampling::new(height, self.scaled.height * taps),
                pitch: plane.width,
                taps,
            }
        })
    }

    /// `tensor` has [`Self::floats`] of room.
    pub fn write(&self, frame: Planar, pixels: &[u8], tensor: &mut [f32]) {
        let Encoding { plane, mean, gain, padding } = self.encoding;
        let mut levels = [(); 3].map(|()| vec![128; self.scaled.area()]);
        for (window, levels) in self.windows(frame).zip(&mut levels) {
            window.scale(pixels, self.scaled.width, levels);
        }
        tensor.fill(padding);
        let starts = plane.map(|plane| plane as usize * self.tensor.area());
        let [luma, cb, cr] = levels.each_ref().map(|it| it.chunks(self.scaled.width as usize));
        for (y, ((luma, cb), cr)) in luma.zip(cb).zip(cr).enumerate() {
            let row = y * self.tensor.width as usize;
            for (x, ((&luma, &cb), &cr)) in luma.iter().zip(cb).zip(cr).enumerate() {
                let rgb = from_ycbcr(luma, cb, cr);
                for colour in 0..3 {
                    tensor[starts[colour] + row + x] =
                        (f32::from(rgb[colour]) - mean[colour]) * gain[colour];
                }
            }
        }
    }
}

impl Window {
    fn scale(&self, pixels: &[u8], width: u32, levels: &mut [u8]) {
        let (taps, whole) = (self.taps, Sampling::ONE * Sampling::ONE);
        let columns: Vec<_> = (0..width * taps).map(|x| self.across.around(x)).collect();
        let length = columns.last().map_or(0, |[_, (last, _)]| *last as usize + 1);
        let (mut blended, mut sums) = (vec![0; length], vec![0; columns.len()]);
        for (y, row) in (0..).zip(levels.chunks_mut(width as usize)) {
            sums.fill(0);
            for tap in 0..taps {
                let [(upper, above), (lower, below)] =
                    self.down.around(y * taps + tap).map(|(y, weight)| {
                        let start = self.first as usize + y as usize * self.pitch as usize;
                        (&pixels[start..][..length], weight)
                    });
                for (blend, (&upper, &lower)) in blended.iter_mut().zip(upper.iter().zip(lower)) {
                    *blend = u32::from(upper) * above + u32::from(lower) * below;
                }
                for (sum, &[(left, before), (right, after)]) in sums.iter_mut().zip(&columns) {
                    let value = blended[left as usize] * before + blended[right as usize] * after;
                    *sum += (value + whole / 2) / whole;
                }
            }
            match taps {
                1 => row.iter_mut().zip(&sums).for_each(|(level, &sum)| *level = sum as u8),
                _ => row.iter_mut().zip(sums.chunks(taps as usize)).for_each(|(level, sums)| {
                    *level = ((sums.iter().sum::<u32>() + taps * taps / 2) / (taps * taps)) as u8;
                }),
            }
        }
    }
}

/// [`Crop::write`] on a GPU. Mirrors `kernels/crop.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CropJob {
    /// Those that a grey frame lacks are zero.
    windows: [Window; 3],
    target: u64,
    tensor: [u32; 2],
    scaled: [u32; 2],
    encoding: Encoding,
}

impl CropJob {
    pub fn new(crop: &Crop, frame: Planar, pixels: u64, target: u64) -> Self {
        let mut windows = [Window::zeroed(); 3];
        for (slot, window) in windows.iter_mut().zip(crop.windows(frame)) {
            *slot = Window { first: pixels + window.first, ..window };
        }
        let [tensor, scaled] = [crop.tensor, crop.scaled].map(|it| [it.width, it.height]);
        Self { windows, target, tensor, scaled, encoding: crop.encoding }
    }
}

impl Job for CropJob {
    const KERNEL: &str = "crop_to_tensor";
    const THREADS: u32 = 256;

    fn blocks(&self) -> u32 {
        (self.tensor[0] * self.tensor[1]).div_ceil(Self::THREADS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crop_is_scaled_converted_ordered_and_padded() {
        let frame = Planar { size: Size::new(8, 4), has_chroma: true };
        // The left half is black, and the right half pure red.
        let half = |left: u8, right: u8, run| [vec![left; run], vec![right; run]].concat();
        let pixels =
            [half(0, 76, 4).repeat(4), half(128, 85, 2).repeat(2), half(128, 255, 2).repeat(2)];
        let encoding = Encoding { plane: [2, 1, 0], mean: [4.0; 3], gain: [0.5; 3], padding: 9.0 };
        let (scaled, tensor) = (Size::new(1, 1), Size::new(2, 1));
        let crop = Crop { source: Rect::new(4, 0, 4, 4), scaled, tensor, encoding };
        let mut floats = [f32::NAN; 6];
        crop.write(frame, &pixels.concat(), &mut floats);
        assert_eq!(floats, [-2.0, 9.0, -2.0, 9.0, 125.0, 9.0]);
    }
}
