//! One thing that is followed: whether it has moved, whether it stands, and when it is gone.

use std::sync::Arc;

use super::kalman::Kalman;
use super::{DOUBLE, Look};
use crate::analyzer::objects::bounds::{Bounds, both};
use crate::analyzer::objects::detector::{Appearance, Detection};
use crate::model::geometry::Size;
use crate::model::motion::BackgroundSettings;
use crate::model::time::MediaTime;

const TRAIL_POINTS: usize = 100;
/// Scores: one that starts a target, one that it needs to get a number, and one that is sure.
pub const STRONG: f32 = 0.4;
const CONVINCING: f32 = 0.5;
const SURE: f32 = 0.6;
/// After so many detections its size and its speed are known.
const ESTABLISHED: u32 = 5;
/// How unknown the speed of a new thing is, in its sizes a second.
const FIRST_SPEED: f32 = 2.5;
/// In its sizes, how far a new thing must go to have moved, and one that is known to be still.
const MOVED: [f32; 2] = [0.25, 0.4];
/// How far one must go that was seen while the whole picture may have moved.
const MOVED_IN_SWAY: f32 = 1.0;
/// What a pairing may cost. The unit is that of a negative log-likelihood.
const GATE: f32 = 11.0;
/// One unit is this many levels of difference in colour.
const LEVELS_PER_UNIT: f32 = 8.0;
/// Boxes that overlap by more are in the same place.
const SAME_PLACE: f32 = 0.5;
/// For how many seconds a moving thing is still shown when it is missed: where there is
/// foreground that may hide it, and elsewhere.
const COASTING: [f32; 2] = [1.2, 0.1];
/// For how many it is kept: with a number, and without.
const LIFE: [f32; 2] = [4.0, 0.5];
/// A box with this share of foreground holds something that is not part of the background.
const FILLED: f32 = 0.12;
/// A missed thing was hardly moving if the box that it was carried to overlaps its last by this.
const HALTED: f32 = 0.3;
/// Staying within this much of its size for this many seconds, a thing stands.
const RESTING_SHIFT: f32 = 0.15;
const RESTING_SECONDS: f32 = 2.0;
/// A standing thing is disturbed when this share of its tiles change.
const DISTURBED: f32 = 0.3;
/// How many seconds a standing thing is kept without being found: if its place has emptied, if
/// its place was disturbed, and if nothing has happened there.
const PATIENCE: [f32; 3] = [1.5, 60.0, 1800.0];

pub fn seconds(now: MediaTime, earlier: MediaTime) -> f32 {
    now.since(earlier).as_secs_f32()
}

pub struct Target {
    /// Given once it has moved. Until then nobody hears of it.
    pub number: Option<u64>,
    /// The sum of its scores for each class.
    pub votes: Vec<(usize, f32)>,
    pub score: f32,
    best_score: f32,
    hits: u32,
    /// As of `seen`.
    filter: Kalman,
    pub seen: MediaTime,
    born: MediaTime,
    /// What was found at the last look, if anything was.
    pub detected: Option<Bounds>,
    appearance: Appearance,
    /// Where it first appeared, or last stood.
    origin: Bounds,
    /// Where it has stayed, and since when.
    rest: (Bounds, MediaTime),
    pub standing: Option<Standing>,
    /// The first look that should have found it and did not, and how many such there were.
    missed: Option<(MediaTime, u32)>,
    /// Whether its box held foreground when it was last found, and at the last look.
    was_filled: bool,
    is_filled: bool,
    /// It first appeared beside a track of its kind, and has been foreground ever since.
    pub has_split_off: bool,
    may_have_swayed: bool,
    pub trail: Arc<[[f64; 2]]>,
    pub steps: usize,
}

#[derive(Clone, Copy)]
pub struct Standing {
    /// Follows the detections slowly.
    bounds: Bounds,
    /// How many looks in a row have found it away from there.
    away: u32,
    /// When its tiles first changed without its being found.
    disturbed: Option<MediaTime>,
    /// When it was last looked for.
    pub checked: MediaTime,
}

impl Target {
    pub fn new(found: &Detection, look: &Look) -> Self {
        let is_filled = look.foreground.share(found.bounds) >= FILLED;
        let mut target = Self {
            number: None,
            votes: vec![(found.class, found.score)],
            score: found.score,
            best_score: found.score,
            hits: 1,
            filter: Kalman::new(found.bounds, FIRST_SPEED),
            seen: look.now,
            born: look.now,
            detected: Some(found.bounds),
            appearance: found.appearance,
            origin: found.bounds,
            rest: (found.bounds, look.now),
            standing: None,
            missed: None,
            was_filled: is_filled,
            is_filled,
            has_split_off: false,
            may_have_swayed: look.may_sway,
            trail: Arc::new([found.bounds.foot(look.foreground.frame())]),
            steps: 1,
        };
        if !is_filled {
            target.stand(look.now);
        }
        target
    }

    fn stand(&mut self, now: MediaTime) {
        let bounds = self.filter.bounds();
        self.standing = Some(Standing { bounds, away: 0, disturbed: None, checked: now });
        (self.origin, self.filter) = (bounds, Kalman::new(bounds, 1.0));
        if self.number.is_none() {
            // What it crossed while its box only trembled must not count later.
            (self.trail, self.steps) = (self.trail[self.trail.len() - 1..].into(), 1);
        }
    }

    fn predicted(&self, now: MediaTime) -> Kalman {
        let longest = if self.standing.is_some() { 0.25 } else { 2.0 };
        self.filter.predicted(seconds(now, self.seen).min(longest))
    }

    pub fn bounds(&self, now: MediaTime) -> Bounds {
        self.standing.map_or_else(|| self.predicted(now).bounds(), |it| it.bounds)
    }

    /// How badly `found` fits. It is worth pairing them if this is negative.
    pub fn cost(&self, found: &Detection, look: &Look, is_same_group: bool) -> f32 {
        let predicted = self.predicted(look.now);
        let expected = predicted.bounds().intersection(Bounds::whole(look.foreground.frame()));
        let overlap = expected.overlap(found.bounds);
        let is_weak = found.score < STRONG;
        let is_asleep = self.standing.is_some() && seconds(look.now, self.seen) > 1.0;
        if (is_weak || !is_same_group || is_asleep) && overlap < 0.4 {
            return 0.0;
        }
        let ratios = both(|axis| (found.bounds.size()[axis] / expected.size()[axis].max(1.0)).ln());
        let resized = 2.0 * ratios[0].abs() + 4.0 * ratios[1].abs();
        let unlike = difference(&self.appearance, &found.appearance) / LEVELS_PER_UNIT;
        let mut cost = predicted.surprise(found.bounds) + resized + unlike.min(5.0) - GATE;
        // Whatever else differs, as under headlights, a box in the same place is the same thing.
        if overlap > SAME_PLACE {
            cost = cost.min(-overlap);
        }
        let is_background = look.foreground.share(found.bounds) < FILLED / 2.0;
        let doubts = [
            (self.standing.is_none() && self.was_filled && is_background, 4.0),
            (self.number.is_none(), 2.0),
            (!is_same_group, 2.0),
            (is_weak, 2.0),
        ];
        // Doubts make it yield to others, and do not undo a close fit.
        let doubted = cost + doubts.iter().filter(|it| it.0).map(|it| it.1).sum::<f32>();
        if cost < 0.0 && overlap > SAME_PLACE { doubted.min(cost / 10.0) } else { doubted }
    }

    pub fn hit(&mut self, found: &Detection, look: &Look, is_crowded: bool) {
        let (now, frame) = (look.now, look.foreground.frame());
        self.filter = self.predicted(now);
        let doubt = if found.score < STRONG || is_crowded { 1.6 } else { 1.0 };
        self.filter.update(self.completed(found.bounds), doubt);
        match self.votes.iter_mut().find(|(class, _)| *class == found.class) {
            Some((_, sum)) => *sum += found.score,
            None => self.votes.push((found.class, found.score)),
        }
        if !is_crowded {
            for (known, level) in self.appearance.iter_mut().zip(found.appearance) {
                *known += (level - *known) * 0.2;
            }
        }
        self.is_filled = look.foreground.share(found.bounds) >= FILLED;
        self.may_have_swayed |= look.may_sway;
        self.has_split_off &= look.foreground.share(found.bounds) >= 1.5 * FILLED;
        (self.score, self.best_score) = (found.score, self.best_score.max(found.score));
        (self.seen, self.detected, self.missed) = (now, Some(found.bounds), None);
        (self.hits, self.was_filled) = (self.hits.saturating_add(1), self.is_filled);

        // It may be the camera that has moved.
        if look.foreground.is_restarting && self.number.is_none() {
            self.filter = Kalman::new(found.bounds, 1.0);
            return self.stand(now);
        }
        if let Some(standing) = &mut self.standing {
            (standing.checked, standing.disturbed) = (now, None);
            // What has never moved needs better proof than what has stopped.
            let far = if self.number.is_some() { 1.5 * RESTING_SHIFT } else { MOVED[1] };
            let is_away = movement(found.bounds, self.origin, frame) >= far;
            standing.away = if is_away && self.is_filled { standing.away + 1 } else { 0 };
            standing.bounds = standing.bounds.towards(found.bounds, 0.3);
            if standing.away < 2 {
                return;
            }
            (self.standing, self.rest) = (None, (found.bounds, now));
        }
        let bounds = self.filter.bounds();
        let kept = &self.trail[self.trail.len().saturating_sub(TRAIL_POINTS - 1)..];
        self.trail = kept.iter().copied().chain([bounds.foot(frame)]).collect();
        self.steps += 1;
        if movement(bounds, self.rest.0, frame) >= RESTING_SHIFT {
            self.rest = (bounds, now);
        } else if seconds(now, self.rest.1) >= RESTING_SECONDS {
            self.stand(now);
        }
    }

    /// A box that is suddenly much smaller shows a part of the thing, with one edge in its place.
    fn completed(&self, found: Bounds) -> Bounds {
        let (expected, mut whole) = (self.filter.bounds(), found);
        let is_cut = |&axis: &usize| {
            self.hits >= ESTABLISHED && found.size()[axis] < 0.6 * expected.size()[axis]
        };
        for axis in (0..2).filter(is_cut) {
            let hidden = 0.8 * (expected.size()[axis] - found.size()[axis]);
            match found.centre()[axis] < expected.centre()[axis] {
                true => whole.high[axis] += hidden,
                false => whole.low[axis] -= hidden,
            }
        }
        whole
    }

    /// How badly this new thing fits as the return of one that is `lost`. `None` if it cannot be.
    pub fn cost_as(&self, lost: &Self, now: MediaTime) -> Option<f32> {
        let has_gone = lost.standing.is_none() || lost.was_filled && !lost.is_filled;
        let (since, _) = lost.missed.filter(|_| lost.number.is_some() && has_gone)?;
        let (last, found) = (lost.filter.bounds(), self.filter.bounds());
        let [across, down] = both(|axis| self.origin.centre()[axis] - last.centre()[axis]);
        let reach = (0.7 + seconds(self.born, since)) * last.scale();
        let cost = across.hypot(down) / reach
            + 1.5 * (found.size()[1] / last.size()[1]).ln().abs()
            + difference(&self.appearance, &lost.appearance) / 50.0;
        // Two that were seen side by side for long are two.
        let is_later = seconds(lost.seen, self.born) < 0.5 && now > lost.seen;
        (is_later && cost < 2.0).then_some(cost)
    }

    /// Whether `other` has so far followed only the upper part of this thing.
    pub fn is_whole_of(&self, other: &Self, now: MediaTime) -> bool {
        let (whole, part) = (self.bounds(now), other.bounds(now));
        let [width, height] = both(|axis| part.size()[axis] / whole.size()[axis]);
        part.share_in(whole) > DOUBLE
            && width > 0.7
            && height < 0.7
            && (part.low[1] - whole.low[1]).abs() < 0.1 * whole.size()[1]
    }

    /// Takes over the number and the past of `lost`.
    pub fn succeed(&mut self, lost: Self) {
        let new = self.trail.len().min(TRAIL_POINTS / 2);
        let old = &lost.trail[lost.trail.len().saturating_sub(TRAIL_POINTS - new)..];
        self.trail = [old, &self.trail[self.trail.len() - new..]].concat().into();
        (self.number, self.steps, self.votes) = (lost.number, lost.steps + new, lost.votes);
    }

    pub fn miss(&mut self, look: &Look) {
        let (now, bounds) = (look.now, self.bounds(look.now));
        let inside = bounds.intersection(Bounds::whole(look.foreground.frame()));
        (self.detected, self.is_filled) = (None, look.foreground.share(bounds) >= FILLED);
        // A new background has no foreground, which does not mean that the thing has left.
        self.was_filled &= !look.foreground.is_restarting;
        let was_looked_for = look.regions.iter().any(|&it| inside.share_in(it.into()) > 0.9);
        if was_looked_for || self.standing.is_none() {
            self.missed = Some(self.missed.map_or((now, 1), |(since, looks)| (since, looks + 1)));
        }
        // One who sits down or stops behind a post is lost by the model, but not by the tiles.
        let last = self.filter.bounds();
        let has_halted = self.standing.is_none()
            && self.number.is_some()
            && self.absence(now) >= COASTING[0]
            && bounds.overlap(last) > HALTED
            && look.foreground.share(last) >= FILLED;
        if has_halted {
            self.rest = (last, now);
            self.stand(now);
            self.standing.iter_mut().for_each(|standing| standing.disturbed = Some(now));
        }
        if let Some(standing) = &mut self.standing {
            (standing.away, self.filter) = (0, Kalman::new(standing.bounds, 1.0));
            if was_looked_for {
                standing.checked = now;
            }
            if look.foreground.change_in(bounds, look.earlier) >= DISTURBED {
                standing.disturbed.get_or_insert(now);
            }
        }
    }

    /// Whether it has shown that it is a thing that moves.
    pub fn has_moved(&self, frame: Size) -> bool {
        // It came with the other, and may have stopped before it could be told from it.
        if self.has_split_off
            && !self.may_have_swayed
            && self.detected.is_some()
            && self.hits > ESTABLISHED
        {
            return self.best_score >= SURE;
        }
        let Some(found) = self.detected.filter(|_| self.standing.is_none() && self.is_filled)
        else {
            return false;
        };
        // Two boxes that are far apart, or weak, may be two things.
        let is_plain = self.best_score >= SURE && found.overlap(self.origin) > 0.1;
        self.hits >= if is_plain { 2 } else { 3 }
            && self.best_score >= CONVINCING
            && movement(found, self.origin, frame)
                >= if self.may_have_swayed { MOVED_IN_SWAY } else { MOVED[0] }
    }

    /// Whether the next look should show it, whatever its tiles say.
    pub fn is_active(&self, now: MediaTime) -> bool {
        let is_recent = |since| seconds(now, since) < RESTING_SECONDS;
        self.standing
            .is_none_or(|it| it.away > 0 || self.number.and(it.disturbed).is_some_and(is_recent))
    }

    /// For how many seconds it has been missed.
    fn absence(&self, now: MediaTime) -> f32 {
        self.missed.map_or(0.0, |(since, _)| seconds(now, since))
    }

    /// Behind another thing it is carried on for longer than where nothing is to be seen.
    pub fn is_visible(&self, now: MediaTime) -> bool {
        let is_established = self.is_filled && self.hits >= ESTABLISHED;
        self.standing.is_some()
            || self.missed.is_none()
            || self.absence(now) < if is_established { COASTING[0] } else { COASTING[1] }
    }

    /// Whether it has been missed for too long to be kept. What stood for a long time only loses
    /// its number, so that it is known as a still thing if it shows again, as a car in the dark may.
    pub fn expires(&mut self, now: MediaTime, frame: Size) -> bool {
        let Some((since, looks)) = self.missed else { return false };
        let Some(standing) = self.standing else {
            let has_left = self.bounds(now).share_in(Bounds::whole(frame)) < 0.6;
            let life = if self.number.is_some() { LIFE[0] } else { LIFE[1] };
            return has_left || seconds(now, since) >= life;
        };
        // After `absorb`, foreground also goes from under a thing that is still there.
        let is_recent = now.since(self.rest.1) < BackgroundSettings::default().absorb / 2;
        let (since, patience) = match standing.disturbed {
            _ if self.number.is_none() => {
                (since, PATIENCE[1 + usize::from(self.best_score >= CONVINCING)])
            }
            Some(_) if is_recent && self.was_filled && !self.is_filled => (since, PATIENCE[0]),
            Some(disturbed) if !self.is_filled => (since.max(disturbed), PATIENCE[1]),
            _ => (since, PATIENCE[2]),
        };
        let is_over = looks >= 3 && seconds(now, since) >= patience;
        if is_over && patience > PATIENCE[0] && self.number.take().is_some() {
            self.missed = None;
            self.stand(now);
            return false;
        }
        is_over
    }
}

/// The mean, in levels.
fn difference(a: &Appearance, b: &Appearance) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32
}

/// How far a box has gone from `earlier`, in its own sizes.
fn movement(bounds: Bounds, earlier: Bounds, frame: Size) -> f32 {
    let whole = Bounds::whole(frame);
    let ratios = both(|axis| (bounds.size()[axis] / earlier.size()[axis].max(1.0)).ln());
    // What comes straight at the camera only grows, in both directions.
    let growth =
        if ratios[0] * ratios[1] > 0.0 { ratios[0].abs().min(ratios[1].abs()) } else { 0.0 };
    // What comes in over the frame's edge has only one edge that can move.
    let [across, down] = both(|axis| {
        let near = 0.01 * whole.high[axis];
        let is_cut = earlier.low[axis] < near || earlier.high[axis] > whole.high[axis] - near;
        if is_cut { ratios[axis].abs() } else { 0.0 }
    });
    bounds.shift_from(earlier).max(0.7 * growth).max(0.4 * across.max(down))
}
