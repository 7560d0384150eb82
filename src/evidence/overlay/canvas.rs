//! Lines, arrows and captions on a picture.

use font8x8::{BASIC_FONTS, LATIN_FONTS, UnicodeFonts};

use super::surface::{Colour, Surface};
use crate::model::geometry::{Rect, Size};

/// Lines get wider with each multiple of this that a picture's longer side has.
pub const LEGIBLE_SIDE: u32 = 640;
/// An arm of the cross at a minimum or maximum, and its gap, in widths of a line.
const ARM: f64 = 6.0;
const GAP: f64 = 2.0;
/// A caption's height, in dots of its letters.
const CAPTION: u32 = 10;

/// A picture to draw on. Places run from 0 to 1.
pub struct Canvas<'a> {
    surface: Surface<'a>,
    size: Size,
    /// The width of a line, in pixels.
    pen: u32,
}

impl<'a> Canvas<'a> {
    pub fn new(surface: Surface<'a>) -> Self {
        let size = surface.size();
        Self { surface, size, pen: 2 * (size.width.max(size.height) / LEGIBLE_SIDE).max(1) }
    }

    fn sides(&self) -> [f64; 2] {
        [self.size.width, self.size.height].map(f64::from)
    }

    /// `rect` is a part of a picture of the size `within`.
    pub fn tint(&mut self, rect: Rect, within: Size, colour: Colour) {
        let across = |x: u32| x * self.size.width / within.width;
        let down = |y: u32| y * self.size.height / within.height;
        let (x, y) = (across(rect.x), down(rect.y));
        let (right, bottom) = (across(rect.x + rect.width), down(rect.y + rect.height));
        self.surface.tint(Rect::new(x, y, right - x, bottom - y), self.surface.ink(colour));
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
        let [width, height] = self.sides();
        let top = ((y * height) as u32).saturating_sub(CAPTION * self.pen / 2);
        self.write((x * width) as u32, top, text, colour);
    }

    /// The same in a `row` of the bottom left corner, counted upwards. Cameras put their clock on top.
    pub fn note(&mut self, row: u32, text: &str, colour: Colour) {
        if let Some(top) = self.size.height.checked_sub((row + 1) * CAPTION * self.pen / 2) {
            self.write(0, top, text, colour);
        }
    }

    fn write(&mut self, left: u32, top: u32, text: &str, colour: Colour) {
        let (dot, black) = (self.pen / 2, self.surface.ink([0; 3]));
        let width = (8 * text.chars().count() as u32 + 2) * dot;
        let left = left.min(self.size.width.saturating_sub(width));
        self.surface.fill(Rect::new(left, top, width, CAPTION * dot), self.surface.ink(colour));
        for (index, letter) in (0..).zip(text.chars()) {
            let glyph = BASIC_FONTS.get(letter).or(LATIN_FONTS.get(letter)).unwrap_or_default();
            for (row, bits) in (1..).zip(glyph) {
                for column in (0..8).filter(|column| bits >> column & 1 == 1) {
                    let x = left + (1 + 8 * index + column) * dot;
                    self.surface.fill(Rect::new(x, top + row * dot, dot, dot), black);
                }
            }
        }
    }

    /// What lies beyond an edge of the picture is drawn on that edge.
    pub fn line(&mut self, from: [f64; 2], to: [f64; 2], colour: Colour) {
        let (sides, size, pen, ink) = (self.sides(), self.size, self.pen, self.surface.ink(colour));
        let length = |axis: usize| (to[axis] - from[axis]).abs() * sides[axis];
        let steps = length(0).max(length(1)).ceil().max(1.0);
        for step in 0..=steps as u32 {
            let [x, y] = [(0, size.width), (1, size.height)].map(|(axis, side)| {
                let place = from[axis] + (to[axis] - from[axis]) * f64::from(step) / steps;
                let first = ((place * sides[axis]).round() as u32).saturating_sub(pen / 2);
                first.min(side.saturating_sub(pen))
            });
            self.surface.fill(Rect::new(x, y, pen, pen), ink);
        }
    }
}
