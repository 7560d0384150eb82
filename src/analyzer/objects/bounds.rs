//! Boxes in the pixels of the full frame.

use crate::analyzer::rules::kind::rounded;
use crate::model::geometry::{Rect, Size};

/// Each array is across and down.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub low: [f32; 2],
    pub high: [f32; 2],
}

pub fn both<T>(along: impl FnMut(usize) -> T) -> [T; 2] {
    std::array::from_fn(along)
}

impl Bounds {
    pub fn around(centre: [f32; 2], size: [f32; 2]) -> Self {
        Self {
            low: both(|axis| centre[axis] - size[axis] / 2.0),
            high: both(|axis| centre[axis] + size[axis] / 2.0),
        }
    }

    pub fn whole(size: Size) -> Self {
        Rect::new(0, 0, size.width, size.height).into()
    }

    pub fn size(self) -> [f32; 2] {
        both(|axis| (self.high[axis] - self.low[axis]).max(0.0))
    }

    pub fn centre(self) -> [f32; 2] {
        both(|axis| self.low[axis].midpoint(self.high[axis]))
    }

    pub fn area(self) -> f32 {
        self.size().iter().product()
    }

    pub fn longer_side(self) -> f32 {
        self.size()[0].max(self.size()[1])
    }

    /// The side of a square of the same area.
    pub fn scale(self) -> f32 {
        self.area().sqrt().max(1.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        let low = both(|axis| self.low[axis].max(other.low[axis]).min(other.high[axis]));
        Self { low, high: both(|axis| self.high[axis].min(other.high[axis]).max(low[axis])) }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: both(|axis| self.low[axis].min(other.low[axis])),
            high: both(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    pub fn widened(self, margin: f32) -> Self {
        Self { low: self.low.map(|it| it - margin), high: self.high.map(|it| it + margin) }
    }

    /// Moved this `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let mix = |from: [f32; 2], to: [f32; 2]| {
            both(|axis| from[axis] + (to[axis] - from[axis]) * share)
        };
        Self { low: mix(self.low, other.low), high: mix(self.high, other.high) }
    }

    /// Intersection over union.
    pub fn overlap(self, other: Self) -> f32 {
        let common = self.intersection(other).area();
        common / (self.area() + other.area() - common).max(f32::EPSILON)
    }

    /// The share of this box that lies in `other`.
    pub fn share_in(self, other: Self) -> f32 {
        self.intersection(other).area() / self.area().max(f32::EPSILON)
    }

    /// How far it has moved from `earlier`, in its own sizes. Two opposite edges must both have
    /// moved, since one alone moves when something else covers a part of it.
    pub fn shift_from(self, earlier: Self) -> f32 {
        let [across, down] = both(|axis| {
            let (low, high) =
                (self.low[axis] - earlier.low[axis], self.high[axis] - earlier.high[axis]);
            let common = if low * high > 0.0 { low.abs().min(high.abs()) } else { 0.0 };
            common / self.size()[axis].midpoint(earlier.size()[axis]).max(1.0)
        });
        across.hypot(down)
    }

    /// The pixels of `frame` that it touches, and at least one. It starts on a chroma sample.
    pub fn pixels(self, frame: Size) -> Rect {
        let sides = [frame.width, frame.height];
        let [x, y] = both(|axis| (self.low[axis] as u32).min(sides[axis] - 1) & !1);
        let [right, bottom] =
            both(|axis| (self.high[axis].ceil() as u32).clamp([x, y][axis] + 1, sides[axis]));
        Rect::new(x, y, right - x, bottom - y)
    }

    /// Its part within `frame`, as records give a box.
    pub fn fractions(self, frame: Size) -> [f64; 4] {
        let (inside, sides) = (self.intersection(Self::whole(frame)), [frame.width, frame.height]);
        let [[x, y], [right, bottom]] = [inside.low, inside.high]
            .map(|at| both(|axis| rounded(f64::from(at[axis]) / f64::from(sides[axis]))));
        [x, y, rounded(right - x), rounded(bottom - y)]
    }

    /// The middle of the bottom edge of that part.
    pub fn foot(self, frame: Size) -> [f64; 2] {
        let [x, y, width, height] = self.fractions(frame);
        [rounded(x + width / 2.0), rounded(y + height)]
    }
}

impl From<Rect> for Bounds {
    fn from(Rect { x, y, width, height }: Rect) -> Self {
        Self { low: [x as f32, y as f32], high: [(x + width) as f32, (y + height) as f32] }
    }
}
