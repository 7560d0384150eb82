//! The area resize of bytes at the usual ratios, where the weights across fit a byte too.
//!
//! A byte shuffle brings up to four source pixels to each of eight target pixels, and two
//! multiply-adds weigh them across and down. Larger ratios take several such passes.

use multiversion::multiversion;

use super::Shape;
use super::simd::{self, GROUP, Pass, ROWS, TAPS, WINDOW, Window};
use crate::ops::pixel::Whole;
use crate::ops::scaling::{Axis, Samples};

pub struct Narrow {
    down: Axis,
    area: u32,
    passes: Vec<Pass>,
    sums: Vec<[u32; GROUP]>,
}

impl Narrow {
    /// `None` where the sums would not fit, or the processor lacks the instructions.
    pub fn new(shape: Shape) -> Option<Self> {
        let (across, down) = (shape.across(), shape.down());
        let area = across.target * down.target;
        let length = (shape.source.width as usize - 1) * shape.step + 1;
        // Two weighted bytes are added in 15 bits.
        let pair = across.target.min(2 * across.source);
        let fits = pair <= 127 && down.target <= i16::MAX as u32 && area < 1 << 23;
        if !(shape.bytes && fits && length >= WINDOW && simd::available()) {
            return None;
        }
        let groups = (shape.target.width as usize).div_ceil(GROUP);
        let halves: Vec<Vec<Window>> =
            (0..2 * groups).map(|half| windows(shape, half * GROUP / 2, length)).collect();
        let passes = (0..halves.iter().map(Vec::len).max()?).map(|pass| {
            Pass::new(halves.iter().map(|windows| windows.get(pass).copied().unwrap_or_default()))
        });
        Some(Self { down, area, passes: passes.collect(), sums: vec![[0; GROUP]; groups] })
    }

    pub fn row<T: Whole>(&mut self, source: Samples<T>, y: u32, means: &mut [u16]) {
        self.sums.fill([self.area / 2; GROUP]);
        let mut weights = self.down.weights(y);
        loop {
            let mut rows = [(&[][..], 0); ROWS];
            let mut count = 0;
            for (row, weight) in weights.by_ref().take(ROWS) {
                rows[count] = (bytemuck::cast_slice(source.row(row)), weight as u16);
                count += 1;
            }
            if count == 0 {
                break;
            }
            for pass in &self.passes {
                pass.accumulate(&rows[..count], source.stride, &mut self.sums);
            }
        }
        divide(self.sums.as_flattened(), self.area, means);
    }
}

/// The windows that cover the source of the four target pixels from `first` on, in a row of
/// `length` bytes.
fn windows(shape: Shape, first: usize, length: usize) -> Vec<Window> {
    let across = shape.across();
    let mut pixels: Vec<_> = (first as u32..shape.target.width)
        .take(GROUP / 2)
        .map(|x| across.weights(x).map(|(x, weight)| (x as usize * shape.step, weight)).peekable())
        .collect();
    let mut windows = Vec::new();
    while let Some(next) = pixels.iter_mut().filter_map(|taps| Some(taps.peek()?.0)).min() {
        let mut window = Window { start: next.min(length - WINDOW), ..Window::default() };
        for (pixel, taps) in pixels.iter_mut().enumerate() {
            for slot in pixel * TAPS..(pixel + 1) * TAPS {
                if let Some((byte, weight)) = taps.next_if(|tap| tap.0 < window.start + WINDOW) {
                    window.picks[slot] = (byte - window.start) as u8;
                    window.weights[slot] = weight as u8;
                }
            }
        }
        windows.push(window);
    }
    windows
}

/// Rounds down. Sums are below 2^31 and quotients below 256.
#[multiversion(targets("x86_64+avx2"))]
fn divide(sums: &[u32], area: u32, means: &mut [u16]) {
    // Adding this leaves the nearest whole number in a float's low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let inverse = 1.0 / area as f32;
    for (mean, &sum) in means.iter_mut().zip(sums) {
        let nearest = (sum as i32 as f32 * inverse + ROUNDER).to_bits() & 0x1ff;
        let too_high = sum.wrapping_sub(nearest.wrapping_mul(area)) >> 31;
        *mean = nearest.wrapping_sub(too_high) as u16;
    }
}
