//! A learned background, and the objects before it. `docs/detection.md` describes the method.
//!
//! A *cell* is 2x2 pixels and a *block* is 8x8 cells. A frame takes three passes:
//!
//! 1. `global` measures it as a whole, from a few of its cells.
//! 2. Each `block` is classified and learned on its own. Of its neighbours it reads only what they
//!    were in the frame before, so blocks can run in any order.
//! 3. `regions` joins the blocks that differ, follows them, and tells objects from the rest.

mod appearance;
mod background;
mod block;
mod cell;
mod chroma;
pub mod cuda;
mod ghost;
mod global;
mod probe;
mod rates;
mod reference;
mod regions;
mod simd;
#[cfg(all(test, feature = "node"))]
mod tests;
mod track;
mod walk;

pub use self::background::Background;
pub use self::chroma::chroma_size;
pub use self::rates::{LearningRates, Rates};
pub use self::walk::Frame;
