//! Motion rules: which tiles move, from their counts of foreground pixels.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{Evaluation, Evaluator, RuleKind, Sample, SceneVerdict, Video};
use super::units::Thermal;
use crate::model::measurement::{Request, RuleMeasurement};
use crate::model::motion::{BackgroundSettings, Scene};
use crate::model::time::MediaTime;
use crate::schema::types::{Share, key_type};
use crate::schema::values::DAY;
use crate::schema::{Invalid, Node};

/// Foreground pixels that make a tile move: nine cells of the model, a seventh of a default tile.
/// Larger tiles ask for no more, so that they do not hide small things.
const ENOUGH: u32 = 36;
/// Changes of the whole picture that follow each other this closely are one.
const SCENE_RELEASE: Duration = Duration::from_millis(500);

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
}

impl Default for Motion {
    fn default() -> Self {
        let BackgroundSettings { sensitivity, absorb } = BackgroundSettings::default();
        Self { sensitivity, absorb }
    }
}

impl RuleKind for Motion {
    type Keys = Self;

    fn read(rule: &Node, _: Option<Thermal>) -> Result<Self, Invalid> {
        rule.read()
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
        Request::Foreground(BackgroundSettings {
            sensitivity: self.sensitivity,
            absorb: self.absorb,
        })
    }

    fn evaluator(&self) -> Evaluator {
        let mut state = MotionState::default();
        Box::new(move |input, measurement| {
            let RuleMeasurement::Motion { counts, scene } = measurement else {
                return Evaluation::default();
            };
            let MotionResult { value, active, scene } =
                state.evaluate(input.pts, input.areas, &counts, scene);
            let samples = vec![(None, Sample { value, ..Sample::default() })];
            Evaluation { samples, counts, active, scene: Some(scene) }
        })
    }

    fn defaults(&self) -> (f64, Duration, Duration) {
        (0.0005, Duration::from_millis(500), Duration::from_secs(3))
    }
}

/// What one frame means to a motion rule.
struct MotionResult {
    /// The share of the watched pixels that move.
    pub value: f64,
    /// The tiles that move, in rising order.
    pub active: Vec<u32>,
    scene: SceneVerdict,
}

/// The memory of one motion rule, for one run.
#[derive(Debug, Default)]
struct MotionState {
    /// The latest frame of the present scene change, and the threshold that its first one passed.
    change: Option<(MediaTime, u32)>,
    /// The watched pixels of the fullest tile and of all, which stay the same.
    watched: Option<(u32, u32)>,
}

impl MotionState {
    /// `areas` and `counts` are the watched pixels and the foreground among them, per tile.
    fn evaluate(
        &mut self,
        pts: MediaTime,
        areas: &[u32],
        counts: &[u32],
        scene: Scene,
    ) -> MotionResult {
        if scene.restarting {
            let passed = if scene.changed > Scene::MOST { Scene::MOST } else { Scene::SWITCHED };
            self.change = Some((pts, self.change.map_or(passed, |(_, threshold)| threshold)));
        }
        self.change.take_if(|(latest, _)| pts.since(*latest) >= SCENE_RELEASE);

        let (fullest, watched) = *(self.watched)
            .get_or_insert_with(|| (areas.iter().copied().max().unwrap_or(0), areas.iter().sum()));
        // By the fullest tile, not by each: a sliver at a zone's edge must not fire on a few
        // pixels, and a zone that is all slivers must still be able to.
        let enough = (fullest / 7).clamp(1, ENOUGH);
        let active = if self.change.is_none() { reaching(counts, enough) } else { Vec::new() };
        let moving: u32 = active.iter().map(|&tile| counts[tile as usize]).sum();
        let threshold = self.change.map_or(Scene::MOST, |(_, threshold)| threshold);
        MotionResult {
            value: f64::from(moving) / f64::from(watched.max(1)),
            active,
            scene: SceneVerdict {
                changing: self.change.is_some(),
                value: f64::from(scene.changed) / 1000.0,
                threshold: f64::from(threshold) / 1000.0,
            },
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

    fn active(areas: &[u32], counts: &[u32]) -> Vec<u32> {
        let mut state = MotionState::default();
        state.evaluate(MediaTime::default(), areas, counts, Scene::default()).active
    }

    #[test]
    fn the_value_is_the_share_of_watched_pixels_that_move_in_moving_tiles() {
        let (areas, counts) = ([256, 256, 256, 232], [35, 36, 64, 0]);
        let mut state = MotionState::default();
        let result = state.evaluate(MediaTime::default(), &areas, &counts, Scene::default());
        assert_eq!((result.active, result.value), (vec![1, 2], 0.1));
    }

    #[test]
    fn large_tiles_hide_nothing_and_small_ones_still_move() {
        assert_eq!(active(&[128 * 128; 2], &[36, 35]), [0]);
        assert_eq!(active(&[16; 2], &[0, 4]), [1]);
    }

    #[test]
    fn a_sliver_of_a_zone_moves_only_if_the_zone_is_all_slivers() {
        assert_eq!(active(&[256, 16], &[0, 16]), [0; 0]);
        assert_eq!(active(&[16, 16], &[0, 16]), [1]);
        assert_eq!(active(&[0, 0], &[0, 0]), [0; 0]);
    }

    #[test]
    fn restarts_close_together_are_one_change_of_scene_without_motion() {
        let mut state = MotionState::default();
        let frames = [(0, 0), (100, 120), (500, 0), (550, 900), (1_000, 0), (1_050, 0)];
        let results = frames.map(|(milliseconds, changed)| {
            let pts = MediaTime(Duration::from_millis(milliseconds));
            let scene = Scene { changed, restarting: changed > 0 };
            let result = state.evaluate(pts, &[256], &[256], scene);
            (result.scene.changing, result.scene.threshold, result.value)
        });
        let (calm, changing) = ((false, 0.5, 1.0), (true, 0.07, 0.0));
        assert_eq!(results, [calm, changing, changing, changing, changing, calm]);
    }
}
