//! Decodes pictures and animations with the `image` crate. GStreamer's decoders misread or refuse
//! many of them.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;
use std::time::Duration;

use gstreamer as gst;
use gstreamer_video::{VideoFormat, VideoFrameFlags, VideoMeta};
use image::codecs::gif::GifDecoder;
use image::codecs::png::{CompressionType, FilterType, PngDecoder, PngEncoder};
use image::codecs::webp::WebPDecoder;
use image::{
    AnimationDecoder, ColorType, DynamicImage, Frames, ImageDecoder, ImageFormat, ImageReader,
    ImageResult, Limits,
};

use crate::model::geometry::MAX_PIXELS;

/// Players show an animation's frames that claim less than the first for as long as the second.
const SHORTEST_DELAY: Duration = Duration::from_millis(11);
const USUAL_DELAY: Duration = Duration::from_millis(100);

/// Room for the largest frame, with four channels of 16 bits, and a copy.
pub fn limits() -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(16 * MAX_PIXELS as u64);
    limits
}

pub fn reader(path: &Path, format: ImageFormat) -> ImageResult<ImageReader<BufReader<File>>> {
    let mut reader = ImageReader::with_format(BufReader::new(File::open(path)?), format);
    reader.limits(limits());
    Ok(reader)
}

/// The first picture, and whether another of its kind follows in the file.
pub fn still(path: &Path, format: ImageFormat) -> ImageResult<(DynamicImage, bool)> {
    let mut file = BufReader::new(File::open(path)?);
    let mut reader = ImageReader::with_format(&mut file, format);
    reader.limits(limits());
    let picture = reader.decode()?;
    let has_more = if format == ImageFormat::Tiff {
        // A smaller page is a thumbnail.
        let second = tiff::decoder::Decoder::new(BufReader::new(File::open(path)?))
            .and_then(|mut pages| pages.next_image().and_then(|()| pages.dimensions()));
        second.is_ok_and(|size| size == (picture.width(), picture.height()))
    } else {
        let mut next = Vec::new();
        file.take(16).read_to_end(&mut next)?;
        image::guess_format(&next).is_ok_and(|next| next == format)
    };
    Ok((picture, has_more))
}

/// `None` for a still picture.
pub fn animation(path: &Path, format: ImageFormat) -> ImageResult<Option<Frames<'static>>> {
    let file = BufReader::new(File::open(path)?);
    Ok(match format {
        ImageFormat::Gif => {
            let mut decoder = GifDecoder::new(file)?;
            decoder.set_limits(limits())?;
            Some(decoder.into_frames())
        }
        ImageFormat::Png => {
            let decoder = PngDecoder::with_limits(file, limits())?;
            if decoder.is_apng()? { Some(decoder.apng()?.into_frames()) } else { None }
        }
        ImageFormat::WebP => {
            let decoder = WebPDecoder::new(file)?;
            decoder.has_animation().then(|| decoder.into_frames())
        }
        _ => None,
    })
}

pub fn delay(frame: &image::Frame) -> Duration {
    Some(frame.delay().into()).filter(|&it| it >= SHORTEST_DELAY).unwrap_or(USUAL_DELAY)
}

/// A raw frame and its caps. Only grey keeps 16 bits, and alpha is ignored.
pub fn to_frame(picture: DynamicImage) -> (gst::Buffer, gst::Caps) {
    let (width, height) = (picture.width(), picture.height());
    let (format, step, bytes) = match picture.color() {
        ColorType::L8 | ColorType::La8 => (VideoFormat::Gray8, 1, picture.into_luma8().into_raw()),
        ColorType::L16 | ColorType::La16 => {
            let bytes = picture.into_luma16().iter().flat_map(|it| it.to_le_bytes()).collect();
            (VideoFormat::Gray16Le, 2, bytes)
        }
        ColorType::Rgba8 => (VideoFormat::Rgbx, 4, picture.into_bytes()),
        _ => (VideoFormat::Rgb, 3, picture.into_rgb8().into_raw()),
    };
    let mut buffer = gst::Buffer::from_mut_slice(bytes);
    // Without it, rows are taken to be padded to four bytes.
    let (flags, stride) = (VideoFrameFlags::empty(), [(step * width) as i32]);
    let _ = VideoMeta::add_full(buffer.make_mut(), flags, format, width, height, &[0], &stride);
    let caps = gst::Caps::builder("video/x-raw")
        .field("format", format.to_str())
        .field("width", width as i32)
        .field("height", height as i32);
    (buffer, caps.build())
}

/// Whether `data` is the start of a colour PNG of 16 bits a channel.
pub fn is_deep_colour_png(data: &[u8]) -> bool {
    data.starts_with(b"\x89PNG") && matches!(data.get(24..26), Some([16, 2 | 6]))
}

/// The same picture with 8 bits a channel.
pub fn to_8_bit_png(data: &[u8]) -> ImageResult<Vec<u8>> {
    let mut reader = ImageReader::with_format(Cursor::new(data), ImageFormat::Png);
    reader.limits(limits());
    let mut png = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Sub);
    reader.decode()?.into_rgb8().write_with_encoder(encoder)?;
    Ok(png)
}
