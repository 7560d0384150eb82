//! Adds up for how long each place was active, and paints that over a picture.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use image::imageops::{self, FilterType};
use image::{GrayImage, ImageFormat, Luma as Grey, Rgb, RgbImage};

use crate::analyzer::outcome::Observation;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::picture::{Luma, Picture};

/// Cells along each side, whatever the recordings' shapes.
const SIDE: u32 = 160;
/// A small picture is enlarged to this many pixels along its longer side.
const LEAST_SIDE: u32 = 640;
/// From the least activity to the most.
const COLOURS: [[f32; 3]; 3] = [[40.0, 90.0, 255.0], [255.0, 230.0, 0.0], [255.0, 20.0, 0.0]];

pub struct Heatmap {
    /// Whole milliseconds, so that the order of the files makes no difference.
    cells: Vec<u64>,
    /// The first picture of the first recording that has one, with its number and its shape.
    backdrop: Option<(usize, Arc<Picture>, Size)>,
}

impl Heatmap {
    /// Refuses now a `path` that could not be written at the end.
    pub fn for_file(path: &Path) -> Result<Self, Error> {
        let refused = |cause| Error::usage(format!("--heatmap: {}: {cause}", path.display()));
        if path.is_dir()
            || !matches!(ImageFormat::from_path(path), Ok(ImageFormat::Png | ImageFormat::Jpeg))
        {
            return Err(refused("expected a file whose name ends in .png or .jpg".to_owned()));
        }
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))
            .map_err(|error| refused(format!("its folder cannot be written: {}", error.kind())))?;
        Ok(Self { cells: vec![0; (SIDE * SIDE) as usize], backdrop: None })
    }

    pub fn wants_picture(&self, recording: usize) -> bool {
        self.backdrop.as_ref().is_none_or(|(first, ..)| recording < *first)
    }

    /// The frame stands for the time `elapsed` since the one before.
    pub fn add(&mut self, recording: usize, frame: &Observation, elapsed: Duration) {
        if let Some(picture) = frame.picture.clone().filter(|_| self.wants_picture(recording)) {
            self.backdrop = Some((recording, picture, frame.layout.display_size()));
        }
        let grid = frame.layout.grid;
        let [width, height] = [grid.size.width, grid.size.height].map(f64::from);
        let tiles = frame.readings.iter().flat_map(|it| &it.active).map(|&tile| {
            let rect = grid.rect(tile as usize);
            let [x, y, across, down] = [rect.x, rect.y, rect.width, rect.height].map(f64::from);
            [x / width, y / height, across / width, down / height]
        });
        let tracks = frame.tracks.iter().flat_map(|it| it.visible()).map(|it| it.bounds);
        for [x, y, width, height] in tiles.chain(tracks) {
            let cell = |place: f64| (place.clamp(0.0, 1.0) * f64::from(SIDE)).round() as usize;
            for row in self.cells.chunks_mut(SIDE as usize).take(cell(y + height)).skip(cell(y)) {
                row[cell(x)..cell(x + width)]
                    .iter_mut()
                    .for_each(|it| *it += elapsed.as_millis() as u64);
            }
        }
    }

    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let failed = |cause| Error::failed(format!("--heatmap: {}: {cause}", path.display()));
        let (_, picture, size) =
            self.backdrop.as_ref().ok_or_else(|| failed("no recording gave a picture".into()))?;
        let scale = LEAST_SIDE.div_ceil(size.width.max(size.height));
        let fit = |image: &GrayImage| {
            imageops::resize(image, size.width * scale, size.height * scale, FilterType::Triangle)
        };
        // By the square root, or one busy place would hide all others.
        let most = self.cells.iter().copied().max().unwrap_or(0).max(1) as f64;
        let heat = fit(&GrayImage::from_fn(SIDE, SIDE, |x, y| {
            let share = self.cells[(y * SIDE + x) as usize] as f64 / most;
            Grey([(255.0 * share.sqrt()).ceil() as u8])
        }));
        let backdrop = fit(&grey(picture));
        let painted = RgbImage::from_fn(heat.width(), heat.height(), |x, y| {
            paint(backdrop[(x, y)][0].into(), f32::from(heat[(x, y)][0]) / 255.0)
        });
        painted.save(path).map_err(|error| failed(error.to_string()))
    }
}

/// Counts are stretched from their least to their most.
fn grey(picture: &Picture) -> GrayImage {
    let levels = match &picture.luma {
        Luma::U8(image) => image.data.clone(),
        Luma::U16(image) => {
            let [least, most] = [image.data.iter().min(), image.data.iter().max()]
                .map(|it| u32::from(it.copied().unwrap_or(0)));
            let stretched = |&count: &u16| (u32::from(count) - least) * 255 / (most - least).max(1);
            image.data.iter().map(|count| stretched(count) as u8).collect()
        }
    };
    let Size { width, height } = picture.size();
    GrayImage::from_vec(width, height, levels).expect("a picture has no padding")
}

fn paint(level: f32, heat: f32) -> Rgb<u8> {
    let step = usize::from(heat > 0.5);
    let (along, cover) = (2.0 * heat - step as f32, (6.0 * heat).min(0.4 + 0.3 * heat));
    Rgb(std::array::from_fn(|channel| {
        let (from, to) = (COLOURS[step][channel], COLOURS[step + 1][channel]);
        (level + (from + (to - from) * along - level) * cover) as u8
    }))
}
