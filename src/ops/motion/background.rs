//! A background in host memory, and the walk over its blocks that both CPU paths share.

use super::block::{Block, CELLS, Cells, GlobalStatistics, Memory, PIXELS};
use super::rates::Rates;
use super::{reference, simd};
use crate::model::geometry::{Grid, Size};
use crate::model::motion::Scene;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;

/// What one camera has learned of its view.
#[derive(Debug, PartialEq)]
pub struct Background(Memory);

impl Background {
    pub fn new(size: Size) -> Self {
        let grid = Grid { size, tile: PIXELS };
        Self(Memory {
            global: GlobalStatistics::default(),
            columns: grid.columns() as usize,
            blocks: vec![Block::default(); grid.tiles()],
            cells: vec![Cells::new([0; CELLS]); grid.tiles()],
        })
    }

    /// Learns from `picture`, and writes 255 to `foreground` where it shows an object and 0
    /// elsewhere. Pixels where `watched` is 0 are ignored. All planes are of this one's size.
    pub fn step<T: Whole>(
        &mut self,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
        foreground: PlaneMut<u8>,
    ) -> Scene {
        simd::step(&mut self.0, picture, watched, rates, foreground)
    }

    /// The specification of [`Self::step`].
    pub fn step_reference<T: Whole>(
        &mut self,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
        foreground: PlaneMut<u8>,
    ) -> Scene {
        self.0.walk::<T, reference::Reference>(picture, watched, rates, foreground)
    }

    /// What the cells have learned, in the order of the GPU's memory.
    pub fn learned(&self) -> impl Iterator<Item = i32> {
        let planes = |cells: &Cells| [cells.mean, cells.broad_deviation, cells.fine_deviation];
        self.0.cells.iter().flat_map(planes).flatten()
    }
}
