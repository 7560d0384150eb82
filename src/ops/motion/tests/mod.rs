//! The three forms of the model agree, and the model does what users are told.

mod behaviour;
mod scene;

use fastrand::Rng;

use crate::diagnostics::selftest::background::check;
use crate::model::geometry::Size;
use crate::ops::cuda::mock;

/// One that shows everything, a tiny one, and one of any shape.
fn sizes(seed: u64) -> [Size; 3] {
    let mut random = Rng::with_seed(seed);
    let mut any = |sides| Size::new(random.u32(1..sides), random.u32(1..sides));
    [Size::new(64 + seed as u32 % 2 * 15, 48 + seed as u32 % 3), any(5), any(70)]
}

#[test]
fn simd_equals_the_reference() {
    for seed in 0..6 {
        check(None, &sizes(seed), seed).unwrap();
    }
}

#[test]
fn the_kernels_equal_the_reference_on_the_mock() {
    let gpu = mock::gpu("");
    for seed in 0..2 {
        check(Some(&gpu), &sizes(seed), seed).unwrap();
    }
}

#[test]
fn single_pixels_and_lines_as_long_as_8k_work() {
    let sizes = [(64, 48), (1, 1), (8192, 1), (1, 4321)].map(|(x, y)| Size::new(x, y));
    check(None, &sizes, 1).unwrap();
}

#[test]
fn the_check_fails_if_it_has_shown_nothing() {
    assert!(check(None, &[Size::new(1, 1)], 1).is_err());
}
