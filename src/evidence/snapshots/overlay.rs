//! Draws on a picture why an event started: zone, masks, line, hit tiles, boxes and trails.

use std::sync::Arc;

use super::canvas::{Canvas, Colour};
use crate::analyzer::objects::{Track, labels};
use crate::analyzer::outcome::{Layout, Observation};
use crate::evidence::render::{self, Rgb};
use crate::model::picture::Picture;
use crate::model::record::Event;
use crate::model::zone::{Zone, watched_pixels};

const ZONE: Colour = [0, 220, 255];
const MASK: Colour = [150, 150, 150];
const HIT: Colour = [255, 0, 0];
/// Not among the thermal colours.
const BOX: Colour = [0, 255, 0];
const LINE: Colour = [255, 220, 0];

/// What is drawn for one event.
pub struct Marks {
    pub layout: Arc<Layout>,
    zone: Option<Zone>,
    hit_tiles: Vec<u32>,
    boxes: Vec<[f64; 4]>,
    position: Option<[f64; 2]>,
    line: Option<[[f64; 2]; 2]>,
    /// The objects that the event is about, with their captions. They have boxes of their own.
    objects: Vec<(String, Track)>,
}

impl Marks {
    pub fn of(event: &Event, observation: &Observation) -> Self {
        let layout = observation.layout.clone();
        let reading = observation.readings.iter().find(|reading| *reading.rule == event.rule);
        let mut zones = layout.camera.zones.iter();
        let rule = layout.camera.rules.iter().find(|rule| rule.name == event.rule);
        let wanted = rule.and_then(|rule| rule.measure.labels());
        let tracks = observation.tracks.iter().flat_map(|tracks| &tracks.all);
        let tracks = tracks.filter(|it| {
            event.track.map_or(event.boxes.contains(&it.bounds), |number| number == it.number)
        });
        let objects = tracks.filter_map(|track| {
            let label = labels::label_for(wanted?, track.class.as_deref())?;
            Some((format!("{label} {}", track.number), track.clone()))
        });
        Self {
            objects: objects.collect(),
            line: event.line.as_ref().and_then(|name| layout.camera.line(name)),
            zone: zones.find(|zone| Some(&zone.name) == event.zone.as_ref()).cloned(),
            hit_tiles: reading.map(|reading| reading.active.clone()).unwrap_or_default(),
            boxes: event.boxes.clone(),
            position: event.position,
            layout,
        }
    }

    /// `picture` has the size of the layout's grid, or is a full frame.
    pub fn drawn_on(&self, picture: &Picture) -> Rgb {
        let mut rgb = render::to_rgb(picture);
        self.tint_hit_tiles(&mut rgb);
        let size =
            if rgb.size == self.layout.grid.size { self.layout.display_size() } else { rgb.size };
        let mut canvas = Canvas::new(rgb, size);
        for mask in &self.layout.camera.masks {
            canvas.outline(&mask.corners, MASK);
        }
        if let Some(zone) = &self.zone {
            canvas.outline(&zone.corners, ZONE);
        }
        if let Some([from, to]) = self.line {
            canvas.line(from, to, LINE);
            canvas.arrow(from, to, LINE);
        }
        let mut boxes = if self.objects.is_empty() { self.boxes.clone() } else { Vec::new() };
        for (caption, track) in &self.objects {
            track.trail.windows(2).for_each(|step| canvas.line(step[0], step[1], BOX));
            // A full frame is that of the last look, and not the one that the box was carried to.
            let bounds = track.detected.unwrap_or(track.bounds);
            canvas.caption([bounds[0], bounds[1]], caption, BOX);
            boxes.push(bounds);
        }
        for [x, y, width, height] in boxes {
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
        if self.hit_tiles.is_empty() {
            return;
        }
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
