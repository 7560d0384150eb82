//! Describes the buffers of one set of caps to the engine: where they lie if it can, or else a copy.

use gstreamer as gst;
use gstreamer::prelude::*;

use super::Cuda;
use super::converter::Converter;
use super::upstream::Coding;
use crate::analyzer::frame::{Colours, Format, LumaRange, Memory};
use crate::capture::decode::frames::HostReader;
use crate::capture::decode::jetson::{InPlace, NVMM};
use crate::capture::decode::nvdec::{self, SharedContext};
use crate::capture::{DecodeError, Fault, elements};
use crate::model::geometry::Orientation;

/// More than the pool of any of NVIDIA's elements has by default.
const MOST_SURFACES: usize = 32;

pub struct Reader {
    pub caps: gst::Caps,
    coding: Coding,
    /// Until a frame shows that this does not work.
    on_device: Option<OnDevice>,
    converter: Option<Converter>,
    host: Option<HostReader>,
}

enum OnDevice {
    Cuda(SharedContext),
    Nvmm(InPlace),
}

impl Reader {
    pub fn new(caps: gst::Caps, coding: Coding, cuda: Option<&Cuda>) -> Result<Self, DecodeError> {
        elements::size_of(&caps).map_or(Ok(()), Fault::check_size).map_err(|fault| fault.detail)?;
        let on_device = if elements::offers_memory(&caps, nvdec::MEMORY) {
            cuda.and_then(|cuda| cuda.shared.clone()).map(OnDevice::Cuda)
        } else if elements::offers_memory(&caps, NVMM) {
            let surfaces = InPlace::new(cuda.map(|cuda| &cuda.gpu), MOST_SURFACES);
            surfaces.inspect_err(report_copy).ok().map(OnDevice::Nvmm)
        } else {
            None
        };
        Ok(Self { caps, coding, on_device, converter: None, host: None })
    }

    pub fn read(
        &mut self,
        buffer: &gst::Buffer,
        pad: &gst::Pad,
    ) -> Result<(Format, Memory), DecodeError> {
        let (mut format, memory) = match self.read_on_device(buffer) {
            Some(frame) => frame,
            None => self.read_on_host(buffer.clone())?,
        };
        if let Colours::Yuv { range, .. } = &mut format.colours
            && self.coding.is_full_range
        {
            *range = LumaRange::Full;
        }
        if let Some(orientation) = &mut self.coding.orientation {
            *orientation = tagged_orientation(pad).unwrap_or(*orientation);
            format.orientation = *orientation;
        }
        Ok((format, memory))
    }

    fn read_on_device(&mut self, buffer: &gst::Buffer) -> Option<(Format, Memory)> {
        let sample = || gst::Sample::builder().buffer(buffer).caps(&self.caps).build();
        let read = match self.on_device.as_ref()? {
            OnDevice::Cuda(context) => context.map(&sample()),
            OnDevice::Nvmm(surfaces) => surfaces.read(&sample()),
        };
        self.on_device.take_if(|_| read.is_err());
        read.inspect_err(report_copy).ok()
    }

    /// A plain mapping downloads CUDA memory. That of NVMM gives no pixels.
    fn read_on_host(&mut self, buffer: gst::Buffer) -> Result<(Format, Memory), DecodeError> {
        if self.host.is_none() {
            let is_grey = elements::codec_name(&self.caps) == "GRAY8";
            let converter = if elements::offers_memory(&self.caps, NVMM) {
                Some(("nvvidconv", if is_grey { "GRAY8" } else { "NV12" }))
            } else {
                (elements::media_type(&self.caps) == "video/x-bayer")
                    .then_some(("bayer2rgb", "BGRx"))
            };
            let start = |(name, format)| Converter::new(name, &self.caps, format);
            self.converter = converter.map(start).transpose()?;
        }
        let (buffer, caps) = match &self.converter {
            Some(converter) => converter.convert(buffer)?,
            None => (buffer, self.caps.clone()),
        };
        match &mut self.host {
            Some(reader) => reader.read(buffer),
            none => none.insert(HostReader::new(&caps, self.coding.from_jpeg)?).read(buffer),
        }
    }
}

fn report_copy(cause: &DecodeError) {
    log::warn!("frames are copied to system memory for the analysis: {cause}");
}

/// A pad keeps the stream's tags and the global ones apart.
fn tagged_orientation(pad: &gst::Pad) -> Option<Orientation> {
    let mut tags = (0..).map_while(|index| pad.sticky_event::<gst::event::Tag>(index));
    tags.find_map(|it| Orientation::from_tag(it.tag().get::<gst::tags::ImageOrientation>()?.get()))
}
