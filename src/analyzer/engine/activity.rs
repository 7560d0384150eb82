//! Whether anything goes on before a camera, for a source that would rather not decode.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::analyzer::outcome::Layout;
use crate::analyzer::rules::{Measure, Rule};
use crate::model::geometry::Grid;
use crate::model::measurement::RuleMeasurement;
use crate::model::picture::{Luma, Picture};
use crate::model::plane::{Image, Plane};
use crate::model::time::MediaTime;
use crate::ops::cpu::{absolute_difference, count_tiles};
use crate::ops::pixel::Whole;

/// Frames are needed for this long after anything differed, since it may yet become an object.
const AFTER_DIFFERENCE: Duration = Duration::from_millis(500);
/// A track that vanishes is waited for this long, before its rule's `release` begins.
const TRACK_LIFE: Duration = Duration::from_secs(4);
/// A block that differs without leading to motion within the first, such as a clock's, is ignored
/// until it has been calm for the second.
const RESTLESS: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(120)];
/// At most one in this many blocks is ignored, so that rain hides nobody.
const IGNORED_PART: usize = 32;
/// Two pictures differ if this many pixels of one tile do, by at least this many levels.
const CHANGED_PIXELS: u32 = 36;
const CHANGED_LEVELS: u32 = 16;
const TILE: u32 = 16;

/// As of the latest frame that was analysed.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How much longer every frame is needed, if nothing more happens.
    pub remaining: Duration,
    /// For how long nothing has differed from the background, and nothing has moved.
    pub calm: Duration,
    pub still: Duration,
    /// The name of a rule that needs every frame, whatever happens.
    pub demanding_rule: Option<String>,
    /// The picture changed while the first background was being learned.
    pub changed_at_first: bool,
}

#[derive(Default)]
pub struct ActivityMeter {
    latest: MediaTime,
    needed_until: MediaTime,
    differed: Option<MediaTime>,
    moved: Option<MediaTime>,
    /// When each of these blocks first and last differed.
    restless: BTreeMap<usize, [MediaTime; 2]>,
    first_picture: Option<Arc<Picture>>,
    changed_at_first: bool,
}

/// What one frame shows.
#[derive(Default)]
struct Finding {
    moves: bool,
    is_learning: bool,
    /// The blocks that differ, and do not count as motion so far.
    blocks: Vec<usize>,
    all_blocks: usize,
}

impl ActivityMeter {
    /// `steps` has a measurement for each step of the frame's plan.
    pub fn measured(&mut self, layout: &Layout, now: MediaTime, steps: &[RuleMeasurement]) {
        let finding = Finding::of(steps);
        self.latest = now;
        self.restless.retain(|_, [first, last]| {
            now.since(*last) < RESTLESS[1] && !(finding.moves && now.since(*first) < RESTLESS[0])
        });
        for &block in finding.blocks.iter().filter(|_| !finding.moves) {
            if self.restless.len() <= finding.all_blocks / IGNORED_PART {
                self.restless.entry(block).or_insert([now; 2]);
            }
            self.restless.entry(block).and_modify(|[_, last]| *last = now);
        }
        if finding.moves {
            let release = layout.camera.rules.iter().map(|rule| rule.release).max();
            let life = layout.fine_grid.map(|_| TRACK_LIFE);
            let tail = release.unwrap_or_default() + life.unwrap_or_default();
            (self.moved, self.needed_until) = (Some(now), now + tail + AFTER_DIFFERENCE / 2);
        }
        if self.stands_out(&finding, now) {
            self.differed = Some(now);
        }
        if self.differed == Some(now) || finding.is_learning {
            self.needed_until = self.needed_until.max(now + AFTER_DIFFERENCE);
        }
    }

    /// Whether a frame at `now`, which the backgrounds have not learned, needs those before it.
    pub fn differs(&self, now: MediaTime, steps: &[RuleMeasurement]) -> bool {
        self.needed_until > self.latest || self.stands_out(&Finding::of(steps), now)
    }

    /// Takes a picture from before the first background is ready.
    pub fn compare_with_first(&mut self, picture: &Arc<Picture>, watched: Option<Plane<u8>>) {
        let first = self.first_picture.get_or_insert_with(|| picture.clone());
        self.changed_at_first = self.changed_at_first
            || match (&first.luma, &picture.luma) {
                (Luma::U8(first), Luma::U8(now)) => has_changed(first, now, watched),
                (Luma::U16(first), Luma::U16(now)) => has_changed(first, now, watched),
                _ => false,
            };
    }

    pub fn activity(&self, layout: Option<&Layout>) -> Activity {
        let since =
            |time: Option<MediaTime>| time.map_or(Duration::MAX, |it| self.latest.since(it));
        let rules = layout.map_or(&[][..], |layout| &layout.camera.rules);
        Activity {
            remaining: self.needed_until.since(self.latest),
            calm: since(self.differed),
            still: since(self.moved),
            demanding_rule: rules.iter().find(|it| is_demanding(it)).map(|it| it.name.clone()),
            changed_at_first: self.changed_at_first,
        }
    }

    fn stands_out(&self, finding: &Finding, now: MediaTime) -> bool {
        let is_ignored =
            |block| self.restless.get(block).is_some_and(|it| now.since(it[0]) >= RESTLESS[0]);
        finding.moves || !finding.blocks.iter().all(is_ignored)
    }
}

impl Finding {
    fn of(steps: &[RuleMeasurement]) -> Self {
        let mut finding = Self::default();
        for measurement in steps {
            let RuleMeasurement::Motion { scene, blocks, .. } = measurement else { continue };
            finding.moves |= scene.restarting;
            finding.is_learning |= scene.learning;
            finding.all_blocks = blocks.len();
            // Only a block with foreground has the number of a region.
            for (index, block) in blocks.iter().enumerate().filter(|(_, it)| it.number() != 0) {
                finding.moves |= block.verdict().counts();
                finding.blocks.push(index);
            }
        }
        finding
    }
}

/// Its value can change while nothing differs from a background, or is a mean over all frames.
fn is_demanding(rule: &Rule) -> bool {
    match &rule.measure {
        Measure::Motion(motion) => motion.of_change || rule.report.is_some(),
        Measure::Range(_) | Measure::Level(_) => true,
        Measure::Object(_) => rule.report.is_some(),
        // A background goes blind on a busy belt, which is then followed without it.
        Measure::Crossing(_) => !rule.needs_model(),
    }
}

fn has_changed<T: Whole>(first: &Image<T>, now: &Image<T>, watched: Option<Plane<u8>>) -> bool {
    if first.size != now.size {
        return false;
    }
    let mut difference = Image::new(now.size);
    absolute_difference(first.plane(), now.plane(), difference.plane_mut());
    let mut counts = vec![0; Grid { size: now.size, tile: TILE }.tiles()];
    let far = T::truncate(CHANGED_LEVELS)..=T::MAX;
    count_tiles(difference.plane(), watched, far, TILE, &mut counts);
    counts.iter().any(|&count| count >= CHANGED_PIXELS)
}
