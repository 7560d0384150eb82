//! Stage threads that turn frames into measurements.
//!
//! Cameras push frames into [`FrameSender`]s. Three threads (upload, measure, collect) pass a ring
//! of slots along, each slot a batch with at most one frame of a camera.

mod activity;
mod collector;
mod cpu;
mod cuda;
mod mailbox;
pub mod plan;
mod pool;
mod sender;
mod slot;
mod stages;
mod staging;
mod statistics;
#[cfg(all(test, feature = "node"))]
mod tests;
mod tracking;
mod unpack;
mod workers;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use self::activity::Activity;
pub use self::cuda::Route;
pub use self::mailbox::Closed;
pub use self::sender::FrameSender;
pub use self::slot::{Purpose, WhenFull};
pub use self::stages::Outcomes;
use self::stages::Shared;
use self::staging::Stager;
pub use self::statistics::Statistics;
use super::Model;
use super::settings::{BackendChoice, CameraSettings};
use crate::model::error::Error;
use crate::model::health::ReferenceView;
/// The engine's CUDA context, for decoders that can deliver into it.
pub use crate::ops::cuda::Gpu;

/// The most frames of one camera that the engine holds, with the one that is being pushed.
pub const FRAMES_HELD: usize = mailbox::WAITING_FRAMES + stages::SLOTS + 1;

pub struct Engine {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    gpu: Option<Gpu>,
    /// Why [`BackendChoice::Auto`] fell back to the CPU, if it did.
    pub gpu_error: Option<Error>,
    /// A camera whose analysis needs more bytes than this is refused.
    pub memory_limit: u64,
}

impl Engine {
    /// The receiver is bounded and must be drained. It closes when the engine has ended.
    pub fn start(choice: BackendChoice) -> Result<(Self, Outcomes), Error> {
        let on_gpu = || {
            let gpu = Gpu::open()?;
            gpu.sleep_while_waiting()?;
            Self::on_gpu(Route::best_for(&gpu), gpu)
        };
        match choice {
            BackendChoice::Cpu => Self::on_cpu(),
            BackendChoice::Cuda => on_gpu(),
            BackendChoice::Auto => on_gpu().or_else(|error| {
                let (mut engine, outcomes) = Self::on_cpu()?;
                engine.gpu_error = Some(error);
                Ok((engine, outcomes))
            }),
        }
    }

    pub fn on_cpu() -> Result<(Self, Outcomes), Error> {
        let shared = Arc::<Shared>::default();
        let (threads, outcomes) = cpu::start(&shared)?;
        Ok((Self { shared, threads, gpu: None, gpu_error: None, memory_limit: u64::MAX }, outcomes))
    }

    pub fn on_gpu(route: Route, gpu: Gpu) -> Result<(Self, Outcomes), Error> {
        let shared = Arc::<Shared>::default();
        let (threads, outcomes) = cuda::start(&shared, &gpu, route)?;
        Ok((
            Self { shared, threads, gpu: Some(gpu), gpu_error: None, memory_limit: u64::MAX },
            outcomes,
        ))
    }

    pub fn backend(&self) -> &'static str {
        if self.gpu.is_some() { "cuda" } else { "cpu" }
    }

    pub fn gpu(&self) -> Option<Gpu> {
        self.gpu.clone()
    }

    pub fn add_camera(
        &self,
        settings: Arc<CameraSettings>,
        reference: Option<ReferenceView>,
    ) -> FrameSender {
        let stager = match self.gpu() {
            Some(gpu) => Stager::Cuda(gpu, Default::default()),
            None => Stager::Cpu(Default::default()),
        };
        FrameSender::open(self.shared.clone(), stager, settings, reference, self.memory_limit)
    }

    /// A camera's tracks start anew when the model changes.
    pub fn set_model(&self, model: Option<Model>) {
        *self.shared.model.lock() = model;
    }

    /// While held, the frames of files wait to be let in. Live ones pass.
    pub fn hold_files(&self, held: bool) {
        self.shared.mailboxes.hold_files(held);
    }

    pub fn statistics(&self) -> Statistics {
        *self.shared.timers.totals.lock()
    }

    /// A stage that has been busy with one batch for longer than `limit`.
    pub fn hung_stage(&self, limit: Duration) -> Option<&'static str> {
        self.shared.timers.hung(Instant::now(), limit)
    }

    pub fn failure(&self) -> Option<Error> {
        self.shared.failure.get().cloned()
    }

    /// Closes every camera. The frames that were pushed are still analysed.
    pub fn close(&self) {
        self.shared.mailboxes.finish();
    }

    /// Closes the cameras that are still open, and waits until their frames have been delivered
    /// or the receiver is dropped. Gives the failure that ended the engine early, if one did.
    pub fn finish(mut self) -> Result<(), Error> {
        self.shared.mailboxes.finish();
        for thread in self.threads.drain(..) {
            thread.join().expect("stages catch their panics");
        }
        self.failure().map_or(Ok(()), Err)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.shared.mailboxes.finish();
    }
}
