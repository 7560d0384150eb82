//! Draws on a picture why an event started: the zone, the masks, the hit tiles and the boxes.

use std::sync::Arc;

use crate::analyzer::outcome::{Layout, Observation};
use crate::evidence::render::{self, Rgb};
use crate::model::geometry::Size;
use crate::model::picture::Picture;
use crate::model::record::Event;
use crate::model::zone::{Zone, watched_pixels};

type Colour = [u8; 3];

const ZONE: Colour = [0, 220, 255];
const MASK: Colour = [150, 150, 150];
const HIT: Colour = [255, 0, 0];
/// Not among the thermal colours.
const BOX: Colour = [0, 255, 0];
/// Small pictures are enlarged by a whole factor up to this, so that lines hide little.
const LEGIBLE_SIDE: u32 = 640;
/// An arm of the cross at a minimum or maximum, and its gap, in widths of a line.
const ARM: f64 = 6.0;
const GAP: f64 = 2.0;

/// What is drawn for one event.
pub struct Marks {
    pub layout: Arc<Layout>,
    zone: Option<Zone>,
    hit_tiles: Vec<u32>,
    boxes: Vec<[f64; 4]>,
    position: Option<[f64; 2]>,
}

impl Marks {
    pub fn of(event: &Event, observation: &Observation) -> Self {
        let layout = observation.layout.clone();
        let reading = observation.readings.iter().find(|reading| *reading.rule == event.rule);
        let mut zones = layout.camera.zones.iter();
        Self {
            zone: zones.find(|zone| Some(&zone.name) == event.zone.as_ref()).cloned(),
            hit_tiles: reading.map(|reading| reading.active.clone()).unwrap_or_default(),
            boxes: event.boxes.clone(),
            position: event.position,
            layout,
        }
    }

    /// `picture` has the size of the layout's grid.
    pub fn drawn_on(&self, picture: &Picture) -> Rgb {
        let mut rgb = render::to_rgb(picture);
        self.tint_hit_tiles(&mut rgb);
        let mut canvas = Canvas::new(rgb, self.layout.display_size());
        for mask in &self.layout.camera.masks {
            canvas.outline(&mask.corners, MASK);
        }
        if let Some(zone) = &self.zone {
            canvas.outline(&zone.corners, ZONE);
        }
        for &[x, y, width, height] in &self.boxes {
            let (right, bottom) = (x + width, y + height);
            canvas.outline(&[[x, y], [right, y], [right, bottom], [x, bottom]], BOX);
        }
        if let Some(position) = self.position {
            canvas.cross(position, BOX);
        }
        canvas.rgb
    }

    /// Only the pixels that the rule watches are tinted.
    fn tint_hit_tiles(&self, rgb: &mut Rgb) {
        let watched = watched_pixels(self.zone.as_ref(), &self.layout.camera.masks, rgb.size);
        for rect in self.hit_tiles.iter().map(|&tile| self.layout.grid.rect(tile as usize)) {
            for y in rect.y..rect.y + rect.height {
                let first = y as usize * rgb.size.width as usize + rect.x as usize;
                let row = first..first + rect.width as usize;
                for at in row.filter(|&at| watched.as_ref().is_none_or(|it| it.data[at] != 0)) {
                    let pixel = rgb.data[at];
                    rgb.data[at] =
                        std::array::from_fn(|at| pixel[at] - pixel[at] / 4 + HIT[at] / 4);
                }
            }
        }
    }
}

/// A picture to draw lines on. Places run from 0 to 1.
struct Canvas {
    rgb: Rgb,
    /// The width of a line, in pixels.
    pen: u32,
}

impl Canvas {
    fn new(rgb: Rgb, Size { width, height }: Size) -> Self {
        let longer = width.max(height);
        let factor = (LEGIBLE_SIDE / longer).max(1);
        let rgb = render::resize(rgb, Size::new(width * factor, height * factor));
        Self { rgb, pen: 2 * (longer / LEGIBLE_SIDE).max(1) }
    }

    fn sides(&self) -> [f64; 2] {
        [self.rgb.size.width, self.rgb.size.height].map(f64::from)
    }

    fn outline(&mut self, corners: &[[f64; 2]], colour: Colour) {
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            self.line(from, to, colour);
        }
    }

    /// It is open in the middle, to leave the place itself in view.
    fn cross(&mut self, [x, y]: [f64; 2], colour: Colour) {
        let [across, down] = self.sides().map(|side| f64::from(self.pen) / side);
        for [right, lower] in [[across, 0.0], [-across, 0.0], [0.0, down], [0.0, -down]] {
            let [from, to] = [GAP, GAP + ARM].map(|far| [x + far * right, y + far * lower]);
            self.line(from, to, colour);
        }
    }

    /// What lies beyond an edge of the picture is drawn on that edge.
    fn line(&mut self, from: [f64; 2], to: [f64; 2], colour: Colour) {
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
