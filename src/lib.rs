//! Watches live cameras: every frame is cut into tiles, the pixels in a range are counted per
//! tile, and rules turn the counts into events.
//!
//! - [`analyzer`] takes your own frames, and gives [`Record`]s.
//! - [`ops`] has the pixel operations behind it.
//! - With the default feature `node`, a `Config` runs cameras and outputs as the program does,
//!   and `element` feeds an analyzer from a pad of your own GStreamer pipeline.

// The core has parts that only the node calls.
#![cfg_attr(not(feature = "node"), allow(dead_code, unused_imports))]

pub mod analyzer;
mod model;
pub mod ops;
mod schema;

#[cfg(feature = "node")]
mod capture;
#[cfg(feature = "node")]
mod cli;
#[cfg(feature = "node")]
mod config;
#[cfg(feature = "node")]
mod diagnostics;
#[cfg(feature = "node")]
pub mod element;
#[cfg(feature = "node")]
mod evidence;
#[cfg(feature = "node")]
mod node;
#[cfg(feature = "node")]
mod scan;
#[cfg(feature = "node")]
mod sinks;
#[cfg(feature = "node")]
mod status;
#[cfg(feature = "node")]
mod storage;
#[cfg(feature = "node")]
mod tls;
#[cfg(feature = "node")]
mod web;

/// The entry of the `tilewatch` program. It is no part of the API, and may change in any release.
#[doc(hidden)]
#[cfg(feature = "node")]
pub use cli::main;
pub use model::error::Error;
pub use model::record::{self, Record};
#[cfg(feature = "node")]
pub use node::{Config, Stop};
