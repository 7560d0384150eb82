//! Frames kept ready in one kind of memory, for the self-test and the benchmark.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::analyzer::engine::Engine;
use crate::analyzer::frame::{DeviceMemory, Memory};
use crate::model::error::Error;
use crate::ops::cuda::{Caching, DeviceBuffer, PinnedBuffer, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Host,
    Pinned,
    Device,
}

/// The one plane of a frame, which can be pushed any number of times.
pub struct PreloadedFrame(Held);

enum Held {
    Host(Arc<Vec<u16>>),
    Pinned(Arc<PinnedBuffer>),
    Device(Arc<DeviceBuffer>, usize),
}

#[allow(unsafe_code, reason = "it puts frames in GPU memory")]
impl Engine {
    /// Without a GPU, every place is the host. Outside the host, the frame must be
    /// [plain](crate::analyzer::frame::Format::is_plain), and lie within `bytes`.
    pub fn preload(&self, bytes: &[u8], place: Place) -> Result<PreloadedFrame, Error> {
        Ok(PreloadedFrame(match (&self.gpu(), place) {
            (Some(gpu), Place::Pinned) => {
                let mut pinned = PinnedBuffer::new(gpu, bytes.len(), Caching::WriteCombined)?;
                pinned.bytes_mut().copy_from_slice(bytes);
                Held::Pinned(Arc::new(pinned))
            }
            (Some(gpu), Place::Device) => {
                let buffer = DeviceBuffer::new(gpu, bytes.len())?;
                let stream = Stream::new(gpu)?;
                // SAFETY: the buffer has their size, and the stream is drained before either goes.
                unsafe { stream.upload(buffer.address(), bytes)? };
                stream.synchronize()?;
                Held::Device(Arc::new(buffer), bytes.len())
            }
            _ => Held::Host(Arc::new(bytemuck::pod_collect_to_vec(bytes))),
        }))
    }

    /// How long the bare upload of all the pinned `preloaded_frames` takes, one after the other.
    pub fn time_uploads(
        &self,
        preloaded_frames: &[PreloadedFrame],
    ) -> Result<Option<Duration>, Error> {
        let frames = preloaded_frames.iter().filter_map(|preload| match &preload.0 {
            Held::Pinned(pinned) => Some(pinned.bytes()),
            _ => None,
        });
        let Some((gpu, bytes)) = self.gpu().zip(frames.clone().map(<[u8]>::len).max()) else {
            return Ok(None);
        };
        let target = DeviceBuffer::new(&gpu, bytes)?;
        let stream = Stream::new(&gpu)?;
        let started = Instant::now();
        for frame in frames {
            // SAFETY: the target has room for each, and the stream is drained before either goes.
            unsafe { stream.upload(target.address(), frame)? };
        }
        stream.synchronize()?;
        Ok(Some(started.elapsed()))
    }
}

#[allow(unsafe_code, reason = "it hands out frames in GPU memory")]
impl PreloadedFrame {
    pub fn memory(&self) -> Memory {
        match &self.0 {
            Held::Host(words) => Memory::Host(Box::new(words.clone())),
            Held::Pinned(pinned) => Memory::Pinned(pinned.clone()),
            // SAFETY: the upload is complete, nothing writes the buffer, and the guard shares it.
            Held::Device(buffer, bytes) => Memory::Device(unsafe {
                DeviceMemory::new([(buffer.address(), *bytes); 3], Box::new(buffer.clone()))
            }),
        }
    }
}
