//! A view: what one thumbnail shows at each scale, cell by cell, outside the camera's masks.

use super::filter::{self, CELLS, PerCell, THUMBNAIL};
use crate::model::picture::Depth;
use crate::model::plane::Image;

/// Texture below this many levels is rounding, or the steps of a codec.
const FAINTEST_DETAIL: f32 = 0.3;
/// Noise halves with each halving of the picture, and a scene does not.
const NOISE_PER_HALVING: f32 = 0.5;
const SCENE_PER_HALVING: f32 = 0.85;
/// A cell counts if the masks leave this share of it.
const LEAST_WATCHED: f32 = 0.2;
/// A view is worth comparing with if this share of its cells has detail.
const RICH: f32 = 0.25;

/// The pixels that a filter can read without touching a mask.
struct Window {
    weights: Image<f32>,
    areas: PerCell,
}

impl Window {
    fn new(hidden: &Image<f32>, reach: u32) -> Self {
        let weights = filter::clear_of(hidden, reach);
        Self { areas: filter::magnitudes(&weights), weights }
    }

    fn means(&self, filtered: &Image<f32>) -> PerCell {
        let sums = filter::magnitudes(filtered);
        std::array::from_fn(|cell| sums[cell] / self.areas[cell].max(1.0))
    }

    fn high_pass(&self, image: &Image<f32>) -> PerCell {
        self.means(&filter::high_pass(image, 1, &self.weights))
    }
}

/// How one camera's thumbnails are looked at: its depth, and its masks at each scale.
pub struct Lens {
    pub depth: Depth,
    /// Not 0 where a mask touches a pixel of the thumbnail.
    hidden: Image<f32>,
    hidden_shapes: Image<f32>,
    /// For the thumbnail, its half and its quarter.
    windows: [Window; 3],
    texture: Window,
    fine_texture: Window,
    watched: [bool; CELLS],
}

impl Lens {
    pub fn new(depth: Depth, hidden: Image<f32>) -> Self {
        let half = filter::halved(&hidden);
        let quarter = filter::halved(&half);
        let windows = [&hidden, &half, &quarter].map(|hidden| Window::new(hidden, 1));
        let least = LEAST_WATCHED * (quarter.size.area() / CELLS) as f32;
        Self {
            depth,
            watched: windows[2].areas.map(|area| area >= least),
            windows,
            texture: Window::new(&half, 2),
            fine_texture: Window::new(&hidden, 2),
            hidden_shapes: filter::halved(&quarter),
            hidden,
        }
    }

    pub fn watched_cells(&self) -> usize {
        self.watched.iter().filter(|&&watched| watched).count()
    }

    /// Whether `detailed` cells are enough to tell one view from another.
    pub fn is_rich(&self, detailed: usize) -> bool {
        detailed >= 3 && detailed as f32 >= RICH * self.watched_cells() as f32
    }

    /// The share of the watched pixels that differ at all.
    pub fn change(&self, before: &View, after: &View) -> f64 {
        let pairs = before.thumbnail.data.iter().zip(&after.thumbnail.data).zip(&self.hidden.data);
        let changed: u32 = pairs.map(|((a, b), &hid)| u32::from((a != b) & (hid == 0.0))).sum();
        f64::from(changed) / THUMBNAIL.area() as f64
    }

    /// Like a view's texture, at the thumbnail's own size.
    pub fn fine_texture(&self, view: &View) -> Image<f32> {
        filter::high_pass(&self.levels(&view.thumbnail), 2, &self.fine_texture.weights)
    }

    pub fn view(&self, thumbnail: Image<u16>) -> View {
        let whole = self.levels(&thumbnail);
        let half = filter::halved(&whole);
        let quarter = filter::halved(&half);
        let [fine, medium, coarse] = &self.windows;
        let slopes = coarse.means(&filter::slope(&quarter, &coarse.weights));
        let textures =
            [fine.high_pass(&whole), medium.high_pass(&half), coarse.high_pass(&quarter)];
        let cells = std::array::from_fn(|cell| match self.watched[cell] {
            true => Cell::new(textures.each_ref().map(|texture| texture[cell]), slopes[cell]),
            false => Cell::default(),
        });

        let shapes = filter::halved(&quarter);
        let shown =
            shapes.data.iter().zip(&self.hidden_shapes.data).filter(|(_, hid)| **hid == 0.0);
        let mut levels: Vec<f32> = shown.map(|(&level, _)| level).collect();
        let [low, brightness, high] =
            [0.1, 0.5, 0.9].map(|share| filter::quantile(&mut levels, share).unwrap_or_default());
        View {
            thumbnail,
            cells,
            texture: filter::high_pass(&half, 2, &self.texture.weights),
            outline: self.outline(&shapes),
            brightness,
            contrast: high - low,
        }
    }

    fn levels(&self, thumbnail: &Image<u16>) -> Image<f32> {
        filter::scaled(thumbnail, if self.depth == Depth::U16 { 0.5 } else { 1.0 })
    }

    /// The steps between neighbouring shapes, across and then down, each less their mean.
    fn outline(&self, shapes: &Image<f32>) -> Vec<f32> {
        let (width, hidden) = (shapes.size.width as usize, &self.hidden_shapes.data);
        let mut outline = Vec::with_capacity(2 * shapes.data.len());
        for apart in [1, width] {
            let first = outline.len();
            let pairs = (apart..shapes.data.len())
                .filter(|&at| apart == width || at % width != 0)
                .filter(|&at| hidden[at] + hidden[at - apart] == 0.0);
            // The root keeps a clock or a lamp from outweighing the rest.
            let steps = pairs.map(|at| shapes.data[at] - shapes.data[at - apart]);
            outline.extend(steps.map(|step| step.abs().sqrt().copysign(step)));
            let steps = &mut outline[first..];
            let mean = steps.iter().sum::<f32>() / steps.len() as f32;
            steps.iter_mut().for_each(|step| *step -= mean);
        }
        outline
    }
}

/// One cell of a view. Amounts are in levels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// Fine texture, without noise.
    pub fine: f32,
    /// The coarse slope, which follows the light and hardly the focus.
    pub slope: f32,
    /// It is not flat, though what it has may be noise.
    pub rough: bool,
    /// It has more coarse texture than noise would.
    pub shaped: bool,
}

impl Cell {
    fn new([fine, medium, coarse]: [f32; 3], slope: f32) -> Self {
        let noise = fine * NOISE_PER_HALVING;
        // Two estimates, which err upwards: the first by noise, the second by ignoring the finest.
        let fine = fine.min((medium * medium - noise * noise).max(0.0).sqrt());
        let rough = coarse >= FAINTEST_DETAIL;
        Self { fine, slope, rough, shaped: rough && coarse >= SCENE_PER_HALVING * medium }
    }
}

#[derive(Clone)]
pub struct View {
    pub thumbnail: Image<u16>,
    pub cells: [Cell; CELLS],
    /// Texture at half the thumbnail's size, by which a place is recognised.
    pub texture: Image<f32>,
    outline: Vec<f32>,
    pub brightness: f32,
    pub contrast: f32,
}

impl View {
    /// The correlation of the large shapes of two views through one lens.
    pub fn outline_against(&self, other: &Self) -> f32 {
        let dot = |a: &Self, b: &Self| -> f32 {
            a.outline.iter().zip(&b.outline).map(|(a, b)| a * b).sum()
        };
        dot(self, other) / (dot(self, self) * dot(other, other)).sqrt().max(f32::MIN_POSITIVE)
    }
}
