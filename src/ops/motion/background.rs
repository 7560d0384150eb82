//! The background model on the CPU.

use super::pace::Rates;
use crate::model::geometry::Size;
use crate::model::motion::Scene;
use crate::model::picture::Depth;
use crate::model::plane::{Plane, PlaneMut};

/// A running mean and deviation for each pixel, with 8 fractional bits.
#[derive(Debug)]
pub struct Background {
    size: Size,
    pixels: Vec<(i64, i64)>,
    restart: bool,
}

impl Background {
    pub fn new(size: Size, _depth: Depth) -> Self {
        Self { size, pixels: vec![(0, 0); size.area()], restart: false }
    }

    /// Learns from `picture`, and writes 255 to `foreground` where it differs and 0 elsewhere.
    /// Pixels where `watched` is 0 have no say in the [`Scene`]. All planes are of this size.
    pub fn step<T: Copy + Into<u16>>(
        &mut self,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
        mut foreground: PlaneMut<u8>,
    ) -> Scene {
        let (mut changed, mut area) = (0u64, 0u64);
        let towards = |step: i64, rate: u32| (step * i64::from(rate) + 32768) >> 16;
        for (y, pixels) in (0..).zip(self.pixels.chunks_mut(self.size.width as usize)) {
            let (samples, flags) = (picture.row(y), foreground.row(y));
            for (x, (mean, deviation)) in pixels.iter_mut().enumerate() {
                let sample = i64::from(samples[x].into()) << 8;
                if rates.first != 0 {
                    *deviation = 0;
                }
                if rates.first != 0 || self.restart {
                    *mean = sample;
                }
                let (error, limit) = (sample - *mean, i64::from(rates.floor) + *deviation * 7 / 2);
                let differs = rates.warming == 0 && error.abs() > limit;
                if differs {
                    *mean += towards(error, rates.foreground);
                } else {
                    *mean += towards(error, rates.mean);
                    *deviation += towards(error.abs() - *deviation, rates.deviation);
                }
                flags[x] = if differs { 255 } else { 0 };
                if watched.is_none_or(|watched| watched.row(y)[x] != 0) {
                    area += 1;
                    changed += u64::from(differs);
                }
            }
        }
        let changed = (changed * 1000 / area.max(1)) as u32;
        self.restart = changed > Scene::RESTART_ABOVE;
        Scene { changed, restarting: self.restart }
    }
}
