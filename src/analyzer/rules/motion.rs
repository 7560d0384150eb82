//! Motion rules: which tiles move, from their counts of foreground pixels.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arrivals::Arrivals;
use super::kind::{Evaluation, Evaluator, Evidence, Input, RuleKind, Sample, SceneVerdict, Video};
use super::units::Thermal;
use crate::model::measurement::{Request, RuleMeasurement};
use crate::model::motion::{BackgroundSettings, BlockReport, Scene, Verdict, report_of_tile};
use crate::model::time::MediaTime;
use crate::schema::types::{Share, key_type};
use crate::schema::values::DAY;
use crate::schema::{Invalid, Node};

/// Foreground pixels that make a tile move: nine cells of the model, a seventh of a default tile.
/// Larger tiles ask for no more, so that they do not hide small things.
const ENOUGH: u32 = 36;
/// Changes of the whole picture that follow each other this closely are one.
const SCENE_RELEASE: Duration = Duration::from_millis(500);

/// A slow belt takes this long to change the picture again.
const BETWEEN_CHANGES: Duration = Duration::from_millis(1_100);

key_type!(Absorb: seconds in Duration::from_secs(1)..=DAY);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Motion {
    /// From 0 to 1, and 0.5 by default. A higher one sees fainter things, and more noise.
    #[serde(with = "Share")]
    #[schemars(title = "Sensitivity")]
    pub sensitivity: f64,
    /// How long something must stay to become background. 2 minutes by default.
    #[serde(with = "Absorb")]
    #[schemars(title = "Absorb after")]
    pub absorb: Duration,
    /// Its limit is `below`, so it measures what is moving now, and not what is there.
    #[serde(skip)]
    pub of_change: bool,
    /// The user has set `hold`, so no evidence is strong enough to skip that.
    #[serde(skip)]
    pub always_holds: bool,
}

impl Default for Motion {
    fn default() -> Self {
        let BackgroundSettings { sensitivity, absorb } = BackgroundSettings::default();
        Self { sensitivity, absorb, of_change: false, always_holds: false }
    }
}

impl RuleKind for Motion {
    type Keys = Self;

    fn read(rule: &Node, _: Option<Thermal>) -> Result<Self, Invalid> {
        let (of_change, always_holds) = (rule.get("below").is_some(), rule.get("hold").is_some());
        Ok(Self { of_change, always_holds, ..rule.read()? })
    }

    fn example() -> Self {
        Self::default()
    }

    fn keys(&self, _: Option<Thermal>) -> Value {
        json!({ "sensitivity": self.sensitivity, "absorb": self.absorb.as_secs_f64() })
    }

    fn describe(&self) -> String {
        format!("share moving at sensitivity {}", self.sensitivity)
    }

    fn request(&self, _: Video) -> Request {
        let settings = BackgroundSettings { sensitivity: self.sensitivity, absorb: self.absorb };
        if self.of_change { Request::Change(settings) } else { Request::Foreground(settings) }
    }

    fn evaluator(&self) -> Evaluator {
        let (motion, mut state) = (*self, MotionState::default());
        Box::new(move |input, measurement| match measurement {
            RuleMeasurement::Motion { counts, scene, blocks } => {
                state.evaluate(motion, input, counts, scene, blocks)
            }
            _ => Evaluation::default(),
        })
    }

    fn defaults(&self) -> (f64, Duration, Duration) {
        (0.0005, Duration::from_millis(500), Duration::from_secs(3))
    }
}

/// The memory of one motion rule, for one run.
#[derive(Default)]
struct MotionState {
    /// The latest frame of the present scene change, and the threshold that its first one passed.
    change: Option<(MediaTime, u32)>,
    /// The foreground pixels that make one of its tiles move.
    enough: Option<u32>,
    arrivals: Arrivals,
    /// The shares that have changed of late, each greater than those after it.
    changes: Vec<(MediaTime, f64)>,
}

impl MotionState {
    fn evaluate(
        &mut self,
        motion: Motion,
        input: &Input,
        counts: Vec<u32>,
        scene: Scene,
        blocks: Arc<[BlockReport]>,
    ) -> Evaluation {
        // By the fullest tile, not by each: a sliver at a zone's edge must not fire on a few
        // pixels, and a zone that is all slivers must still be able to.
        let fullest = || input.areas.iter().copied().max().unwrap_or(0);
        let active =
            reaching(&counts, *self.enough.get_or_insert_with(|| (fullest() / 7).clamp(1, ENOUGH)));
        let moving: u32 = active.iter().map(|&tile| counts[tile as usize]).sum();
        let mut sample =
            Sample { value: f64::from(moving) / input.pixels.max(1) as f64, ..Sample::default() };
        if motion.of_change {
            self.changes.retain(|&(at, value)| {
                value > sample.value && input.pts.since(at) < BETWEEN_CHANGES
            });
            self.changes.push((input.pts, sample.value));
            sample.value = self.changes[0].1;
            sample.evidence = if scene.learning { Evidence::Unknown } else { Evidence::Plain };
        } else {
            let report = |tile: u32| report_of_tile(&blocks, input.grid, tile as usize);
            let tiles = active.iter().map(|&tile| (tile, counts[tile as usize], report(tile)));
            sample.evidence = match tiles.clone().map(|(.., report)| report.verdict()).max() {
                Some(Verdict::Brief) => Evidence::Brief,
                Some(Verdict::Travelling) if !motion.always_holds => Evidence::Urgent,
                _ => Evidence::Plain,
            };
            sample.newcomer = self.arrivals.latest(input, tiles);
        }
        Evaluation {
            samples: vec![(None, sample)],
            counts,
            active,
            scene: Some(self.judge_scene(input.pts, scene)),
            blocks: (!motion.of_change).then_some(blocks),
            obstacle: None,
            ..Evaluation::default()
        }
    }

    fn judge_scene(&mut self, pts: MediaTime, scene: Scene) -> SceneVerdict {
        if scene.restarting {
            let passed = if scene.changed > Scene::MOST { Scene::MOST } else { Scene::SWITCHED };
            self.change = Some((pts, self.change.map_or(passed, |(_, threshold)| threshold)));
        }
        self.change.take_if(|(latest, _)| pts.since(*latest) >= SCENE_RELEASE);
        let threshold = self.change.map_or(Scene::MOST, |(_, threshold)| threshold);
        SceneVerdict {
            changing: self.change.is_some(),
            value: f64::from(scene.changed) / 1000.0,
            threshold: f64::from(threshold) / 1000.0,
        }
    }
}

/// The tiles with at least `enough`. Most have none, so they are passed over in groups.
fn reaching(counts: &[u32], enough: u32) -> Vec<u32> {
    const GROUP: usize = 16;
    let mut tiles = Vec::with_capacity(4 * GROUP);
    for (first, group) in (0..).step_by(GROUP).zip(counts.chunks(GROUP)) {
        if group.iter().fold(0, |bits, count| bits | count) >= enough {
            tiles.extend((first..).zip(group).filter(|&(_, &n)| n >= enough).map(|(tile, _)| tile));
        }
    }
    tiles
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::analyzer::rules::kind::Limit;
    use crate::model::geometry::{Grid, Size};
    use crate::model::picture::Depth;

    fn evaluate(
        state: &mut MotionState,
        pts: MediaTime,
        areas: &[u32],
        counts: &[u32],
        scene: Scene,
    ) -> Evaluation {
        let input = Input {
            pts,
            video: Video { depth: Depth::U8, colour: false, thermal: None },
            grid: Grid { size: Size::new(16 * areas.len() as u32, 16), tile: 16 },
            areas,
            pixels: areas.iter().sum::<u32>().into(),
            limit: Limit::Above(0.0),
            camera: &Default::default(),
            zone: None,
            tracks: &Default::default(),
        };
        let blocks = vec![BlockReport::new(Verdict::Object, false, 1); areas.len()].into();
        state.evaluate(Motion::default(), &input, counts.to_vec(), scene, blocks)
    }

    fn first(areas: &[u32], counts: &[u32]) -> Evaluation {
        evaluate(&mut MotionState::default(), MediaTime::default(), areas, counts, Scene::default())
    }

    #[test]
    fn the_value_is_the_share_of_watched_pixels_that_move_in_moving_tiles() {
        let result = first(&[256, 256, 256, 232], &[35, 36, 64, 0]);
        assert_eq!((result.active, result.samples[0].1.value), (vec![1, 2], 0.1));
    }

    #[test]
    fn large_tiles_hide_nothing_and_small_ones_still_move() {
        assert_eq!(first(&[128 * 128; 2], &[36, 35]).active, [0]);
        assert_eq!(first(&[16; 2], &[0, 4]).active, [1]);
    }

    #[test]
    fn a_sliver_of_a_zone_moves_only_if_the_zone_is_all_slivers() {
        assert_eq!(first(&[256, 16], &[0, 16]).active, [0; 0]);
        assert_eq!(first(&[16, 16], &[0, 16]).active, [1]);
        assert_eq!(first(&[0, 0], &[0, 0]).active, [0; 0]);
    }

    #[test]
    fn restarts_close_together_are_one_change_of_scene_that_hides_no_motion() {
        let mut state = MotionState::default();
        let frames = [(0, 0), (100, 120), (500, 0), (550, 900), (1_000, 0), (1_050, 0)];
        let results = frames.map(|(milliseconds, changed)| {
            let pts = MediaTime(Duration::from_millis(milliseconds));
            let scene = Scene { changed, restarting: changed > 0, learning: false };
            let Evaluation { scene, samples, .. } =
                evaluate(&mut state, pts, &[256], &[256], scene);
            (scene.unwrap().changing, scene.unwrap().threshold, samples[0].1.value)
        });
        let (calm, changing) = ((false, 0.5, 1.0), (true, 0.07, 1.0));
        assert_eq!(results, [calm, changing, changing, changing, changing, calm]);
    }
}
