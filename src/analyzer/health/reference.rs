//! A view that later ones are compared with: where it lies in them, and how sharp they are.

use super::filter::{self, CELLS, COLUMNS, ROWS, THUMBNAIL};
use super::view::{Lens, View};
use crate::model::geometry::Size;
use crate::model::picture::Depth;
use crate::model::plane::Image;
use crate::ops::cpu::Correlator;
use crate::ops::shift::Correlation;

const TEXTURE: Size = Size::new(THUMBNAIL.width / 2, THUMBNAIL.height / 2);
/// Two cells show the same thing if they correlate this well. Infrared may turn the sign.
const SAME: f32 = 0.6;
/// With this share of the cells in place, nothing is searched for.
const PLAINLY_IN_PLACE: f32 = 0.7;
/// With less than this share, a position is a guess.
pub const FOUND: f32 = 0.22;
/// The sharpest quarter of the cells speaks for the picture, since a lens blurs them all.
const SHARPEST: f32 = 0.75;
/// A cell tells of the focus if a sharp picture would have this much fine texture there.
const TELLING_TEXTURE: f32 = 0.5;
/// Below this share of the reference's contrast, a codec smears what the lens resolves.
const DIM: f32 = 0.45;

/// A set of cells.
pub type Cells = [bool; CELLS];

pub fn count(cells: &Cells) -> usize {
    cells.iter().filter(|&&member| member).count()
}

/// The cells of `first` that `second` shows too, `offset` texture pixels away.
pub fn same_cells(first: &View, second: &View, offset: [i32; 2]) -> Cells {
    let correlations = filter::correlations(&first.texture, &second.texture, offset);
    std::array::from_fn(|cell| first.cells[cell].rough && correlations[cell].abs() >= SAME)
}

/// Where a reference lies in a view.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// In texture pixels.
    pub offset: [i32; 2],
    /// The share of the cells that could be recognised and are.
    pub recognised: f32,
}

#[derive(Clone)]
pub struct Reference {
    pub view: View,
    /// The cells with detail.
    pub detailed: Cells,
}

impl Reference {
    /// Finds the reference in `view`, which has detail in `visible` cells and matches `in_place`.
    pub fn place(
        &self,
        view: &View,
        visible: usize,
        in_place: &Cells,
        search: &mut Search,
    ) -> Placement {
        let unmoved = self.placement([0, 0], in_place, visible);
        if unmoved.recognised >= PLAINLY_IN_PLACE {
            return unmoved;
        }
        let found = search.offset(&self.view, view).filter(|&offset| offset != [0, 0]);
        let shifted = found
            .map(|offset| self.placement(offset, &same_cells(&self.view, view, offset), visible));
        // A fence or a tiled floor matches in many places, so a shift has to explain much more.
        shifted.filter(|it| it.recognised >= 1.3 * unmoved.recognised + 0.1).unwrap_or(unmoved)
    }

    fn placement(&self, offset: [i32; 2], same: &Cells, visible: usize) -> Placement {
        let stays = |index: usize, cells: usize, side: u32, offset: i32| {
            let centre = (2 * index + 1) * side as usize / (2 * cells);
            (0..side as i32).contains(&(centre as i32 + offset))
        };
        let candidates = (0..CELLS).filter(|&cell| {
            self.detailed[cell]
                && stays(cell % COLUMNS, COLUMNS, TEXTURE.width, offset[0])
                && stays(cell / COLUMNS, ROWS, TEXTURE.height, offset[1])
        });
        let (possible, matched) =
            candidates.fold((0, 0), |(all, hit), cell| (all + 1, hit + usize::from(same[cell])));
        // What is hidden cannot be recognised, yet a few cells prove nothing.
        let possible = possible.min(visible).max(count(&self.detailed).div_ceil(2)).max(1);
        Placement { offset, recognised: (matched as f32 / possible as f32).min(1.0) }
    }

    /// The shift at `offset` in the pixels of a picture of `size`, to a fraction of a thumbnail's.
    pub fn shift(&self, lens: &Lens, view: &View, offset: [i32; 2], size: Size) -> [i32; 2] {
        let (first, second) = (lens.fine_texture(&self.view), lens.fine_texture(view));
        let score = |at| filter::correlations(&first, &second, at).iter().sum::<f32>();
        let mut best = offset.map(|length| 2 * length);
        let sides = [(THUMBNAIL.width, size.width), (THUMBNAIL.height, size.height)];
        let mut shift = [0; 2];
        // The first axis comes again once the second is right.
        for axis in [0, 1, 0] {
            let scores = [-2, -1, 0, 1, 2].map(|step| {
                let mut at = best;
                at[axis] += step;
                score(at)
            });
            let top = (1..4).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(2);
            let (before, peak, after) = (scores[top - 1], scores[top], scores[top + 1]);
            let curve = (2.0 * peak - before - after).max(f32::MIN_POSITIVE);
            best[axis] += top as i32 - 2;
            let length = best[axis] as f32 + ((after - before) / (2.0 * curve)).clamp(-0.5, 0.5);
            shift[axis] = (length * sides[axis].1 as f32 / sides[axis].0 as f32).round() as i32;
        }
        shift
    }

    /// How steep the edges of `view` are for their height, as a share of the reference's.
    pub fn sharpness(&self, view: &View, depth: Depth) -> Option<f32> {
        let (then, now) = (self.view.brightness, view.brightness);
        // Blur takes contrast too, but leaves the brightness.
        let same_light =
            depth == Depth::U8 && (now - then).abs() <= 0.25 * then.min(f32::from(u8::MAX) - then);
        if view.contrast < DIM * self.view.contrast && !same_light {
            return None;
        }
        let cells = self.view.cells.iter().zip(&view.cells).zip(self.detailed);
        let mut ratios: Vec<f32> = cells
            .filter(|((then, _), detailed)| *detailed && then.slope > 0.0)
            .map(|((then, now), _)| (now.fine, then.fine * now.slope / then.slope))
            .filter(|&(_, expected)| expected >= TELLING_TEXTURE)
            .map(|(fine, expected)| fine / expected)
            .collect();
        let enough = ratios.len() >= (count(&self.detailed) / 4).max(3);
        filter::quantile(&mut ratios, SHARPEST).filter(|_| enough)
    }

    /// The fine texture of the cells with detail.
    pub fn fine(&self) -> f32 {
        median_fine(&self.view, &self.detailed)
    }
}

pub fn median_fine(view: &View, cells: &Cells) -> f32 {
    let members = view.cells.iter().zip(cells).filter(|(_, member)| **member);
    let mut fines: Vec<f32> = members.map(|(cell, _)| cell.fine).collect();
    filter::quantile(&mut fines, 0.5).unwrap_or_default()
}

/// Phase correlation of textures. It only proposes an offset, and the cells then test that, so
/// the last bits of an FFT, which differ between processors, reach no record.
#[derive(Default)]
pub struct Search {
    correlator: Option<Correlator>,
}

impl Search {
    fn offset(&mut self, first: &View, second: &View) -> Option<[i32; 2]> {
        let correlator = self.correlator.get_or_insert_with(|| Correlator::new(TEXTURE));
        let [first, second] = [first, second].map(|view| evened(&view.texture));
        let shift = correlator.correlate(Correlation::Phase, first.plane(), second.plane())?;
        Some([shift.x, shift.y])
    }
}

/// Gives faint and strong texture a like say, or a clock that stays in place would win.
fn evened(texture: &Image<f32>) -> Image<f32> {
    let usual = filter::magnitudes(texture).iter().sum::<f32>() / texture.data.len() as f32;
    let soften = |&texture: &f32| texture / (texture.abs() + usual).max(f32::MIN_POSITIVE);
    Image { data: texture.data.iter().map(soften).collect(), size: texture.size }
}
