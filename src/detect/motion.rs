//! Decides which tiles move, from their counts of foreground pixels.

use crate::model::geometry::Grid;
use crate::model::motion::Scene;
use crate::model::time::MediaTime;

/// What one frame means to a motion rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The share of the watched pixels that move.
    pub value: f64,
    /// The tiles that move, in rising order.
    pub active: Vec<u32>,
    /// True from a change of the whole picture until it has settled. It needs no hold or release.
    pub scene_changing: bool,
    /// The share of the picture that differs from the background.
    pub scene_value: f64,
    pub scene_threshold: f64,
}

/// The memory of one motion rule, for one run.
#[derive(Debug, Default)]
pub struct MotionJudge {
    last_restart: Option<MediaTime>,
}

impl MotionJudge {
    /// `areas` and `counts` are the watched pixels and the foreground among them, per tile.
    pub fn judge(
        &mut self,
        pts: MediaTime,
        _grid: Grid,
        areas: &[u32],
        counts: &[u32],
        scene: Scene,
    ) -> Verdict {
        if scene.restarting {
            self.last_restart = Some(pts);
        }
        let scene_changing = self.last_restart.is_some_and(|last| pts.since(last).as_secs() < 1);
        let active: Vec<u32> = (0..)
            .zip(counts.iter().zip(areas))
            .filter(|&(_, (&count, &area))| !scene_changing && count > 0 && count * 5 >= area)
            .map(|(tile, _)| tile)
            .collect();
        let moving: u32 = active.iter().map(|&tile| counts[tile as usize]).sum();
        Verdict {
            value: f64::from(moving) / f64::from(areas.iter().sum::<u32>().max(1)),
            active,
            scene_changing,
            scene_value: f64::from(scene.changed) / 1000.0,
            scene_threshold: f64::from(Scene::RESTART_ABOVE) / 1000.0,
        }
    }
}
