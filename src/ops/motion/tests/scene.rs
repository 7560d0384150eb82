//! Plays a synthetic scene to a background, and notes what it saw when.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use crate::model::geometry::Size;
use crate::model::motion::{BackgroundSettings, FOREGROUND};
use crate::model::plane::Image;
use crate::model::time::MediaTime;
use crate::ops::motion::{Background, Frame, LearningRates};
use crate::ops::pixel::Whole;

pub const SIZE: Size = Size::new(128, 96);

pub struct Stage {
    pub fps: f64,
    pub seconds: f64,
    pub motion: BackgroundSettings,
    pub watched: Option<Image<u8>>,
    /// Each pixel is off by up to this much.
    pub noise: f64,
}

pub struct Seen {
    pub time: f64,
    pub foreground: Image<u8>,
    pub restarting: bool,
}

pub struct Log(pub Vec<Seen>);

impl Stage {
    pub fn new(fps: f64, seconds: f64) -> Self {
        Self { fps, seconds, motion: BackgroundSettings::default(), watched: None, noise: 3.0 }
    }

    pub fn absorbing(mut self, seconds: u64) -> Self {
        self.motion.absorb = Duration::from_secs(seconds);
        self
    }

    pub fn watching(mut self, watched: impl Fn(u32, u32) -> bool) -> Self {
        self.watched = Some(Image::from_fn(SIZE, |x, y| watched(x, y).into()));
        self
    }

    /// `scene` gives the pixel at a time and a place.
    pub fn play<T: Whole>(&self, scene: impl Fn(f64, u32, u32) -> f64) -> Log {
        let mut learning = LearningRates::new(self.motion);
        let mut background = Background::new(SIZE);
        let mut random = Rng::with_seed(1);
        let see = |frame: u32| {
            let time = f64::from(frame) / self.fps;
            let picture = Image::from_fn(SIZE, |x, y| {
                let sample = scene(time, x, y) + self.noise * (2.0 * random.f64() - 1.0);
                T::truncate(((sample + 0.5) as u32).min(T::MAX.widen()))
            });
            let rates = learning.step(MediaTime(Duration::from_secs_f64(time)));
            let (watched, mut foreground) =
                (self.watched.as_ref().map(Image::plane), Image::new(SIZE));
            let frame = Frame { luma: picture.plane(), chroma: None, watched };
            let scene = background.step(&frame, &rates, foreground.plane_mut());
            foreground
                .data
                .iter_mut()
                .for_each(|mark| *mark = 255 * u8::from(FOREGROUND.contains(mark)));
            Seen { time, foreground, restarting: scene.restarting }
        };
        Log((0..(self.seconds * self.fps) as u32).map(see).collect())
    }
}

impl Log {
    /// The stretches of time with any foreground.
    pub fn motion(&self) -> Vec<Range<f64>> {
        self.stretches(|seen| seen.foreground.data.contains(&255))
    }

    pub fn restarts(&self) -> Vec<Range<f64>> {
        self.stretches(|seen| seen.restarting)
    }

    /// Each runs from its first frame to its last.
    fn stretches(&self, holds: impl Fn(&Seen) -> bool) -> Vec<Range<f64>> {
        let runs = self.0.chunk_by(|a, b| holds(a) == holds(b)).filter(|run| holds(&run[0]));
        runs.map(|run| run[0].time..run[run.len() - 1].time).collect()
    }
}

/// There is one stretch, and each of its ends is within `slack` of those of `expected`.
#[track_caller]
pub fn assert_once(stretches: Vec<Range<f64>>, expected: Range<f64>, slack: f64) {
    let near = |found: &Range<f64>| {
        (found.start - expected.start).abs() <= slack && (found.end - expected.end).abs() <= slack
    };
    assert!(matches!(&stretches[..], [only] if near(only)), "{stretches:?} is not {expected:?}");
}

/// Patches with some grain, from 60 to 140.
pub fn yard(x: u32, y: u32) -> f64 {
    f64::from(60 + (x / 11 * 3 + y / 7 * 5) % 4 * 20 + (x / 2 * 7 + y / 2 * 13) % 21)
}

/// Whether a pixel lies in a car of 34x22 pixels at `left`.
pub fn in_car(left: f64, x: u32, y: u32) -> bool {
    (left..left + 34.0).contains(&f64::from(x)) && (38..60).contains(&y)
}
