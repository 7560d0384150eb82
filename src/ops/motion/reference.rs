//! One step of one block, written plainly. The SIMD path and the kernel match it bit for bit.

use std::array::from_fn;

use super::block::{self, Block, CELLS, Cells, Evidence, Neighbourhood, SIDE};
use super::cell::{self, Errors, FRACTION, Limits};
use super::walk::{Path, View};
use crate::ops::pixel::Whole;

pub struct Reference;

impl Path for Reference {
    fn step<T: Whole>(view: &View<T>, block: &mut Block, cells: &mut Cells) {
        let (seen, watched) = (view.values(), view.watched_cells());
        let means = cells.mean.map(|mean| mean >> FRACTION);
        let expected = means.map(|mean| cell::relit::<T>(mean, view.global.gain));
        // Masked cells are classified as unchanged, but go on learning: a mask can be taken away.
        let values = from_fn(|at| if has(watched, at) { seen[at] } else { expected[at] });

        let excess: [i32; CELLS] =
            from_fn(|at| cell::excess::<T>(values[at], means[at], expected[at]));
        let gain = block::gain::<T>(values.iter().sum(), means.iter().sum());
        let errors: [Errors; CELLS] = from_fn(|at| Errors {
            own: excess[at].abs(),
            broad: cell::ninth(around(at).map(|other| excess[other]).sum()),
            fine: (values[at] - cell::relit::<T>(means[at], gain)).abs(),
        });

        let learns = block.learns(view.rates);
        if learns {
            let unrest: i32 = cells.fine_deviation.iter().map(|learned| learned >> FRACTION).sum();
            block.contrast = scatter(&means) / CELLS as i32;
            block.unrest = unrest / CELLS as i32;
        }
        let tolerance = block.tolerance(view.global, view.rates);
        let limits: [Limits; CELLS] = from_fn(|at| {
            let (broad, fine) = (cells.broad_deviation[at], cells.fine_deviation[at]);
            tolerance.limits::<T>(expected[at], broad >> FRACTION, fine >> FRACTION)
        });

        let colours = view.colours();
        let recoloured = view.recoloured(&colours, &seen, cells) & watched;
        let evidence = Evidence {
            watched,
            recoloured,
            unexplained: set_of(|at| limits[at].is_unexplained(errors[at])),
            shifted: set_of(|at| limits[at].is_shifted(errors[at])),
            stark: set_of(|at| limits[at].is_stark(errors[at])),
            own_error: errors.iter().map(|errors| errors.own).sum(),
            fine_error: errors.iter().map(|errors| errors.fine).sum(),
            texture: scatter(&values),
        };
        let update = block.decide::<Self>(&evidence, view.nearby(), view.global, view.rates);
        view.describe::<Self>(block, cells, &values, &excess, &colours, recoloured);
        if !learns {
            return;
        }

        view.remember::<Self>(block, cells, (&seen, watched), &colours, update);

        for (at, (errors, limits)) in errors.into_iter().zip(limits).enumerate() {
            let (broad, fine) = (&mut cells.broad_deviation[at], &mut cells.fine_deviation[at]);
            *broad = update.deviation(*broad, errors.broad, limits.broad, limits.floor);
            *fine = update.deviation(*fine, errors.fine, limits.fine, limits.floor);
            let lit = cell::lit(values[at], expected[at], excess[at], limits.floor);
            cells.mean[at] = update.mean(cells.mean[at], seen[at], lit, has(update.covered, at));
        }
    }
}

impl Neighbourhood for Reference {
    fn at_least(set: u64, least: u32) -> u64 {
        set_of(|at| around(at).filter(|&other| has(set, other)).count() >= least as usize)
    }
}

fn has(set: u64, at: usize) -> bool {
    set >> at & 1 == 1
}

fn set_of(member: impl Fn(usize) -> bool) -> u64 {
    (0..CELLS).filter(|&at| member(at)).map(|at| 1 << at).sum()
}

/// The 3x3 cells around one. The block's outer rows and columns repeat.
fn around(at: usize) -> impl Iterator<Item = usize> {
    let near = |place: usize, step: usize| (place + step).clamp(1, SIDE) - 1;
    (0..9).map(move |step| near(at / SIDE, step / 3) * SIDE + near(at % SIDE, step % 3))
}

/// The sum of the distances of `values` from their mean.
fn scatter(values: &[i32; CELLS]) -> i32 {
    let mean = values.iter().sum::<i32>() / CELLS as i32;
    values.iter().map(|value| (value - mean).abs()).sum()
}
