//! Follows the detections of one camera from look to look.

mod assignment;
mod kalman;
mod target;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::assignment::assign;
use self::target::{STRONG, Target, seconds};
use super::bounds::Bounds;
use super::detector::Detection;
use super::foreground::Foreground;
use super::{Track, labels};
use crate::analyzer::rules::kind::rounded;
use crate::model::geometry::{Rect, Size};
use crate::model::time::MediaTime;

const MOST_TARGETS: usize = 256;
/// A box with this share in another is partly hidden by it, and with the second, a part of it.
const CROWDED: f32 = 0.25;
const DOUBLE: f32 = 0.8;
/// A track is visible while this share of its box is in the frame.
const INSIDE: f32 = 0.3;
/// While nothing happens, one standing thing is looked for after this many seconds.
const RECHECK_SECONDS: f32 = 10.0;
/// A patch of motion has no looks to be known again by, so it is kept only for this many seconds.
const PATCH_LIFE: f32 = 1.0;

/// A frame on which things were looked for.
pub struct Look<'a> {
    pub now: MediaTime,
    pub foreground: &'a Foreground,
    /// That of the last look that had regions.
    pub earlier: &'a Foreground,
    pub regions: &'a [Rect],
    /// The whole picture differs from its background, as when the camera sways.
    pub may_sway: bool,
}

#[derive(Default)]
pub struct Tracker {
    /// The model's. None for patches of motion.
    classes: Vec<Arc<str>>,
    targets: Vec<Target>,
    rechecked: MediaTime,
}

impl Tracker {
    pub fn new(classes: &[String]) -> Self {
        Self { classes: classes.iter().map(|it| it.as_str().into()).collect(), ..Self::default() }
    }

    fn group(&self, class: usize) -> Option<&str> {
        self.classes.get(class).map(|it| labels::group(it))
    }

    /// The likeliest class of the likeliest group, so that votes for car and truck add up.
    fn class_of(&self, target: &Target) -> usize {
        let weight = |&(class, own): &(usize, f32)| {
            let allies = target.votes.iter().filter(|it| self.group(it.0) == self.group(class));
            (allies.map(|it| it.1).sum::<f32>(), own)
        };
        let best = target.votes.iter().reduce(|a, b| if weight(b) > weight(a) { b } else { a });
        best.map_or(0, |(class, _)| *class)
    }

    /// Where the next look should find the things that move, or whose tiles have woken.
    pub fn subjects(
        &mut self,
        now: MediaTime,
        foreground: &Foreground,
        earlier: &Foreground,
    ) -> Vec<Bounds> {
        let checked = |target: &Target| target.number.and(target.standing).map(|it| it.checked);
        let oldest = self.targets.iter().filter_map(checked).min();
        let due = oldest.filter(|&it| seconds(now, it.max(self.rechecked)) >= RECHECK_SECONDS);
        let due = self.targets.iter().position(|it| due.is_some() && checked(it) == due);
        if due.is_some() {
            self.rechecked = now;
        }
        let wanted = self.targets.iter().enumerate().filter_map(|(index, target)| {
            let bounds = target.bounds(now).intersection(Bounds::whole(foreground.frame()));
            let is_wanted = target.is_active(now)
                && (target.is_visible(now) || target.number.is_none())
                || target.number.is_some() && foreground.is_awake_in(bounds, earlier)
                || due == Some(index);
            (is_wanted && bounds.area() > 0.0).then_some(bounds)
        });
        wanted.collect()
    }

    /// `issued` is the last number that the camera has given to a track.
    pub fn update(&mut self, look: &Look, found: &[Detection], issued: &mut u64) {
        let classes = Vec::from_iter(self.targets.iter().map(|it| self.class_of(it)));
        let pairs = assign(self.targets.len(), found.len(), |target, at| {
            let is_same_group = self.group(classes[target]) == self.group(found[at].class);
            self.targets[target].cost(&found[at], look, is_same_group)
        });
        let expected =
            Vec::from_iter(self.targets.iter().map(|it| {
                it.number.filter(|_| it.is_visible(look.now)).map(|_| it.bounds(look.now))
            }));
        for (index, (target, pair)) in self.targets.iter_mut().zip(&pairs).enumerate() {
            match pair.map(|at| &found[at]) {
                Some(found) => {
                    let others = expected.iter().enumerate().filter(|(other, _)| *other != index);
                    let mut others = others.filter_map(|(_, bounds)| *bounds);
                    target.hit(found, look, others.any(|it| found.bounds.share_in(it) > CROWDED));
                }
                None => target.miss(look),
            }
        }
        let (frame, is_patches) = (look.foreground.frame(), self.classes.is_empty());
        let is_lost_patch = |it: &Target| {
            is_patches && it.detected.is_none() && seconds(look.now, it.seen) >= PATCH_LIFE
        };
        self.targets.retain_mut(|it| !it.expires(look.now, frame) && !is_lost_patch(it));

        for (at, new) in found.iter().enumerate().filter(|(at, _)| !pairs.contains(&Some(*at))) {
            // A model also finds the parts of a thing, and pairs of things, with lower scores.
            let is_double = found[..at].iter().any(|better| {
                let (a, b) = (new.bounds, better.bounds);
                self.group(better.class) == self.group(new.class)
                    && a.share_in(b).max(b.share_in(a)) > DOUBLE
            });
            if new.score >= STRONG && !is_double {
                let is_beside = |it: &Target| {
                    let is_akin = it.number.is_some()
                        && self.group(self.class_of(it)) == self.group(new.class);
                    let bounds = it.bounds(look.now);
                    is_akin && new.bounds.share_in(bounds.widened(0.3 * bounds.scale())) > 0.0
                };
                let mut target = Target::new(new, look);
                // Headlights make a parked car foreground just when another is beside it.
                let may_split = self.group(new.class).is_some_and(|group| group != "vehicle");
                target.has_split_off =
                    may_split && target.standing.is_none() && self.targets.iter().any(is_beside);
                self.add(target);
            }
        }
        while let Some(new) =
            self.targets.iter().position(|it| it.number.is_none() && it.has_moved(frame))
        {
            self.confirm(new, look.now, issued);
        }
    }

    /// Gives the target at `new` the number of a lost or partial track that it may be, or a new one.
    fn confirm(&mut self, new: usize, now: MediaTime, issued: &mut u64) {
        let group = |target| self.group(self.class_of(target));
        let candidates = self.targets.iter().enumerate().filter_map(|(at, lost)| {
            // Patches of motion look all alike.
            let is_akin = group(lost).is_some() && group(lost) == group(&self.targets[new]);
            let is_part = lost.number.is_some() && self.targets[new].is_whole_of(lost, now);
            let cost = if is_part { Some(0.0) } else { self.targets[new].cost_as(lost, now) };
            Some((at, cost.filter(|_| is_akin)?))
        });
        match candidates.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((at, _)) => {
                let lost = self.targets.remove(at);
                self.targets[new - usize::from(at < new)].succeed(lost);
            }
            None => {
                *issued += 1;
                self.targets[new].number = Some(*issued);
            }
        }
    }

    /// With no room, it takes the place of the stalest thing that has never moved.
    fn add(&mut self, target: Target) {
        if self.targets.len() < MOST_TARGETS {
            return self.targets.push(target);
        }
        let unnumbered = self.targets.iter_mut().filter(|it| it.number.is_none());
        unnumbered
            .min_by_key(|it| it.seen)
            .into_iter()
            .zip([target])
            .for_each(|(old, new)| *old = new);
    }

    /// Follows patches of motion, with no model. One thing may fall into several patches for a
    /// moment, and several things into one.
    pub fn update_patches(
        &mut self,
        now: MediaTime,
        foreground: &Foreground,
        patches: Vec<Bounds>,
        issued: &mut u64,
    ) {
        let numbered = self.targets.iter().filter(|it| it.number.is_some());
        let known = Vec::from_iter(numbered.map(|it| it.bounds(now)));
        let mut joined: Vec<Bounds> = Vec::new();
        for patch in patches {
            let is_one = |larger: &&mut Bounds| {
                let holds_both = |it: &Bounds| patch.share_in(*it).min(larger.share_in(*it)) > 0.7;
                patch.share_in(**larger) > 0.5 || known.iter().any(holds_both)
            };
            match joined.iter_mut().find(is_one) {
                Some(larger) => *larger = larger.union(patch),
                None => joined.push(patch),
            }
        }
        joined.retain(|&patch| {
            let within = Vec::from_iter(known.iter().filter(|it| it.share_in(patch) > 0.7));
            within.len() < 2 || within.iter().any(|it| it.overlap(patch) > 0.7)
        });
        let found = Vec::from_iter(joined.into_iter().map(|bounds| Detection::new(bounds, 0, 1.0)));
        let regions = [Bounds::whole(foreground.frame()).pixels(foreground.frame())];
        self.update(
            &Look { now, foreground, earlier: foreground, regions: &regions, may_sway: false },
            &found,
            issued,
        );
    }

    /// Those that have moved, carried forward to `now`.
    pub fn tracks(&self, now: MediaTime, frame: Size) -> impl Iterator<Item = Track> {
        self.targets.iter().filter_map(move |target| {
            let (number, bounds) = (target.number?, target.bounds(now));
            let is_inside = bounds.share_in(Bounds::whole(frame)) > INSIDE;
            let is_visible = is_inside && target.is_visible(now);
            Some(Track {
                number,
                class: self.classes.get(self.class_of(target)).cloned(),
                score: rounded((f64::from(target.score) * 1e3).round() / 1e3),
                bounds: bounds.fractions(frame),
                position: match is_visible && target.standing.is_none() {
                    true => bounds.foot(frame),
                    false => *target.trail.last()?,
                },
                is_visible,
                detected: target.detected.map(|it| it.fractions(frame)),
                trail: target.trail.clone(),
                steps: target.steps,
            })
        })
    }
}
