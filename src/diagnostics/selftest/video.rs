//! A short video whose every pixel is known, coded without GStreamer: many boards have no encoder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jpeg_encoder::{ColorType, Encoder};

use crate::model::geometry::Size;
use crate::model::plane::Image;

pub const FRAMES: u32 = 6;
const SIZE: Size = Size { width: 320, height: 192 };
/// The side of a macroblock. Flat ones come through JPEG unchanged.
const BLOCK: u32 = 16;

/// Random blocks in four greys, which limited range holds exactly.
pub fn picture(frame: u32) -> Image<u8> {
    Image::from_fn(SIZE, |x, y| {
        let seed = frame << 16 | (y / BLOCK) << 8 | (x / BLOCK);
        85 * fastrand::Rng::with_seed(seed.into()).u8(..4)
    })
}

/// Writes numbered pictures, and gives the path to read them from.
pub fn write_jpeg(folder: &Path) -> io::Result<PathBuf> {
    for frame in 0..FRAMES {
        let (mut bytes, grey) = (Vec::new(), picture(frame).data);
        let pixels: Vec<u8> = grey.iter().flat_map(|&level| [level; 3]).collect();
        Encoder::new(&mut bytes, 100)
            .encode(&pixels, SIZE.width as u16, SIZE.height as u16, ColorType::Rgb)
            .map_err(io::Error::other)?;
        fs::write(folder.join(format!("{frame}.jpg")), bytes)?;
    }
    Ok(folder.to_owned())
}

/// Writes a Baseline stream of keyframes whose macroblocks are uncompressed (`I_PCM`).
pub fn write_h264(folder: &Path) -> io::Result<PathBuf> {
    let mut stream = Vec::new();
    for frame in 0..FRAMES {
        stream.extend(sequence_parameters().into_unit(0x67));
        stream.extend(picture_parameters().into_unit(0x68));
        stream.extend(slice(frame).into_unit(0x65));
    }
    let path = folder.join("blocks.h264");
    fs::write(&path, stream).map(|()| path)
}

fn sequence_parameters() -> Bits {
    let mut bits = Bits::default();
    // Constrained Baseline, level 4.
    bits.fixed(8, 66).fixed(8, 0xc0).fixed(8, 40);
    // Its id, frame numbers of 4 bits, shown in coding order, one reference frame, no gaps.
    bits.golomb(0).golomb(0).golomb(2).golomb(1).fixed(1, 0);
    bits.golomb(SIZE.width / BLOCK - 1).golomb(SIZE.height / BLOCK - 1);
    // Progressive, 8x8 inference, no cropping, and usability information of which only timing.
    bits.fixed(4, 0b1101).fixed(5, 0b00001);
    // A fixed 10 frames a second, and none of the four parts that may follow.
    bits.fixed(32, 1).fixed(32, 20).fixed(5, 0b10000);
    bits
}

fn picture_parameters() -> Bits {
    let mut bits = Bits::default();
    // Both ids, CAVLC, one slice group, one reference a list, no weights, default quantisers.
    bits.golomb(0).golomb(0).fixed(2, 0).golomb(0).golomb(0).golomb(0).fixed(3, 0);
    bits.golomb(0).golomb(0).golomb(0).fixed(3, 0);
    bits
}

fn slice(frame: u32) -> Bits {
    const I_SLICE: u32 = 7;
    const I_PCM: u32 = 25;
    let (mut bits, picture) = (Bits::default(), picture(frame));
    // From macroblock 0, with parameters 0, frame number 0, its own id, and no change of quantiser.
    bits.golomb(0).golomb(I_SLICE).golomb(0).fixed(4, 0).golomb(frame).fixed(2, 0).golomb(0);
    for y in (0..SIZE.height).step_by(BLOCK as usize) {
        for &level in picture.plane().row(y).iter().step_by(BLOCK as usize) {
            bits.golomb(I_PCM).align();
            bits.bytes.extend([16 + level / 85 * 73; 256].into_iter().chain([128; 128]));
        }
    }
    bits
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    /// Of the last byte.
    free: u32,
}

impl Bits {
    fn fixed(&mut self, length: u32, value: u32) -> &mut Self {
        for bit in (0..length).rev() {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            self.free -= 1;
            let last = self.bytes.len() - 1;
            self.bytes[last] |= ((value >> bit & 1) as u8) << self.free;
        }
        self
    }

    fn golomb(&mut self, value: u32) -> &mut Self {
        self.fixed(2 * (value + 1).ilog2() + 1, value + 1)
    }

    fn align(&mut self) {
        self.free = 0;
    }

    /// With a start code before it, and none inside.
    fn into_unit(mut self, header: u8) -> Vec<u8> {
        self.fixed(1, 1);
        let mut unit = vec![0, 0, 0, 1, header];
        for byte in self.bytes {
            if byte <= 3 && unit.ends_with(&[0, 0]) {
                unit.push(3);
            }
            unit.push(byte);
        }
        unit
    }
}
