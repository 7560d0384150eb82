//! The absolute difference of two planes.

use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;

pub fn absolute_difference<T: Whole>(first: Plane<T>, second: Plane<T>, mut target: PlaneMut<T>) {
    for y in 0..target.size.height {
        for x in 0..target.size.width as usize {
            let (a, b) = (first.row(y)[x].widen(), second.row(y)[x].widen());
            target.row(y)[x] = T::truncate(a.max(b) - a.min(b));
        }
    }
}
