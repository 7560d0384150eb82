//! A range of colours, and the conversion to RGB.

use std::ops::RangeInclusive;

/// Hue and saturation, which depend on the chroma planes alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Colour {
    /// Degrees of the HSV circle, from the first up to the second, through 0 if that is smaller.
    pub hue: [f64; 2],
    /// The largest of red, green and blue less the smallest, from 0 to 1.
    pub saturation: RangeInclusive<f64>,
}

impl Colour {
    /// Whether full-range BT.601 chroma has this colour. Pure grey has no hue, so only the whole
    /// circle holds it.
    pub fn contains(&self, cb: u8, cr: u8) -> bool {
        let (cb, cr) = (f64::from(cb) - 128.0, f64::from(cr) - 128.0);
        // Each channel less the luma, which cancels out of hue and saturation.
        let (red, green, blue) = (1.402 * cr, -0.344_136 * cb - 0.714_136 * cr, 1.772 * cb);
        let largest = red.max(green).max(blue);
        let spread = largest - red.min(green).min(blue);
        let [from, to] = self.hue;
        if !self.saturation.contains(&(spread / 255.0).min(1.0)) {
            return false;
        }
        if spread == 0.0 {
            return to - from >= 360.0;
        }
        let sextant = if largest == red {
            (green - blue) / spread
        } else if largest == green {
            2.0 + (blue - red) / spread
        } else {
            4.0 + (red - green) / spread
        };
        let arc = if from <= to { to - from } else { to - from + 360.0 };
        (sextant * 60.0 - from).rem_euclid(360.0) <= arc
    }
}

/// Red, green and blue of full-range BT.601.
#[inline]
pub fn from_ycbcr(y: u8, cb: u8, cr: u8) -> [u8; 3] {
    let (cb, cr) = (i32::from(cb) - 128, i32::from(cr) - 128);
    [91_881 * cr, -22_553 * cb - 46_802 * cr, 116_130 * cb]
        .map(|offset| (i32::from(y) + ((offset + 32_768) >> 16)).clamp(0, 255) as u8)
}
