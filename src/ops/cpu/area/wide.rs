//! The area resize for any depth and ratio: down the columns first, then across.

use multiversion::multiversion;

use super::Shape;
use crate::ops::pixel::Whole;
use crate::ops::scaling::{Axis, Samples};

pub struct Wide {
    across: Axis,
    down: Axis,
    /// For each edge between target pixels, the source pixel that it cuts, and the length of
    /// that pixel on its left.
    edges: Vec<(u32, u32)>,
    /// The weighted sums of the columns, and a 0 for the last edge to cut.
    columns: Vec<u32>,
    /// The sum of the columns before each one.
    before: Vec<u64>,
}

impl Wide {
    pub fn new(shape: Shape) -> Self {
        let across = shape.across();
        let edges = (1..=shape.target.width).map(|x| x * across.target);
        Self {
            across,
            down: shape.down(),
            edges: edges.map(|edge| (edge / across.source, edge % across.source)).collect(),
            columns: vec![0; shape.source.width as usize + 1],
            before: vec![0; shape.source.width as usize + 1],
        }
    }

    pub fn row<T: Whole>(&mut self, source: Samples<T>, y: u32, means: &mut [u16]) {
        self.columns.fill(0);
        for (row, weight) in self.down.weights(y) {
            add_row(source, row, weight, &mut self.columns);
        }
        let mut total = 0;
        for (before, &column) in self.before.iter_mut().zip(&self.columns) {
            *before = total;
            total += u64::from(column);
        }
        // Sums stay below 2^47, so doubles divide them exactly once they are moved off the ties.
        let area = u64::from(self.across.target) * u64::from(self.down.target);
        let (half, inverse) = ((area / 2) as f64 + 0.5, 1.0 / area as f64);
        let mut left = 0;
        for (mean, &(pixel, length)) in means.iter_mut().zip(&self.edges) {
            let right = self.before[pixel as usize] * u64::from(self.across.source)
                + u64::from(self.columns[pixel as usize]) * u64::from(length);
            *mean = (((right - left) as i64 as f64 + half) * inverse) as u16;
            left = right;
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_row<T: Whole>(source: Samples<T>, y: u32, weight: u32, columns: &mut [u32]) {
    let add = |(column, sample): (&mut u32, &T)| {
        let value = sample.widen().wrapping_shr(source.shift);
        *column = column.wrapping_add(value.wrapping_mul(weight));
    };
    if source.step == 1 {
        columns.iter_mut().zip(source.row(y)).for_each(add);
    } else {
        columns.iter_mut().zip(source.row(y).iter().step_by(source.step)).for_each(add);
    }
}
