//! Steps a background through one frame, block by block, on the reference or the SIMD path.

use super::block::{Block, CELLS, Cells, GlobalStatistics, Memory, PIXELS, SIDE};
use super::cell;
use super::rates::Rates;
use crate::model::geometry::Size;
use crate::model::motion::Scene;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;

/// One block's part of a frame.
pub struct View<'a, T> {
    pub picture: Plane<'a, T>,
    pub watched: Option<Plane<'a, u8>>,
    /// The first pixel.
    pub left: u32,
    pub top: u32,
    /// All of the picture's blocks, and how many make a row.
    blocks: &'a [Block],
    columns: usize,
    pub global: &'a GlobalStatistics,
    pub rates: &'a Rates,
}

impl<T: Whole> View<'_, T> {
    fn place(&self, at: usize) -> (u32, u32) {
        (self.left / 2 + (at % SIDE) as u32, self.top / 2 + (at / SIDE) as u32)
    }

    /// The greatest reach of the 3x3 blocks in the frame before.
    #[inline(always)]
    pub fn nearby(&self) -> i32 {
        let around = |pixel: u32, pixels: u32| {
            [pixel.saturating_sub(1), pixel, (pixel + PIXELS).min(pixels - 1)]
                .map(|pixel| (pixel / PIXELS) as usize)
        };
        let mut greatest = 0;
        for row in around(self.top, self.picture.size.height) {
            for column in around(self.left, self.picture.size.width) {
                let reach = &self.blocks[row * self.columns + column].reach;
                greatest = greatest.max(reach[usize::from(self.rates.parity == 0)]);
            }
        }
        greatest
    }

    pub fn values(&self) -> [i32; CELLS] {
        std::array::from_fn(|at| {
            let (column, row) = self.place(at);
            cell::read(self.picture, column, row)
        })
    }

    /// Cells past the picture's edge are not watched.
    pub fn watched_cells(&self) -> u64 {
        let Size { width, height } = self.picture.size;
        (0..CELLS).fold(0, |set, at| {
            let (column, row) = self.place(at);
            let inside = 2 * column < width && 2 * row < height;
            set | u64::from(inside && cell::is_watched(self.watched, column, row)) << at
        })
    }
}

/// A way to classify and learn one block.
pub trait Path {
    fn step<T: Whole>(view: &View<T>, block: &mut Block, cells: &mut Cells);
}

impl Memory {
    #[inline(always)]
    pub fn walk<T: Whole, P: Path>(
        &mut self,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
        mut foreground: PlaneMut<u8>,
    ) -> Scene {
        let (global, scene) = GlobalStatistics::take(self, picture, watched, rates);
        self.global = global;
        (0..foreground.size.height).for_each(|y| foreground.row(y).fill(0));
        for row in 0..self.blocks.len() / self.columns {
            for column in 0..self.columns {
                let (left, top) = (column as u32 * PIXELS, row as u32 * PIXELS);
                let (blocks, columns, global) = (&self.blocks[..], self.columns, &global);
                let view = View { picture, watched, left, top, blocks, columns, global, rates };
                let index = row * self.columns + column;
                let (mut block, cells) = (blocks[index], &mut self.cells[index]);
                if block.starts_afresh(global, rates) {
                    let mut reach = block.reach;
                    reach[rates.parity as usize] = 0;
                    (block, *cells) =
                        (Block { reach, ..Block::default() }, Cells::new(view.values()));
                } else {
                    P::step(&view, &mut block, cells);
                }
                self.blocks[index] = block;
                if block.foreground != 0 {
                    paint(block.foreground, left, top, &mut foreground);
                }
            }
        }
        scene
    }
}

#[inline(always)]
fn paint(set: u64, left: u32, top: u32, foreground: &mut PlaneMut<u8>) {
    for y in top..foreground.size.height.min(top + PIXELS) {
        let pixels = PAINTS[usize::from(set.to_le_bytes()[(y - top) as usize / 2])];
        let row = &mut foreground.row(y)[left as usize..];
        match row.first_chunk_mut() {
            Some(whole) => *whole = pixels,
            None => row.copy_from_slice(&pixels[..row.len()]),
        }
    }
}

/// The line of foreground pixels that goes with each row of a set.
static PAINTS: [[u8; PIXELS as usize]; 256] = {
    let (mut paints, mut at) = ([[0; PIXELS as usize]; 256], 0);
    while at < 256 * PIXELS as usize {
        let (cells, x) = (at / PIXELS as usize, at % PIXELS as usize);
        paints[cells][x] = if cells >> (x / 2) & 1 == 0 { 0 } else { 255 };
        at += 1;
    }
    paints
};
