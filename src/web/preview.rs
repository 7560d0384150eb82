//! An observation's picture and numbers as JSON. This is the page's only pixel work.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::edit::Shape;
use crate::analyzer::outcome::{Layout, Observation, Phase, Reading};
use crate::analyzer::rules::units::Unit;
use crate::evidence::render;
use crate::model::geometry::Size;
use crate::model::motion::{BlockReport, Verdict, report_of_tile};
use crate::model::picture::{Luma, Picture};
use crate::model::plane::Image;

/// The picture of `observation`, no narrower than `width`, and what `evaluated` made of it.
pub fn frame(
    observation: &Observation,
    evaluated: Option<&Observation>,
    width: Option<u32>,
) -> Option<Value> {
    let Observation { layout, stamp, picture, .. } = observation;
    let picture = picture.as_ref()?;
    let shown = layout.display_size();
    let width = width.unwrap_or(u32::MAX);
    let full =
        observation.tracks.as_ref().and_then(|it| it.look.as_ref()).filter(|_| width > shown.width);
    let rgb = match full.and_then(|frame| frame.to_picture().ok()) {
        Some(full) => render::to_rgb(&full),
        None => stretch(render::to_rgb(picture), shown),
    };
    let rgb = render::shrink(rgb, width);
    let scale = match &picture.luma {
        Luma::U8(_) => None,
        Luma::U16(counts) => {
            let thermal = layout.camera.thermal;
            let value = |counts: u16| thermal.map_or(counts.into(), |it| it.celsius(counts.into()));
            let (low, high) = render::thermal_span(counts).into_inner();
            Some(json!({
                "low": value(low),
                "high": value(high),
                "unit": thermal.and(Unit::Celsius.symbol()),
                "colours": render::THERMAL_COLOURS,
            }))
        }
    };
    Some(json!({
        "camera": layout.camera.name,
        "frame": stamp.frame,
        "pts": stamp.pts.seconds(),
        "width": picture.size().width,
        "height": picture.size().height,
        "aspect": f64::from(shown.width) / f64::from(shown.height),
        "jpeg": BASE64_STANDARD.encode(render::to_jpeg(&rgb)),
        "scale": scale,
        "analysis": evaluated.map(analysis),
    }))
}

/// Gives video whose pixels are not square its true shape.
fn stretch(rgb: Image<[u8; 3]>, to: Size) -> Image<[u8; 3]> {
    if rgb.size == to {
        return rgb;
    }
    let from =
        |at: u32, old: u32, new: u32| (u64::from(at) * u64::from(old) / u64::from(new)) as u32;
    Image::from_fn(to, |x, y| {
        let row = rgb.plane().row(from(y, rgb.size.height, to.height));
        row[from(x, rgb.size.width, to.width) as usize]
    })
}

fn analysis(Observation { layout, readings, tracks, .. }: &Observation) -> Value {
    let objects = tracks.iter().flat_map(|tracks| tracks.visible()).map(|track| {
        json!({
            "track": track.number,
            "label": layout.camera.label_for(track.class.as_deref()),
            "score": track.score,
            "box": track.bounds,
            "trail": track.trail,
        })
    });
    json!({
        "tile": layout.grid.tile,
        "columns": layout.grid.columns(),
        "rows": layout.grid.rows(),
        "zones": Shape::all(&layout.camera.zones),
        "masks": Shape::all(&layout.camera.masks),
        "lines": Shape::all(&layout.camera.lines),
        "objects": Vec::from_iter(objects),
        "readings": readings.iter().enumerate().map(|(index, it)| reading(it, layout, index)).collect::<Vec<_>>(),
    })
}

/// The tiles of a motion rule's zone that differ from the background, by what they were taken for.
fn reasons(
    blocks: &[BlockReport],
    layout: &Layout,
    rule: usize,
) -> BTreeMap<&'static str, Vec<usize>> {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for (tile, _) in layout.areas[rule].iter().enumerate().filter(|(_, area)| **area > 0) {
        let reason = match report_of_tile(blocks, layout.grid, tile).verdict() {
            Verdict::Background => continue,
            Verdict::Light => "light",
            Verdict::Shadow => "shadow",
            Verdict::Ghost => "ghost",
            Verdict::Clutter => "clutter",
            Verdict::Brief => "new",
            Verdict::Object => "object",
            Verdict::Travelling => "travelling",
        };
        reasons.entry(reason).or_default().push(tile);
    }
    reasons
}

fn reading(reading: &Reading, layout: &Layout, rule: usize) -> Value {
    let (centre, size) =
        (|at: u32, side: u32| (f64::from(at) + 0.5) / f64::from(side), layout.grid.size);
    json!({
        "rule": reading.rule,
        "position": reading.position.map(|at| [centre(at.x, size.width), centre(at.y, size.height)]),
        "kind": reading.kind,
        "value": reading.value,
        "threshold": reading.threshold,
        "phase": match reading.phase {
            Phase::Quiet => "quiet",
            Phase::Holding => "holding",
            Phase::Firing => "firing",
        },
        "counts": reading.counts,
        "active": reading.active,
        "reasons": reading.blocks.as_ref().map(|blocks| reasons(blocks, layout, rule)),
    })
}

/// What the picture holds at `x` and `y`, which run from 0 to 1.
pub fn pixel(observation: &Observation, x: f64, y: f64) -> Option<Value> {
    let picture = observation.picture.as_ref()?;
    let Size { width, height } = picture.size();
    let along = |share: f64, side: u32| ((share * f64::from(side)) as u32).min(side - 1) as usize;
    let index = along(y, height) * width as usize + along(x, width);
    Some(match &picture.luma {
        Luma::U16(counts) => {
            let (value, thermal) = (counts.data[index], observation.layout.camera.thermal);
            let celsius = thermal.map(|thermal| thermal.celsius(value.into()));
            json!({ "value": value, "celsius": celsius, "rgb": null })
        }
        Luma::U8(levels) => {
            let dot = |image: &Image<u8>| Image::from_fn(Size::new(1, 1), |_, _| image.data[index]);
            let chroma = picture.chroma.as_ref().map(|planes| planes.each_ref().map(dot));
            let rgb = render::to_rgb(&Picture { luma: Luma::U8(dot(levels)), chroma });
            json!({ "value": levels.data[index], "celsius": null, "rgb": rgb.data[0] })
        }
    })
}
