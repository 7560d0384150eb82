//! The operations on the CPU, with AVX2 or NEON where the processor has it.
//!
//! Callers pass planes that are not empty, and masks and outputs of the matching size.

mod area;
mod correlate;
mod count;
mod difference;
mod interpolate;
mod prefetch;
mod statistics;

pub use area::AreaResizer;
pub use correlate::Correlator;
pub use count::count_tiles;
pub use difference::absolute_difference;
pub use interpolate::{resize_bilinear, resize_nearest};
pub use statistics::{moments, real_moments, statistics};
