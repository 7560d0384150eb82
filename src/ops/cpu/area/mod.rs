//! The exact area resize, one target row at a time.

mod boxes;
mod narrow;
mod simd;
mod wide;

use self::boxes::Boxes;
use self::narrow::Narrow;
use self::wide::Wide;
use crate::model::geometry::{Orientation, Size};
use crate::model::plane::PlaneMut;
use crate::ops::pixel::Whole;
use crate::ops::scaling::{Axis, Levels, Samples};

/// Tables and scratch rows for the sizes that it saw last, so keep one for each plane of a
/// camera. It allocates only when they change.
#[derive(Default)]
pub struct AreaResizer {
    plan: Option<(Shape, Method)>,
    /// The rounded means of one row.
    means: Vec<u16>,
}

/// All that the tables depend on.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    source: Size,
    target: Size,
    step: usize,
    bytes: bool,
}

impl Shape {
    fn across(self) -> Axis {
        Axis::new(self.source.width, self.target.width)
    }

    fn down(self) -> Axis {
        Axis::new(self.source.height, self.target.height)
    }
}

enum Method {
    Copy,
    Boxes(Boxes),
    Narrow(Narrow),
    Wide(Wide),
}

impl Method {
    fn choose(shape: Shape) -> Self {
        if shape.source == shape.target {
            return Self::Copy;
        }
        (Boxes::new(shape).map(Self::Boxes))
            .or_else(|| Narrow::new(shape).map(Self::Narrow))
            .unwrap_or_else(|| Self::Wide(Wide::new(shape)))
    }
}

impl AreaResizer {
    /// `target` has the size after the turn. It holds bytes if there are `levels`, and
    /// otherwise the source's type.
    pub fn resize<T: Whole, U: Whole>(
        &mut self,
        source: Samples<T>,
        levels: Option<Levels>,
        orientation: Orientation,
        mut target: PlaneMut<U>,
    ) {
        let size = orientation.turn(target.size);
        let bytes = size_of::<T>() == 1;
        let shape = Shape { source: source.size, target: size, step: source.step, bytes };
        self.plan.take_if(|(planned, _)| *planned != shape);
        let (_, method) = self.plan.get_or_insert_with(|| (shape, Method::choose(shape)));
        self.means.resize(size.width as usize, 0);
        let means = &mut self.means[..];
        let map = levels.map(LevelMap::new);
        for y in 0..size.height {
            match method {
                Method::Copy => load(source, y, means),
                Method::Boxes(boxes) => boxes.row(source, y, means),
                Method::Narrow(narrow) => narrow.row(source, y, means),
                Method::Wide(wide) => wide.row(source, y, means),
            }
            if let Some(map) = map {
                map.apply(means);
            }
            store(means, y, orientation, &mut target);
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn load<T: Whole>(source: Samples<T>, y: u32, means: &mut [u16]) {
    let read = |sample: T| Into::<u16>::into(sample).wrapping_shr(source.shift);
    if source.step == 1 {
        means.iter_mut().zip(source.row(y)).for_each(|(mean, &sample)| *mean = read(sample));
    } else {
        let samples = source.row(y).iter().step_by(source.step);
        means.iter_mut().zip(samples).for_each(|(mean, &sample)| *mean = read(sample));
    }
}

/// Writes row `y` of the unturned picture.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn store<U: Whole>(means: &[u16], y: u32, orientation: Orientation, target: &mut PlaneMut<U>) {
    let Size { width, height } = target.size;
    let put = |(pixel, &mean): (&mut U, &u16)| *pixel = U::truncate(mean.into());
    match orientation {
        Orientation::Upright => target.row(y).iter_mut().zip(means).for_each(put),
        Orientation::Rotate180 => {
            target.row(height - 1 - y).iter_mut().rev().zip(means).for_each(put)
        }
        Orientation::Flip => target.row(y).iter_mut().rev().zip(means).for_each(put),
        Orientation::FlipRotate180 => {
            target.row(height - 1 - y).iter_mut().zip(means).for_each(put)
        }
        Orientation::Rotate90 | Orientation::FlipRotate270 => {
            let x = if orientation == Orientation::Rotate90 { width - 1 - y } else { y };
            let column = target.data[x as usize..].iter_mut();
            column.step_by(target.stride).zip(means).for_each(put);
        }
        Orientation::Rotate270 | Orientation::FlipRotate90 => {
            let x = if orientation == Orientation::Rotate270 { y } else { width - 1 - y };
            let column = target.data[x as usize..].iter_mut();
            column.step_by(target.stride).zip(means.iter().rev()).for_each(put);
        }
    }
}

/// [`Levels::map`] without a division.
#[derive(Clone, Copy)]
struct LevelMap {
    levels: Levels,
    /// `255 / span` in 16 fractional bits, rounded down.
    gain: u32,
}

impl LevelMap {
    fn new(levels: Levels) -> Self {
        Self { levels, gain: (255 << 16) / levels.span() }
    }

    fn apply(self, values: &mut [u16]) {
        map_levels(self, values);
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn map_levels(map: LevelMap, values: &mut [u16]) {
    let (black, span) = (map.levels.black, map.levels.span() as u16);
    if span >= 1 << 14 {
        values.iter_mut().for_each(|value| *value = map.levels.map((*value).into()) as u16);
        return;
    }
    let (whole, fraction) = ((map.gain >> 16) as u16, map.gain & 0xffff);
    for value in values {
        let above = value.saturating_sub(black).min(span);
        // The estimate is right or one too low. What it leaves over is below two spans, so
        // sixteen bits hold it even though its terms wrap.
        let estimate = (above.wrapping_mul(whole))
            .wrapping_add((u32::from(above).wrapping_mul(fraction) >> 16) as u16);
        let rest = above
            .wrapping_mul(255)
            .wrapping_add(span / 2)
            .wrapping_sub(estimate.wrapping_mul(span));
        *value = estimate.wrapping_add((rest >= span).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_mapped_exactly_for_every_value() {
        for span in (1..300).chain([876, 1023, 3504, 4095, 16_383, 16_384, 56_064, 65_519]) {
            let levels = Levels { black: 16, white: 16 + span };
            let mut values: Vec<u16> = (0..=levels.white).chain([u16::MAX]).collect();
            let expected: Vec<u16> = values.iter().map(|&v| levels.map(v.into()) as u16).collect();
            LevelMap::new(levels).apply(&mut values);
            assert!(values == expected, "span {span}");
        }
    }
}
