//! Tells a camera that shakes around its place from one that has left it.

use std::collections::VecDeque;

use crate::model::geometry::Size;
use crate::model::health::MOVED_ABOVE;

/// Shake is the median of this many steps of the picture, so that one knock is none.
const STEPS: usize = 5;
/// The place of a camera that shakes from the start is the mean of this many positions.
const SETTLING: usize = 8;

/// Positions are shifts from the reference, as shares of the picture's longer side.
#[derive(Default)]
pub struct Shake {
    /// The newest first.
    positions: VecDeque<[f64; 2]>,
    steps: [f64; STEPS],
    seen: usize,
    /// A reference that was taken in mid-swing is not where the camera belongs.
    home: [f64; 2],
}

impl Shake {
    pub fn follow(&mut self, shift: [i32; 2], size: Size) {
        let position = shift.map(|it| f64::from(it) / f64::from(size.width.max(size.height)));
        self.steps.rotate_right(1);
        self.steps[0] = distance(position, *self.positions.front().unwrap_or(&position));
        self.positions.push_front(position);
        self.positions.truncate(SETTLING);
        self.seen += 1;
        if self.seen <= SETTLING && self.is_shaking() {
            let (mean, longest) = (self.mean(SETTLING), self.steps.into_iter().fold(0.0, f64::max));
            // Any further, and it was moved while nobody watched.
            if distance(mean, [0.0; 2]) <= longest {
                self.home = mean;
            }
        }
    }

    pub fn is_shaking(&self) -> bool {
        self.usual_step() > MOVED_ABOVE / 4.0
    }

    /// How far the camera is from its place, and by how much shake may have that wrong.
    pub fn displacement(&self) -> (f64, f64) {
        match self.is_shaking() {
            true => (distance(self.mean(STEPS), self.home), self.usual_step() / 4.0),
            false => (distance(self.mean(1), self.home), self.usual_step()),
        }
    }

    fn usual_step(&self) -> f64 {
        let mut steps = self.steps;
        steps.sort_by(f64::total_cmp);
        steps[STEPS / 2]
    }

    fn mean(&self, latest: usize) -> [f64; 2] {
        let positions = self.positions.iter().take(latest);
        let count = positions.len().max(1) as f64;
        [0, 1].map(|axis| positions.clone().map(|it| it[axis]).sum::<f64>() / count)
    }
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (x * x + y * y).sqrt()
}
