//! A learned background, and the pixels that differ from it.

mod background;
mod pace;

pub use background::Background;
pub use pace::{Pace, Rates};
