//! Correlation through Fourier transforms that are summed term by term, in doubles.

use std::f64::consts::TAU;
use std::iter::zip;

use rustfft::num_complex::Complex64;

use super::{real_moments, watched};
use crate::model::geometry::{Point, Size};
use crate::model::plane::Plane;
use crate::ops::shift::{Correlation, Shift, usable_deviation};

pub fn correlate(kind: Correlation, first: Plane<f32>, second: Plane<f32>) -> Option<Shift> {
    let size = first.size;
    let deviation = |plane| usable_deviation(real_moments(plane, None), size);
    let deviations = deviation(first)? * deviation(second)?;
    let [first, second] = [first, second].map(|plane| {
        let pixels = watched(plane, None).map(|(value, _)| f64::from(value) / size.area() as f64);
        transform(&pixels.map(Complex64::from).collect::<Vec<_>>(), size, -TAU)
    });
    let weigh = |bin: Complex64| match kind {
        Correlation::Cross => bin,
        Correlation::Phase if bin.norm_sqr() < f32::MIN_POSITIVE.into() => Complex64::ZERO,
        Correlation::Phase => bin / bin.norm(),
    };
    let mut product: Vec<_> = zip(first, second).map(|(a, b)| weigh(a).conj() * weigh(b)).collect();
    // The means say nothing about a shift.
    product[0] = Complex64::ZERO;
    let surface = zip(0.., transform(&product, size, TAU));
    let (index, peak) =
        surface.reduce(|best, next| if next.1.re > best.1.re { next } else { best })?;
    let at = Point { x: index % size.width, y: index / size.width };
    Some(Shift::at(at, size, kind.strength(peak.re as f32, size, deviations)))
}

/// `turn` is negative for the forward transform.
fn transform(values: &[Complex64], size: Size, turn: f64) -> Vec<Complex64> {
    let turned = transform_rows(values, size.width as usize, turn);
    transform_rows(&turned, size.height as usize, turn)
}

/// The rows of the result are the frequencies, so it is transposed.
fn transform_rows(values: &[Complex64], length: usize, turn: f64) -> Vec<Complex64> {
    let mut result = Vec::with_capacity(values.len());
    for frequency in 0..length {
        let angle = |index: usize| turn * (frequency * index % length) as f64 / length as f64;
        let wave: Vec<_> = (0..length).map(|index| Complex64::cis(angle(index))).collect();
        let sum = |row: &[Complex64]| zip(row, &wave).map(|(a, b)| a * b).sum::<Complex64>();
        result.extend(values.chunks(length).map(sum));
    }
    result
}
