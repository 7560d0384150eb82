//! Draws why a rule fired: zones, masks, lines, hit tiles, boxes, trails and counts. Snapshots,
//! `--annotate` and the element `tilewatchoverlay` all draw with this.

mod canvas;
mod surface;

use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::prelude::*;
use gstreamer_video::{VideoColorMatrix, VideoFrameRef};

use self::canvas::{Canvas, LEGIBLE_SIDE};
pub use self::surface::stored;
use self::surface::{BT601, Colour, Surface};
use super::render::{self, Rgb};
use crate::analyzer::Format;
use crate::analyzer::events::boxes;
use crate::analyzer::objects::{Track, labels};
use crate::analyzer::outcome::{Layout, Observation, Phase};
use crate::analyzer::rules::Measure;
use crate::capture::decode::frames::describe;
use crate::model::geometry::{Orientation, Rect, Size};
use crate::model::picture::Picture;
use crate::model::record::{Event, Kind};
use crate::model::zone::{Zone, watched_pixels};

const ZONE: Colour = [0, 220, 255];
const MASK: Colour = [150, 150, 150];
const HIT: Colour = [255, 0, 0];
/// Not among the thermal colours.
const BOX: Colour = [0, 255, 0];
const LINE: Colour = [255, 220, 0];
/// Black letters can be read on it, as they cannot on pure red.
const FIRING: Colour = [255, 110, 110];

/// What is drawn for one event, or for one frame.
pub struct Marks {
    pub layout: Arc<Layout>,
    zones: Vec<Zone>,
    /// Each rule's zone and hit tiles.
    hits: Vec<(Option<Zone>, Vec<u32>)>,
    /// Each with the index of its rule, if it is a frame's.
    pub boxes: Vec<(Option<usize>, [f64; 4])>,
    position: Option<[f64; 2]>,
    lines: Vec<[[f64; 2]; 2]>,
    /// With their labels. They have boxes of their own.
    pub objects: Vec<(String, Track)>,
    captions: Vec<([f64; 2], String, Colour)>,
    /// The counts, and the rules that fire.
    notes: Vec<(String, Colour)>,
}

impl Marks {
    /// Only what the event's own rule looks at.
    pub fn of(event: &Event, observation: &Observation) -> Self {
        let layout = observation.layout.clone();
        let reading = observation.readings.iter().find(|reading| *reading.rule == event.rule);
        let zone = layout.camera.zones.iter().find(|zone| Some(&zone.name) == event.zone.as_ref());
        let rule = layout.camera.rules.iter().find(|rule| rule.name == event.rule);
        let wanted = rule.and_then(|rule| rule.measure.labels());
        let tracks = observation.tracks.iter().flat_map(|tracks| &tracks.all);
        let tracks = tracks.filter(|it| {
            event.track.map_or(event.boxes.contains(&it.bounds), |number| number == it.number)
        });
        let objects = Vec::from_iter(tracks.filter_map(|track| {
            let label = labels::label_for(wanted?, track.class.as_deref())?;
            // A full frame is that of the last look, and not the one that the box was carried to.
            let bounds = track.detected.unwrap_or(track.bounds);
            Some((label.to_owned(), Track { bounds, ..track.clone() }))
        }));
        let boxes = event.boxes.iter().filter(|_| objects.is_empty());
        Self {
            zones: Vec::from_iter(zone.cloned()),
            hits: Vec::from_iter(reading.map(|it| (zone.cloned(), it.active.clone()))),
            boxes: boxes.map(|&bounds| (None, bounds)).collect(),
            position: event.position,
            lines: Vec::from_iter(event.line.as_ref().and_then(|name| layout.camera.line(name))),
            objects,
            captions: Vec::new(),
            notes: Vec::new(),
            layout,
        }
    }

    /// All that the camera's rules look at, and what they found in this frame.
    pub fn of_frame(Observation { layout, readings, tracks, .. }: &Observation) -> Self {
        let camera = &layout.camera;
        let objects = tracks.iter().flat_map(|it| it.visible()).filter_map(|track| {
            Some((camera.label_for(track.class.as_deref())?.to_owned(), track.clone()))
        });
        let name = |shape: &Zone, colour| (shape.corners[0], shape.name.clone(), colour);
        let zones = camera.zones.iter().map(|zone| name(zone, ZONE));
        let mut marks = Self {
            layout: layout.clone(),
            zones: camera.zones.clone(),
            hits: Vec::new(),
            boxes: Vec::new(),
            position: None,
            lines: camera.lines.iter().filter_map(|line| camera.line(&line.name)).collect(),
            objects: objects.collect(),
            captions: zones.chain(camera.lines.iter().map(|line| name(line, LINE))).collect(),
            notes: Vec::new(),
        };
        for (index, reading) in readings.iter().enumerate() {
            let rule = camera.rules.get(index);
            if let Some(rule) = rule.filter(|_| !reading.active.is_empty()) {
                marks.hits.push((camera.zone_of(rule).cloned(), reading.active.clone()));
                let boxes = boxes::around(layout.grid, &reading.active);
                marks.boxes.extend(boxes.into_iter().map(|bounds| (Some(index), bounds)));
            }
            let (name, is_firing) = (&reading.rule, reading.phase == Phase::Firing);
            let colour = if is_firing { FIRING } else { LINE };
            let note = match (reading.kind, rule.map(|rule| &rule.measure).zip(reading.value)) {
                (Kind::Object | Kind::Crossing, Some((_, count))) => format!("{name}: {count}"),
                _ if !is_firing => continue,
                (_, Some((measure, value))) => {
                    let [value, limit] = [value, reading.threshold].map(|it| amount(it, measure));
                    format!("{name}: {value}, limit {limit}")
                }
                (_, None) => name.to_string(),
            };
            marks.notes.push((note, colour));
        }
        marks
    }

    pub fn is_empty(&self) -> bool {
        self.layout.camera.masks.is_empty()
            && [self.captions.len(), self.hits.len(), self.objects.len(), self.notes.len()]
                == [0; 4]
    }

    /// `picture` has the size of the layout's grid, or is a full frame. A small one is enlarged by
    /// a whole factor, so that lines hide little.
    pub fn drawn_on(&self, picture: &Picture) -> Rgb {
        let rgb = render::to_rgb(picture);
        let Size { width, height } =
            if rgb.size == self.layout.grid.size { self.layout.display_size() } else { rgb.size };
        let factor = (LEGIBLE_SIDE / width.max(height)).max(1);
        let mut rgb = render::resize(rgb, Size::new(width * factor, height * factor));
        self.draw(Surface::of_rgb(&mut rgb));
        rgb
    }

    /// On a frame of any size that needs `orientation` to be upright. `None` for a format that the
    /// engine cannot read either.
    pub fn draw_on_frame(
        &self,
        frame: &mut VideoFrameRef<&mut gst::BufferRef>,
        orientation: Orientation,
    ) -> Option<()> {
        let format = Format { orientation, ..describe(frame.info(), frame.plane_stride())? };
        let matrix = match frame.info().colorimetry().matrix() {
            VideoColorMatrix::Bt709 => (0.2126, 0.0722),
            VideoColorMatrix::Bt2020 => (0.2627, 0.0593),
            _ => BT601,
        };
        self.draw(Surface::new(format, frame.planes_data_mut().into(), matrix));
        Some(())
    }

    fn draw(&self, surface: Surface) {
        let mut canvas = Canvas::new(surface);
        for (zone, tiles) in self.hits.iter().filter(|(_, tiles)| !tiles.is_empty()) {
            self.tint(&mut canvas, zone.as_ref(), tiles);
        }
        for mask in &self.layout.camera.masks {
            canvas.outline(&mask.corners, MASK);
        }
        for zone in &self.zones {
            canvas.outline(&zone.corners, ZONE);
        }
        for &[from, to] in &self.lines {
            canvas.line(from, to, LINE);
            canvas.arrow(from, to, LINE);
        }
        for step in self.objects.iter().flat_map(|(_, track)| track.trail.windows(2)) {
            canvas.line(step[0], step[1], BOX);
        }
        let objects = self.objects.iter().map(|(_, track)| track.bounds);
        for [x, y, width, height] in self.boxes.iter().map(|(_, bounds)| *bounds).chain(objects) {
            let (right, bottom) = (x + width, y + height);
            canvas.outline(&[[x, y], [right, y], [right, bottom], [x, bottom]], BOX);
        }
        if let Some(position) = self.position {
            canvas.cross(position, BOX);
        }
        // Text comes last, so that no line runs through it.
        for (place, text, colour) in &self.captions {
            canvas.caption(*place, text, *colour);
        }
        for (label, Track { number, bounds, .. }) in &self.objects {
            canvas.caption([bounds[0], bounds[1]], &format!("{label} {number}"), BOX);
        }
        for (row, (text, colour)) in (0..).zip(self.notes.iter().rev()) {
            canvas.note(row, text, *colour);
        }
    }

    /// Only the pixels that the rule watches are tinted.
    fn tint(&self, canvas: &mut Canvas, zone: Option<&Zone>, tiles: &[u32]) {
        let grid = self.layout.grid;
        let watched = watched_pixels(zone, &self.layout.camera.masks, grid.size);
        for rect in tiles.iter().map(|&tile| grid.rect(tile as usize)) {
            let Some(watched) = &watched else {
                canvas.tint(rect, grid.size, HIT);
                continue;
            };
            for y in rect.y..rect.y + rect.height {
                let row = &watched.plane().row(y)[rect.x as usize..][..rect.width as usize];
                let mut x = rect.x;
                for run in row.chunk_by(|left, right| left == right) {
                    if run[0] != 0 {
                        canvas.tint(Rect::new(x, y, run.len() as u32, 1), grid.size, HIT);
                    }
                    x += run.len() as u32;
                }
            }
        }
    }
}

fn amount(value: f64, measure: &Measure) -> String {
    match (measure.kind(), measure.quantity().symbol()) {
        (Kind::Motion | Kind::Range, _) => format!("{:.2}%", 100.0 * value),
        (_, unit) => format!("{value:.1}{}", unit.unwrap_or_default()),
    }
}
