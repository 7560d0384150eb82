//! A motion, range or level rule at work: one frame's measurement in, a reading and events out.

use super::events::{Alarm, FrameContext, Sample, Subject};
use super::motion::MotionState;
use super::trigger::{Signal, Trigger};
use super::{rounded, scale};
use crate::model::geometry::Point;
use crate::model::measurement::{Layout, RuleMeasurement, ZoneStatistics};
use crate::model::observation::Reading;
use crate::model::record::{EndReason, Notice, Record};
use crate::model::rule::{Level, Limit, Measure, Rule, Statistic};

/// What a motion rule says of the whole picture.
#[derive(Clone, Copy, Debug)]
pub struct SceneVerdict {
    pub changing: bool,
    pub value: f64,
    pub threshold: f64,
}

pub struct RuleState {
    /// The rule's place among the camera's.
    index: usize,
    alarm: Alarm,
    evaluate: MotionState,
    hysteresis: f64,
    pixels: u64,
    /// Why the rule cannot work on this stream.
    obstacle: Option<String>,
    obstacle_told: bool,
}

impl RuleState {
    pub fn new(layout: &Layout, index: usize) -> Self {
        let rule = &layout.camera.rules[index];
        let subject = Subject {
            name: rule.name.as_str().into(),
            kind: rule.measure.kind(),
            zone: rule.zone.clone(),
            limit: rule.limit,
            unit: rule.measure.unit().symbol(),
        };
        let pixels = layout.areas[index].iter().copied().map(u64::from).sum();
        Self {
            index,
            alarm: Alarm::new(subject, Trigger::new(rule.hold, rule.release)),
            evaluate: MotionState::default(),
            hysteresis: scale::hysteresis(rule, layout),
            pixels,
            obstacle: scale::obstacle(rule, layout, pixels),
            obstacle_told: false,
        }
    }

    /// Whether this watch under `layout` means the same as `earlier` did under `before`.
    pub fn continues(&self, layout: &Layout, earlier: &Self, before: &Layout) -> bool {
        let (now, then) = (&layout.camera, &before.camera);
        let (rule, old_rule) = (&now.rules[self.index], &then.rules[earlier.index]);
        rule == old_rule
            && now.zone_of(rule) == then.zone_of(old_rule)
            && now.masks == then.masks
            && (now.thermal == then.thermal || self.alarm.subject.unit.is_none())
            && (layout.grid, layout.depth) == (before.grid, before.depth)
            && self.obstacle == earlier.obstacle
    }

    /// Takes over the open event and the memory of a watch that this one continues.
    pub fn succeed(&mut self, earlier: Self) {
        *self = Self { index: self.index, ..earlier };
    }

    /// A rule that is not `armed` measures, but raises nothing.
    pub fn observe(
        &mut self,
        frame: &mut FrameContext,
        measurement: RuleMeasurement,
        armed: bool,
    ) -> (Reading, Option<SceneVerdict>) {
        let layout = frame.layout;
        let areas = &layout.areas[self.index];
        let mut scene_verdict = None;
        let (sample, counts, active) = match measurement {
            RuleMeasurement::Motion { counts, scene } => {
                let verdict = self.evaluate.evaluate(frame.stamp.pts, areas, &counts, scene);
                scene_verdict = Some(SceneVerdict {
                    changing: verdict.scene_changing,
                    value: verdict.scene_value,
                    threshold: verdict.scene_threshold,
                });
                (Some(Sample { value: verdict.value, ..Sample::default() }), counts, verdict.active)
            }
            RuleMeasurement::Range { counts } => {
                // A picture has at most 2^26 pixels.
                let hits: u32 = counts.iter().sum();
                let value = f64::from(hits) / self.pixels as f64;
                let active = if hits == 0 { Vec::new() } else { half_full(&counts, areas) };
                (Some(Sample { value, ..Sample::default() }), counts, active)
            }
            RuleMeasurement::Level(statistics) => {
                let sample = match (&self.rule(layout).measure, statistics) {
                    (Measure::Level(level), Some(zone)) => Some(level_of(*level, layout, zone)),
                    _ => None,
                };
                (sample, Vec::new(), Vec::new())
            }
        };
        match sample {
            Some(sample) if self.obstacle.is_none() => {
                self.step(frame, sample, &counts, &active, armed);
            }
            _ => self.tell_obstacle(frame),
        }
        (self.alarm.reading(counts, active), scene_verdict)
    }

    pub fn close(&mut self, frame: &mut FrameContext, reason: EndReason) {
        self.alarm.close(frame, reason);
    }

    /// The next frame owes nothing to the last.
    pub fn forget_frames(&mut self) {
        self.evaluate = MotionState::default();
    }

    fn rule<'a>(&self, layout: &'a Layout) -> &'a Rule {
        &layout.camera.rules[self.index]
    }

    fn step(
        &mut self,
        at: &mut FrameContext,
        sample: Sample,
        counts: &[u32],
        hit: &[u32],
        armed: bool,
    ) {
        let rule = self.rule(at.layout);
        let signal = match armed {
            true => Signal::of(sample.value, rule.limit, self.hysteresis),
            false => Signal::Clear,
        };
        let small_find =
            matches!((&rule.measure, rule.limit), (Measure::Range(_), Limit::Above(_)))
                && hit.is_empty()
                && signal == Signal::Past;
        if let Some(Point { x, y }) = sample.position {
            let grid = at.layout.grid;
            self.alarm.step(at, signal, sample, &[y / grid.tile * grid.columns() + x / grid.tile]);
        } else if small_find {
            // A pilot flame fills no tile by half, and still deserves a box.
            let touched = (0..).zip(counts).filter(|(_, count)| **count > 0).map(|(tile, _)| tile);
            self.alarm.step(at, signal, sample, &touched.collect::<Vec<_>>());
        } else {
            self.alarm.step(at, signal, sample, hit);
        }
    }

    fn tell_obstacle(&mut self, frame: &mut FrameContext) {
        let Some(obstacle) = self.obstacle.as_ref().filter(|_| !self.obstacle_told) else { return };
        frame.records.push(Record::Notice(Notice {
            camera: Some(frame.layout.camera.name.clone()),
            time: frame.stamp.time,
            reason: "rule_inactive".into(),
            detail: format!("rule \"{}\" can raise no event: {obstacle}", self.alarm.subject.name),
        }));
        self.obstacle_told = true;
    }
}

/// The tiles in which at least half of the watched pixels count.
fn half_full(counts: &[u32], areas: &[u32]) -> Vec<u32> {
    // Without a branch, since hits are scattered and this runs for every frame.
    let mut tiles = vec![0; counts.len()];
    let mut found = 0;
    for (tile, (&count, &area)) in (0..).zip(counts.iter().zip(areas)) {
        tiles[found] = tile;
        found += usize::from(2 * count >= area.max(1));
    }
    tiles.truncate(found);
    tiles
}

fn level_of(level: Level, layout: &Layout, zone: ZoneStatistics) -> Sample {
    let (raw, position) = match level.statistic {
        Statistic::Mean => (zone.mean, None),
        Statistic::Deviation => (zone.deviation, None),
        Statistic::Minimum => (zone.minimum.0.into(), Some(zone.minimum.1)),
        Statistic::Maximum => (zone.maximum.0.into(), Some(zone.maximum.1)),
    };
    // Rounded before it is compared, so that exactly 80 °C is never above 80 °C.
    let value = rounded(scale::in_unit(level, layout.camera.thermal, raw));
    Sample { value, position, shift: None }
}
