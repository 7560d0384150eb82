//! Writes into an MP4 file's header how a player must turn or mirror it. GStreamer's muxer does not.

use crate::model::geometry::Orientation;

/// From the name `tkhd` to the matrix, in a box of version 0 and of version 1.
const MATRIX_OFFSETS: [usize; 2] = [44, 56];
/// The matrix of nine words is followed by the width and the height.
const WORDS: usize = 11;

/// `[a, b, c, d]`, which shows the point (x, y) at (ax + cy, bx + dy).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix([i32; 4]);

impl Matrix {
    /// `None` if the frames are upright.
    pub fn of(orientation: Orientation) -> Option<Self> {
        Some(Self(match orientation {
            Orientation::Upright => return None,
            Orientation::Rotate90 => [0, 1, -1, 0],
            Orientation::Rotate180 => [-1, 0, 0, -1],
            Orientation::Rotate270 => [0, -1, 1, 0],
            Orientation::Flip => [-1, 0, 0, 1],
            Orientation::FlipRotate90 => [0, -1, -1, 0],
            Orientation::FlipRotate180 => [1, 0, 0, -1],
            Orientation::FlipRotate270 => [0, 1, 1, 0],
        }))
    }

    /// Takes a whole `moov` box with one track. `None` if it has no track header.
    pub fn write(self, moov: &mut [u8]) -> Option<()> {
        let name = moov.windows(4).position(|word| word == b"tkhd")?;
        let at = name + MATRIX_OFFSETS.get(usize::from(*moov.get(name + 4)?))?;
        let (words, _) = moov.get_mut(at..at + 4 * WORDS)?.as_chunks_mut::<4>();
        let [width, height] = [words[9], words[10]].map(i32::from_be_bytes);
        let [a, b, c, d] = self.0;
        // The shift brings the turned picture back to the origin. All values are 16.16 fixed point.
        let shift = |of_x: i32, of_y: i32| -(of_x.min(0) * width + of_y.min(0) * height);
        let values = [a << 16, b << 16, 0, c << 16, d << 16, 0, shift(a, c), shift(b, d)];
        words.iter_mut().zip(values).for_each(|(word, value)| *word = value.to_be_bytes());
        Some(())
    }
}
