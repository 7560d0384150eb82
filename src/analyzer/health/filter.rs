//! The few filters that a view is made with.
//!
//! They only add and multiply, in a fixed order, so every processor gives the same bits.

use multiversion::multiversion;

use crate::model::geometry::Size;
use crate::model::plane::Image;

/// The picture is measured in this many cells across and down, whatever its shape.
pub const COLUMNS: usize = 8;
pub const ROWS: usize = 6;
pub const CELLS: usize = COLUMNS * ROWS;
/// The size that every picture is reduced to. It halves twice into whole cells.
pub const THUMBNAIL: Size = Size::new(160, 120);

pub type PerCell = [f32; CELLS];

#[multiversion(targets("x86_64+avx2"))]
pub fn scaled(image: &Image<u16>, factor: f32) -> Image<f32> {
    Image { data: image.data.iter().map(|&v| f32::from(v) * factor).collect(), size: image.size }
}

/// The means of two by two pixels.
#[multiversion(targets("x86_64+avx2"))]
pub fn halved(image: &Image<f32>) -> Image<f32> {
    let mut half = Image::new(Size::new(image.size.width / 2, image.size.height / 2));
    for y in 0..half.size.height {
        let pairs = |y| image.plane().row(y).as_chunks::<2>().0;
        let blocks = pairs(2 * y).iter().zip(pairs(2 * y + 1));
        for (mean, (upper, lower)) in half.plane_mut().row(y).iter_mut().zip(blocks) {
            *mean = ((upper[0] + lower[0]) + (upper[1] + lower[1])) * 0.25;
        }
    }
    half
}

/// How far each pixel stands out from the four that lie `reach` away, times its weight.
/// A smooth slope of light gives nothing.
#[multiversion(targets("x86_64+avx2"))]
pub fn high_pass(image: &Image<f32>, reach: u32, weights: &Image<f32>) -> Image<f32> {
    cross(image, reach, weights, |centre, [left, right, up, down]| {
        centre - ((left + right) + (up + down)) * 0.25
    })
}

/// How steeply the light changes at each pixel, times its weight.
pub fn slope(image: &Image<f32>, weights: &Image<f32>) -> Image<f32> {
    cross(image, 1, weights, |_, [left, right, up, down]| (left - right).abs() + (up - down).abs())
}

/// Weights for the filters above: 1 where all that they read is 0 in `hidden`, else 0.
pub fn clear_of(hidden: &Image<f32>, reach: u32) -> Image<f32> {
    let everywhere = Image::from_fn(hidden.size, |_, _| 1.0);
    cross(hidden, reach, &everywhere, |centre, around| {
        f32::from(centre == 0.0 && around == [0.0; 4])
    })
}

/// The border, where a neighbour is missing, is left at 0.
#[inline(always)]
fn cross(
    image: &Image<f32>,
    reach: u32,
    weights: &Image<f32>,
    filter: impl Fn(f32, [f32; 4]) -> f32,
) -> Image<f32> {
    let mut filtered = Image::new(image.size);
    let (plane, inset) = (image.plane(), reach as usize);
    let length = image.size.width as usize - 2 * inset;
    for y in reach..image.size.height - reach {
        let run = |y, from: usize| &plane.row(y)[from..][..length];
        let (left, centre, right) = (run(y, 0), run(y, inset), run(y, 2 * inset));
        let (up, down) = (run(y - reach, inset), run(y + reach, inset));
        let weights = &weights.plane().row(y)[inset..][..length];
        let mut target = filtered.plane_mut();
        let target = &mut target.row(y)[inset..][..length];
        for x in 0..length {
            target[x] = filter(centre[x], [left[x], right[x], up[x], down[x]]) * weights[x];
        }
    }
    filtered
}

/// The sum of the magnitudes in each cell.
#[multiversion(targets("x86_64+avx2"))]
pub fn magnitudes(image: &Image<f32>) -> PerCell {
    sums(image, image, [0, 0], |value, _| value.abs())
}

/// For each cell of `first`, how well it correlates with the part of `second` that lies
/// `offset` away: from -1 to 1.
#[multiversion(targets("x86_64+avx2"))]
pub fn correlations(first: &Image<f32>, second: &Image<f32>, offset: [i32; 2]) -> PerCell {
    let products = sums(first, second, offset, |a, b| a * b);
    let firsts = sums(first, second, offset, |a, _| a * a);
    let seconds = sums(first, second, offset, |_, b| b * b);
    std::array::from_fn(|cell| {
        products[cell] / (firsts[cell].sqrt() * seconds[cell].sqrt()).max(f32::MIN_POSITIVE)
    })
}

/// Adds up `term` over the pixels of each cell of `first` that have a partner in `second`.
#[inline(always)]
fn sums(
    first: &Image<f32>,
    second: &Image<f32>,
    [right, down]: [i32; 2],
    term: impl Fn(f32, f32) -> f32,
) -> PerCell {
    let Size { width, height } = first.size;
    let (from, partner_from) = ((-right).max(0) as usize, right.max(0) as usize);
    let cell_height = height / ROWS as u32;
    let mut cells = [0.0; CELLS];
    for (top, cells) in (0..).step_by(cell_height as usize).zip(cells.chunks_mut(COLUMNS)) {
        let mut columns = [0.0; THUMBNAIL.width as usize];
        for y in top..top + cell_height {
            let Some(partner) = y.checked_add_signed(down).filter(|&y| y < height) else {
                continue;
            };
            let pairs = first.plane().row(y)[from..].iter();
            let pairs = pairs.zip(&second.plane().row(partner)[partner_from..]);
            for (sum, (&a, &b)) in columns[from..].iter_mut().zip(pairs) {
                *sum += term(a, b);
            }
        }
        for (cell, columns) in cells.iter_mut().zip(columns.chunks(width as usize / COLUMNS)) {
            *cell = columns.iter().sum();
        }
    }
    cells
}

/// The value that `share` of `values` lie below. It reorders them.
pub fn quantile(values: &mut [f32], share: f32) -> Option<f32> {
    let rank = (values.len().checked_sub(1)? as f32 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}
