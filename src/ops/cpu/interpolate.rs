//! Bilinear and nearest-neighbour resizing of bytes.

use std::iter::zip;

use crate::model::plane::{Plane, PlaneMut};
use crate::ops::scaling::Sampling;

pub fn resize_nearest(source: Plane<u8>, mut target: PlaneMut<u8>) {
    let across = Sampling::new(source.size.width, target.size.width);
    let down = Sampling::new(source.size.height, target.size.height);
    let columns: Vec<u32> = (0..target.size.width).map(|x| across.nearest(x)).collect();
    for y in 0..target.size.height {
        let row = source.row(down.nearest(y));
        zip(target.row(y), &columns).for_each(|(pixel, &x)| *pixel = row[x as usize]);
    }
}

/// Blends two whole rows first, which fills vectors, and then pairs of their pixels.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn resize_bilinear(source: Plane<u8>, mut target: PlaneMut<u8>) {
    const WHOLE: u32 = Sampling::ONE * Sampling::ONE;
    let across = Sampling::new(source.size.width, target.size.width);
    let down = Sampling::new(source.size.height, target.size.height);
    let columns: Vec<_> = (0..target.size.width).map(|x| across.around(x)).collect();
    let mut blended = vec![0u32; source.size.width as usize];
    for y in 0..target.size.height {
        let [(upper, upper_weight), (lower, lower_weight)] = down.around(y);
        for (sum, (&a, &b)) in zip(&mut blended, zip(source.row(upper), source.row(lower))) {
            *sum = u32::from(a) * upper_weight + u32::from(b) * lower_weight;
        }
        for (pixel, around) in zip(target.row(y), &columns) {
            let [left, right] = around.map(|(x, weight)| blended[x as usize] * weight);
            *pixel = ((left + right + WHOLE / 2) / WHOLE) as u8;
        }
    }
}
