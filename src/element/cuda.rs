//! The CUDA context that an element shares with its pipeline.

use std::sync::LazyLock;

use gstreamer as gst;

use crate::analyzer::engine::Gpu;
use crate::capture::decode::nvdec::SharedContext;
use crate::model::error::Error;
use crate::ops::Device;

/// A CUDA context. Two are equal if they are the same to the driver.
#[derive(Clone)]
pub struct Cuda {
    pub(super) gpu: Gpu,
    /// `None` on a Jetson, and before GStreamer 1.22.
    pub(super) shared: Option<SharedContext>,
}

impl Cuda {
    /// The type of the `GstContext` by which GStreamer's elements share one.
    pub const CONTEXT_TYPE: &str = "gst.cuda.context";

    /// The primary context of the first GPU. It is kept until the process ends, since opening it
    /// and compiling the kernels is slow.
    ///
    /// # Errors
    ///
    /// If there is no GPU to use.
    pub fn primary() -> Result<Self, Error> {
        static PRIMARY: LazyLock<Result<Cuda, Error>> = LazyLock::new(|| {
            let gpu = Gpu::open()?;
            gpu.sleep_while_waiting()?;
            let shared = (!gpu.is_integrated()).then(|| SharedContext::of(&gpu));
            let shared = shared.and_then(|it| it.inspect_err(|cause| log::info!("{cause}")).ok());
            Ok(Cuda { gpu, shared })
        });
        PRIMARY.clone()
    }

    /// The one that a pipeline has already.
    ///
    /// # Errors
    ///
    /// If `context` holds none on the first GPU, or that GPU cannot run the kernels.
    pub fn of_pipeline(context: &gst::Context) -> Result<Self, Error> {
        let shared = SharedContext::adopt(context).map_err(|it| Error::gpu(it.to_string()))?;
        match shared.gpu().is_primary() {
            true => Self::primary(),
            false => Ok(Self { gpu: shared.gpu().clone(), shared: Some(shared) }),
        }
    }

    /// For [`Analyzer::on_device`](crate::analyzer::Analyzer::on_device).
    pub fn device(&self) -> Device {
        Device::on(self.gpu.clone())
    }

    /// What the pipeline's other elements take, if this GStreamer can share a context.
    pub fn for_elements(&self) -> Option<&gst::Context> {
        self.shared.as_ref().map(SharedContext::for_elements)
    }
}

impl PartialEq for Cuda {
    fn eq(&self, other: &Self) -> bool {
        self.gpu == other.gpu
    }
}
