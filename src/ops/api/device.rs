//! Where operations run.

use std::fmt;

use super::stream::{Backend, Stream, Worker};
use crate::Error;
use crate::ops::cuda::{Gpu, Queue};

/// A CUDA context, or the CPU. Clones share it, and it lasts as long as anything made from it.
#[derive(Clone)]
pub struct Device {
    backend: Backend,
    gpu: Option<Gpu>,
}

impl Device {
    /// [`Self::cuda`] where that works, and otherwise [`Self::cpu`], with the reason in the log.
    pub fn auto() -> Self {
        Self::cuda().unwrap_or_else(|why| {
            log::info!("operations run on the CPU: {why}");
            Self::cpu()
        })
    }

    /// The primary context of the first GPU, which other libraries in the process share.
    /// The error says why there is no GPU to use.
    pub fn cuda() -> Result<Self, Error> {
        Gpu::open().map(Self::on)
    }

    /// A new context on the first GPU. It is destroyed with the last thing made from it, and a
    /// fault in it does not spoil the primary one. Its planes fit no other device.
    pub fn cuda_private() -> Result<Self, Error> {
        Gpu::open_private().map(Self::on)
    }

    /// Its streams do each operation during the call, on the calling thread.
    pub fn cpu() -> Self {
        Self { backend: Backend::Cpu, gpu: None }
    }

    /// As [`Self::cpu`], whose planes it can use, but with the code that specifies the results.
    pub fn reference() -> Self {
        Self { backend: Backend::Reference, gpu: None }
    }

    pub(crate) fn on(gpu: Gpu) -> Self {
        Self { backend: Backend::Cuda, gpu: Some(gpu) }
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// What runs its operations.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The GPU's model, or `CPU`.
    pub fn name(&self) -> &str {
        self.gpu.as_ref().map_or("CPU", Gpu::name)
    }

    /// A new stream. On a GPU it is non-blocking: it never waits for the default stream.
    pub fn stream(&self) -> Result<Stream, Error> {
        let worker = match (&self.gpu, self.backend) {
            (Some(gpu), _) => Worker::Cuda(Queue::new(gpu)?),
            (None, Backend::Reference) => Worker::Reference,
            (None, _) => Worker::Cpu(Box::default()),
        };
        Ok(Stream::new(worker))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("backend", &self.backend)
            .field("name", &self.name())
            .finish()
    }
}
