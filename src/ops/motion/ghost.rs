//! Tells a place that something has left from a thing that stands there.
//!
//! Both differ from the background and keep still. The outline of a thing is an edge in the
//! picture, and the outline of a ghost is an edge in the background. Light has no outline at all.

use super::appearance::members;
use super::block::{Memory, SIDE};
use super::cell::{self, FRACTION};
use super::chroma;
use super::walk::Frame;
use crate::ops::pixel::Whole;

/// Levels by which one edge must be stronger than the other to have a say.
const MARGIN: i32 = 6;
/// A gap of fewer cells is no outline, but a place where a thing happens to match the background.
const GAP: i32 = 5;
/// Fewer places than this decide nothing.
const FEWEST: i32 = 8;

/// What the places along an outline say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Votes {
    pub all: i32,
    /// Those where the picture has no strong edge.
    pub soft: i32,
    /// Those where the background has a far stronger edge, and where the picture has a stronger one.
    pub ghost: i32,
    pub thing: i32,
    /// Sums of levels: of the picture's edge, of its texture outside and inside, and of the
    /// background's texture inside.
    pub edge: i32,
    pub outside: i32,
    pub inside: i32,
    pub old_inside: i32,
}

impl Votes {
    pub fn is_ghost(self) -> bool {
        let Self { all, ghost, thing, edge, outside, inside, old_inside, .. } = self;
        // Otherwise one thing has taken the place of another.
        let runs_on = edge <= 2 * outside + 3 * MARGIN * all;
        // Something plain has no edges worth the name on rough ground, but the ground is back.
        let was_plain =
            outside > 3 * old_inside + 8 * all && 2 * inside > outside && 2 * outside > inside;
        runs_on && (ghost >= FEWEST && ghost > 3 * thing || all >= 6 * FEWEST && was_plain)
    }

    pub fn leans_to_ghost(self) -> bool {
        self.ghost >= FEWEST && self.ghost > self.thing
    }

    pub fn lacks_outline(self) -> bool {
        self.soft >= FEWEST && 16 * self.thing < self.soft
    }
}

impl Memory {
    /// Compares each foreground cell of a block with the background two cells away. Returns the
    /// cells that are unlike every place where the picture runs on across the outline.
    pub fn vote<T: Whole>(&self, frame: &Frame<T>, block: usize, votes: &mut Votes) -> u64 {
        let (width, height) =
            (frame.luma.size.width.div_ceil(2), frame.luma.size.height.div_ceil(2));
        let is_clear = |(x, y): (u32, u32)| {
            x < width && y < height && {
                let (block, at) = self.locate(x, y);
                self.blocks[block].foreground >> at & 1 == 0
            }
        };
        let (left, top) = (block % self.columns * SIDE, block / self.columns * SIDE);
        let place = |at: usize| ((left + at % SIDE) as u32, (top + at / SIDE) as u32);
        let (foreground, margin) = (self.blocks[block].foreground, MARGIN * self.global.level);
        let (mut least, mut most) = (i32::MAX, -1);
        for (x, y) in members(foreground).map(place) {
            for (dx, dy) in [(-1, 0), (1, 0), (0, -1), (0, 1)] {
                let away =
                    |by: i32| (x.wrapping_add_signed(by * dx), y.wrapping_add_signed(by * dy));
                let (far_x, far_y) = away(2);
                if !((1..=GAP).map(away).all(is_clear)
                    && cell::is_watched(frame.watched, far_x, far_y))
                {
                    continue;
                }
                // In the picture, and in the background.
                let between = |first: i32, second: i32| {
                    let [first, second] = [first, second].map(|by| {
                        let (x, y) = away(by);
                        self.colours(
                            frame,
                            (x as i32).clamp(0, width as i32 - 1) as u32,
                            (y as i32).clamp(0, height as i32 - 1) as u32,
                        )
                    });
                    [0, 1].map(|when| distance(first[when], second[when]))
                };
                let ([now, then], [outside, _], [inside, old_inside]) =
                    (between(0, 2), between(2, GAP), between(-1, -4));
                let levels = |distance: i32| (distance / self.global.level).min(255);
                let is_edge = now > then + margin;
                votes.all += 1;
                votes.soft += i32::from(now <= 5 * margin);
                votes.ghost += i32::from(then > 2 * now + margin);
                votes.thing += i32::from(is_edge);
                votes.edge += levels(now);
                votes.outside += levels(outside);
                votes.inside += levels(inside);
                votes.old_inside += levels(old_inside);
                if !is_edge {
                    let value = cell::read(frame.luma, far_x, far_y);
                    (least, most) = (least.min(value - margin), most.max(value + margin));
                }
            }
        }
        let is_unlike = |&at: &usize| {
            let (x, y) = place(at);
            !(least..=most).contains(&cell::read(frame.luma, x, y))
        };
        members(foreground).filter(is_unlike).map(|at| 1 << at).sum()
    }

    /// Luma, Cb and Cr of a cell: in the picture, and in the background.
    fn colours<T: Whole>(&self, frame: &Frame<T>, x: u32, y: u32) -> [[i32; 3]; 2] {
        let (block, at) = self.locate(x, y);
        let cells = &self.cells[block];
        let [cb, cr] = frame.chroma.as_ref().map_or([0; 2], |planes| chroma::read(planes, x, y));
        let [old_cb, old_cr] =
            [0, 1].map(|plane| cells.chroma.mean[plane][chroma::sample_of(at)] >> FRACTION);
        let mean = cell::relit::<T>(cells.mean[at] >> FRACTION, self.global.gain);
        [[cell::read(frame.luma, x, y), cb, cr], [mean, old_cb, old_cr]]
    }
}

fn distance(a: [i32; 3], b: [i32; 3]) -> i32 {
    (0..3).map(|plane| (a[plane] - b[plane]).abs()).sum()
}
