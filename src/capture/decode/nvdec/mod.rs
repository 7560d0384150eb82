//! NVIDIA's decoder on a discrete GPU, delivering `memory:CUDAMemory` in the engine's context.

mod gstcuda;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gstreamer as gst;
use gstreamer::prelude::*;

pub use self::gstcuda::SharedContext;
use super::accelerator::Accelerator;
use super::range;
use crate::analyzer::engine::Gpu;
use crate::analyzer::frame::{Colours, Format, LumaRange, Memory};
use crate::capture::elements;
use crate::capture::fault::DecodeError;

/// The name of this decode path.
pub const NVDEC: &str = "nvdec";
pub const MEMORY: &str = "memory:CUDAMemory";

/// The codecs whose standards fix every pixel, so that hardware and software give equal records.
const DECODERS: [(&str, &str); 5] = [
    ("video/x-h264", "nvh264dec"),
    ("video/x-h265", "nvh265dec"),
    ("video/x-vp8", "nvvp8dec"),
    ("video/x-vp9", "nvvp9dec"),
    ("video/x-av1", "nvav1dec"),
];

pub struct Nvdec {
    context: Result<SharedContext, DecodeError>,
    is_full_range: Arc<AtomicBool>,
}

impl Nvdec {
    pub fn new(gpu: &Gpu) -> Self {
        Self { context: SharedContext::of(gpu), is_full_range: Arc::default() }
    }

    /// Whether this GStreamer can leave frames in the engine's memory.
    pub fn check_library() -> Result<(), DecodeError> {
        gstcuda::check_library()
    }

    fn context(&self) -> Result<&SharedContext, DecodeError> {
        self.context.as_ref().map_err(Clone::clone)
    }
}

impl Accelerator for Nvdec {
    fn name(&self) -> &'static str {
        NVDEC
    }

    fn memory(&self) -> &'static str {
        MEMORY
    }

    fn prepare(&self, pipeline: &gst::Pipeline) -> Result<(), DecodeError> {
        // A bin hands its contexts to the elements that join it later, too.
        pipeline.set_context(self.context()?.for_elements());
        let is_full = self.is_full_range.clone();
        elements::for_each(pipeline, move |element| {
            let is_ours = DECODERS.iter().any(|(_, name)| elements::factory_name(element) == *name);
            if let Some(input) = element.static_pad("sink").filter(|_| is_ours) {
                range::follow(&input, is_full.clone());
            }
        });
        Ok(())
    }

    fn decoder(&self, encoded: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        self.context()?;
        let mut stream = encoded.structure(0).ok_or("the stream has no type")?.to_owned();
        let codec = stream.name().to_string();
        let (_, name) = DECODERS.iter().find(|(known, _)| *known == codec).ok_or_else(|| {
            format!("{codec} would not come out of it with the same pixels as from software")
        })?;
        let factory = gst::ElementFactory::find(name).ok_or_else(|| {
            format!("no {name} element: it takes gstreamer1.0-plugins-bad, the driver's libnvcuvid and a GPU that decodes {codec}")
        })?;
        // A parser can change these. The size and the profile are the stream's own.
        stream.remove_fields(["stream-format", "alignment", "parsed"]);
        if !factory.can_sink_any_caps(&gst::Caps::from(stream)) {
            return Err(format!("the stream's size or profile is beyond {name} on this GPU").into());
        }
        if elements::size_of(encoded).is_some_and(|size| (size.width | size.height) % 2 == 1) {
            return Err("it would stretch frames of an odd width or height".into());
        }
        Ok(vec![factory.create().build().map_err(|cause| format!("{name}: {cause}"))?])
    }

    fn adapter(&self, _raw: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        self.context().map(|_| Vec::new())
    }

    fn caps(&self) -> gst::Caps {
        let formats = "NV12, NV21, I420, YV12, Y42B, Y444, P010_10LE, P012_LE, P016_LE, I420_10LE, Y444_16LE, GRAY8, GRAY16_LE";
        format!("video/x-raw({MEMORY}),format={{ {formats} }}").parse().expect("constant caps")
    }

    fn read(&self, sample: &gst::Sample) -> Result<(Format, Memory), DecodeError> {
        let (mut format, memory) = self.context()?.map(sample)?;
        if let Colours::Yuv { range, .. } = &mut format.colours
            && self.is_full_range.load(Ordering::Relaxed)
        {
            *range = LumaRange::Full;
        }
        Ok((format, memory))
    }
}
