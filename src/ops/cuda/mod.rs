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
mod fft;
mod graph;
mod interpolate;
mod job;
mod memory;
#[cfg(test)]
pub mod mock;
mod queue;
mod statistics;
mod stream;
mod tracked;

pub use self::area::ResizeJob;
pub use self::context::Gpu;
pub use self::correlate::CorrelationPlan;
pub use self::count::CountJob;
pub use self::difference::DifferenceJob;
pub use self::fft::has_cufft;
pub use self::interpolate::InterpolateJob;
pub use self::job::{Job, Region};
pub use self::memory::{Caching, DeviceBuffer, PinnedBuffer};
pub use self::queue::{Lease, Queue};
pub use self::statistics::StatisticsJob;
pub use self::stream::{Event, Stream};
pub use self::tracked::TrackedBuffer;
