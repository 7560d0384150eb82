//! What a GStreamer element needs beside the [`Analyzer`](crate::analyzer::Analyzer), to get from
//! a pad the records that `tilewatch run` gets from a source. The crate in `plugin/` is built on it.
//!
//! A [`Setup`] has a camera's rules, and a [`Feed`] pushes its buffers. Each frame's report gives
//! an [`Overlay`], which lists its boxes and draws them.

mod converter;
mod cuda;
mod feed;
mod overlay;
mod reader;
mod setup;
mod upstream;

pub use self::cuda::Cuda;
pub use self::feed::Feed;
pub use self::overlay::{Overlay, Region};
pub use self::setup::{Rules, Setup};
pub use self::upstream::Upstream;
