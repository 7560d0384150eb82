//! What can happen to a camera, laid over any scene, and the event that each is due.

use std::f32::consts::TAU;

use serde_json::Value;

use crate::film::Frame;

/// The seconds at which trouble begins and is over, and the length of a film.
pub const ONSET: usize = 12;
pub const OVER: usize = 38;
pub const LENGTH: usize = 48;
/// The most seconds from a cause to its event, and from its end to the event's.
const WITHIN: f64 = 10.0;

pub struct Case {
    pub name: &'static str,
    pub kind: Option<&'static str>,
    /// Seconds that the cause takes to come in full.
    ramp: usize,
    /// Gets the frame, how far the cause has come from 0 to 1, and the second.
    change: fn(&Frame, f32, u64) -> Frame,
}

const fn fault(
    kind: &'static str,
    name: &'static str,
    ramp: usize,
    change: fn(&Frame, f32, u64) -> Frame,
) -> Case {
    Case { name, kind: Some(kind), ramp, change }
}

const fn harmless(name: &'static str, ramp: usize, change: fn(&Frame, f32, u64) -> Frame) -> Case {
    Case { name, kind: None, ramp, change }
}

pub const CASES: &[Case] = &[
    fault("covered", "black-tape", 0, |it, _, at| it.map(|_, _, _| 6.0).noisy(1.0, at)),
    fault("covered", "grey-card", 0, |it, _, at| it.map(|_, _, _| 120.0).noisy(2.0, at)),
    fault("covered", "white-paint", 0, |it, _, at| it.map(|_, _, _| 245.0).noisy(1.0, at)),
    fault("covered", "cap-and-gain", 0, |it, _, at| it.map(|_, _, _| 30.0).noisy(8.0, at)),
    fault("covered", "hand", 0, |it, _, at| it.map(|_, x, y| folds(x, y, at)).noisy(2.0, at)),
    fault("covered", "most-of-it", 0, |it, _, at| {
        it.map(|level, x, _| if x < 0.9 { 40.0 } else { level }).noisy(1.0, at)
    }),
    fault("covered", "bag-pulled-down", 3, |it, part, at| {
        it.map(|level, _, y| if y < part { 15.0 } else { level }).noisy(1.0, at)
    }),
    fault("covered", "tape-under-a-clock", 0, |it, _, at| {
        let digit = |x: f32, y: f32| ((x * 60.0) as u64 + (y * 50.0) as u64 + at).is_multiple_of(3);
        it.map(|_, x, y| if x < 0.3 && y < 0.07 && digit(x, y) { 250.0 } else { 10.0 })
    }),
    fault("blurred", "soft", 0, |it, _, at| it.blurred(0.01).noisy(1.0, at)),
    fault("blurred", "defocused", 0, |it, _, at| it.blurred(0.02).noisy(1.0, at)),
    fault("blurred", "smeared", 0, |it, _, at| it.blurred(0.04).noisy(1.0, at)),
    fault("blurred", "misting-up", 12, |it, part, at| it.blurred(0.025 * part).noisy(1.0, at)),
    fault("moved", "nudged", 0, |it, _, _| it.shifted(0.05, 0.0)),
    fault("moved", "knocked", 0, |it, _, _| it.shifted(-0.1, 0.0625)),
    fault("moved", "turned", 2, |it, part, _| it.shifted(0.25 * part, 0.0)),
    fault("moved", "sagging", 15, |it, part, _| it.shifted(0.0, -0.08 * part)),
    fault("moved", "twisted", 0, |it, _, _| {
        let (sin, cos) = (TAU / 18.0).sin_cos();
        it.warped(|x, y| (x * cos - y * sin, x * sin + y * cos))
    }),
    fault("moved", "pointed-elsewhere", 0, |it, _, _| it.warped(|x, y| (y + 0.2, 0.1 - x))),
    fault("dark", "quick-fade", 5, |it, part, at| {
        it.map(|it, _, _| it * (1.0 - part)).noisy(1.0, at)
    }),
    fault("dark", "slow-fade", 15, |it, part, at| {
        it.map(|level, _, _| level * (1.0 - part) + 8.0 * part).noisy(2.0, at)
    }),
    fault("bright", "quick-glare", 5, |it, part, _| it.map(|level, _, _| level + 255.0 * part)),
    fault("bright", "slow-glare", 15, |it, part, at| {
        it.map(|level, _, _| level * (1.0 - part) + 250.0 * part).noisy(1.0, at)
    }),
    harmless("nothing", 0, |it, _, _| it.clone()),
    harmless("settling", 0, |it, _, _| it.shifted(0.012, 0.006)),
    harmless("shake", 0, |it, _, at| it.shifted(0.02 * sway(at, 1), 0.02 * sway(at, 2))),
    harmless("storm", 0, |it, _, at| {
        it.shifted(0.04 * sway(at, 1), 0.03 * sway(at, 2)).blurred(0.005 * sway(at, 3).abs())
    }),
    harmless("dusk", 12, |it, part, at| it.map(|it, _, _| it * (1.0 - 0.8 * part)).noisy(2.0, at)),
    harmless("lights-off", 0, |it, _, at| it.map(|level, _, _| 0.3 * level).noisy(2.0, at)),
    harmless("sun", 0, |it, _, _| it.map(|level, _, _| 1.5 * level)),
    harmless("haze", 8, |it, part, _| it.map(|level, _, _| level + (170.0 - level) * 0.6 * part)),
    harmless("infrared", 0, |it, _, at| {
        let lamp = |x: f32, y: f32| 1.2 - 2.0 * ((x - 0.5).powi(2) + (y - 0.6).powi(2));
        it.map(|level, x, y| 12.0 * level.max(0.0).sqrt() * lamp(x, y)).noisy(4.0, at)
    }),
    harmless("person-near", 0, |it, _, at| {
        let centre = 0.5 + 0.1 * sway(at, 1);
        let is_hidden = |x: f32, y: f32| (x - centre).abs() < 0.22 + 0.2 * y;
        it.map(|level, x, y| if is_hidden(x, y) { folds(x - centre, y, 0) } else { level })
    }),
    harmless("people-passing", 0, |it, _, at| {
        it.map(|level, x, y| if at % 6 < 3 { folds(x, y, at) } else { level })
    }),
    harmless("lorry", 0, |it, _, at| {
        let stripe =
            |x: f32, y: f32| ((x * 14.0 + y * 3.0 + at as f32 * 0.7) as u32).is_multiple_of(2);
        it.map(|level, x, y| if y < 0.4 { level } else { 60.0 + 130.0 * f32::from(stripe(x, y)) })
    }),
];

/// Something dim and out of focus, which is never quite still.
fn folds(x: f32, y: f32, second: u64) -> f32 {
    70.0 + 25.0 * (5.0 * x + 3.0 * y + 0.3 * sway(second, 4)).sin() + 20.0 * y
}

/// From -1 to 1, and different every second.
fn sway(second: u64, axis: u64) -> f32 {
    fastrand::Rng::with_seed(second * 8 + axis).f32() * 2.0 - 1.0
}

impl Case {
    pub fn named(name: &str) -> &'static Self {
        CASES.iter().find(|case| case.name == name).unwrap()
    }

    /// The cause in full.
    pub fn over(&self, frame: &Frame, second: usize) -> Frame {
        (self.change)(frame, 1.0, second as u64)
    }

    /// `scene` has a frame for each second.
    pub fn film(&self, scene: &[Frame]) -> Vec<Frame> {
        let frame = |(second, frame): (usize, &Frame)| match second {
            ONSET..OVER => {
                let part = (second - ONSET + 1) as f32 / (self.ramp + 1) as f32;
                (self.change)(frame, part.min(1.0), second as u64)
            }
            _ => frame.clone(),
        };
        scene.iter().enumerate().map(frame).collect()
    }

    /// What is wrong with the events of this case's film, if anything.
    pub fn complaint(&self, events: &[Value]) -> Option<String> {
        let follows = |event: &Value, first: usize, last: usize| {
            (first as f64..=last as f64 + WITHIN).contains(&event["pts"].as_f64().unwrap())
        };
        let is_right = match (self.kind, events) {
            (None, []) => true,
            (Some(kind), [start, end]) => {
                start["kind"] == kind
                    && follows(start, ONSET, ONSET + self.ramp)
                    && follows(end, OVER, OVER)
                    && end["reason"] == "released"
            }
            _ => false,
        };
        let word = |event: &Value, key| event[key].as_str().unwrap().to_owned();
        let brief = |it| format!("{} {} at {}", word(it, "kind"), word(it, "state"), it["pts"]);
        let found = events.iter().map(brief).collect::<Vec<_>>().join(", ");
        let due = self.kind.unwrap_or("nothing");
        (!is_right).then(|| format!("{}: {due} is due, found [{found}]", self.name))
    }
}
