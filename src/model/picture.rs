//! A frame at analysis size, upright, in host memory.

use super::geometry::Size;
use super::plane::Image;

/// What the numbers of a camera's picture are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// 8 bits, from 0, black, to 255, white.
    U8,
    /// The raw counts of 16-bit grey.
    U16,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Luma {
    U8(Image<u8>),
    U16(Image<u16>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub luma: Luma,
    /// Full-range Cb and Cr at the size of `luma`. Absent for grey video and when nobody asked.
    pub chroma: Option<[Image<u8>; 2]>,
}

impl Picture {
    pub fn size(&self) -> Size {
        match &self.luma {
            Luma::U8(image) => image.size,
            Luma::U16(image) => image.size,
        }
    }
}

impl Depth {
    pub fn white(self) -> u16 {
        if self == Self::U8 { u8::MAX.into() } else { u16::MAX }
    }
}
