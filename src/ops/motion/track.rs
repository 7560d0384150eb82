//! Follows a region from frame to frame, and decides whether it is an object.
//!
//! There is no list of tracks. Each block of a region keeps a copy of the region's track, and in
//! the next frame a region goes on from the best copy nearby. Lengths and areas are in cells, and
//! times in milliseconds.

use super::block::{GlobalStatistics, OLD, WARM_UP};
use super::ghost::Votes;
use super::rates::Rates;
use crate::model::geometry::Size;
use crate::model::motion::Verdict;

/// A move of this length is one step.
const STEP: i32 = 2;
/// A region has travelled after this many steps in one direction. A strong one needs one less.
const STEPS: i32 = 3;
/// How long a region must have lasted to have travelled: a strong one, and any other. Drops and
/// insects near a lamp are as large as a person, but gone sooner.
const STRONG_TRAVELS: i32 = 180;
const WEAK_TRAVELS: i32 = 600;
/// How long a region must have lasted to be an object where it is: a strong one, and a modest one.
const STRONG_STAYS: i32 = 450;
const MODEST_STAYS: i32 = 1_000;
/// A large region has this part of the picture as its solid area, and at least the second.
const LARGE: i32 = 800;
const LEAST_SOLID: i32 = 24;
/// The longest that a region must look like light to count as that, and the other way round.
const TO_LIGHT: i32 = 300;
const FROM_LIGHT: i32 = 600;
/// What appears by this age of a background was there as it was learned.
pub const FIRST_SIGHT: i32 = WARM_UP + 200;
/// Clutter in this many of the picture's 4x4 parts, in 256ths, is rain, snow or shake.
const WEATHER: i32 = 5 << 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Track {
    pub number: i32,
    pub is_object: bool,
    pub has_travelled: bool,
    /// It was left over from an object, so it is none just for staying.
    pub is_piece: bool,
    /// The time since it appeared.
    pub age: i32,
    /// Its greatest [`Region::mass`] of late, and ever.
    pub mass: i32,
    pub greatest: i32,
    /// The first and last column, then row, as its latest step ended.
    pub bounds: [[i32; 2]; 2],
    /// Its latest step, how many in a row went that way, and the time since.
    pub heading: [i32; 2],
    pub steps: i32,
    pub rested: i32,
    /// The time for which it has looked like light, less that for which it has not.
    pub light: i32,
}

/// What all regions of a frame are judged by.
pub struct Setting {
    /// The picture's columns and rows.
    pub extent: [i32; 2],
    pub global: GlobalStatistics,
    pub rates: Rates,
    pub in_weather: bool,
    /// The solid area of a large region.
    large: i32,
}

impl Setting {
    pub fn new(size: Size, global: GlobalStatistics, rates: Rates) -> Self {
        let extent = [size.width, size.height].map(|side| side.div_ceil(2) as i32);
        let large = (extent[0] * extent[1] / LARGE).max(LEAST_SOLID);
        Self { extent, global, rates, in_weather: global.clutter >= WEATHER, large }
    }
}

/// The sums over a region's blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub area: i32,
    /// The cells that lie inside a patch that is all brighter, darker or of another colour.
    pub solid: i32,
    /// Those of them in blocks that have many.
    pub core: i32,
    /// See [`Block::opacity`](super::block::Block::opacity).
    pub opacity: i32,
    /// The areas of the blocks that look so.
    pub relit: i32,
    pub shaded: i32,
    pub body: i32,
    /// The area of the blocks that have changed of late.
    pub restless: i32,
    pub bounds: [[i32; 2]; 2],
    pub votes: Votes,
}

impl Region {
    /// Whether it is too large and too solid for a drop, a flake or the digits of a clock.
    pub fn is_large(&self, setting: &Setting) -> bool {
        match setting.in_weather {
            true => self.core >= 2 * setting.large && 2 * self.core > self.area,
            false => self.solid >= setting.large,
        }
    }

    /// Its area, in which what is solid weighs most.
    fn mass(&self) -> i32 {
        self.solid + self.area / 4
    }

    fn is_huge(&self, setting: &Setting) -> bool {
        self.core >= 10 * setting.large && 2 * self.core > self.area
    }

    /// People are taller than they are wide, and shadows on the ground are not.
    pub fn is_upright(&self) -> bool {
        let [width, height] = self.bounds.map(|[first, last]| last - first + 1);
        2 * height > 3 * width
    }

    /// The area in which the ground still shows.
    pub fn ground(&self, setting: &Setting) -> i32 {
        // Anything is narrow as it comes in at the side.
        let is_whole = self.bounds[0][0] > 0 && self.bounds[0][1] < setting.extent[0] - 1;
        self.relit + if is_whole && self.is_upright() { 0 } else { self.shaded }
    }

    fn is_light(&self, track: &Track, setting: &Setting) -> bool {
        let (ground, has_little_body) = (self.ground(setting), self.body < 3 * setting.large);
        let shows_ground = 3 * ground > self.area && 8 * self.body < ground && has_little_body;
        // A pool of light lies mostly on plain ground, but hides no texture and came from nowhere.
        let is_brighter = self.opacity <= self.solid;
        let is_wide = self.is_huge(setting) && self.relit > 0 || track.light > 0;
        shows_ground || is_wide && is_brighter && self.body == 0 && track.steps < STEPS - 1
    }

    /// Whether it is the still, small rest of an object that has gone. The background there was
    /// guessed or half learned while it was hidden, so it is no clear ghost.
    pub fn is_remnant(&self, track: &Track) -> bool {
        self.restless == 0 && 2 * self.mass() < track.greatest && self.votes.leans_to_ghost()
    }

    /// Something huge that is passing has too little outline in the picture to judge by.
    pub fn has_ghost(&self, setting: &Setting) -> bool {
        self.votes.is_ghost() && 8 * self.restless < setting.extent[0] * setting.extent[1]
            || self.votes.lacks_outline() && self.restless == 0
    }

    /// The track that goes on from `before`, and the verdict. `is_fresh` says that `before` is of
    /// the last frame, and `number` is for a new track.
    pub fn follow(
        &self,
        before: Option<Track>,
        is_fresh: bool,
        number: i32,
        setting: &Setting,
    ) -> (Track, Verdict) {
        let Setting { global, rates, in_weather, .. } = setting;
        let (is_large, is_huge) = (self.is_large(setting), self.is_huge(setting));
        let is_strong = is_large && (4 * self.opacity >= 3 * self.solid || is_huge);
        let new = Track { number, mass: self.mass(), bounds: self.bounds, ..Track::default() };
        let mut track = match before {
            // A small piece counts while it is near its object, but a clock that somebody has
            // passed does not become one.
            Some(whole) if whole.is_object && !is_strong && 4 * self.mass() < whole.mass => {
                let verdict =
                    if is_fresh && !in_weather { Verdict::Object } else { Verdict::Clutter };
                return (
                    Track {
                        number: whole.number,
                        has_travelled: whole.has_travelled,
                        is_piece: true,
                        ..new
                    },
                    verdict,
                );
            }
            Some(track) => self.advance(track, setting),
            None => new,
        };
        let lit = if self.is_light(&track, setting) { rates.tick } else { -rates.tick };
        track.light = (track.light + lit).clamp(-TO_LIGHT, FROM_LIGHT);
        if track.light > 0 {
            return (Track { is_object: false, ..track }, Verdict::Light);
        }
        if *in_weather && self.core == 0 {
            return (Track { is_object: false, steps: 0, ..track }, Verdict::Clutter);
        }

        let travels = match is_strong {
            true => track.steps >= STEPS - 1 && track.age >= STRONG_TRAVELS,
            false => track.steps >= STEPS && track.age >= WEAK_TRAVELS,
        };
        // What is there as soon as a background is learned is most likely a fault of that.
        let is_later = global.age - track.age > FIRST_SIGHT || global.age == OLD;
        let is_earlier = track.age > global.age && self.is_upright();
        let may_stay = (is_later || is_earlier) && !in_weather || is_huge && global.age >= WARM_UP;
        let stays = match (is_strong, is_large) {
            (true, _) => track.age >= STRONG_STAYS,
            (_, true) => track.age >= WEAK_TRAVELS,
            _ => {
                !track.is_piece
                    && track.age >= MODEST_STAYS
                    && self.core >= (setting.large / 3).max(LEAST_SOLID)
            }
        };
        track.is_object |= global.upset == 0 && (travels || may_stay && stays);
        track.has_travelled |= travels && track.is_object;
        let verdict = match track.is_object {
            true if travels && is_strong && track.rested < STRONG_STAYS => Verdict::Travelling,
            true => Verdict::Object,
            false if may_stay && is_strong && global.upset == 0 => Verdict::Brief,
            false => Verdict::Clutter,
        };
        (track, verdict)
    }

    fn advance(&self, mut track: Track, setting: &Setting) -> Track {
        let Rates { tick, update, .. } = setting.rates;
        track.age = (track.age + tick).min(OLD);
        track.rested = (track.rested + tick).min(OLD);
        track.mass = self.mass().max(track.mass - track.mass / 16 * tick / 256 - update.min(1));
        track.greatest = track.greatest.max(track.mass);
        let [x, y] = [0, 1].map(|axis| self.shift(axis, track.bounds[axis], setting));
        if x.abs().max(y.abs()) >= STEP && self.restless > 0 {
            let goes_on = x * track.heading[0] + y * track.heading[1] > 0;
            // Nobody comes down the picture at four times their height a second.
            let is_fast = 250 * y > (self.bounds[1][1] - self.bounds[1][0] + 1) * track.rested;
            let falls =
                2 * y > x.abs() && (setting.in_weather || is_fast) && !self.is_large(setting);
            track.steps = if falls { 0 } else { (track.steps * i32::from(goes_on) + 1).min(STEPS) };
            (track.heading, track.bounds, track.rested) = ([x, y], self.bounds, 0);
        }
        track
    }

    /// How far both of its ends have moved the same way along an axis. An end at the picture's
    /// edge goes with the other, except while light may still be spreading from there.
    fn shift(&self, axis: usize, [old_first, old_last]: [i32; 2], setting: &Setting) -> i32 {
        let [first, last] = self.bounds[axis];
        let (low, high) = (first - old_first, last - old_last);
        let is_settled = setting.global.restarted == 0 || setting.global.age >= 2 * WARM_UP;
        match (first.min(old_first) == 0, last.max(old_last) == setting.extent[axis] - 1) {
            (true, false) if is_settled => high,
            (false, true) if is_settled => low,
            _ => low.min(high).max(0) + low.max(high).min(0),
        }
    }
}
