//! Watches live cameras: every frame is cut into tiles, the pixels in a range are counted per
//! tile, and rules turn the counts into events.

mod app;
mod capture;
mod cli;
mod config;
mod detect;
mod engine;
mod model;
pub mod ops;
mod output;
mod web;

pub use model::error::Error;
pub use model::record::{self, Record};
