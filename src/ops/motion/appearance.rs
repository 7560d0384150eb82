//! What a block's cells look like beside their past: whether they change, and whether those that
//! differ from the background show a thing or only other light.

use super::block::CELLS;
use super::cell::{self, FRACTION, GAIN_ONE, LEVEL, Tolerance, is_counts};
use super::chroma::{Colours, sample_of};
use crate::ops::pixel::Whole;

/// Fewer cells than this are too few to compare.
const FEWEST: u32 = 6;
/// All cells but those at a block's edge.
const INNER: u64 = 0x007e_7e7e_7e7e_7e00;
/// No shadow in daylight leaves less than this many 1,024ths of the brightness.
const DEEPEST_SHADOW: i32 = 200;
/// Levels of Cb and Cr by which ground in a shadow still shows its own colour.
const COLOURFUL: i32 = 14;

/// A block with two patches has the greater of their looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    /// The background's texture is still there.
    Relit,
    /// Plain ground's own colour, but darker. A shadow looks so, and so does green on a lawn.
    Shaded,
    #[default]
    Unknown,
    /// Evenly darker, in colour video. A shadow looks so, and so does a plain dark coat.
    Dark,
    /// It has texture or colour that is not the background's.
    Body,
}

pub struct Sight<'a> {
    pub values: &'a [i32; CELLS],
    /// With [`FRACTION`] more bits.
    pub means: &'a [i32; CELLS],
    pub colours: Option<&'a Colours>,
    pub recoloured: u64,
}

impl Sight<'_> {
    /// The look of the `foreground`, of which the `patches` are all brighter and all darker. They
    /// and `inside` leave the outlines out, since cells there are mixed.
    pub fn look<T: Whole>(
        &self,
        foreground: u64,
        inside: u64,
        patches: [u64; 2],
        brighter: u64,
    ) -> Look {
        let even = (patches[0] | patches[1]).count_ones();
        if (self.recoloured & foreground).count_ones() >= 8
            || inside.count_ones() >= FEWEST + 2 * even
        {
            return Look::Body;
        }
        let look =
            |(patch, side): (u64, u64)| match patch.count_ones() >= FEWEST && !is_counts::<T>() {
                true => Some(self.look_of_patch(patch)),
                false => ((side & foreground).count_ones() >= 2 * FEWEST).then_some(Look::Unknown),
            };
        patches.into_iter().zip([brighter, !brighter]).filter_map(look).max().unwrap_or_default()
    }

    /// By how well one gain turns the patch's background into what it shows.
    fn look_of_patch(&self, patch: u64) -> Look {
        // An outline along the block's own edge has not been left out yet.
        let patch = if (patch & INNER).count_ones() >= 2 * FEWEST { patch & INNER } else { patch };
        let count = patch.count_ones() as i32;
        let mean = |at: usize| self.means[at] >> FRACTION;
        let values: i32 = members(patch).map(|at| self.values[at]).sum();
        let means: i32 = members(patch).map(mean).sum();
        let gain = ((values - means) * GAIN_ONE / (means + count * LEVEL)).min(8 * GAIN_ONE);
        let (mut residual, mut texture, mut saturation) = (0, 0, 0);
        for at in members(patch) {
            let relit = cell::relit::<u8>(mean(at), gain);
            residual += (self.values[at] - relit).abs();
            texture += (relit - values / count).abs();
            saturation += self
                .colours
                .map_or(0, |[cb, cr]| cb[sample_of(at)].abs() + cr[sample_of(at)].abs());
        }
        let is_textured = texture >= 2 * count * LEVEL;
        if gain < DEEPEST_SHADOW - GAIN_ONE {
            Look::Body
        } else if is_textured && 2 * residual < texture {
            Look::Relit
        } else if residual > (texture * 3 / 4).max(4 * count * LEVEL + values / 16) {
            Look::Body
        } else if gain >= 0 || self.colours.is_none() {
            Look::Unknown
        } else if !is_textured && saturation >= COLOURFUL * LEVEL * count {
            Look::Shaded
        } else {
            Look::Dark
        }
    }
}

/// The cells that differ from `earlier` by more than noise or a change of light would make them.
#[inline(always)]
pub fn changed<T: Whole>(
    values: &[i32; CELLS],
    earlier: &[i32; CELLS],
    tolerance: Tolerance,
    grain: i32,
) -> u64 {
    let gain = super::block::gain::<T>(values.iter().sum(), earlier.iter().sum()).min(8 * GAIN_ONE);
    super::block::set_of(|at| {
        let expected = cell::relit::<T>(earlier[at], gain);
        let error = (values[at] - expected).abs().min((values[at] - earlier[at]).abs());
        error > tolerance.floor::<T>(expected) + 4 * grain
    })
}

/// The places of a set's cells.
pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        at
    })
}
