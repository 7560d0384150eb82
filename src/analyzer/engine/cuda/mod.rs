//! The CUDA back end. Each stage owns a stream, and events order the streams.
//!
//! What makes the queued work safe: a slot owns or shares all memory that its work touches, and
//! nothing changes or frees that memory before the slot's events have happened.
#![allow(unsafe_code, reason = "the stages queue work on the GPU")]

mod batch;
mod buffers;
mod camera;
mod collect;
mod measure;
mod stream;
mod upload;

use std::sync::Arc;
use std::thread::JoinHandle;

use self::buffers::Buffers;
use super::stages::{self, Outcomes, SLOTS, Shared};
use super::workers::Workers;
use crate::model::error::Error;
use crate::ops::cuda::Gpu;

/// The GPU leaves the host so little to do that waking more would cost more than it saves.
const MOST_WORKERS: usize = 8;

/// How kernels get at a frame in pinned memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Upload,
    /// They read it where it is.
    Mapped,
}

impl Route {
    /// An integrated GPU shares the host's memory, so an upload would only copy it again.
    pub fn best_for(gpu: &Gpu) -> Self {
        if gpu.is_integrated() { Self::Mapped } else { Self::Upload }
    }
}

pub fn start(
    shared: &Arc<Shared>,
    gpu: &Gpu,
    route: Route,
) -> Result<(Vec<JoinHandle<()>>, Outcomes), Error> {
    let buffers = (0..SLOTS).map(|_| Buffers::new(gpu)).collect::<Result<_, _>>()?;
    let (upload, measure) = (upload::Upload::new(gpu, route)?, measure::Measure::new(gpu)?);
    let workers = Workers::start(MOST_WORKERS)?;
    let collect = collect::Collect::new(gpu, workers.clone())?;
    stages::start(shared, workers, buffers, upload, measure, collect)
}
