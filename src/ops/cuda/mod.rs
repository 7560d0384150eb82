//! The operations on an NVIDIA GPU, and the thin layer over the driver that they stand on.
//!
//! Whatever queues work on raw addresses is `unsafe`, and asks the same of its caller, called
//! *the promise* here: each address is valid in the stream's context for all that the work reads
//! or writes, and until the stream has passed that work, the memory stays allocated and nothing
//! else writes what it reads or touches what it writes.
#![allow(unsafe_code, reason = "this is where the driver is called")]

mod area;
mod context;
mod correlate;
mod count;
mod difference;
#[cfg(test)]
pub mod double;
mod fft;
mod interpolate;
mod job;
mod memory;
mod queue;
mod statistics;
mod stream;
mod tracked;

pub use area::ResizeJob;
pub use context::Gpu;
pub use correlate::CorrelationPlan;
pub use count::CountJob;
pub use difference::DifferenceJob;
pub use fft::has_cufft;
pub use interpolate::InterpolateJob;
pub(crate) use job::plain_data;
pub use job::{Job, Region};
pub use memory::{Caching, DeviceBuffer, PinnedBuffer};
pub use queue::{Lease, Queue};
pub use statistics::StatisticsJob;
pub use stream::{Event, Stream};
pub use tracked::TrackedBuffer;
