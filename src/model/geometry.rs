//! Sizes, rectangles, orientations and the grid of tiles.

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

/// What must be done to a frame for it to stand as a player shows it. Turns are clockwise, and a
/// flip swaps left and right before the turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orientation {
    #[default]
    Upright,
    Rotate90,
    Rotate180,
    Rotate270,
    Flip,
    FlipRotate90,
    FlipRotate180,
    FlipRotate270,
}

impl Orientation {
    pub const ALL: [Self; 8] = [
        Self::Upright,
        Self::Rotate90,
        Self::Rotate180,
        Self::Rotate270,
        Self::Flip,
        Self::FlipRotate90,
        Self::FlipRotate180,
        Self::FlipRotate270,
    ];

    /// The value of GStreamer's `image-orientation` tag.
    pub fn as_tag(self) -> &'static str {
        match self {
            Self::Upright => "rotate-0",
            Self::Rotate90 => "rotate-90",
            Self::Rotate180 => "rotate-180",
            Self::Rotate270 => "rotate-270",
            Self::Flip => "flip-rotate-0",
            Self::FlipRotate90 => "flip-rotate-90",
            Self::FlipRotate180 => "flip-rotate-180",
            Self::FlipRotate270 => "flip-rotate-270",
        }
    }

    pub fn from_tag(tag: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|orientation| orientation.as_tag() == tag)
    }

    /// The size of a picture after turning it, which is also the size before.
    pub fn turn(self, size: Size) -> Size {
        match self {
            Self::Upright | Self::Rotate180 | Self::Flip | Self::FlipRotate180 => size,
            _ => Size::new(size.height, size.width),
        }
    }
}

/// The shape of one pixel, as its width to its height.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelAspect(Size);

impl PixelAspect {
    pub const SQUARE: Self = Self(Size::new(1, 1));
    /// No standard has a pixel beyond 3 to 1, so far more than that is a damaged header.
    const MOST_UNEVEN: u64 = 8;

    pub fn new(width: u32, height: u32) -> Self {
        let (shorter, longer) = (u64::from(width.min(height)), u64::from(width.max(height)));
        match shorter == longer || longer > shorter * Self::MOST_UNEVEN {
            true => Self::SQUARE,
            false => Self(Size::new(width, height)),
        }
    }

    pub fn turned(self, orientation: Orientation) -> Self {
        Self(orientation.turn(self.0))
    }

    pub fn ratio(self) -> f64 {
        f64::from(self.0.width) / f64::from(self.0.height)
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

/// The longest side of a frame or of the analysis size.
pub const MAX_SIDE: u32 = 16_384;
/// The most pixels in a frame or at the analysis size: twice those of 8K video.
pub const MAX_PIXELS: usize = 1 << 26;
