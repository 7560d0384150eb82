//! Resizes a plane.

use crate::model::geometry::Orientation;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;
use crate::ops::scaling::{Levels, Samples, Sampling};

/// The exact mean of the area under each pixel, rounded half up, then mapped and turned.
pub fn resize_area<T: Whole, U: Whole>(
    source: Samples<T>,
    levels: Option<Levels>,
    orientation: Orientation,
    mut target: PlaneMut<U>,
) {
    let size = orientation.turn(target.size);
    let area = source.size.area() as u64;
    for y in 0..size.height {
        for x in 0..size.width {
            let mut sum = 0;
            for (row, height) in overlaps(y, source.size.height, size.height) {
                for (column, width) in overlaps(x, source.size.width, size.width) {
                    let sample = source.row(row)[column as usize * source.step];
                    sum += u64::from(sample.widen() >> source.shift) * width * height;
                }
            }
            let mean = ((2 * sum + area) / (2 * area)) as u32;
            let (column, row) = match orientation {
                Orientation::Upright => (x, y),
                Orientation::Rotate90 => (size.height - 1 - y, x),
                Orientation::Rotate180 => (size.width - 1 - x, size.height - 1 - y),
                Orientation::Rotate270 => (y, size.width - 1 - x),
                Orientation::Flip => (size.width - 1 - x, y),
                Orientation::FlipRotate90 => (size.height - 1 - y, size.width - 1 - x),
                Orientation::FlipRotate180 => (x, size.height - 1 - y),
                Orientation::FlipRotate270 => (y, x),
            };
            target.row(row)[column as usize] =
                U::truncate(levels.map_or(mean, |levels| levels.map(mean)));
        }
    }
}

/// On a line of `from * to` units: the source pixels under target pixel `index`, and by how much.
fn overlaps(index: u32, from: u32, to: u32) -> impl Iterator<Item = (u32, u64)> {
    let (start, end) = (index * from, (index + 1) * from);
    (start / to..end.div_ceil(to))
        .map(move |pixel| (pixel, u64::from(end.min((pixel + 1) * to) - start.max(pixel * to))))
}

/// The source pixel under each pixel's centre.
pub fn resize_nearest(source: Plane<u8>, mut target: PlaneMut<u8>) {
    let (from, to) = (source.size, target.size);
    let under = |index: u32, from: u32, to: u32| (2 * index + 1) * from / (2 * to);
    for y in 0..to.height {
        for x in 0..to.width {
            let row = source.row(under(y, from.height, to.height));
            target.row(y)[x as usize] = row[under(x, from.width, to.width) as usize];
        }
    }
}

/// The four source pixels around each pixel's centre, weighted by nearness and rounded half up.
pub fn resize_bilinear(source: Plane<u8>, mut target: PlaneMut<u8>) {
    let across = Sampling::new(source.size.width, target.size.width);
    let down = Sampling::new(source.size.height, target.size.height);
    let whole = Sampling::ONE * Sampling::ONE;
    for y in 0..target.size.height {
        for x in 0..target.size.width {
            let mut sum = whole / 2;
            for (row, height) in down.around(y) {
                for (column, width) in across.around(x) {
                    sum += u32::from(source.row(row)[column as usize]) * width * height;
                }
            }
            target.row(y)[x as usize] = (sum / whole) as u8;
        }
    }
}
