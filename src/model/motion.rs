//! What a background model is set to, and what it says of a picture and of its blocks.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use super::geometry::Grid;

/// The side of the model's blocks, in pixels.
pub const BLOCK: u32 = 16;

/// The model marks each pixel with one of the bits 1 (it shows an object) and 2 (it has just
/// changed), Gray-coded so that each meaning is a range that can be counted.
pub const FOREGROUND: RangeInclusive<u8> = 1..=2;
pub const CHANGING: RangeInclusive<u8> = 2..=3;

/// Motion rules of one camera with equal settings share a background.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackgroundSettings {
    /// From 0 to 1.
    pub sensitivity: f64,
    /// How long it takes for something that stays to become background.
    pub absorb: Duration,
}

impl Default for BackgroundSettings {
    fn default() -> Self {
        Self { sensitivity: 0.5, absorb: Duration::from_secs(120) }
    }
}

/// What a background model makes of one frame as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scene {
    /// Thousandths of the watched picture that differ from the background.
    pub changed: u32,
    /// The light or the view changed at once, and the background has not settled yet.
    pub restarting: bool,
    /// The run has just begun, and the model sees nothing yet.
    pub learning: bool,
}

impl Scene {
    /// More than this many thousandths restart the background, unless objects explain them.
    pub const MOST: u32 = 500;
    /// More than this many do if the light jumped with them.
    pub const SWITCHED: u32 = 70;
}

/// Why a block counts as foreground or is ignored. Those from `Brief` on count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Verdict {
    /// It looks like the background.
    #[default]
    Background,
    /// Only the light on it has changed.
    Light,
    /// The shadow beside an object.
    Shadow,
    /// A place that something has left.
    Ghost,
    /// Something small that has gone nowhere, or falls among much else that does.
    Clutter,
    /// Something large that has only just appeared.
    Brief,
    /// An object that has stayed for a while or has travelled.
    Object,
    /// A large object that is travelling.
    Travelling,
}

impl Verdict {
    const ALL: [Self; 8] = [
        Self::Background,
        Self::Light,
        Self::Shadow,
        Self::Ghost,
        Self::Clutter,
        Self::Brief,
        Self::Object,
        Self::Travelling,
    ];

    pub fn counts(self) -> bool {
        self >= Self::Brief
    }
}

/// A block's verdict in the lowest three bits, then whether its region has travelled, then the
/// region's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct BlockReport(u16);

impl BlockReport {
    pub fn new(verdict: Verdict, has_travelled: bool, number: i32) -> Self {
        Self((number as u16) << 4 | u16::from(has_travelled) << 3 | verdict as u16)
    }

    pub fn verdict(self) -> Verdict {
        Verdict::ALL[usize::from(self.0 & 7)]
    }

    pub fn has_travelled(self) -> bool {
        self.0 & 8 != 0
    }

    /// It stays the same while the region is followed.
    pub fn number(self) -> u16 {
        self.0 >> 4
    }
}

/// Of the `reports` of the blocks that a tile of `grid` touches, that with the greatest verdict.
pub fn report_of_tile(reports: &[BlockReport], grid: Grid, tile: usize) -> BlockReport {
    if grid.tile == BLOCK {
        return reports[tile];
    }
    let (rect, columns) = (grid.rect(tile), grid.size.width.div_ceil(BLOCK));
    let span = |first: u32, length: u32| first / BLOCK..(first + length).div_ceil(BLOCK);
    let blocks = span(rect.y, rect.height)
        .flat_map(|row| span(rect.x, rect.width).map(move |column| row * columns + column));
    blocks.map(|block| reports[block as usize]).max_by_key(|it| it.verdict()).unwrap_or_default()
}
