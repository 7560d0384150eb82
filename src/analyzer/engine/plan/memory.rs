//! How much memory a camera's plan takes, so that one that cannot fit is refused, and aborts nothing.

use std::collections::HashSet;

use crate::analyzer::rules::Measure;
use crate::analyzer::settings::CameraSettings;
use crate::model::geometry::{Grid, Size};

/// For a pixel: the picture, its copies for the checks and the outputs, and its colour.
const PICTURE_BYTES: u64 = 6;
/// For a pixel: what a background has learned of it, and whether it moves.
const BACKGROUND_BYTES: u64 = 7;
/// For a tile of a rule: its area, and its counts on their way to the outputs.
const TILE_BYTES: u64 = 24;
/// For a pixel of the source: the frames that are kept for the model and for snapshots.
const FULL_FRAME_BYTES: u64 = 18;

/// About what the analysis of a camera takes, if its frames have this `source` size.
pub fn needed(camera: &CameraSettings, source: Size) -> u64 {
    let grid = Grid { size: camera.size.of(source), tile: camera.tile };
    let zones: HashSet<_> = camera.rules.iter().filter_map(|rule| rule.zone.as_ref()).collect();
    let masks = zones.len() as u64 + 2 * u64::from(!camera.masks.is_empty());
    let mut backgrounds = Vec::new();
    for rule in &camera.rules {
        if matches!(rule.measure, Measure::Motion(_)) && !backgrounds.contains(&&rule.measure) {
            backgrounds.push(&rule.measure);
        }
    }
    let backgrounds =
        backgrounds.len() as u64 + u64::from(camera.needs_model() || camera.follows_patches());
    let per_pixel = PICTURE_BYTES + masks + BACKGROUND_BYTES * backgrounds;
    let full_frames = u64::from(camera.needs_model()) * FULL_FRAME_BYTES * source.area() as u64;
    grid.size.area() as u64 * per_pixel
        + (grid.tiles() * camera.rules.len()) as u64 * TILE_BYTES
        + full_frames
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the analysis needs about {} MB of memory, and {} MB are left for it; lower `size`, raise \
     `tile`, or use fewer cameras, zones or motion sensitivities",
    needed / 1_000_000,
    available / 1_000_000
)]
pub struct TooLarge {
    needed: u64,
    available: u64,
}

pub fn check(needed: u64, available: u64) -> Result<(), TooLarge> {
    if needed > available { Err(TooLarge { needed, available }) } else { Ok(()) }
}
