//! Stage threads that turn frames into measurements.
//!
//! Cameras push frames into [`Inlet`]s. Three threads (upload, measure, collect) pass a ring of
//! slots along, each slot a batch with at most one frame of a camera.

mod collector;
mod colour;
mod cpu;
pub mod frame;
pub mod health;
mod inlet;
mod mailbox;
mod pictures;
mod plan;
mod pool;
mod slot;
mod stages;
mod staging;
mod statistics;
mod unpack;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use self::inlet::Inlet;
pub use self::mailbox::Closed;
pub use self::stages::Outcomes;
use self::stages::Shared;
use self::staging::Stager;
pub use self::statistics::{STAGES, Statistics};
use crate::model::camera::CameraSettings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::settings::BackendChoice;

/// The most frames of one camera that the engine holds, with the one that is being pushed.
pub const FRAMES_HELD: usize = mailbox::WAITING_FRAMES + stages::SLOTS + 1;

/// The engine's CUDA context, for decoders that can deliver into it.
#[derive(Clone)]
pub struct Gpu(std::convert::Infallible);

impl Gpu {
    pub fn raw_context(&self) -> *mut std::ffi::c_void {
        match self.0 {}
    }

    pub fn device(&self) -> i32 {
        match self.0 {}
    }

    pub fn bind(&self) -> Result<(), Error> {
        match self.0 {}
    }
}

pub struct Engine {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    gpu: Option<Gpu>,
}

impl Engine {
    /// The receiver is bounded and must be drained. It closes when the engine has ended.
    pub fn start(choice: BackendChoice) -> Result<(Self, Outcomes), Error> {
        if choice == BackendChoice::Cuda {
            return Err(Error::gpu("this build has no CUDA back end"));
        }
        let shared = Arc::<Shared>::default();
        let (threads, outcomes) = cpu::start(&shared)?;
        Ok((Self { shared, threads, gpu: None }, outcomes))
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
    ) -> Inlet {
        Inlet::open(self.shared.clone(), Stager::Cpu(Default::default()), settings, reference)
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

    /// Closes the cameras that are still open, and waits until their frames have been delivered
    /// or the receiver is dropped. Gives the failure that ended the engine early, if one did.
    pub fn finish(mut self) -> Result<(), Error> {
        self.shared.mailboxes.finish();
        for thread in self.threads.drain(..) {
            thread.join().expect("stages catch their panics");
        }
        self.shared.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.shared.mailboxes.finish();
    }
}
