//! What was found in one frame, to be listed or drawn.

use std::fmt;
use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::{VideoFormat, VideoFrameRef, VideoInfo};

use super::upstream;
use crate::analyzer::Report;
use crate::capture::decode::frames::describe;
use crate::evidence::overlay::{Marks, stored};
use crate::model::geometry::{Orientation, Rect, Size};

/// A frame's zones, lines, hit tiles, boxes, labels and counts. It holds no pixels, and clones share it.
#[derive(Clone)]
pub struct Overlay(Arc<Marks>);

/// One box of a frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region<'a> {
    /// An object's label, or the kind of the rule that hit these tiles.
    pub label: &'a str,
    /// In the buffer's own pixels, before any orientation tag is applied.
    pub rect: Rect,
    /// For tiles, the rule's name.
    pub rule: Option<&'a str>,
    /// For an object, its number and its score.
    pub track: Option<(u64, f64)>,
}

impl Overlay {
    /// `None` unless the report is about a frame.
    pub fn of(report: &Report) -> Option<Self> {
        report.observation.as_ref().map(|it| Self(Marks::of_frame(it).into()))
    }

    /// The boxes around each rule's hit tiles, and then the objects.
    pub fn regions(&self) -> impl Iterator<Item = Region<'_>> {
        let Marks { layout, boxes, objects, .. } = &*self.0;
        let rect = |[x, y, width, height]: [f64; 4]| {
            let Size { width: across, height: down } = layout.source;
            let edge = |place: f64, side: u32| (place * f64::from(side)).round() as u32;
            let (left, top) = (edge(x, across), edge(y, down));
            let (right, bottom) = (edge(x + width, across), edge(y + height, down));
            let upright =
                Rect::new(left, top, right.saturating_sub(left), bottom.saturating_sub(top));
            stored(upright, layout.source, layout.orientation)
        };
        let tiles = boxes.iter().filter_map(move |&(rule, bounds)| {
            let rule = &layout.camera.rules[rule?];
            let label = rule.measure.kind().as_str();
            Some(Region { label, rect: rect(bounds), rule: Some(&rule.name), track: None })
        });
        let objects = objects.iter().map(move |(label, it)| Region {
            label,
            rect: rect(it.bounds),
            rule: None,
            track: Some((it.number, it.score)),
        });
        tiles.chain(objects).filter(|region| region.rect.size().area() > 0)
    }

    /// Whether [`Self::draw`] would change nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pixel formats that it can be drawn on.
    pub fn formats() -> Vec<VideoFormat> {
        let is_plain = |format: &VideoFormat| {
            let info = VideoInfo::builder(*format, 64, 64).build();
            info.is_ok_and(|info| describe(&info, info.stride()).is_some())
        };
        // The bindings list only the formats of the oldest release. The first two are no formats.
        let class = gst::glib::EnumClass::new::<VideoFormat>();
        let known = class.values().iter().skip(2).filter_map(|it| it.to_value(&class).get().ok());
        known.filter(is_plain).collect()
    }

    /// Draws on a `frame` that came through `pad`. It may have been scaled or converted since the
    /// analysis. One that has none of the [formats](Self::formats) is left as it is.
    pub fn draw(&self, frame: &mut VideoFrameRef<&mut gst::BufferRef>, pad: &gst::Pad) {
        let turn = Some(self.0.layout.orientation);
        let turn = turn.filter(|&it| it != Orientation::Upright && !upstream::is_flipped(pad));
        self.0.draw_on_frame(frame, turn.unwrap_or_default());
    }
}

/// Equal if one is a clone of the other.
impl PartialEq for Overlay {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.regions()).finish()
    }
}
