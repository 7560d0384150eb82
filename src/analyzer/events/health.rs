//! The health checks of one camera: a diagnosis a second in, events out.

use std::time::Duration;

use super::tracker::{Description, EventTracker, FrameContext};
use super::trigger::{Signal, Trigger};
use crate::analyzer::health::diagnosis::{
    BLURRED_BELOW, Classifier, Diagnosis, FADED_BELOW, FROZEN_BELOW,
};
use crate::analyzer::outcome::{Layout, Reading};
use crate::analyzer::rules::kind::{Limit, Sample};
use crate::model::geometry::Size;
use crate::model::health::{BLIND_BELOW, HealthMeasurement, MOVED_ABOVE, shift_share};
use crate::model::record::{EndReason, Kind};

/// Longer than somebody takes to pass the lens.
const HOLD: Duration = Duration::from_secs(5);
const RELEASE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct HealthEvents {
    /// It knows every kind, so that the cause of one that is off raises no other.
    classifier: Classifier,
    trackers: Vec<EventTracker>,
}

impl HealthEvents {
    /// Ends the events of the kinds that `next` turns off.
    pub fn close_obsolete(&mut self, frame: &mut FrameContext, next: &Layout) {
        for tracker in &mut self.trackers {
            match next.camera.health.kinds.contains(&tracker.description.kind) {
                true => tracker.close_if_renamed(frame, next),
                false => tracker.close(frame, EndReason::Reconfigured),
            }
        }
    }

    pub fn begin(&mut self, layout: &Layout) {
        let mut earlier = std::mem::take(&mut self.trackers);
        let trackers = layout.camera.health.kinds.iter().map(|&kind| {
            match earlier.iter().position(|tracker| tracker.description.kind == kind) {
                Some(index) => earlier.remove(index),
                None => EventTracker::new(
                    Description::built_in(kind, limit(kind)),
                    Trigger::new(HOLD, RELEASE),
                ),
            }
        });
        self.trackers = trackers.collect();
        self.trackers.iter_mut().for_each(|tracker| tracker.rename(layout));
    }

    pub fn observe(&mut self, frame: &mut FrameContext, seen: &HealthMeasurement) {
        if seen.accepted {
            self.close(frame, EndReason::Accepted);
            self.classifier = Classifier::default();
        }
        let size = frame.layout.grid.size;
        let diagnosis = self.classifier.diagnose(seen, size, frame.layout.depth);
        for tracker in &mut self.trackers {
            let kind = tracker.description.kind;
            let signal = match diagnosis {
                Diagnosis::Fault(fault) if fault == kind => Signal::Past,
                _ if is_gone(kind, diagnosis, seen) => Signal::Clear,
                _ => Signal::Near,
            };
            tracker.step(frame, signal, sample(kind, signal, seen, size), &[]);
        }
    }

    pub fn close(&mut self, frame: &mut FrameContext, reason: EndReason) {
        self.trackers.iter_mut().for_each(|tracker| tracker.close(frame, reason));
        self.classifier.interrupt();
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        self.trackers.iter().map(|tracker| tracker.reading(Vec::new(), Vec::new()))
    }
}

fn limit(kind: Kind) -> Limit {
    match kind {
        Kind::Moved => Limit::Above(MOVED_ABOVE),
        Kind::Blurred => Limit::Below(BLURRED_BELOW),
        Kind::Frozen => Limit::Below(FROZEN_BELOW),
        Kind::Dark | Kind::Bright => Limit::Below(FADED_BELOW),
        _ => Limit::Below(BLIND_BELOW),
    }
}

/// An event ends on proof alone: a camera that was moved and is now covered is still moved.
fn is_gone(kind: Kind, diagnosis: Diagnosis, seen: &HealthMeasurement) -> bool {
    let sees = matches!(diagnosis, Diagnosis::Sound | Diagnosis::Fault(Kind::Frozen));
    match kind {
        Kind::Moved => {
            let in_focus_or_not = sees || diagnosis == Diagnosis::Fault(Kind::Blurred);
            in_focus_or_not && seen.comparison.is_none_or(|view| view.shift.is_some())
        }
        Kind::Blurred => {
            let sharp = |sharpness| sharpness >= BLURRED_BELOW;
            let elsewhere = diagnosis == Diagnosis::Fault(Kind::Moved);
            (sees || elsewhere) && seen.comparison.is_none_or(|it| it.sharpness.is_some_and(sharp))
        }
        Kind::Frozen => seen.change.is_some_and(|share| share >= FROZEN_BELOW),
        _ => diagnosis != Diagnosis::Unclear || seen.detail >= 2.0 * BLIND_BELOW,
    }
}

fn sample(kind: Kind, signal: Signal, seen: &HealthMeasurement, size: Size) -> Sample {
    let view = seen.comparison;
    let shift = view.and_then(|view| view.shift).filter(|_| kind == Kind::Moved);
    let faulty = f64::from(signal == Signal::Past);
    let value = match kind {
        // A view that is not the reference's at all has moved by a whole picture.
        Kind::Moved => shift.map_or(faulty, |shift| shift_share(shift, size)),
        Kind::Blurred => view.and_then(|view| view.sharpness).unwrap_or(1.0 - faulty),
        Kind::Frozen => seen.change.unwrap_or(1.0),
        // What detail a cover has of its own is not the scene's.
        Kind::Covered if signal == Signal::Past && seen.detail >= BLIND_BELOW => {
            seen.detail * view.map_or(0.0, |view| view.recognised)
        }
        _ => seen.detail,
    };
    Sample { value: (value * 1e5).round() / 1e5, shift, ..Sample::default() }
}
