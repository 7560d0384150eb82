//! Steps a background through one frame, block by block, on the reference or the SIMD path.

use super::appearance::{self, Sight};
use super::block::{
    Block, CELLS, Cells, GlobalStatistics, Memory, Neighbourhood, OLD, PIXELS, SIDE, set_of,
};
use super::cell::{self, FRACTION, Update};
use super::chroma::{self, Colours, SAMPLES};
use super::rates::Rates;
use crate::model::geometry::Size;
use crate::model::motion::{BlockReport, Scene};
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::cpu::prefetch::prefetch;
use crate::ops::pixel::Whole;

/// The memory of a block is asked for this many blocks before.
const AHEAD: usize = 2;

/// What a background is shown.
#[derive(Clone, Copy)]
pub struct Frame<'a, T> {
    pub luma: Plane<'a, T>,
    /// Cb and Cr of [`chroma_size`](super::chroma_size), for 8-bit colour video.
    pub chroma: Option<[Plane<'a, u8>; 2]>,
    /// Pixels where this is 0 are ignored.
    pub watched: Option<Plane<'a, u8>>,
}

/// One block's part of a frame.
pub struct View<'a, T> {
    pub frame: &'a Frame<'a, T>,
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
        for row in around(self.top, self.frame.luma.size.height) {
            for column in around(self.left, self.frame.luma.size.width) {
                let reach = &self.blocks[row * self.columns + column].reach;
                greatest = greatest.max(reach[usize::from(self.rates.parity == 0)]);
            }
        }
        greatest
    }

    pub fn values(&self) -> [i32; CELLS] {
        std::array::from_fn(|at| {
            let (column, row) = self.place(at);
            cell::read(self.frame.luma, column, row)
        })
    }

    #[inline(always)]
    pub fn colours(&self) -> Option<Colours> {
        let planes = self.frame.chroma.as_ref()?;
        let (left, top) = (self.left as usize / 4, self.top / 4);
        let mut levels = [[0; SAMPLES]; 2];
        for (plane, levels) in planes.iter().zip(&mut levels) {
            for (y, levels) in (top..).zip(levels.as_chunks_mut::<4>().0) {
                let row = &plane.row(y.min(plane.size.height - 1))[left..];
                *levels = match row.first_chunk() {
                    Some(whole) => *whole,
                    None => std::array::from_fn(|x| row[x.min(row.len() - 1)]),
                };
            }
        }
        let mut colours = [[0; SAMPLES]; 2];
        for (colour, &level) in colours.as_flattened_mut().iter_mut().zip(levels.as_flattened()) {
            *colour = chroma::from_level(level);
        }
        Some(colours)
    }

    /// The cells whose colour is not the background's.
    #[inline(always)]
    pub fn recoloured(&self, colours: &Option<Colours>, seen: &[i32; CELLS], cells: &Cells) -> u64 {
        match colours {
            Some(colours) if self.global.colourful != 0 => {
                cells.chroma.recoloured(colours, seen, &cells.mean, self.global, self.rates)
            }
            _ => 0,
        }
    }

    /// Sets the solid area and the look of a block that has foreground.
    #[inline(always)]
    pub fn describe<N: Neighbourhood>(
        &self,
        block: &mut Block,
        cells: &Cells,
        values: &[i32; CELLS],
        excess: &[i32; CELLS],
        colours: &Option<Colours>,
        recoloured: u64,
    ) {
        if block.foreground != 0 {
            let colours = colours.as_ref().filter(|_| self.global.colourful != 0);
            let (foreground, brighter) = (block.foreground, set_of(|at| excess[at] > 0));
            let inside = |set: u64| !N::at_least(!(set & foreground), 1);
            let even = [inside(brighter), inside(!brighter)];
            let solid = even[0] | even[1] | inside(recoloured);
            let dazzling = set_of(|at| cell::is_counts::<T>() || excess[at] >= 64 * cell::LEVEL);
            block.solid = solid.count_ones() as i32;
            block.opacity = (6 * (solid & (recoloured | !brighter)).count_ones()
                + (solid & dazzling).count_ones()) as i32;
            let sight = Sight { values, means: &cells.mean, colours, recoloured };
            block.look = sight.look::<T>(foreground, inside(u64::MAX), even, brighter);
        }
    }

    /// Learns the colours, and notes what has changed.
    #[inline(always)]
    pub fn remember<N: Neighbourhood>(
        &self,
        block: &mut Block,
        cells: &mut Cells,
        (seen, watched): (&[i32; CELLS], u64),
        colours: &Option<Colours>,
        update: Update,
    ) {
        if let Some(colours) = colours {
            cells.chroma.learn(colours, update, self.global, self.rates);
        }
        let tolerance = block.tolerance(self.global, self.rates);
        let changed = appearance::changed::<T>(seen, &cells.earlier, tolerance, self.global.grain);
        if block.note_change::<N>(changed & watched, self.rates) {
            cells.earlier = *seen;
        }
    }

    /// Takes the frame as the block's background, except for the `kept` cells.
    fn copy(&self, block: &mut Block, cells: &mut Cells, kept: u64) {
        let values = self.values();
        if self.rates.elapsed == 0 {
            *block = Block { lost: OLD, ..Block::default() };
        }
        block.restart(kept, self.global, self.rates);
        if block.age == 0 {
            *cells = Cells::new(values);
        }
        for (at, mean) in cells.mean.iter_mut().enumerate() {
            let relit = cell::relit::<T>(*mean >> FRACTION, self.global.gain);
            *mean = if kept >> at & 1 == 1 { relit } else { values[at] } << FRACTION;
        }
        if let Some(colours) = self.colours() {
            cells.chroma.copy(&colours, kept);
        }
    }

    /// Cells past the picture's edge are not watched.
    pub fn watched_cells(&self) -> u64 {
        let Size { width, height } = self.frame.luma.size;
        (0..CELLS).fold(0, |set, at| {
            let (column, row) = self.place(at);
            let inside = 2 * column < width && 2 * row < height;
            set | u64::from(inside && cell::is_watched(self.frame.watched, column, row)) << at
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
        frame: &Frame<T>,
        rates: &Rates,
        mut marks: PlaneMut<u8>,
    ) -> Scene {
        let (global, scene) = GlobalStatistics::take(self, frame, rates);
        self.global = global;
        let corner = |index: usize, columns: usize| {
            ((index % columns) as u32 * PIXELS, (index / columns) as u32 * PIXELS)
        };
        for row in 0..self.blocks.len() / self.columns {
            for column in 0..self.columns {
                let (left, top) = (column as u32 * PIXELS, row as u32 * PIXELS);
                let (blocks, columns, global) = (&self.blocks[..], self.columns, &global);
                let view = View { frame, left, top, blocks, columns, global, rates };
                let index = row * self.columns + column;
                let cells = &self.cells[index..=index];
                // Frames that are no update read only the means of most blocks.
                match rates.update {
                    0 => prefetch(&cells[0].mean, AHEAD * size_of::<Cells>() / size_of::<i32>()),
                    _ => prefetch(cells, AHEAD),
                }
                let (mut block, cells) = (blocks[index], &mut self.cells[index]);
                match block.copies(global, rates) {
                    Some(kept) => view.copy(&mut block, cells, kept),
                    None => P::step(&view, &mut block, cells),
                }
                self.blocks[index] = block;
                self.reports[index] = BlockReport::new(block.verdict, false, 0);
            }
        }
        self.judge_regions(frame, rates);

        (0..marks.size.height).for_each(|y| marks.row(y).fill(0));
        for (index, block) in self.blocks.iter().enumerate() {
            let objects = if block.verdict.counts() { block.foreground } else { 0 };
            if objects | block.changing != 0 {
                let (left, top) = corner(index, self.columns);
                paint(objects, block.changing, left, top, &mut marks);
            }
        }
        scene
    }
}

#[inline(always)]
fn paint(objects: u64, changing: u64, left: u32, top: u32, marks: &mut PlaneMut<u8>) {
    for y in top..marks.size.height.min(top + PIXELS) {
        let line = |set: u64| LINES[usize::from(set.to_le_bytes()[(y - top) as usize / 2])];
        let pixels = (line(objects) ^ (3 * line(changing))).to_le_bytes();
        let row = &mut marks.row(y)[left as usize..];
        match row.first_chunk_mut() {
            Some(whole) => *whole = pixels,
            None => row.copy_from_slice(&pixels[..row.len()]),
        }
    }
}

/// For each row of a set, a line of pixels that are 1 in its cells.
static LINES: [u128; 256] = {
    let (mut lines, mut at) = ([0; 256], 0);
    while at < 256 * SIDE {
        let (cells, x) = (at / SIDE, at % SIDE);
        lines[cells] |= ((cells >> x & 1) as u128 * 0x101) << (16 * x);
        at += 1;
    }
    lines
};
