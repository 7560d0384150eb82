//! Means, deviations and extremes under a mask.

use super::watched;
use crate::model::plane::Plane;
use crate::ops::moments::{Moments, RealMoments, rank, real_key};
use crate::ops::pixel::Whole;

pub fn moments<T: Whole>(plane: Plane<T>, mask: Option<Plane<u8>>) -> Moments {
    let pixels = watched(plane, mask).map(|(value, at)| Moments {
        count: 1,
        sum: value.widen().into(),
        squares: u64::from(value.widen()).pow(2),
        lowest: rank(value.widen(), at.x, at.y),
        highest: rank(!value.widen(), at.x, at.y),
    });
    pixels.fold(Moments::EMPTY, Moments::merge)
}

/// NaN pixels are left out.
pub fn real_moments(plane: Plane<f32>, mask: Option<Plane<u8>>) -> RealMoments {
    let pixels = || watched(plane, mask).filter(|(value, _)| !value.is_nan());
    let values = || pixels().map(|(value, _)| f64::from(value));
    let first =
        |flip: u32| pixels().map(|(value, at)| rank(real_key(value) ^ flip, at.x, at.y)).min();
    let count = pixels().count();
    let mean = values().sum::<f64>() / count as f64;
    RealMoments {
        count: count as u64,
        mean,
        spread: values().map(|value| (value - mean).powi(2)).sum(),
        lowest: first(0).unwrap_or(u64::MAX),
        highest: first(u32::MAX).unwrap_or(u64::MAX),
    }
}
