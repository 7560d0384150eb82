//! Picks out the pixels whose chroma is among a set of colours.

use bytemuck::{Pod, Zeroable};

use super::cuda::Job;
use crate::model::geometry::Size;
use crate::model::plane::{Plane, PlaneMut};

/// One bit for each pair of Cb and Cr: bit `cr % 8` of byte `cb * 32 + cr / 8`.
pub struct ColourTable(Box<[u8; 8192]>);

impl ColourTable {
    pub fn new(contains: impl Fn(u8, u8) -> bool) -> Self {
        let byte = |index: usize| {
            let (cb, first) = ((index / 32) as u8, (index % 32 * 8) as u8);
            (0..8).map(|bit| u8::from(contains(cb, first + bit)) << bit).sum()
        };
        Self(Box::new(std::array::from_fn(byte)))
    }

    pub fn bytes(&self) -> &[u8] {
        &*self.0
    }

    /// Writes 1 where the colour is in the table and `mask` is not 0, and 0 elsewhere.
    pub fn select(
        &self,
        [cb, cr]: [Plane<u8>; 2],
        mask: Option<Plane<u8>>,
        mut selected: PlaneMut<u8>,
    ) {
        for y in 0..selected.size.height {
            let row = selected.row(y);
            for (pixel, (&cb, &cr)) in row.iter_mut().zip(cb.row(y).iter().zip(cr.row(y))) {
                *pixel = self.0[usize::from(cb) * 32 + usize::from(cr / 8)] >> (cr % 8) & 1;
            }
            if let Some(mask) = mask {
                row.iter_mut()
                    .zip(mask.row(y))
                    .for_each(|(pixel, &watched)| *pixel &= u8::from(watched != 0));
            }
        }
    }
}

/// [`ColourTable::select`] on planes without padding. Mirrors `kernels/colour.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ColourJob {
    table: u64,
    chroma: [u64; 2],
    mask: u64,
    selected: u64,
    pixels: u64,
}

impl ColourJob {
    pub fn new(table: u64, chroma: [u64; 2], mask: Option<u64>, selected: u64, size: Size) -> Self {
        Self { table, chroma, mask: mask.unwrap_or(0), selected, pixels: size.area() as u64 }
    }
}

impl Job for ColourJob {
    const KERNEL: &str = "select_colours";
    const THREADS: u32 = 256;

    fn blocks(&self) -> u32 {
        self.pixels.div_ceil(Self::THREADS.into()) as u32
    }
}
