//! The result of a correlation.

use super::moments::RealMoments;
use crate::model::geometry::{Point, Size};

/// How far the content of one image has moved in another. Images wrap around at their edges.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shift {
    /// Pixels to the right, at most half of the width either way.
    pub x: i32,
    /// Pixels down, at most half of the height either way.
    pub y: i32,
    /// The height of the correlation peak: 1 for a perfect match, near 0 for none.
    pub strength: f32,
}

impl Shift {
    /// From the position of the peak on a correlation surface of `size`.
    pub(crate) fn at(peak: Point, size: Size, strength: f32) -> Self {
        let signed = |index: u32, length: u32| {
            if index > length / 2 { index as i32 - length as i32 } else { index as i32 }
        };
        Self { x: signed(peak.x, size.width), y: signed(peak.y, size.height), strength }
    }
}

/// How two images are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Correlation {
    /// Cross-correlation, without the means and divided by the deviations.
    Cross,
    /// Phase correlation: every frequency counts alike, which gives a sharp peak.
    Phase,
}

impl Correlation {
    /// Scales the `height` of a peak to 1 for a perfect match. `deviations` is the product of
    /// those of the two images.
    pub(crate) fn strength(self, height: f32, size: Size, deviations: f64) -> f32 {
        let perfect = match self {
            Self::Cross => deviations,
            Self::Phase => (size.area() - 1) as f64,
        };
        (f64::from(height) / perfect) as f32
    }
}

/// The deviation of a whole image of `size`, unless it is flat or has a pixel that is not finite.
pub fn usable_deviation(moments: RealMoments, size: Size) -> Option<f64> {
    let found = moments.summary()?;
    let usable = found.count == size.area() as u64 && found.minimum < found.maximum;
    (usable && found.deviation.is_finite()).then_some(found.deviation)
}
