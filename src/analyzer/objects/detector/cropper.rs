//! Makes a batch of crops where their frames are: with one launch on a GPU, else on this thread.
#![allow(unsafe_code, reason = "it launches the crop kernel")]

use bytemuck::{cast_slice, cast_slice_mut};

use super::network::Pixels;
use crate::analyzer::objects::{FrameStore, FullFrame};
use crate::model::error::Error;
use crate::ops::crop::{Crop, CropJob};
use crate::ops::cuda::{DeviceBuffer, Gpu, Stream};

pub struct Cropper {
    host: Vec<f32>,
    device: Option<OnDevice>,
}

struct OnDevice {
    /// First, because dropping it waits for the work that uses the buffers.
    stream: Stream,
    tensors: DeviceBuffer,
    jobs: DeviceBuffer,
}

impl Cropper {
    pub fn new(gpu: Option<&Gpu>) -> Result<Self, Error> {
        let on_device = |gpu| {
            let (tensors, jobs) = (DeviceBuffer::new(gpu, 0)?, DeviceBuffer::new(gpu, 0)?);
            Ok(OnDevice { stream: Stream::new(gpu)?, tensors, jobs })
        };
        Ok(Self { host: Vec::new(), device: gpu.map(on_device).transpose()? })
    }

    /// Makes a tensor of `floats` that starts with `crops`, one after another. It stays on the
    /// GPU, if there is one, unless it is wanted `on_host`.
    pub fn crop(
        &mut self,
        crops: &[(&FullFrame, Crop)],
        floats: usize,
        on_host: bool,
    ) -> Result<Pixels<'_>, Error> {
        let each = crops.first().map_or(1, |(_, crop)| crop.floats());
        assert!(crops.len() * each <= floats && crops.iter().all(|(_, it)| it.floats() == each));
        if self.host.len() < floats && (on_host || self.device.is_none()) {
            self.host.resize(floats, 0.0);
        }
        let Some(device) = &mut self.device else {
            for ((frame, crop), tensor) in crops.iter().zip(self.host.chunks_mut(each)) {
                crop.write(frame.format, &frame.bytes()?, tensor);
            }
            return Ok(Pixels::Host(&self.host[..floats]));
        };
        let host = on_host.then(|| &mut self.host[..floats]);
        let queued = device.queue(crops, floats, host);
        device.stream.synchronize().and(queued)?;
        Ok(if on_host {
            Pixels::Host(&self.host[..floats])
        } else {
            Pixels::Device(&device.tensors)
        })
    }
}

impl OnDevice {
    /// The caller waits for the stream before it lets go of the frames or of `host`.
    fn queue(
        &mut self,
        crops: &[(&FullFrame, Crop)],
        floats: usize,
        host: Option<&mut [f32]>,
    ) -> Result<(), Error> {
        let Self { stream, tensors, jobs: table } = self;
        let needs = [floats * size_of::<f32>(), crops.len() * size_of::<CropJob>()];
        for (buffer, bytes) in [&mut *tensors, &mut *table].into_iter().zip(needs) {
            if buffer.size() < bytes {
                *buffer = DeviceBuffer::new(stream.gpu(), bytes.next_power_of_two())?;
                // SAFETY: it has this size. A batch that is not full must not hold stray values.
                unsafe { stream.clear(buffer.address(), buffer.size())? };
            }
        }
        let jobs = Vec::from_iter(crops.iter().enumerate().map(|(index, (frame, crop))| {
            let FrameStore::Device(_, pixels) = &frame.store else {
                unreachable!("an engine on a GPU keeps its full frames there");
            };
            let target = tensors.address() + (index * crop.floats() * size_of::<f32>()) as u64;
            CropJob::new(crop, frame.format, pixels.address(), target)
        }));
        // SAFETY: the buffers were sized above, a crop lies within its frame, and `jobs` outlives
        // the wait for its copy.
        unsafe {
            let sent = stream.upload(table.address(), cast_slice(&jobs));
            stream.synchronize().and(sent)?;
            stream.run(&jobs, table.address())?;
            host.map_or(Ok(()), |host| stream.download(cast_slice_mut(host), tensors.address()))
        }
    }
}
