//! Finds the boxes on a belt that is too busy for a learned background.
//!
//! Such a background is a blend of box and belt, or has learned the belt as restless ground. But
//! the belt shows in every gap, where it looks like the calm ground beside the boxes. A tile that
//! has shown that again and again, and that the background gets wrong, is judged by that level.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::geometry::Grid;
use crate::model::picture::Luma;
use crate::model::plane::Image;
use crate::model::time::MediaTime;
use crate::ops::pixel::Whole;

/// In levels: the least swing of a tile that things pass, and the least change that is no noise.
const LEAST_SWING: f32 = 24.0;
const NOISE: f32 = 10.0;
/// Levels within this part of a tile's swing are alike.
const ALIKE: f32 = 1.0 / 6.0;
/// A tile's swing is forgotten over about this much change.
const MEMORY: Duration = Duration::from_secs(5);
/// A tile that keeps its level for this long is at rest.
const RESTING: Duration = Duration::from_millis(1_500);
/// The gaps after which a tile's ground is used, and after which that outlasts a rest.
const GAPS: [u32; 2] = [2, 8];
/// The background is set aside once it has been wrong in this share of about so many frames.
const WRONG: (f32, f32) = (0.15, 8.0);
/// After this many frames in a row, another ground is taken to be the light's doing.
const DOUBTS: u32 = 5;

#[derive(Default)]
pub struct Ground {
    tiles: Vec<Tile>,
    latest: MediaTime,
}

#[derive(Clone, Copy, Default)]
struct Tile {
    level: f32,
    /// The least and the most of late: of all its levels, and of those of the ground.
    range: [f32; 2],
    ground: [f32; 2],
    /// The level that it has kept, and since when.
    steady: (f32, MediaTime),
    /// How often the ground has shown between things.
    gaps: u32,
    is_covered: bool,
    doubts: u32,
    wrong_share: f32,
    overrules: bool,
}

impl Ground {
    /// `counts` has what the background takes for the foreground of `luma`, on `grid`.
    pub fn correct(&mut self, counts: &mut [u32], grid: Grid, luma: &Luma, now: MediaTime) {
        let levels = match luma {
            Luma::U8(image) => levels(image, grid),
            Luma::U16(image) => levels(image, grid),
        };
        if self.tiles.len() != levels.len() {
            let new = |&level: &f32| Tile { range: [level; 2], ..Tile::default() };
            self.tiles = levels.iter().map(new).collect();
        }
        let elapsed = now.since(std::mem::replace(&mut self.latest, now));
        let forgotten = elapsed.div_duration_f32(MEMORY).min(1.0);
        for (tile, level) in self.tiles.iter_mut().zip(levels) {
            tile.update(level, forgotten, now);
        }
        let (gaps, full) = (self.gaps(grid), grid.tile.pow(2));
        for ((tile, is_gap), count) in self.tiles.iter_mut().zip(gaps).zip(counts) {
            if let Some(is_covered) = tile.judge(is_gap, 2 * *count >= full, forgotten) {
                *count = full * u32::from(is_covered);
            }
        }
    }

    /// The tiles that things pass, and over which the calm ground beside them now runs on.
    fn gaps(&self, grid: Grid) -> Vec<bool> {
        let (columns, all) = (grid.columns() as usize, self.tiles.len());
        let beside = |at: usize| {
            let [left, right] = [!at.is_multiple_of(columns), at % columns + 1 < columns];
            let sides = [left.then(|| at - 1), right.then_some(at + 1), at.checked_sub(columns)];
            sides.into_iter().chain([Some(at + columns).filter(|&it| it < all)]).flatten()
        };
        let busy = (0..all).filter(|&at| self.tiles[at].swing() >= LEAST_SWING);
        let mut open = VecDeque::from_iter(busy.flat_map(|at| beside(at).map(move |it| (at, it))));
        let mut gaps = vec![false; all];
        while let Some((at, calm)) = open.pop_front() {
            if !gaps[at] && self.tiles[at].looks_like(&self.tiles[calm]) {
                gaps[at] = true;
                open.extend(beside(at).map(|next| (next, calm)));
            }
        }
        gaps
    }
}

impl Tile {
    fn update(&mut self, level: f32, forgotten: f32, now: MediaTime) {
        self.level = level;
        if (level - self.steady.0).abs() >= NOISE {
            self.steady = (level, now);
        }
        let is_resting = now.since(self.steady.1) >= RESTING;
        if is_resting && self.gaps < GAPS[1] {
            (self.gaps, self.wrong_share, self.overrules) = (0, 0.0, false);
        }
        widen(&mut self.range, level, if is_resting && self.overrules { 0.0 } else { forgotten });
    }

    fn swing(&self) -> f32 {
        self.range[1] - self.range[0]
    }

    fn looks_like(&self, calm: &Self) -> bool {
        self.swing() >= LEAST_SWING.max(2.0 * calm.swing())
            && (self.level - calm.level).abs() <= ALIKE * self.swing()
    }

    /// Whether something covers it, unless that is left to the background.
    fn judge(&mut self, is_gap: bool, is_foreground: bool, forgotten: f32) -> Option<bool> {
        let distance = |ground: [f32; 2]| (ground[0] - self.level).max(self.level - ground[1]);
        if is_gap {
            let is_known = self.gaps > 0 && distance(self.ground) <= 2.0 * ALIKE * self.swing();
            self.doubts = if is_known { 0 } else { self.doubts + 1 };
            if is_known {
                widen(&mut self.ground, self.level, forgotten);
                self.gaps += u32::from(std::mem::take(&mut self.is_covered));
            } else if self.gaps == 0 || self.doubts >= DOUBTS {
                (self.ground, self.gaps, self.is_covered) =
                    ([self.level; 2], self.gaps.max(1), false);
            }
        }
        if self.gaps == 0 {
            return None;
        }
        let distance = distance(self.ground);
        let is_far = distance > self.swing() / 2.0;
        let is_wrong = if is_foreground { is_gap } else { is_far };
        self.is_covered |= is_far;
        self.wrong_share += (f32::from(is_wrong) - self.wrong_share) / WRONG.1;
        self.overrules |= self.gaps >= GAPS[0] && self.wrong_share > WRONG.0;
        self.overrules.then_some(distance > NOISE.max(ALIKE * self.swing()))
    }
}

/// Makes `range` hold `level`, after it has shrunk towards that by the share `forgotten`.
fn widen(range: &mut [f32; 2], level: f32, forgotten: f32) {
    let [least, most] = range.map(|end| end + (level - end) * forgotten);
    *range = [least.min(level), most.max(level)];
}

/// The mean of each tile.
fn levels<T: Whole>(image: &Image<T>, grid: Grid) -> Vec<f32> {
    let (columns, side) = (grid.columns() as usize, grid.tile as usize);
    let mut sums = vec![0; grid.tiles()];
    for y in 0..image.size.height {
        let sums = &mut sums[y as usize / side * columns..];
        for (sum, pixels) in sums.iter_mut().zip(image.plane().row(y).chunks(side)) {
            *sum += pixels.iter().map(|pixel| pixel.widen()).sum::<u32>();
        }
    }
    let mean = |(tile, sum): (usize, u32)| sum as f32 / grid.rect(tile).size().area() as f32;
    sums.into_iter().enumerate().map(mean).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::geometry::Size;

    const GRID: Grid = Grid { size: Size::new(4, 12), tile: 4 };

    /// The middle one of three tiles gets these levels, and the background gives it this count.
    fn corrected(levels: &[u8], count: u32) -> Vec<u32> {
        let mut ground = Ground::default();
        let correct = |(frame, &level): (u64, &u8)| {
            let image = Image::from_fn(GRID.size, |_, y| if y / 4 == 1 { level } else { 70 });
            let (mut counts, now) = ([0, count, 0], MediaTime(Duration::from_millis(100 * frame)));
            ground.correct(&mut counts, GRID, &Luma::U8(image), now);
            counts[1]
        };
        (0..).zip(levels).map(correct).collect()
    }

    #[test]
    fn boxes_and_gaps_are_told_apart_by_a_background_that_sees_all_or_nothing() {
        for count in [0, 16] {
            let counts = corrected(&[200, 200, 70].repeat(5), count);
            assert_eq!(counts[9..], [16, 16, 0].repeat(2), "{count}");
        }
    }

    #[test]
    fn one_thing_that_passes_is_left_to_the_background() {
        assert_eq!(corrected(&[70, 200, 150, 200, 200], 7), [7; 5]);
    }
}
