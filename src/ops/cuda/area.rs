//! The job of `kernels/area.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Job, Region};
use crate::model::geometry::Orientation;
use crate::ops::scaling::{Axis, Levels};

/// How many times sixteen bytes of the source a block can hold.
const PATCH_CHUNKS: u32 = 1280;
const MOST_BLOCK_ROWS: u32 = 16;
/// About this many blocks keep a large GPU busy.
const BLOCKS_TO_FILL: u32 = 900;

/// An exact area resize, as [`crate::ops::reference::resize_area`] specifies it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ResizeJob {
    source: u64,
    target: u64,
    right: i32,
    below: i32,
    pitch: u32,
    step: u32,
    shift: u32,
    source_width: u32,
    source_kind: u32,
    target_kind: u32,
    width: u32,
    height: u32,
    across: [u32; 2],
    down: [u32; 2],
    area: [u32; 2],
    span: [u32; 2],
    black: u32,
    block_columns: u32,
    block_rows: u32,
    words: u32,
}

impl ResizeJob {
    /// The samples of `source` lie `step` apart and are shifted right by `shift`. `target` has
    /// the size after the turn. It holds bytes if there are `levels`, else the source's type.
    pub fn new(
        source: Region,
        step: u32,
        shift: u32,
        levels: Option<Levels>,
        orientation: Orientation,
        target: Region,
    ) -> Self {
        let size = orientation.turn(target.size);
        let across = Axis::new(source.size.width, size.width);
        let down = Axis::new(source.size.height, size.height);
        let (column, row) = (target.kind.bytes() as i32, target.pitch as i32);
        let last_column = u64::from((target.size.width - 1) * target.kind.bytes());
        let last_row = u64::from(target.size.height - 1) * u64::from(target.pitch);
        let (origin, right, below) = match orientation {
            Orientation::Upright => (0, column, row),
            Orientation::Rotate90 => (last_column, row, -column),
            Orientation::Rotate180 => (last_row + last_column, -column, -row),
            Orientation::Rotate270 => (last_row, -row, column),
            Orientation::Flip => (last_column, -column, row),
            Orientation::FlipRotate90 => (last_row + last_column, -row, -column),
            Orientation::FlipRotate180 => (last_row, column, -row),
            Orientation::FlipRotate270 => (0, row, column),
        };
        let (words, block_rows) =
            staging(source.kind.bytes(), step, shift, across, down).unwrap_or((0, 1));
        let divisor = |value: u32| [value, u32::MAX / value];
        Self {
            source: source.address,
            target: target.address + origin,
            right,
            below,
            pitch: source.pitch,
            step,
            shift,
            source_width: source.size.width,
            source_kind: source.kind as u32,
            target_kind: target.kind as u32,
            width: size.width,
            height: size.height,
            across: [across.source, across.target],
            down: [down.source, down.target],
            area: divisor(across.target * down.target),
            span: levels.map_or([0, 0], |levels| divisor(levels.span())),
            black: levels.map_or(0, |levels| levels.black.into()),
            block_columns: size.width.div_ceil(Self::THREADS),
            block_rows,
            words,
        }
    }

    /// For a launch with no other job, which takes as long as one block unless there are many.
    pub fn alone(self) -> Self {
        let rows = self.height * self.block_columns / BLOCKS_TO_FILL;
        Self { block_rows: rows.clamp(1, self.block_rows), ..self }
    }
}

/// For the way through shared memory: the words of a source row that hold one target pixel, and
/// the target rows of a block. `None` if weights, sums or the patch would not fit.
fn staging(bytes: u32, step: u32, shift: u32, across: Axis, down: Axis) -> Option<(u32, u32)> {
    // The most source pixels under this many target pixels, wherever those begin.
    let under = |axis: Axis, pixels: u32| (pixels * axis.target - 1).div_ceil(axis.source) + 1;
    let last_byte = |pixels| (under(across, pixels) - 1) * step * bytes;
    let chunks = last_byte(ResizeJob::THREADS).div_ceil(16) + 1;
    let rows = (1..=MOST_BLOCK_ROWS).rfind(|&rows| under(down, rows) <= PATCH_CHUNKS / chunks)?;
    let words = [2, 4].into_iter().find(|&words| last_byte(1).div_ceil(4) < words)?;
    let sums = u64::from(across.target * down.target) << (8 * bytes - shift);
    (across.source.min(across.target) <= 255 && sums <= 1 << 32).then_some((words, rows))
}

impl Job for ResizeJob {
    const KERNEL: &str = "resize_area";
    const THREADS: u32 = 128;

    fn blocks(&self) -> u32 {
        self.block_columns * self.height.div_ceil(self.block_rows)
    }
}
