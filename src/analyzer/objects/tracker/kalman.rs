//! Predicts a box: a constant-velocity Kalman filter for each of its centre's and size's numbers.
//!
//! All noise is in proportion to the box, so that near and distant things are followed alike.

use crate::analyzer::objects::bounds::{Bounds, both};

/// The deviations of a detection's centre and size, in sizes of the box.
const CENTRE_ERROR: f32 = 0.07;
const SIZE_ERROR: f32 = 0.12;
/// That of the centre when pairing, which must also allow for a stride or a swinging arm.
const PAIRING_ERROR: f32 = 0.13;
/// By how much a speed changes in a second: in sizes, in speeds, and in speeds down the picture.
const TURN: [f32; 3] = [0.5, 0.2, 0.5];
/// The same for a rate of growth: in sizes, and in speeds down the picture.
const GROWTH: [f32; 2] = [0.05, 0.7];
/// The ground is seen at a slant, so ways on it look shorter down the picture than across it.
const FORESHORTENING: [f32; 2] = [1.0, 0.6];

#[derive(Clone, Copy, Debug)]
struct Axis {
    value: f32,
    speed: f32,
    /// Of the value, between value and speed, and of the speed.
    covariance: [f32; 3],
}

impl Axis {
    fn predicted(self, seconds: f32, acceleration: f32) -> Self {
        let ([value, both, speed], noise) = (self.covariance, acceleration.powi(2) * seconds);
        let covariance = [
            value + seconds * (2.0 * both + seconds * speed) + noise * seconds.powi(2) / 3.0,
            both + seconds * speed + noise * seconds / 2.0,
            speed + noise,
        ];
        Self { value: self.value + self.speed * seconds, covariance, ..self }
    }

    fn update(&mut self, measured: f32, error: f32) {
        let [value, both, speed] = self.covariance;
        let (total, surprise) = (value + error.powi(2), measured - self.value);
        self.value += value / total * surprise;
        self.speed += both / total * surprise;
        let kept = 1.0 - value / total;
        self.covariance = [value * kept, both * kept, speed - both * both / total];
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Kalman {
    centre: [Axis; 2],
    size: [Axis; 2],
}

impl Kalman {
    /// Its speed is unknown, by about `speed` of its sizes a second.
    pub fn new(bounds: Bounds, speed: f32) -> Self {
        let axis = |value, error: f32, speed: f32| {
            let covariance = [error, 0.0, speed].map(|share| (share * bounds.scale()).powi(2));
            Axis { value, speed: 0.0, covariance }
        };
        Self {
            centre: bounds.centre().map(|value| axis(value, CENTRE_ERROR, speed)),
            size: bounds.size().map(|value| axis(value, SIZE_ERROR, 0.15 * speed)),
        }
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::around(self.centre.map(|it| it.value), self.size.map(|it| it.value.max(1.0)))
    }

    pub fn predicted(&self, seconds: f32) -> Self {
        let (scale, speed) =
            (self.bounds().scale(), self.centre[0].speed.hypot(self.centre[1].speed));
        // In perspective, what moves down the picture also grows and speeds up.
        let approach = self.centre[1].speed.abs();
        let turn = TURN[0] * scale + TURN[1] * speed + TURN[2] * approach;
        let growth = GROWTH[0] * scale + GROWTH[1] * approach;
        Self {
            centre: both(|axis| self.centre[axis].predicted(seconds, turn * FORESHORTENING[axis])),
            size: self.size.map(|it| it.predicted(seconds, growth)),
        }
    }

    /// A `doubt` above 1 gives the measurement less weight.
    pub fn update(&mut self, measured: Bounds, doubt: f32) {
        let scale = measured.scale() * doubt;
        for axis in 0..2 {
            self.centre[axis].update(measured.centre()[axis], CENTRE_ERROR * scale);
            self.size[axis].update(measured.size()[axis], SIZE_ERROR * scale);
        }
    }

    /// The negative logarithm of how likely the centre of `measured` is. It is 0 at best.
    pub fn surprise(&self, measured: Bounds) -> f32 {
        let error = (PAIRING_ERROR * self.bounds().scale().max(measured.scale())).powi(2);
        let along = both(|axis| {
            let Axis { value, covariance: [variance, ..], .. } = self.centre[axis];
            let total = variance + error;
            ((measured.centre()[axis] - value).powi(2) / total + (total / error).ln()) / 2.0
        });
        along.iter().sum()
    }
}
