//! The operations on the CPU, with AVX2 or NEON where the processor has it.
//!
//! Callers pass planes that are not empty, and masks and outputs of the matching size.

mod area;
mod correlate;
mod count;
mod statistics;

pub use area::AreaResizer;
pub use correlate::Correlator;
pub use count::count_tiles;
pub use statistics::statistics;
