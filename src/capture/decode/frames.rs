//! Describes GStreamer's pixel formats to the engine, and converts those that it cannot read.

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::prelude::*;
use gstreamer_video::video_frame::Readable;
use gstreamer_video::{
    VideoBufferPool, VideoColorMatrix, VideoColorRange, VideoColorimetry, VideoConverter,
    VideoFormat, VideoFrame, VideoInfo,
};

use crate::analyzer::frame::{Colours, Component, Format, HostMemory, LumaRange, Memory, Sample};
use crate::capture::fault::DecodeError;
use crate::model::geometry::{PixelAspect, Size};

/// The format of frames whose planes have these `strides`, or `None` if the engine cannot read it.
pub fn describe(info: &VideoInfo, strides: &[i32]) -> Option<Format> {
    let layout = info.format_info();
    if layout.is_complex() || layout.is_tiled() || layout.has_palette() {
        return None;
    }
    let count = if layout.is_gray() { 1 } else { 3 };
    let (bits, shift) = (layout.depth()[0], layout.shift()[0]);
    let sample = match (layout.bits(), bits) {
        (8, 8) => Sample::Byte,
        (9..=16, 9..=16) if !layout.is_rgb() => {
            Sample::Word { bits, shift, big_endian: !layout.is_le() }
        }
        _ => return None,
    };
    // Samples that share a word, as in Y410, differ in their shifts. A step of 0 marks other packings.
    let plain = |index: usize| {
        (layout.depth()[index], layout.shift()[index]) == (bits, shift)
            && layout.pixel_stride()[index] > 0
            && strides.get(layout.plane()[index] as usize).is_some_and(|&stride| stride > 0)
    };
    if !(0..count).all(plain) || UNEVENLY_PACKED.contains(&layout.name().as_str()) {
        return None;
    }
    let component = |index: usize| Component {
        plane: layout.plane()[index] as usize,
        // GStreamer's table puts the Cr of P010 and its kin one byte in, not one word.
        offset: (layout.poffset()[index] as usize).next_multiple_of(sample.bytes()),
        stride: strides[layout.plane()[index] as usize] as usize,
        step: layout.pixel_stride()[index] as usize,
        size: Size::new(info.comp_width(index as u8), info.comp_height(index as u8)),
    };
    let colours = if layout.is_gray() {
        Colours::Grey(component(0))
    } else if layout.is_rgb() {
        Colours::Rgb([0, 1, 2].map(component))
    } else if layout.is_yuv() {
        let range = match info.colorimetry().range() {
            VideoColorRange::Range0_255 => LumaRange::Full,
            _ => LumaRange::Limited,
        };
        Colours::Yuv { components: [0, 1, 2].map(component), range }
    } else {
        return None;
    };
    let pixel_aspect =
        PixelAspect::new(info.par().numer().unsigned_abs(), info.par().denom().unsigned_abs());
    Some(Format { pixel_aspect, ..Format::new(colours, sample) })
}

/// Formats that GStreamer's own table describes as if their samples lay evenly.
const UNEVENLY_PACKED: [&str; 2] = ["IYU1", "UYVP"];

/// Full range, BT.601.
const JPEG_COLORIMETRY: &str = "1:4:0:0";

/// Reads raw caps. GStreamer alone takes full range for limited where the stream names no matrix,
/// as many cameras do not.
pub fn video_info(caps: &gst::CapsRef, from_jpeg: bool) -> Result<VideoInfo, DecodeError> {
    let tag = caps.structure(0).and_then(|fields| fields.get::<&str>("colorimetry").ok());
    let is_full = match tag.and_then(|tag| tag.parse::<VideoColorimetry>().ok()) {
        Some(tag) if tag.range() == VideoColorRange::Range0_255 => {
            tag.matrix() == VideoColorMatrix::Unknown
        }
        Some(tag) if tag.range() == VideoColorRange::Range16_235 => false,
        _ => from_jpeg,
    };
    let mut caps = caps.to_owned();
    if is_full {
        caps.make_mut().set("colorimetry", JPEG_COLORIMETRY);
    }
    VideoInfo::from_caps(&caps)
        .map_err(|_| format!("unknown pixel format: {caps}"))
        .map_err(Into::into)
}

/// What the sink takes in system memory, the cheapest first.
pub fn host_caps() -> gst::Caps {
    let formats = "{ NV12, YV12, GRAY8, GRAY16_LE, GRAY16_BE, YUY2, UYVY, Y42B, Y444, BGRx, RGB }";
    format!("video/x-raw,format=I420; video/x-raw,format={formats}; video/x-raw")
        .parse()
        .expect("constant caps")
}

/// Reads the system-memory frames of one set of caps.
pub struct HostReader {
    info: VideoInfo,
    conversion: Option<Conversion>,
}

impl HostReader {
    pub fn new(caps: &gst::CapsRef, from_jpeg: bool) -> Result<Self, DecodeError> {
        let info = video_info(caps, from_jpeg)?;
        let conversion = match describe(&info, info.stride()) {
            Some(_) => None,
            None => Some(Conversion::new(&info).map_err(|error| {
                format!("cannot convert pixel format {}: {error}", info.name())
            })?),
        };
        Ok(Self { info, conversion })
    }

    pub fn read(&self, buffer: gst::Buffer) -> Result<(Format, Memory), DecodeError> {
        let mut frame = VideoFrame::from_buffer_readable(buffer, &self.info)
            .map_err(|_| "a frame is smaller than its size and format need")?;
        if let Some(conversion) = &self.conversion {
            frame = conversion.convert(&frame).ok_or("no memory for a converted frame")?;
        }
        // A mapped frame's strides are those of its video meta, where it has one.
        let format = describe(frame.info(), frame.plane_stride())
            .ok_or("the rows of a frame run from bottom to top")?;
        Ok((format, Memory::Host(Box::new(Mapped(frame)))))
    }
}

struct Mapped(VideoFrame<Readable>);

impl HostMemory for Mapped {
    fn plane(&self, index: usize) -> &[u8] {
        self.0.plane_data(index as u32).unwrap_or_default()
    }
}

struct Conversion {
    converter: VideoConverter,
    target: VideoInfo,
    pool: VideoBufferPool,
}

impl Conversion {
    fn new(source: &VideoInfo) -> Result<Self, gst::glib::BoolError> {
        let format = match (source.is_gray(), source.is_yuv()) {
            (true, _) => VideoFormat::Gray8,
            (_, true) => VideoFormat::I420,
            _ => VideoFormat::Rgbx,
        };
        let target = VideoInfo::builder(format, source.width(), source.height())
            .colorimetry(&source.colorimetry())
            .interlace_mode(source.interlace_mode())
            .fps(source.fps())
            .par(source.par())
            .build()?;
        let mut exact = gstreamer_video::VideoConverterConfig::new();
        exact.set_dither_method(gstreamer_video::VideoDitherMethod::None);
        let converter = VideoConverter::new(source, &target, Some(exact))?;
        let pool = VideoBufferPool::new();
        let mut config = pool.config();
        config.set_params(Some(&target.to_caps()?), target.size() as u32, 0, 0);
        pool.set_config(config)?;
        pool.set_active(true)?;
        Ok(Self { converter, target, pool })
    }

    fn convert(&self, source: &VideoFrame<Readable>) -> Option<VideoFrame<Readable>> {
        let buffer = self.pool.acquire_buffer(None).ok()?;
        let mut target = VideoFrame::from_buffer_writable(buffer, &self.target).ok()?;
        self.converter.frame(source, &mut target);
        VideoFrame::from_buffer_readable(target.into_buffer(), &self.target).ok()
    }
}

impl Drop for Conversion {
    fn drop(&mut self) {
        let _ = self.pool.set_active(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_chroma_words_lie_a_word_apart() {
        gst::init().unwrap();
        let info = VideoInfo::builder(VideoFormat::P01010le, 64, 48).build().unwrap();
        let format = describe(&info, info.stride()).unwrap();
        let places = format.components().iter().map(|it| (it.plane, it.offset, it.step));
        assert_eq!(Vec::from_iter(places), [(0, 0, 2), (1, 0, 4), (1, 2, 4)]);
    }
}
