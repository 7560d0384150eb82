//! Hands NVMM frames to the engine where they lie, registering each buffer of a pool once.
#![allow(unsafe_code, reason = "GPU memory mapping")]

use std::collections::VecDeque;
use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::VideoFormat;
use parking_lot::Mutex;

use super::NVMM;
use super::egl::{Libraries, Registration};
use super::surface::Surface;
use crate::analyzer::engine::Gpu;
use crate::analyzer::frame::{Colours, DeviceMemory, Format, Memory};
use crate::capture::decode::frames::{describe, video_info};
use crate::capture::fault::DecodeError;
use crate::model::geometry::Size;

pub struct InPlace {
    libraries: &'static Libraries,
    gpu: Gpu,
    /// The most registrations to keep.
    capacity: usize,
    cache: Mutex<Cache>,
}

/// Each registration keeps its allocation alive, so no address in here can come to mean another.
#[derive(Default)]
struct Cache {
    caps: Option<gst::Caps>,
    registrations: VecDeque<Arc<Registration>>,
}

/// Keeps a frame's pixels unchanged. The registration goes first, then the buffer.
struct Guard {
    _registration: Arc<Registration>,
    _buffer: gst::Buffer,
}

impl InPlace {
    pub fn new(gpu: Option<&Gpu>, capacity: usize) -> Result<Self, DecodeError> {
        // The kernels do not load on JetPack 4, so its other kind of descriptor never gets here.
        let gpu = gpu.ok_or("it needs the CUDA back end, which starts with JetPack 5")?.clone();
        Ok(Self { libraries: Libraries::get()?, gpu, capacity, cache: Mutex::default() })
    }

    /// `sample` comes from one of NVIDIA's elements. Only pitch-linear NV12 can be read.
    pub fn read(&self, sample: &gst::Sample) -> Result<(Format, Memory), DecodeError> {
        let (caps, buffer) =
            sample.caps_owned().zip(sample.buffer_owned()).ok_or("an empty sample")?;
        let info = video_info(&caps, false).ok().filter(|info| {
            info.format() == VideoFormat::Nv12 && caps.features(0).is_some_and(|f| f.contains(NVMM))
        });
        let info = info.ok_or_else(|| format!("the frames are not NV12 in NVMM memory: {caps}"))?;
        let registration = self.register(&buffer, caps, Size::new(info.width(), info.height()))?;

        let strides = registration.surface.pitches.map(|pitch| pitch as i32);
        let mut format =
            describe(&info, &strides).ok_or("the NVMM buffer has impossible pitches")?;
        if let Colours::Yuv { range, .. } = &mut format.colours {
            *range = registration.surface.range;
        }
        let [luma, chroma] = registration.addresses;
        let guard = Box::new(Guard { _registration: registration, _buffer: buffer });
        // SAFETY: the surface has the size and pitches of `format`. `nvvidconv` finishes a picture
        // before it passes it on, and cannot reuse the buffer while the guard holds it.
        Ok((
            format,
            Memory::Device(unsafe {
                DeviceMemory::new(format.planes_at([luma, chroma, 0]), guard)
            }),
        ))
    }

    fn register(
        &self,
        buffer: &gst::Buffer,
        caps: gst::Caps,
        size: Size,
    ) -> Result<Arc<Registration>, DecodeError> {
        let memory = buffer.memory(0).ok_or("the NVMM buffer is empty")?;
        let mut cache = self.cache.lock();
        if cache.caps.as_ref() != Some(&caps) {
            // New caps bring a new pool.
            *cache = Cache { caps: Some(caps), registrations: VecDeque::new() };
        }
        if let Some(known) = cache.registrations.iter().find(|known| known.surface.is(&memory)) {
            return Ok(known.clone());
        }
        // SAFETY: `read` checked the caps feature, which only NVIDIA's elements give.
        let surface = unsafe { Surface::new(memory, size) }?;
        let registration = Arc::new(Registration::new(self.libraries, self.gpu.clone(), surface)?);
        cache.registrations.push_front(registration.clone());
        cache.registrations.truncate(self.capacity);
        Ok(registration)
    }
}
