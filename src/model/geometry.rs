//! Sizes, rectangles, rotations and the grid of tiles.

use std::fmt;

/// A width and a height in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    /// Pixels in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl Size {
    /// `width` by `height` pixels.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub const fn area(self) -> usize {
        self.width as usize * self.height as usize
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// The position of a pixel, counted from the top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// The column.
    pub x: u32,
    /// The row.
    pub y: u32,
}

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    /// The first column.
    pub x: u32,
    /// The first row.
    pub y: u32,
    /// Columns.
    pub width: u32,
    /// Rows.
    pub height: u32,
}

impl Rect {
    /// `width` by `height` pixels, with the top left one at `x`, `y`.
    pub const fn new(x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { x, y, width, height }
    }

    /// The width and the height.
    pub const fn size(self) -> Size {
        Size::new(self.width, self.height)
    }
}

/// How far a frame must be turned clockwise to stand as a player shows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rotation {
    #[default]
    None,
    Quarter,
    Half,
    ThreeQuarters,
}

impl Rotation {
    /// The size of a picture after turning it, which is also the size before.
    pub fn turn(self, size: Size) -> Size {
        match self {
            Self::None | Self::Half => size,
            Self::Quarter | Self::ThreeQuarters => Size::new(size.height, size.width),
        }
    }
}

/// Square tiles over a picture, row by row. Those on the right and bottom edges are clamped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub size: Size,
    pub tile: u32,
}

impl Grid {
    pub fn columns(self) -> u32 {
        self.size.width.div_ceil(self.tile)
    }

    pub fn rows(self) -> u32 {
        self.size.height.div_ceil(self.tile)
    }

    pub fn tiles(self) -> usize {
        self.columns() as usize * self.rows() as usize
    }

    /// The pixels of the tile at `index`.
    pub fn rect(self, index: usize) -> Rect {
        let columns = self.columns() as usize;
        let (x, y) = ((index % columns) as u32 * self.tile, (index / columns) as u32 * self.tile);
        Rect::new(x, y, self.tile.min(self.size.width - x), self.tile.min(self.size.height - y))
    }
}
