//! What a picture's header says, read without decoding the picture.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};

use crate::model::geometry::{Orientation, Size};

/// By the values of EXIF's tag, from 1.
const EXIF_ORIENTATIONS: [Orientation; 8] = [
    Orientation::Upright,
    Orientation::Flip,
    Orientation::Rotate180,
    Orientation::FlipRotate180,
    Orientation::FlipRotate270,
    Orientation::Rotate90,
    Orientation::FlipRotate90,
    Orientation::Rotate270,
];
/// EXIF comes first in a JPEG, and the size after it and any colour profile.
const JPEG_HEADER_BYTES: u64 = 1 << 20;

/// The type of a picture that the `image` crate knows how to read. `None` for any other file.
pub fn format_of(path: &Path) -> io::Result<Option<ImageFormat>> {
    let by_content = image::guess_format(&first_bytes(path)?).ok();
    // TGA has no signature.
    let by_name = ImageFormat::from_path(path).ok().filter(|&it| it == ImageFormat::Tga);
    Ok(by_name.or(by_content).filter(ImageFormat::reading_enabled))
}

/// The name of the picture format of a file that nothing could read.
pub fn name_of(path: &Path) -> Option<&'static str> {
    let start = first_bytes(path).ok()?;
    let name = match start.get(4..12)? {
        b"ftypavif" | b"ftypavis" => "AVIF",
        b"ftypheic" | b"ftypheix" | b"ftypmif1" | b"ftypmsf1" => "HEIF",
        b"jP  \r\n\x87\n" => "JPEG 2000",
        b"JXL \r\n\x87\n" => "JPEG XL",
        _ if start.starts_with(b"SDPX") || start.starts_with(b"XPDS") => "DPX",
        _ if start.starts_with(b"8BPS") => "Photoshop",
        _ if start.starts_with(&[0xff, 0x0a]) => "JPEG XL",
        _ => match image::guess_format(&start).ok()? {
            ImageFormat::OpenExr => "OpenEXR",
            ImageFormat::Hdr => "Radiance HDR",
            ImageFormat::Dds => "DDS",
            _ => return None,
        },
    };
    Some(name)
}

fn first_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(32).read_to_end(&mut start)?;
    Ok(start)
}

/// The size that a picture declares, if `data` is the start of one.
pub fn size_in(data: &[u8]) -> Option<Size> {
    let pair = |at: usize| {
        let number = |at: usize| Some(u32::from_be_bytes(*data.get(at..)?.first_chunk()?));
        number(at).zip(number(at + 4))
    };
    if data.get(4..8)? == b"jP  " {
        let header = data.windows(4).take(4096).position(|name| name == b"ihdr")?;
        return pair(header + 4).map(|(height, width)| Size::new(width, height));
    }
    match image::guess_format(data).ok()? {
        // Its decoder would want all chunks up to the pixels.
        ImageFormat::Png => pair(16).map(|(width, height)| Size::new(width, height)),
        ImageFormat::Jpeg => None,
        format => size(Cursor::new(data), format),
    }
}

pub fn size(data: impl BufRead + Seek, format: ImageFormat) -> Option<Size> {
    let (width, height) = match format {
        // `image` tells nothing of a TIFF whose colours it cannot read, which libav may.
        ImageFormat::Tiff => tiff::decoder::Decoder::new(data).ok()?.dimensions().ok()?,
        _ => {
            let mut reader = ImageReader::with_format(data, format);
            reader.limits(super::decode::limits());
            reader.into_dimensions().ok()?
        }
    };
    Some(Size::new(width, height))
}

pub fn orientation(path: &Path, format: ImageFormat) -> Orientation {
    let read = || {
        let file = File::open(path)?;
        let tag = match format {
            // This decoder reads all that it is given, and the file may be a long MJPEG stream.
            ImageFormat::Jpeg => {
                let mut start = Vec::new();
                file.take(JPEG_HEADER_BYTES).read_to_end(&mut start)?;
                ImageReader::with_format(Cursor::new(start), format).into_decoder()?.orientation()
            }
            _ => {
                ImageReader::with_format(BufReader::new(file), format).into_decoder()?.orientation()
            }
        };
        Ok::<_, ImageError>(EXIF_ORIENTATIONS[usize::from(tag?.to_exif()) - 1])
    };
    read().unwrap_or_default()
}
