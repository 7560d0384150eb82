//! Means, deviations and extremes under a mask.

use super::watched;
use crate::model::measurement::ZoneStatistics;
use crate::model::plane::Plane;
use crate::ops::moments::{Moments, rank};
use crate::ops::pixel::Whole;

pub fn statistics<T: Whole>(plane: Plane<T>, mask: Option<Plane<u8>>) -> Option<ZoneStatistics> {
    let pixels = watched(plane, mask).map(|(value, at)| Moments {
        count: 1,
        sum: value.widen().into(),
        squares: u64::from(value.widen()).pow(2),
        lowest: rank(value.widen(), at.x, at.y),
        highest: rank(!value.widen(), at.x, at.y),
    });
    pixels.fold(Moments::EMPTY, Moments::merge).statistics()
}
