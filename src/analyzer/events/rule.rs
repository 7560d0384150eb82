//! A rule at work: one frame's measurement in, a reading and events out.

use super::tracker::{Description, EventTracker, FrameContext};
use super::trigger::{Signal, Trigger};
use crate::analyzer::objects::Tracks;
use crate::analyzer::outcome::{Layout, Phase, Reading};
use crate::analyzer::rules::Rule;
use crate::analyzer::rules::kind::{
    Evaluation, Evaluator, Input, Limit, Sample, SceneVerdict, Subject, rounded,
};
use crate::model::measurement::RuleMeasurement;
use crate::model::record::{EndReason, Notice, Record};

/// The default hysteresis takes at most this part of the way from the limit to the scale's end.
const HYSTERESIS_SHARE: f64 = 0.2;

pub struct RuleState {
    /// The rule's place among the camera's.
    index: usize,
    evaluator: Evaluator,
    /// That of the zone, then one for each other subject that is holding or firing.
    trackers: Vec<EventTracker>,
    hysteresis: f64,
    pixels: u64,
    /// Why the rule cannot work on this stream.
    obstacle: Option<String>,
    /// The obstacle, or the trouble, that the last notice was about.
    told: Option<String>,
}

impl RuleState {
    pub fn new(layout: &Layout, index: usize) -> Self {
        let rule = &layout.camera.rules[index];
        let pixels = layout.areas[index].iter().copied().map(u64::from).sum();
        Self {
            index,
            evaluator: rule.measure.evaluator(),
            trackers: vec![tracker(rule, None)],
            hysteresis: hysteresis(rule, layout),
            pixels,
            obstacle: obstacle(rule, layout, pixels).map(|cause| inactive(rule, &cause)),
            told: None,
        }
    }

    /// Whether this rule under `layout` means the same as `earlier` did under `before`.
    pub fn continues(&self, layout: &Layout, earlier: &Self, before: &Layout) -> bool {
        let (now, then) = (&layout.camera, &before.camera);
        let (rule, old_rule) = (&now.rules[self.index], &then.rules[earlier.index]);
        rule == old_rule
            && now.zone_of(rule) == then.zone_of(old_rule)
            && now.masks == then.masks
            && (now.thermal == then.thermal || rule.measure.quantity().symbol().is_none())
            && (layout.grid, layout.depth) == (before.grid, before.depth)
            && self.obstacle == earlier.obstacle
    }

    /// Takes over the open event and the memory of a rule that this one continues.
    pub fn succeed(&mut self, earlier: Self) {
        *self = Self { index: self.index, ..earlier };
    }

    /// A rule that is not `armed` measures, but raises nothing.
    pub fn observe(
        &mut self,
        frame: &mut FrameContext,
        measurement: RuleMeasurement,
        tracks: &Tracks,
        armed: bool,
    ) -> (Reading, Option<SceneVerdict>) {
        let (layout, pts) = (frame.layout, frame.stamp.pts);
        let (rule, areas) = (&layout.camera.rules[self.index], &layout.areas[self.index]);
        let (video, grid, pixels, limit) = (layout.video(), layout.grid, self.pixels, rule.limit);
        let (camera, zone) = (&*layout.camera, layout.camera.zone_of(rule));
        let input = Input { pts, video, grid, areas, pixels, limit, camera, zone, tracks };
        let Evaluation {
            samples,
            counts,
            active,
            scene,
            blocks,
            obstacle,
            instants,
            hidden,
            value,
            trouble,
        } = (self.evaluator)(&input, measurement);
        let obstacle = self.obstacle.clone().or(obstacle.map(|cause| inactive(rule, cause)));
        if obstacle.is_some() {
            self.close(frame, EndReason::StreamChanged);
        } else {
            self.step(frame, samples, &hidden, &active, armed);
            for (subject, sample) in instants.into_iter().filter(|_| armed) {
                let mut event = tracker(rule, subject);
                event.step(frame, Signal::Past, sample, &[]);
                event.close(frame, EndReason::Released);
            }
        }
        let trouble =
            trouble.map(|cause| format!("rule \"{}\" may miss events: {cause}", rule.name));
        self.tell(frame, obstacle.or(trouble));
        let mut reading = Reading { blocks, ..self.trackers[0].reading(counts, active) };
        reading.value = reading.value.or(value).filter(|_| self.told.is_none());
        reading.phase =
            self.trackers.iter().map(EventTracker::phase).max().unwrap_or(reading.phase);
        (reading, scene)
    }

    /// Why the rule is inactive, if it is.
    pub fn warning(&self) -> Option<String> {
        self.obstacle.clone().or_else(|| self.told.clone())
    }

    /// Gives a notice when the rule becomes inactive.
    fn tell(&mut self, frame: &mut FrameContext, cause: Option<String>) {
        if let Some(detail) = cause.clone().filter(|_| self.told != cause) {
            frame.records.push(Record::Notice(Notice {
                camera: Some(frame.layout.camera.name.clone()),
                time: frame.stamp.time,
                reason: "rule_inactive".into(),
                detail,
            }));
        }
        self.told = cause;
    }

    pub fn step(
        &mut self,
        frame: &mut FrameContext,
        samples: Vec<(Subject, Sample)>,
        hidden: &[u64],
        active: &[u32],
        armed: bool,
    ) {
        let rule = &frame.layout.camera.rules[self.index];
        let is_gone = |it: &&mut EventTracker| {
            samples.iter().all(|(seen, _)| *seen != it.subject)
                && !it.subject.is_some_and(|it| hidden.contains(&it))
        };
        for tracker in self.trackers[1..].iter_mut().filter(is_gone) {
            tracker.step(frame, Signal::Clear, Sample::default(), &[]);
        }
        for (subject, mut sample) in samples {
            let known = self.trackers.iter().position(|it| it.subject == subject);
            let at = known.unwrap_or(self.trackers.len());
            self.trackers.extend(known.is_none().then(|| tracker(rule, subject)));
            let signal = match armed {
                true => Signal::of(&sample, rule.limit, self.hysteresis),
                false => Signal::Clear,
            };
            let tiles = sample.tiles.take();
            self.trackers[at].step(frame, signal, sample, tiles.as_deref().unwrap_or(active));
        }
        self.trackers.retain(|it| it.subject.is_none() || it.phase() != Phase::Quiet);
    }

    pub fn close(&mut self, frame: &mut FrameContext, reason: EndReason) {
        self.trackers.iter_mut().for_each(|tracker| tracker.close(frame, reason));
    }

    /// The next frame owes nothing to the last.
    pub fn restart(&mut self, layout: &Layout) {
        self.evaluator = layout.camera.rules[self.index].measure.evaluator();
    }
}

fn tracker(rule: &Rule, subject: Subject) -> EventTracker {
    let description = Description {
        name: rule.name.as_str().into(),
        kind: rule.measure.kind(),
        zone: rule.zone.clone(),
        limit: rule.limit,
        unit: rule.measure.quantity().symbol(),
    };
    let mut tracker = EventTracker::new(description, Trigger::new(rule.hold, rule.release));
    tracker.subject = subject;
    tracker
}

fn hysteresis(rule: &Rule, layout: &Layout) -> f64 {
    let (least, most) = rule.measure.extent(layout.video());
    let (below, above) = (rule.limit.threshold() - least, most - rule.limit.threshold());
    let way_back = if matches!(rule.limit, Limit::Above(_)) { below } else { above };
    let usual = rule.measure.usual_hysteresis(layout.video());
    let usual = usual.unwrap_or(HYSTERESIS_SHARE * below.min(above));
    // Were it wider than the way back, an event could never end.
    rule.hysteresis.unwrap_or(usual.min(HYSTERESIS_SHARE * way_back)).min(way_back).max(0.0)
}

fn inactive(rule: &Rule, cause: &str) -> String {
    format!("rule \"{}\" can raise no event: {cause}", rule.name)
}

/// Why `rule`, which watches `pixels`, can raise no event on this stream, and what to try.
fn obstacle(rule: &Rule, layout: &Layout, pixels: u64) -> Option<String> {
    let (least, most) = rule.measure.extent(layout.video());
    Some(if pixels == 0 {
        let size = layout.grid.size;
        format!("it watches no pixel at {size}; enlarge its zone or `size`, or shrink the masks")
    } else if let Some(obstacle) = rule.measure.obstacle(layout.video()) {
        obstacle.into()
    } else if rule.limit.excess(least).max(rule.limit.excess(most)) <= 0.0 {
        let (least, most, threshold) = (rounded(least), rounded(most), rule.limit.threshold());
        format!("its value runs from {least} to {most} on this video, and never passes {threshold}")
    } else {
        return None;
    })
}
