//! Joins the blocks that differ from the background into regions, and gives each block its verdict.

use std::iter::successors;
use std::mem::replace;

use super::appearance::Look;
use super::block::{Block, FIRST_COLUMN, Memory, SIDE, STILL, WARM_UP};
use super::cell::FRACTION;
use super::rates::Rates;
use super::track::{FIRST_SIGHT, Region, Setting, Track};
use super::walk::Frame;
use crate::model::motion::{BlockReport, Verdict};
use crate::ops::pixel::Whole;

/// Left, right, up and down, and the two columns or rows of cells on that side of a block.
const SIDES: [(isize, isize, u64); 4] = [
    (-1, 0, FIRST_COLUMN * 0x03),
    (1, 0, FIRST_COLUMN * 0xc0),
    (0, -1, 0xffff),
    (0, 1, 0xffff << 48),
];
/// Solid cells that put a block in its region's core.
const DENSE: i32 = 16;
/// Milliseconds for which a block keeps the track of an object that it has lost.
const KEPT: i32 = 500;
/// With more milliseconds between frames, even small things are looked for two blocks away.
const SLOW: i32 = 250;
/// Milliseconds after which a block that never keeps still may be a ghost too.
const RESTLESS: i32 = 4_000;
/// Clutter is learned once it has lasted this many milliseconds.
const CLUTTER_LASTS: i32 = 3_000;
/// A shadow on the ground is no taller than this many cells.
const TALLEST_SHADOW: i32 = 20;
/// The numbers of objects go round from 1 to this.
const NUMBERS: i32 = 4_095;

/// Why a region would go on from a track. The first field matters most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_object: bool,
    /// It is of the last frame.
    is_fresh: bool,
    nearness: isize,
    age: i32,
}

impl Block {
    fn may_be_ghost(&self) -> bool {
        self.still >= STILL || self.occupied >= RESTLESS
    }

    /// The first and last column, then row, of its foreground.
    fn bounds(&self) -> [[i32; 2]; 2] {
        let columns = self.foreground.to_le_bytes().iter().fold(0, |set, line| set | line);
        let rows = [self.foreground.trailing_zeros() / 8, self.foreground.ilog2() / 8];
        [[columns.trailing_zeros(), columns.ilog2()], rows].map(|ends| ends.map(|end| end as i32))
    }
}

impl Memory {
    pub fn judge_regions<T: Whole>(&mut self, frame: &Frame<T>, rates: &Rates) {
        let setting = Setting::new(frame.luma.size, self.global, *rates);
        let groups = self.groups();
        let mut cluttered = 0u32;
        let mut followed = Vec::with_capacity(groups.len());
        for group in &groups {
            let region = self.sum(frame, group, rates);
            let reach = if region.is_large(&setting) || rates.elapsed > SLOW { 2 } else { 1 };
            let best = group.iter().filter_map(|&block| self.best_track(block, reach, rates)).max();
            let before = best.map(|(_, block)| self.tracks[block]);
            let is_fresh = best.is_some_and(|(rank, _)| rank.is_fresh);
            let number = (self.global.frames * 31 + group[0] as i32) % NUMBERS + 1;
            let (track, verdict) = region.follow(before, is_fresh, number, &setting);
            let [x, y] = [0, 1]
                .map(|axis| 2 * region.bounds[axis].iter().sum::<i32>() / setting.extent[axis]);
            cluttered |= u32::from(verdict == Verdict::Clutter) << (4 * y + x);
            followed.push((region, track, verdict));
        }
        for (group, (region, track, verdict)) in groups.iter().zip(followed) {
            group.iter().for_each(|&index| self.judge(index, &region, track, verdict, &setting));
        }
        let rise = cluttered.count_ones() as i32 * 256 - self.global.clutter;
        self.global.clutter +=
            (rise * if rise > 0 { rates.recent } else { rates.lasting }) >> FRACTION;
    }

    /// Hands a region's track and verdict down to one of its blocks.
    fn judge(
        &mut self,
        index: usize,
        region: &Region,
        track: Track,
        verdict: Verdict,
        setting: &Setting,
    ) {
        let is_shadow = verdict.counts() && region.body > 0 && self.is_shadow(index);
        let (block, global) = (&mut self.blocks[index], &setting.global);
        // It has differed ever since the first background, so something passed while that was learned.
        let is_residue = global.restarted == 0
            && global.age < 10 * WARM_UP
            && track.age + FIRST_SIGHT >= global.age
            && region.restless == 0
            && block.still >= STILL
            && block.occupied + FIRST_SIGHT >= global.age
            || region.is_remnant(&track);
        if !track.has_travelled || is_residue {
            // Nobody has come here, so there is nobody to spare.
            block.unlike = 0;
        }
        let is_ghost =
            region.has_ghost(setting) && block.may_be_ghost() && block.unlike != block.foreground;
        let is_lit = block.look < Look::Unknown
            && block.still >= STILL
            && 2 * region.ground(setting) > region.area;
        block.verdict = match verdict {
            _ if is_residue => Verdict::Ghost,
            Verdict::Light => verdict,
            _ if is_ghost => Verdict::Ghost,
            _ if is_lit => Verdict::Light,
            _ if is_shadow => Verdict::Shadow,
            _ => verdict,
        };
        block.is_learned = match block.verdict {
            Verdict::Light => block.still >= 2 * STILL,
            Verdict::Clutter => {
                track.age >= CLUTTER_LASTS || setting.in_weather && region.core == 0
            }
            _ => false,
        };
        block.has_arrived = track.is_object
            || block.verdict.counts() && (track.steps > 0 || track.age > 0 && region.is_upright());
        block.lost = 0;
        self.tracks[index] = track;
        self.reports[index] = BlockReport::new(block.verdict, track.has_travelled, track.number);
    }

    /// The blocks of each region, the lowest first. Blocks are joined where both have foreground
    /// near the side that they share.
    fn groups(&self) -> Vec<Vec<usize>> {
        let (mut groups, mut joined) = (Vec::new(), Vec::new());
        let touches =
            |block: usize, side: usize| self.blocks[block].foreground & SIDES[side].2 != 0;
        for first in (0..self.blocks.len()).filter(|&index| self.blocks[index].foreground != 0) {
            joined.resize(self.blocks.len(), false);
            if replace(&mut joined[first], true) {
                continue;
            }
            let (mut group, mut next) = (vec![first], 0);
            while let Some(&index) = group.get(next) {
                next += 1;
                for (side, (dx, dy, _)) in SIDES.into_iter().enumerate() {
                    group.extend(self.beside(index, dx, dy).filter(|&other| {
                        touches(index, side)
                            && touches(other, side ^ 1)
                            && !replace(&mut joined[other], true)
                    }));
                }
            }
            groups.push(group);
        }
        groups
    }

    fn beside(&self, index: usize, dx: isize, dy: isize) -> Option<usize> {
        let column =
            (index % self.columns).checked_add_signed(dx).filter(|&it| it < self.columns)?;
        let row = (index / self.columns).checked_add_signed(dy)?;
        Some(row * self.columns + column).filter(|&it| it < self.blocks.len())
    }

    fn sum<T: Whole>(&mut self, frame: &Frame<T>, group: &[usize], rates: &Rates) -> Region {
        let mut region = Region { bounds: [[i32::MAX, -1]; 2], ..Region::default() };
        for &index in group {
            let block = self.blocks[index];
            let area = block.foreground.count_ones() as i32;
            region.area += area;
            region.solid += block.solid;
            region.core += block.solid * i32::from(block.solid >= DENSE);
            region.opacity += block.opacity;
            region.relit += area * i32::from(block.look == Look::Relit);
            region.shaded += area * i32::from(block.look == Look::Shaded);
            region.body += area * i32::from(block.look == Look::Body);
            region.restless += area * i32::from(!block.may_be_ghost());
            let corner = [index % self.columns, index / self.columns].map(|it| (it * SIDE) as i32);
            for (axis, [first, last]) in block.bounds().into_iter().enumerate() {
                let ends = &mut region.bounds[axis];
                *ends = [ends[0].min(corner[axis] + first), ends[1].max(corner[axis] + last)];
            }
            if rates.update > 0 && block.may_be_ghost() {
                self.blocks[index].unlike = self.vote(frame, index, &mut region.votes);
            }
        }
        region
    }

    /// The best track within `reach` blocks: its rank and its block. Of objects the youngest wins,
    /// so that somebody who walks up to a parked car stays a newcomer.
    fn best_track(&self, index: usize, reach: isize, rates: &Rates) -> Option<(Rank, usize)> {
        let around = (-reach..=reach).flat_map(|dy| (-reach..=reach).map(move |dx| (dx, dy)));
        let ranks = around.filter_map(|(dx, dy)| {
            let other = self.beside(index, dx, dy)?;
            let (lost, Track { is_object, age, .. }) =
                (self.blocks[other].lost, self.tracks[other]);
            let (is_fresh, nearness) = (lost <= rates.tick, 2 - dx.abs().max(dy.abs()));
            let rank = match is_object {
                true if lost <= KEPT => {
                    Rank { is_object, is_fresh, nearness: nearness.min(1), age: -age }
                }
                false if is_fresh => Rank { is_object, is_fresh, nearness, age },
                _ => return None,
            };
            Some((rank, other))
        });
        ranks.max()
    }

    /// Things stand upright and shadows lie beside them, so a low, dark patch with nothing else
    /// above or below it is a shadow.
    fn is_shadow(&self, index: usize) -> bool {
        let column = |dy: isize| {
            let blocks = successors(Some(index), move |&block| self.beside(block, 0, dy));
            blocks
                .map(|block| &self.blocks[block])
                .take_while(|block| block.foreground != 0)
                .take(4)
        };
        let (mut height, mut is_dark) = (0, false);
        for block in column(-1).chain(column(1).skip(1)) {
            if block.look == Look::Body {
                return false;
            }
            let [_, [first, last]] = block.bounds();
            is_dark |= block.look != Look::Unknown;
            height += last - first + 1;
        }
        is_dark && height <= TALLEST_SHADOW
    }
}
