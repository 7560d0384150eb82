//! Names the one thing that is wrong with a picture, from its numbers and those just before.

use std::collections::VecDeque;

use super::shake::Shake;
use crate::model::geometry::Size;
use crate::model::health::{BLIND_BELOW, Comparison, HealthMeasurement, MOVED_ABOVE};
use crate::model::picture::Depth;
use crate::model::record::Kind;

/// `dark` and `bright` leave less detail than a cover must, since night is no fault.
pub const FADED_BELOW: f64 = 0.1;
pub const BLURRED_BELOW: f64 = 0.55;
/// Less than one pixel of the thumbnail.
pub const FROZEN_BELOW: f64 = 0.000_05;
/// A contrast, in levels, that shows nothing.
const FLAT: f64 = 6.0;
/// Levels from black or white within which a picture can have faded to either.
const EXTREME: f64 = 64.0;
/// With this correlation the large shapes are those of the reference.
const SAME_OUTLINE: f64 = 0.45;
/// With less than this recognised, and another outline, the view is a different one.
const STRANGE_BELOW: f64 = 0.15;
/// A different view with less detail than this is a cover's own.
const COVER_DETAIL: f64 = 0.5;
/// The cause that was found last time is given this much leeway, so that it does not flicker.
const LEEWAY: f64 = 1.3;
/// Levels from black or white within which a picture that is whole is about to fade.
const VERGE: f64 = 40.0;
/// A different view with sharp detail in this share of it is no cover.
const CLEAR_VIEW: f64 = 0.3;

/// What one inspection says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    /// Nothing is wrong, as far as can be told.
    Sound,
    /// Too little is left to judge the view, yet it is no fault: night, or the camera shakes.
    Unclear,
    Fault(Kind),
}

#[derive(Clone, Copy)]
struct Trace {
    brightness: f64,
    contrast: f64,
    detail: f64,
    outline: f64,
}

#[derive(Default)]
pub struct Classifier {
    /// The last inspections, the newest first.
    traces: VecDeque<Trace>,
    /// How the detail was lost, for as long as it stays lost.
    blindness: Option<Kind>,
    suspect: Option<Kind>,
    shake: Shake,
}

impl Classifier {
    /// Whatever happens before the next inspection goes unseen.
    pub fn interrupt(&mut self) {
        self.traces.clear();
    }

    pub fn diagnose(&mut self, seen: &HealthMeasurement, size: Size, depth: Depth) -> Diagnosis {
        if let Some(shift) = seen.comparison.and_then(|it| it.shift) {
            self.shake.follow(shift, size);
        }
        self.blindness = self.is_blind(seen).then(|| self.kind_of_blindness(seen, depth));
        let diagnosis = match self.blindness {
            Some(kind @ (Kind::Dark | Kind::Bright)) => {
                let leeway = self.leeway(kind);
                let gone = seen.detail < FADED_BELOW * leeway && seen.contrast < FLAT * leeway;
                if gone { Diagnosis::Fault(kind) } else { Diagnosis::Unclear }
            }
            Some(kind) => Diagnosis::Fault(kind),
            None => match seen.comparison.map_or(Diagnosis::Sound, |it| self.of_view(it)) {
                Diagnosis::Sound if seen.change.is_some_and(|share| share < FROZEN_BELOW) => {
                    Diagnosis::Fault(Kind::Frozen)
                }
                diagnosis => diagnosis,
            },
        };
        self.suspect = if let Diagnosis::Fault(kind) = diagnosis { Some(kind) } else { None };
        let &HealthMeasurement { brightness, contrast, detail, .. } = seen;
        let outline = seen.comparison.map_or(0.0, |view| view.outline);
        self.traces.push_front(Trace { brightness, contrast, detail, outline });
        self.traces.truncate(3);
        diagnosis
    }

    /// Outlines are compared in place, so those of a shaking camera match only now and then.
    fn outline(&self, view: Comparison) -> f64 {
        let lately = self.traces.iter().filter(|_| self.shake.is_shaking());
        lately.map(|trace| trace.outline).fold(view.outline, f64::max)
    }

    fn leeway(&self, kind: Kind) -> f64 {
        if self.suspect == Some(kind) { LEEWAY } else { 1.0 }
    }

    fn is_blind(&self, seen: &HealthMeasurement) -> bool {
        let leeway = if self.blindness.is_some() { LEEWAY } else { 1.0 };
        let Some(view) = seen.comparison else { return seen.detail < BLIND_BELOW };
        let outlined = self.outline(view) >= SAME_OUTLINE * leeway / self.leeway(Kind::Blurred);
        if outlined && seen.contrast >= FLAT * leeway {
            return false;
        }
        let strange =
            !outlined && (view.recognised < STRANGE_BELOW * leeway || seen.contrast < FLAT);
        if strange && seen.sharp_detail >= CLEAR_VIEW * leeway / self.leeway(Kind::Moved) {
            return false;
        }
        let least = if strange { COVER_DETAIL / self.leeway(Kind::Moved) } else { BLIND_BELOW };
        seen.detail < least * leeway
    }

    fn kind_of_blindness(&self, seen: &HealthMeasurement, depth: Depth) -> Kind {
        let margin = |kind| if self.blindness == Some(kind) { EXTREME * LEEWAY } else { EXTREME };
        let extreme = match seen.brightness {
            _ if depth == Depth::U16 => None,
            level if level < margin(Kind::Dark) => Some(Kind::Dark),
            level if level > f64::from(u8::MAX) - margin(Kind::Bright) => Some(Kind::Bright),
            _ => None,
        };
        match self.blindness {
            Some(Kind::Dark | Kind::Bright) => extreme.unwrap_or(Kind::Covered),
            Some(kind) => kind,
            None if !self.has_faded(seen) => Kind::Covered,
            // A lens that goes on losing its focus is still the one cause.
            None if self.suspect == Some(Kind::Blurred) => extreme.unwrap_or(Kind::Blurred),
            None => extreme.unwrap_or(Kind::Covered),
        }
    }

    /// Whether the detail went little by little. With no past to go by, it is taken to have.
    fn has_faded(&self, seen: &HealthMeasurement) -> bool {
        let Some(last) = self.traces.front() else { return true };
        let contrast = |back: usize| self.traces.get(back).unwrap_or(last).contrast;
        let step = last.contrast - seen.contrast;
        let (step_before, first_step) = (contrast(1) - contrast(0), contrast(2) - contrast(1));
        let slowly = step <= FLAT / 2.0;
        // A cover that slides on takes the detail first, and a fade takes the contrast first.
        let sliding = last.detail < COVER_DETAIL && last.contrast > 4.0 * FLAT;
        let evenly = step <= 2.0 * step_before && first_step >= step_before / 3.0 && !sliding;
        let dwindled = self.traces.iter().all(|it| it.detail < seen.detail + BLIND_BELOW);
        dwindled && step <= last.contrast / 4.0
            || seen.contrast < 2.0 * FLAT && (slowly || evenly || self.was_on_the_verge())
    }

    /// Whether the whole picture was just seen on its way into black or white.
    fn was_on_the_verge(&self) -> bool {
        let margin = |trace: &Trace| trace.brightness.min(f64::from(u8::MAX) - trace.brightness);
        self.traces.iter().zip(self.traces.iter().skip(1)).any(|(later, earlier)| {
            later.detail >= 0.8 && margin(later) < VERGE.min(margin(earlier) - 2.0 * FLAT)
        })
    }

    fn of_view(&self, view: Comparison) -> Diagnosis {
        let (moved, blurred) = (self.leeway(Kind::Moved), self.leeway(Kind::Blurred));
        let (displacement, doubt) = self.shake.displacement();
        let excess = if view.shift.is_some() { displacement } else { 0.0 } - MOVED_ABOVE / moved;
        if excess > doubt {
            return Diagnosis::Fault(Kind::Moved);
        }
        let outlined = self.outline(view) >= SAME_OUTLINE * moved / blurred;
        let soft = view.sharpness.is_some_and(|sharpness| sharpness < BLURRED_BELOW * blurred);
        if soft && (outlined || view.shift.is_some_and(|shift| shift != [0, 0])) {
            Diagnosis::Fault(Kind::Blurred)
        } else if excess > 0.0 {
            Diagnosis::Unclear
        } else if !outlined && view.recognised < STRANGE_BELOW * moved {
            Diagnosis::Fault(Kind::Moved)
        } else {
            Diagnosis::Sound
        }
    }
}
