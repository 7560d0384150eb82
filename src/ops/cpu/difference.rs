//! The absolute difference of two planes.

use std::iter::zip;

use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;

#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn absolute_difference<T: Whole>(first: Plane<T>, second: Plane<T>, mut target: PlaneMut<T>) {
    for y in 0..target.size.height {
        for (pixel, (&a, &b)) in zip(target.row(y), zip(first.row(y), second.row(y))) {
            *pixel = T::truncate(a.widen().abs_diff(b.widen()));
        }
    }
}
