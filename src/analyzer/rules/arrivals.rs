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

struct Visitor {
    number: u16,
    /// When it arrived, unless it is taken for one that was there before.
    arrived: Option<MediaTime>,
    seen: MediaTime,
    /// One of its tiles when it was last seen, and its pixels then.
    tile: u32,
    pixels: u32,
    has_travelled: bool,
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
        let known = self.0.len();
        for (tile, pixels, report) in tiles {
            let (number, has_travelled) = (report.number(), report.has_travelled());
            match self.0.iter_mut().find(|visitor| visitor.number == number) {
                Some(visitor) => {
                    visitor.pixels = pixels + if visitor.seen == now { visitor.pixels } else { 0 };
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
                }),
            }
        }

        let columns = input.grid.columns();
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
