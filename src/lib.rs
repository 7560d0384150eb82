//! Watches live cameras: every frame is cut into tiles, the pixels in a range are counted per
//! tile, and rules turn the counts into events.
//!
//! Read a [`Config`], and [run](Config::run) it with a callback that gets each [`Record`] and a
//! [`Stop`] handle. The pixel operations behind it are in [`ops`].

mod analyzer;
mod capture;
mod cli;
mod config;
mod diagnostics;
mod evidence;
mod model;
mod node;
pub mod ops;
mod sinks;
mod status;
mod storage;
mod web;

pub use cli::main;
/// The entry of the `tilewatch` program. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub use model::error::Error;
pub use model::record::{self, Record};
pub use node::{Config, Stop};
