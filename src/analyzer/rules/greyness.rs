//! Tells a camera that has lost its colours, as in infrared light, from a lamp that has gone out.

use std::time::Duration;

use crate::model::time::MediaTime;

/// Shares of the picture that have colour: the most for one lamp, and for a grey one with a logo.
const COLOURFUL: f64 = 0.3;
const GREY_BELOW: f64 = 0.005;
/// The longest that a camera takes to turn grey, or a lamp to go out.
const FADING: Duration = Duration::from_secs(10);
/// A zone whose brightness changes by this share has lost more than its colour.
const CHANGED: f64 = 0.1;

#[derive(Default)]
pub struct Greyness {
    /// Much of the picture has had colour in this run.
    pub was_colourful: bool,
    /// The greatest share with colour of late, and the zone's greatest brightness.
    share: Peak,
    brightness: Peak,
    /// The zone's brightness in the frame before, if that had colour.
    before: Option<f64>,
    /// The picture's last colour was one lamp or thing in the zone, which has gone.
    has_gone: bool,
}

#[derive(Default)]
struct Peak {
    value: f64,
    at: MediaTime,
}

impl Peak {
    fn note(&mut self, now: MediaTime, value: f64) {
        if value >= self.value || now.since(self.at) > FADING {
            *self = Self { value, at: now };
        }
    }
}

impl Greyness {
    /// `share` of the picture has colour, and `brightness` is the zone's mean.
    pub fn is_grey(
        &mut self,
        now: MediaTime,
        share: f64,
        sees_colour: bool,
        brightness: f64,
    ) -> bool {
        self.was_colourful |= share >= COLOURFUL;
        if share >= GREY_BELOW || sees_colour {
            self.share.note(now, share);
            self.brightness.note(now, brightness);
            self.before = Some(brightness);
            return false;
        }
        if let Some(before) = self.before.take() {
            let is_darker = brightness < self.brightness.value * (1.0 - CHANGED);
            // After dusk it is the camera's own infrared lamp that brightens a zone.
            let is_brighter = brightness > before * (1.0 + CHANGED) && !self.was_colourful;
            self.has_gone = self.share.value < COLOURFUL && (is_darker || is_brighter);
        }
        !self.has_gone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stage lasts 12 s, and has a share with colour and a brightness.
    fn ends_grey(stages: &[(f64, f64)]) -> bool {
        let mut greyness = Greyness::default();
        let frames = (0..).zip(stages.iter().flat_map(|&stage| [stage; 12]));
        frames.fold(false, |_, (second, (share, brightness))| {
            greyness.is_grey(MediaTime(Duration::from_secs(second)), share, false, brightness)
        })
    }

    #[test]
    fn a_lamp_or_a_thing_that_was_the_only_colour_has_gone_when_its_zone_changes() {
        assert!(!ends_grey(&[(0.02, 140.0), (0.0, 40.0)]));
        assert!(!ends_grey(&[(0.15, 140.0), (0.0, 40.0)]));
        assert!(!ends_grey(&[(0.02, 80.0), (0.0, 150.0)]));
        assert!(!ends_grey(&[(0.8, 140.0), (0.02, 140.0), (0.0, 40.0)]));
    }

    #[test]
    fn infrared_is_grey_by_day_after_dusk_in_a_dull_view_and_from_the_start() {
        assert!(ends_grey(&[(0.8, 140.0), (0.0, 90.0)]));
        assert!(ends_grey(&[(0.8, 140.0), (0.02, 100.0), (0.0, 180.0)]));
        assert!(ends_grey(&[(0.02, 140.0), (0.0, 140.0)]));
        assert!(ends_grey(&[(0.0, 140.0)]));
    }
}
