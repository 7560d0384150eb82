//! A learned background, and the pixels that differ from it. `docs/detection.md` has the method.
//!
//! A *cell* is 2x2 pixels and a *block* is 8x8 cells. Each frame is first surveyed as a whole from
//! a few of its cells. Then each block is classified and learned on its own: of its neighbours it
//! reads only what they were in the frame before, so blocks can run in any order.

mod background;
mod block;
mod cell;
mod check;
pub mod cuda;
mod film;
mod pace;
mod probe;
mod reference;
mod simd;
mod survey;
#[cfg(test)]
mod tests;

pub use background::Background;
pub use check::check;
pub use pace::{Pace, Rates};
