//! A background in host memory.

use super::block::{Block, CELLS, Cells, GlobalStatistics, Memory, PIXELS};
use super::rates::Rates;
use super::track::Track;
use super::walk::Frame;
use super::{reference, simd};
use crate::model::geometry::{Grid, Size};
use crate::model::motion::{BlockReport, Scene};
use crate::model::plane::PlaneMut;
use crate::ops::pixel::Whole;

/// What one camera has learned of its view.
#[derive(Clone, Debug, PartialEq)]
pub struct Background(Memory);

impl Background {
    pub fn new(size: Size) -> Self {
        let grid = Grid { size, tile: PIXELS };
        Self(Memory {
            global: GlobalStatistics::default(),
            columns: grid.columns() as usize,
            blocks: vec![Block::default(); grid.tiles()],
            tracks: vec![Track::default(); grid.tiles()],
            reports: vec![BlockReport::default(); grid.tiles()],
            cells: vec![Cells::new([0; CELLS]); grid.tiles()],
        })
    }

    /// Learns from `frame`, and marks the pixels of `marks` that show an object or are changing.
    pub fn step<T: Whole>(
        &mut self,
        frame: &Frame<T>,
        rates: &Rates,
        marks: PlaneMut<u8>,
    ) -> Scene {
        simd::step(&mut self.0, frame, rates, marks)
    }

    /// The specification of [`Self::step`].
    pub fn step_reference<T: Whole>(
        &mut self,
        frame: &Frame<T>,
        rates: &Rates,
        marks: PlaneMut<u8>,
    ) -> Scene {
        self.0.walk::<T, reference::Reference>(frame, rates, marks)
    }

    /// What the latest step made of each block, row by row.
    pub fn reports(&self) -> &[BlockReport] {
        &self.0.reports
    }

    /// What the cells have learned, in the order of the GPU's memory.
    pub fn learned(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0.cells)
    }
}
