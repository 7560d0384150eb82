//! Notices that something new has come into a motion rule's zone, beside what was there already.

use std::time::Duration;

use super::kind::Input;
use crate::model::motion::BlockReport;
use crate::model::time::MediaTime;

/// An object that has been gone for this long is forgotten.
const MEMORY: Duration = Duration::from_secs(30);
/// Something that turns up within this part of the picture's width from where another vanished is
/// taken for the same, back from behind a tree.
const NEAR: u32 = 4;
/// An object whose tiles have had the same extent for this long is at rest.
const RESTING: Duration = Duration::from_millis(1_500);
/// Somebody has come out of an object at rest when it reaches this many pixels further.
const CLEAR_OF_IT: u32 = 32;

/// The first and last column of tiles, then row.
type Extent = [[u32; 2]; 2];

struct Visitor {
    number: u16,
    /// When it arrived, unless it is taken for one that was there before.
    arrived: Option<MediaTime>,
    seen: MediaTime,
    /// One of its tiles when it was last seen, and its pixels then.
    tile: u32,
    pixels: u32,
    has_travelled: bool,
    extent: Extent,
    /// Its extent in the frame before, and since when it has had that.
    steady: (Extent, MediaTime),
    /// Where it came to rest, for as long as it covers that.
    rest: Option<Extent>,
}

impl Visitor {
    /// A driver who steps out of a car is joined to it, and so shares its number.
    fn note_departure(&mut self, now: MediaTime, tile: u32) {
        // It must grow in steps. One jump is light that has come to count.
        let grows_on = self.extent != self.steady.0 && Some(self.steady.0) != self.rest;
        if self.extent != self.steady.0 {
            self.steady = (self.extent, now);
        } else if now.since(self.steady.1) >= RESTING {
            self.rest = Some(self.extent);
        }
        let Some(rest) = self.rest else { return };
        let growth = |axis: usize| {
            let ([first, last], [old_first, old_last]) = (self.extent[axis], rest[axis]);
            [old_first as i32 - first as i32, last as i32 - old_last as i32]
        };
        let growth = [growth(0), growth(1)];
        if growth.as_flattened().iter().any(|&tiles| tiles < 0) {
            self.rest = None;
        } else if grows_on
            && growth.as_flattened().iter().any(|&tiles| tiles as u32 * tile >= CLEAR_OF_IT)
        {
            (self.arrived, self.rest) = (Some(now), None);
        }
    }
}

#[derive(Default)]
pub struct Arrivals(Vec<Visitor>);

impl Arrivals {
    /// Takes each active tile with its count. Of the visitors that have travelled and pass the
    /// limit by themselves, returns when the latest arrived.
    pub fn latest(
        &mut self,
        input: &Input,
        tiles: impl Iterator<Item = (u32, u32, BlockReport)>,
    ) -> Option<MediaTime> {
        let now = input.pts;
        self.0.retain(|visitor| now.since(visitor.seen) < MEMORY);
        let (known, columns) = (self.0.len(), input.grid.columns());
        let mut found = None;
        for (tile, pixels, report) in tiles {
            let (number, has_travelled) = (report.number(), report.has_travelled());
            let extent = [[tile % columns; 2], [tile / columns; 2]];
            // Most tiles are of the same object as the one before, and most others of a recent one.
            let is_own = |at: &usize| self.0[*at].number == number;
            found = found.filter(is_own).or_else(|| (0..self.0.len()).rfind(is_own));
            match found.map(|at| &mut self.0[at]) {
                Some(visitor) => {
                    if visitor.seen != now {
                        (visitor.pixels, visitor.extent) = (0, extent);
                    }
                    visitor.pixels += pixels;
                    for ([first, last], [place, _]) in visitor.extent.iter_mut().zip(extent) {
                        (*first, *last) = (place.min(*first), place.max(*last));
                    }
                    visitor.has_travelled |= has_travelled;
                    (visitor.seen, visitor.tile) = (now, tile);
                }
                None => self.0.push(Visitor {
                    number,
                    arrived: Some(now),
                    seen: now,
                    tile,
                    pixels,
                    has_travelled,
                    extent,
                    steady: (extent, now),
                    rest: None,
                }),
            }
        }

        for visitor in self.0.iter_mut().filter(|visitor| visitor.seen == now) {
            visitor.note_departure(now, input.grid.tile);
        }

        let is_near = |a: u32, b: u32| {
            NEAR * (a % columns).abs_diff(b % columns).max((a / columns).abs_diff(b / columns))
                <= columns
        };
        let (before, new) = self.0.split_at_mut(known);
        let has_company = before.iter().any(|visitor| visitor.seen == now);
        let last = before.iter().max_by_key(|visitor| visitor.seen).filter(|_| !has_company);
        for visitor in
            new.iter_mut().filter(|it| last.is_some_and(|last| is_near(last.tile, it.tile)))
        {
            visitor.arrived = None;
        }
        let counts = |visitor: &&Visitor| {
            let share = f64::from(visitor.pixels) / input.pixels as f64;
            visitor.seen == now && visitor.has_travelled && input.limit.excess(share) > 0.0
        };
        self.0.iter().filter(counts).filter_map(|visitor| visitor.arrived).max()
    }
}
