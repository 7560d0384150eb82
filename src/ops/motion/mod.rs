//! A learned background, and the pixels that differ from it. See `docs/architecture.md`.
//!
//! A *cell* is 2x2 pixels and a *block* is 8x8 cells. Each frame is first measured as a whole from
//! a few of its cells. Then each block is classified and learned on its own: of its neighbours it
//! reads only what they were in the frame before, so blocks can run in any order.

mod background;
mod block;
mod cell;
pub mod cuda;
mod global;
mod probe;
mod rates;
mod reference;
mod simd;
#[cfg(all(test, feature = "node"))]
mod tests;
mod walk;

pub use self::background::Background;
pub use self::rates::{LearningRates, Rates};
