//! The second stage: the kernels, each launched once for all of a batch's frames.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::batch::Batch;
use super::buffers::Buffers;
use super::camera::CudaState;
use super::stream::StageStream;
use crate::analyzer::engine::slot::{self, Slot};
use crate::analyzer::engine::stages::Stage;
use crate::model::error::Error;
use crate::model::measurement::CameraId;
use crate::ops::cuda::Gpu;

pub struct Measure {
    /// First, because dropping it waits for the kernels that use the cameras' memory.
    stream: StageStream,
    cameras: BTreeMap<CameraId, CudaState>,
    batch: Batch,
}

impl Measure {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Ok(Self {
            stream: StageStream::new(gpu)?,
            cameras: BTreeMap::new(),
            batch: Batch::default(),
        })
    }

    fn queue(&mut self, Slot { buffers, messages }: &mut Slot<Buffers>) -> Result<(), Error> {
        let gpu = self.stream.gpu();
        for camera in slot::ended(messages).filter_map(|id| self.cameras.remove(&id)) {
            buffers.retired.push(Box::new(camera));
        }
        let mut unsent = Vec::new();
        for (id, work) in slot::frames(messages) {
            let earlier = self.cameras.get(&id);
            if earlier.is_none_or(|camera| !Arc::ptr_eq(&camera.plan, &work.plan)) {
                let (camera, constants) = CudaState::new(gpu, work.plan.clone(), earlier)?;
                unsent.extend(constants.map(|bytes| (camera.constants.address(), bytes)));
                buffers.retired.push(Box::new(self.cameras.insert(id, camera)));
            }
            if let Some(camera) = self.cameras.get_mut(&id).filter(|_| work.needs_full_frame()) {
                work.full_frame = Some(camera.full_frame(gpu)?.into());
            }
            for model in self.cameras.get_mut(&id).into_iter().flat_map(|camera| &mut camera.models)
            {
                model.rates = match work.purpose.is_comparison() {
                    true => model.learning.clone().step(work.stamp.pts),
                    false => model.learning.step(work.stamp.pts),
                };
            }
        }

        loop {
            self.batch.clear(buffers);
            for (index, (id, work)) in slot::frames(messages).enumerate() {
                self.batch.add(buffers, index, &self.cameras[&id], work);
            }
            if !(buffers.scratch.grow(gpu)? | buffers.results.grow(gpu)?) {
                break;
            }
        }
        self.batch.write(gpu, buffers)?;

        self.stream.queue(buffers.uploading(), &buffers.measure, |stream| {
            // SAFETY: the constants were sized for these bytes, which the slot takes over below.
            // A camera's memory is dropped only through `retired`, or after the stream.
            unsafe {
                unsent.iter().try_for_each(|(to, from)| stream.upload(*to, from.bytes()))?;
                self.batch.launch(stream, buffers)
            }
        })?;
        if !unsent.is_empty() {
            buffers.retired.push(Box::new(unsent));
        }
        Ok(())
    }
}

impl Stage<Buffers> for Measure {
    fn work(&mut self, slot: &mut Slot<Buffers>) -> Result<(), Error> {
        self.queue(slot).inspect_err(|_| self.stream.drain())
    }
}
