//! Where a frame differs from the background: its patches, and how much of a box they fill.

use super::bounds::{Bounds, both};
use crate::model::geometry::{Grid, Size};
use crate::model::measurement::RuleMeasurement;
use crate::model::motion::{Verdict, report_of_tile};

/// Of the tiles of a box or a patch, this share must change for it to be awake.
const AWAKE_SHARE: f32 = 0.05;

/// Foreground in this many of the picture's 4x4 parts is all over it.
const SCATTERED: u32 = 10;

/// Counts of foreground pixels on a fine grid.
#[derive(Clone)]
pub struct Foreground {
    grid: Grid,
    counts: Vec<u32>,
    /// The size of a tile in the full frame.
    tile: [f32; 2],
    frame: Size,
    /// The light or the view has just changed, and the background is being learned anew.
    pub is_restarting: bool,
}

/// Tiles with foreground that touch each other.
pub struct Patch {
    pub bounds: Bounds,
    pub tiles: Vec<usize>,
}

impl Foreground {
    /// It leaves out the blocks that are known as leaves, water, light or shadow.
    pub fn new(grid: Grid, measured: RuleMeasurement, frame: Size) -> Self {
        let RuleMeasurement::Motion { mut counts, blocks, scene } = measured else {
            unreachable!("the steps on the fine grid count a background's marks");
        };
        for (tile, count) in counts.iter_mut().enumerate().filter(|(_, count)| **count > 0) {
            if report_of_tile(&blocks, grid, tile).verdict() < Verdict::Clutter {
                *count = 0;
            }
        }
        Self { is_restarting: scene.restarting, ..Self::of_counts(grid, counts, frame) }
    }

    fn of_counts(grid: Grid, counts: Vec<u32>, frame: Size) -> Self {
        let side = |full: u32, analysed: u32| (grid.tile * full) as f32 / analysed as f32;
        let tile = [side(frame.width, grid.size.width), side(frame.height, grid.size.height)];
        Self { grid, counts, tile, frame, is_restarting: false }
    }

    pub fn counts_mut(&mut self) -> &mut [u32] {
        &mut self.counts
    }

    /// Whether it lies all over the picture, as when the camera sways.
    pub fn is_scattered(&self) -> bool {
        let (columns, rows) = (self.grid.columns() as usize, self.grid.rows() as usize);
        let filled = self.counts.iter().enumerate().filter(|(_, count)| **count > 0);
        let parts = filled
            .map(|(tile, _)| 4 * (tile / columns) / rows * 4 + 4 * (tile % columns) / columns);
        parts.fold(0_u16, |set, part| set | 1 << part).count_ones() >= SCATTERED
    }

    pub fn frame(&self) -> Size {
        self.frame
    }

    fn tiles_in(&self, bounds: Bounds) -> impl Iterator<Item = usize> + Clone + use<> {
        let limits = [self.grid.columns(), self.grid.rows()].map(|it| it as usize);
        let [columns, rows] = both(|axis| {
            let first = (bounds.low[axis] / self.tile[axis]) as usize;
            first..((bounds.high[axis] / self.tile[axis]).ceil() as usize).min(limits[axis])
        });
        rows.flat_map(move |row| columns.clone().map(move |column| row * limits[0] + column))
    }

    /// The share of `bounds` that is foreground.
    pub fn share(&self, bounds: Bounds) -> f32 {
        let tiles = self.tiles_in(bounds);
        let pixels: u32 = tiles.clone().map(|tile| self.counts[tile]).sum();
        pixels as f32 / (tiles.count().max(1) as u32 * self.grid.tile.pow(2)) as f32
    }

    /// The share of the tiles in `bounds` that have filled or emptied since `earlier`.
    pub fn change_in(&self, bounds: Bounds, earlier: &Self) -> f32 {
        self.change(self.tiles_in(bounds), earlier)
    }

    /// A single tile is noise, and counts for nothing.
    fn change(&self, tiles: impl Iterator<Item = usize> + Clone, earlier: &Self) -> f32 {
        let differs = |&tile: &usize| {
            2 * self.counts[tile].abs_diff(earlier.counts[tile]) >= self.grid.tile.pow(2)
        };
        match tiles.clone().filter(differs).count() {
            0 | 1 => 0.0,
            changed => changed as f32 / tiles.count() as f32,
        }
    }

    pub fn is_awake_in(&self, bounds: Bounds, earlier: &Self) -> bool {
        self.change_in(bounds, earlier) >= AWAKE_SHARE
    }

    /// Something that has stopped stays foreground, but is not awake.
    pub fn is_awake(&self, patch: &Patch, earlier: &Self) -> bool {
        self.change(patch.tiles.iter().copied(), earlier) >= AWAKE_SHARE
    }

    /// The `most` largest of those that have at least `least` tiles.
    pub fn patches(&self, least: usize, most: usize) -> Vec<Patch> {
        let (columns, rows) = (self.grid.columns() as usize, self.grid.rows() as usize);
        let enough = self.grid.tile.pow(2) / 4;
        let mut unvisited: Vec<bool> = self.counts.iter().map(|&count| count >= enough).collect();
        let mut patches = Vec::new();
        for seed in 0..unvisited.len() {
            if !std::mem::take(&mut unvisited[seed]) {
                continue;
            }
            let (mut tiles, mut next, mut bounds) = (vec![seed], 0, self.filled_part(seed));
            while let Some(&tile) = tiles.get(next) {
                (next, bounds) = (next + 1, bounds.union(self.filled_part(tile)));
                let (column, row) = (tile % columns, tile / columns);
                for y in row.saturating_sub(1)..rows.min(row + 2) {
                    let beside = column.saturating_sub(1)..columns.min(column + 2);
                    let beside = beside.map(|x| y * columns + x);
                    tiles.extend(beside.filter(|&tile| std::mem::take(&mut unvisited[tile])));
                }
            }
            let bounds = bounds.intersection(Bounds::whole(self.frame));
            patches.extend((tiles.len() >= least).then_some(Patch { bounds, tiles }));
        }
        patches.sort_by_key(|patch| std::cmp::Reverse(patch.tiles.len()));
        patches.truncate(most);
        patches
    }

    /// A tile at a patch's edge is partly filled, and moves that edge by less than its side.
    fn filled_part(&self, tile: usize) -> Bounds {
        let columns = self.grid.columns() as usize;
        let place = [tile % columns, tile / columns];
        let filled = self.counts[tile] as f32 / self.grid.tile.pow(2) as f32;
        Bounds::around(
            both(|axis| (place[axis] as f32 + 0.5) * self.tile[axis]),
            self.tile.map(|side| side * filled),
        )
    }
}

#[cfg(test)]
impl Foreground {
    /// That of a frame of 640x360 in which these boxes are filled.
    pub fn of(boxes: &[Bounds]) -> Self {
        let grid = Grid { size: Size::new(640, 360), tile: 4 };
        let count = |tile| {
            let shares = boxes.iter().map(|it| Bounds::from(grid.rect(tile)).share_in(*it));
            (shares.fold(0.0, f32::max) * 16.0) as u32
        };
        Self::of_counts(grid, (0..grid.tiles()).map(count).collect(), grid.size)
    }
}
