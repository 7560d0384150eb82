//! The last minutes of each rule's value, a second at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;

use crate::analyzer::outcome::{Phase, Reading};
use crate::analyzer::settings::CameraSettings;

pub const SECONDS: u32 = 300;

#[derive(Default)]
pub struct History {
    /// In the order of the readings.
    traces: Vec<Trace>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Trace {
    rule: Arc<str>,
    points: VecDeque<Point>,
}

/// The second, the least and the greatest value in it, and whether an event was open. Both
/// extremes are kept, so that the one frame that crossed a threshold is never averaged away.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Point(u32, f32, f32, bool);

impl History {
    pub fn add(&mut self, second: u32, readings: &[Reading]) {
        for (index, reading) in readings.iter().enumerate() {
            let known = self.traces[index..].iter().position(|trace| trace.rule == reading.rule);
            match known {
                Some(offset) => self.traces.swap(index, index + offset),
                None => {
                    let trace = Trace { rule: reading.rule.clone(), points: VecDeque::new() };
                    self.traces.insert(index, trace);
                }
            }
            if let Some(value) = reading.value {
                self.traces[index].add(second, value as f32, reading.phase == Phase::Firing);
            }
        }
        self.traces.truncate(readings.len());
    }

    /// Drops the past of rules that now measure something else. A new threshold keeps it.
    pub fn forget_changed(&mut self, before: &CameraSettings, now: &CameraSettings) {
        for rule in &now.rules {
            let same = before.rules.iter().any(|old| {
                (&old.name, &old.measure) == (&rule.name, &rule.measure)
                    && before.zone_of(old) == now.zone_of(rule)
            });
            if !same {
                self.traces.retain(|trace| *trace.rule != rule.name);
            }
        }
    }

    pub fn since(&self, second: u32) -> Vec<Trace> {
        let recent = |trace: &Trace| Trace {
            rule: trace.rule.clone(),
            points: trace.points.iter().filter(|point| point.0 >= second).copied().collect(),
        };
        self.traces.iter().map(recent).collect()
    }
}

impl Trace {
    fn add(&mut self, second: u32, value: f32, firing: bool) {
        match self.points.back_mut() {
            Some(Point(at, low, high, fired)) if *at == second => {
                (*low, *high, *fired) = (low.min(value), high.max(value), *fired || firing);
            }
            _ => {
                while self.points.pop_front_if(|point| point.0 + SECONDS <= second).is_some() {}
                self.points.push_back(Point(second, value, value, firing));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_keeps_its_extremes_and_old_seconds_are_dropped() {
        let mut trace = Trace { rule: "lamp".into(), points: VecDeque::new() };
        for (value, firing) in [(0.2, false), (0.9, true), (0.1, false)] {
            trace.add(7, value, firing);
        }
        assert_eq!(trace.points, [Point(7, 0.1, 0.9, true)]);
        (8..1000).for_each(|second| trace.add(second, 0.0, false));
        assert_eq!((trace.points.len(), trace.points[0].0), (SECONDS as usize, 1000 - SECONDS));
    }
}
