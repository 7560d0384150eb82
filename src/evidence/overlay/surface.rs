//! Paints rectangles on a frame of any format, where it lies.

use crate::analyzer::frame::{Colours, Component, Format, LumaRange, Sample};
use crate::evidence::render::Rgb;
use crate::model::geometry::{Orientation, Rect, Size};

pub type Colour = [u8; 3];
/// A colour as the frame's own samples.
pub type Ink = [u16; 3];

/// The shares of red and of blue in luma.
pub const BT601: (f64, f64) = (0.299, 0.114);

/// Places are those of the upright picture, however the frame is stored.
pub struct Surface<'a> {
    format: Format,
    /// Each is as long as the format needs.
    planes: Vec<&'a mut [u8]>,
    matrix: (f64, f64),
}

impl<'a> Surface<'a> {
    pub fn new(format: Format, planes: Vec<&'a mut [u8]>, matrix: (f64, f64)) -> Self {
        Self { format, planes, matrix }
    }

    pub fn of_rgb(Rgb { data, size }: &'a mut Rgb) -> Self {
        let (size, stride) = (*size, 3 * size.width as usize);
        let channels =
            [0, 1, 2].map(|offset| Component { plane: 0, offset, stride, step: 3, size });
        let format = Format::new(Colours::Rgb(channels), Sample::Byte);
        Self::new(format, vec![data.as_flattened_mut()], BT601)
    }

    pub fn size(&self) -> Size {
        self.format.orientation.turn(self.format.size())
    }

    pub fn ink(&self, colour: Colour) -> Ink {
        let ([red, green, blue], (kr, kb)) = (colour.map(f64::from), self.matrix);
        let luma = kr * red + (1.0 - kr - kb) * green + kb * blue;
        let (cb, cr) = ((blue - luma) / (2.0 - 2.0 * kb), (red - luma) / (2.0 - 2.0 * kr));
        let levels = match self.format.colours {
            Colours::Rgb(_) => [red, green, blue],
            Colours::Grey(_) => [luma; 3],
            Colours::Yuv { range: LumaRange::Full, .. } => [luma, 128.0 + cb, 128.0 + cr],
            Colours::Yuv { range: LumaRange::Limited, .. } => {
                let chroma = |it: f64| 128.0 + it * 224.0 / 255.0;
                [16.0 + luma * 219.0 / 255.0, chroma(cb), chroma(cr)]
            }
        };
        levels.map(|level| match self.format.sample {
            Sample::Byte => u16::from(level.round() as u8),
            Sample::Word { bits, shift, .. } => {
                u16::from(level.round() as u8) << (bits + shift - 8)
            }
        })
    }

    pub fn fill(&mut self, rect: Rect, ink: Ink) {
        self.paint(rect, ink, |_, ink| ink);
    }

    /// Mixes in a quarter of `ink`.
    pub fn tint(&mut self, rect: Rect, ink: Ink) {
        self.paint(rect, ink, |sample, ink| sample - sample / 4 + ink / 4);
    }

    /// What lies outside the picture is left out.
    fn paint(&mut self, rect: Rect, ink: Ink, mix: impl Fn(u16, u16) -> u16) {
        let (whole, sample) = (self.format.size(), self.format.sample);
        let Rect { x, y, width, height } = stored(rect, self.size(), self.format.orientation);
        for (component, ink) in self.format.components().iter().zip(ink) {
            let Component { plane, offset, stride, step, size } = *component;
            // A chroma sample goes with its first pixel, so that no two rectangles share one.
            let samples = |start: u32, length: u32, pixels: u32, count: u32| {
                let at = |edge: u32| edge.div_ceil(pixels.div_ceil(count)).min(count) as usize;
                at(start)..at(start + length)
            };
            let columns = samples(x, width, whole.width, size.width);
            for row in samples(y, height, whole.height, size.height).filter(|_| !columns.is_empty())
            {
                let start = offset + row * stride + columns.start * step;
                for bytes in self.planes[plane][start..].chunks_mut(step).take(columns.len()) {
                    match sample {
                        Sample::Byte => bytes[0] = mix(bytes[0].into(), ink) as u8,
                        Sample::Word { shift, big_endian, .. } => {
                            let order = |it: u16| if big_endian { it.swap_bytes() } else { it };
                            let old = order(u16::from_le_bytes([bytes[0], bytes[1]]));
                            let new = order(mix(old >> shift, ink >> shift) << shift);
                            bytes[..2].copy_from_slice(&new.to_le_bytes());
                        }
                    }
                }
            }
        }
    }
}

/// Where a part of an `upright` picture lies in a frame that needs `orientation` to stand so.
pub fn stored(rect: Rect, upright: Size, orientation: Orientation) -> Rect {
    use Orientation::*;
    let span = |start: u32, length: u32, side: u32, is_mirrored: bool| {
        let (start, end) = (start.min(side), start.saturating_add(length).min(side));
        (if is_mirrored { side - end } else { start }, end - start)
    };
    let across = matches!(orientation, Rotate90 | Rotate180 | Flip | FlipRotate90);
    let down = matches!(orientation, Rotate180 | Rotate270 | FlipRotate90 | FlipRotate180);
    let (x, width) = span(rect.x, rect.width, upright.width, across);
    let (y, height) = span(rect.y, rect.height, upright.height, down);
    match orientation {
        Upright | Rotate180 | Flip | FlipRotate180 => Rect::new(x, y, width, height),
        _ => Rect::new(y, x, height, width),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plane::Image;
    use crate::ops::reference;

    #[test]
    fn what_is_painted_on_a_turned_frame_is_in_its_place_once_that_is_upright() {
        let (size, rect) = (Size::new(7, 5), Rect::new(1, 0, 2, 3));
        for orientation in Orientation::ALL {
            let mut frame = Image::<u8>::new(size);
            let format = Format { orientation, ..Format::grey(size, 7, Sample::Byte) };
            let mut surface = Surface::new(format, vec![&mut frame.data], BT601);
            surface.fill(rect, surface.ink([255; 3]));
            let mut upright = Image::<u8>::new(orientation.turn(size));
            reference::resize_area(frame.plane().into(), None, orientation, upright.plane_mut());
            let is_inside = |x, y| (1..3).contains(&x) && y < 3;
            let expected = Image::from_fn(upright.size, |x, y| 255 * u8::from(is_inside(x, y)));
            assert_eq!(upright, expected, "{orientation:?}");
        }
    }
}
