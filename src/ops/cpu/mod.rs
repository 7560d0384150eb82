//! The operations on the CPU, with AVX2 or NEON where the processor has it.
//!
//! Callers pass planes that are not empty, and masks and outputs of the matching size.

mod area;
mod correlate;
mod count;
mod difference;
mod interpolate;
pub mod prefetch;
mod statistics;

pub use self::area::AreaResizer;
pub use self::correlate::Correlator;
pub use self::count::count_tiles;
pub use self::difference::absolute_difference;
pub use self::interpolate::{resize_bilinear, resize_nearest};
pub use self::statistics::{moments, real_moments, statistics};
