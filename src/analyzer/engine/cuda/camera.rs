//! One camera's state on the GPU.

use std::sync::Arc;

use crate::analyzer::engine::plan::{Plan, Task};
use crate::analyzer::engine::pool::Pool;
use crate::analyzer::objects::{FrameStore, FullFrame};
use crate::model::error::Error;
use crate::ops::cuda::{Caching, DeviceBuffer, Gpu, PinnedBuffer};
use crate::ops::motion::{self, LearningRates, Rates};

pub struct CudaState {
    pub plan: Arc<Plan>,
    /// The plan's masks, then its colour tables.
    pub constants: DeviceBuffer,
    /// Where each of those begins.
    offsets: Vec<usize>,
    /// A model that this plan has in common with the last is shared with the retired camera.
    pub models: Vec<Model>,
    full_frames: Pool<DeviceBuffer>,
}

pub struct Model {
    pub state: Arc<DeviceBuffer>,
    pub learning: LearningRates,
    /// For the frame in hand.
    pub rates: Rates,
}

impl CudaState {
    /// `earlier` keeps all of its memory, which queued work may still be using. The bytes that
    /// come with the camera must be sent to its `constants` before any kernel runs.
    pub fn new(
        gpu: &Gpu,
        plan: Arc<Plan>,
        earlier: Option<&Self>,
    ) -> Result<(Self, Option<PinnedBuffer>), Error> {
        let size = plan.size();
        let learned = earlier.map(|camera| (&*camera.plan, camera.models.iter().collect()));
        let model = |(settings, learned): (_, Option<&Model>)| {
            let (state, learning) = match learned {
                Some(model) => (model.state.clone(), model.learning.clone()),
                None => {
                    let state = DeviceBuffer::new(gpu, motion::cuda::state_bytes(size))?;
                    (Arc::new(state), LearningRates::new(settings))
                }
            };
            Ok(Model { state, learning, rates: bytemuck::Zeroable::zeroed() })
        };
        let models = plan.inherit(learned).map(model).collect::<Result<_, Error>>()?;

        let tables = plan.steps.iter().map(|step| match &step.task {
            Task::Count { colours: Some(colours), .. } => colours.bytes(),
            _ => &[],
        });
        let parts = plan.masks.iter().map(|mask| &mask.data[..]).chain(tables);
        let mut end = 0usize;
        let mut place = |part: &[u8]| {
            let start = end.next_multiple_of(256);
            end = start + part.len();
            start
        };
        let offsets: Vec<usize> = parts.clone().map(&mut place).collect();
        let mut unsent =
            (end > 0).then(|| PinnedBuffer::new(gpu, end, Caching::WriteCombined)).transpose()?;
        if let Some(pinned) = &mut unsent {
            for (part, &start) in parts.zip(&offsets) {
                pinned.bytes_mut()[start..][..part.len()].copy_from_slice(part);
            }
        }
        Ok((
            Self {
                constants: DeviceBuffer::new(gpu, end)?,
                offsets,
                models,
                plan: plan.clone(),
                full_frames: Pool::default(),
            },
            unsent,
        ))
    }

    /// Room for a look's frame, which the batch then fills.
    pub fn full_frame(&mut self, gpu: &Gpu) -> Result<FullFrame, Error> {
        let format = self.plan.full_format();
        let buffer =
            self.full_frames.fill(|_| true, || DeviceBuffer::new(gpu, format.bytes()), |_| {})?;
        Ok(FullFrame { format, store: FrameStore::Device(gpu.clone(), buffer) })
    }

    pub fn mask(&self, index: Option<usize>) -> Option<u64> {
        index.map(|index| self.constants.address() + self.offsets[index] as u64)
    }

    pub fn colour_table(&self, rule: usize) -> u64 {
        self.constants.address() + self.offsets[self.plan.masks.len() + rule] as u64
    }
}
