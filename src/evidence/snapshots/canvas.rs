//! Lines, arrows and captions on a picture.

use font8x8::{BASIC_FONTS, LATIN_FONTS, UnicodeFonts};

use crate::evidence::render::{self, Rgb};
use crate::model::geometry::Size;

pub type Colour = [u8; 3];

/// Small pictures are enlarged by a whole factor up to this, so that lines hide little.
const LEGIBLE_SIDE: u32 = 640;
/// An arm of the cross at a minimum or maximum, and its gap, in widths of a line.
const ARM: f64 = 6.0;
const GAP: f64 = 2.0;

/// A picture to draw on. Places run from 0 to 1.
pub struct Canvas {
    pub rgb: Rgb,
    /// The width of a line, in pixels.
    pen: u32,
}

impl Canvas {
    pub fn new(rgb: Rgb, Size { width, height }: Size) -> Self {
        let longer = width.max(height);
        let factor = (LEGIBLE_SIDE / longer).max(1);
        let rgb = render::resize(rgb, Size::new(width * factor, height * factor));
        Self { rgb, pen: 2 * (longer / LEGIBLE_SIDE).max(1) }
    }

    fn sides(&self) -> [f64; 2] {
        [self.rgb.size.width, self.rgb.size.height].map(f64::from)
    }

    pub fn outline(&mut self, corners: &[[f64; 2]], colour: Colour) {
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            self.line(from, to, colour);
        }
    }

    /// It is open in the middle, to leave the place itself in view.
    pub fn cross(&mut self, [x, y]: [f64; 2], colour: Colour) {
        let [across, down] = self.sides().map(|side| f64::from(self.pen) / side);
        for [right, lower] in [[across, 0.0], [-across, 0.0], [0.0, down], [0.0, -down]] {
            let [from, to] = [GAP, GAP + ARM].map(|far| [x + far * right, y + far * lower]);
            self.line(from, to, colour);
        }
    }

    /// From the middle of a line to the right of someone who walks along it.
    pub fn arrow(&mut self, from: [f64; 2], to: [f64; 2], colour: Colour) {
        let (sides, unit) = (self.sides(), ARM * f64::from(self.pen));
        let along = [0, 1].map(|axis| (to[axis] - from[axis]) * sides[axis]);
        let along = along.map(|it| it / along[0].hypot(along[1]));
        let at = |right: f64, ahead: f64| {
            let step = [ahead * along[0] - right * along[1], ahead * along[1] + right * along[0]];
            [0, 1].map(|axis| from[axis].midpoint(to[axis]) + step[axis] * unit / sides[axis])
        };
        for start in [at(0.0, 0.0), at(1.3, 0.6), at(1.3, -0.6)] {
            self.line(start, at(2.0, 0.0), colour);
        }
    }

    /// Black letters on `colour`, above the place if there is room there.
    pub fn caption(&mut self, [x, y]: [f64; 2], text: &str, colour: Colour) {
        let (size, dot) = (self.rgb.size, self.pen / 2);
        let glyph = |it| BASIC_FONTS.get(it).or(LATIN_FONTS.get(it)).unwrap_or([0; 8]);
        let glyphs = Vec::from_iter(text.chars().map(glyph));
        let (width, height) = ((8 * glyphs.len() as u32 + 2) * dot, 10 * dot);
        let left = ((x * f64::from(size.width)) as u32).min(size.width.saturating_sub(width));
        let top = ((y * f64::from(size.height)) as u32).saturating_sub(height);
        let mut plane = self.rgb.plane_mut();
        for row in top..size.height.min(top + height) {
            for column in left..size.width.min(left + width) {
                let [x, y] =
                    [column - left, row - top].map(|it| ((it / dot) as usize).wrapping_sub(1));
                let bits = glyphs.get(x / 8).and_then(|glyph| glyph.get(y));
                let is_ink = bits.is_some_and(|bits| bits >> (x % 8) & 1 == 1);
                plane.row(row)[column as usize] = if is_ink { [0; 3] } else { colour };
            }
        }
    }

    /// What lies beyond an edge of the picture is drawn on that edge.
    pub fn line(&mut self, from: [f64; 2], to: [f64; 2], colour: Colour) {
        let (sides, size, pen) = (self.sides(), self.rgb.size, self.pen);
        let length = |axis: usize| (to[axis] - from[axis]).abs() * sides[axis];
        let steps = length(0).max(length(1)).ceil().max(1.0);
        let mut plane = self.rgb.plane_mut();
        for step in 0..=steps as u32 {
            let [columns, rows] = [(0, size.width), (1, size.height)].map(|(axis, side)| {
                let place = from[axis] + (to[axis] - from[axis]) * f64::from(step) / steps;
                let first = ((place * sides[axis]).round() as u32).saturating_sub(pen / 2);
                first.min(side.saturating_sub(pen))..(first + pen).min(side)
            });
            for row in rows {
                plane.row(row)[columns.start as usize..columns.end as usize].fill(colour);
            }
        }
    }
}
