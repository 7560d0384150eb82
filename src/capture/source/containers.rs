//! Reads what GStreamer misses in a file's header: an MP4's mirrors, and the range of its levels.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::model::geometry::Orientation;

/// Bounds the search through a damaged file.
const MOST_BOXES: usize = 1024;

/// That of an MP4's first track with a size. `qtdemux` knows no mirrors before 1.22, and there
/// lacks one.
pub fn orientation(path: &Path) -> Option<Orientation> {
    let file = File::open(path).ok()?;
    let movie = boxes(&file, 0..file.metadata().ok()?.len(), b"moov").next()?;
    let matrix = boxes(&file, movie, b"trak").find_map(|track| {
        // A track header of either version ends with the matrix, the width and the height.
        let start = boxes(&file, track, b"tkhd").next()?.end.checked_sub(44)?;
        let mut words = [[0; 4]; 11];
        file.read_exact_at(words.as_flattened_mut(), start).ok()?;
        let [a, b, _, c, d, .., width, _] = words.map(|word| i32::from_be_bytes(word).signum());
        (width != 0).then_some([a, b, c, d])
    })?;
    Some(match matrix {
        [1, 0, 0, 1] => Orientation::Upright,
        [0, 1, -1, 0] => Orientation::Rotate90,
        [-1, 0, 0, -1] => Orientation::Rotate180,
        [0, -1, 1, 0] => Orientation::Rotate270,
        [-1, 0, 0, 1] => Orientation::Flip,
        [0, -1, -1, 0] => Orientation::FlipRotate90,
        [1, 0, 0, -1] => Orientation::FlipRotate180,
        [0, 1, 1, 0] => Orientation::FlipRotate270,
        _ => return None,
    })
}

/// Whether an MP4 or Y4M file says that its levels have the full range.
pub fn is_full_range(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let mut start = Vec::new();
    let _ = (&file).take(256).read_to_end(&mut start);
    if start.starts_with(b"YUV4MPEG2 ") {
        return start.split(u8::is_ascii_whitespace).any(|word| word == b"XCOLORRANGE=FULL");
    }
    let is_full = |track| {
        let inner = |outer, name| boxes(&file, outer, name).next();
        let table = [b"mdia", b"minf", b"stbl", b"stsd"].into_iter().try_fold(track, inner)?;
        // The table's header, and the fixed fields of its first entry.
        let colours = inner(table.start + 8 + 86..table.end, b"colr")?;
        let mut fields = [0; 11];
        file.read_exact_at(&mut fields, colours.start).ok()?;
        Some(fields.starts_with(b"nclx") && fields[10] & 0x80 != 0)
    };
    let movie = boxes(&file, 0..file.metadata().map_or(0, |it| it.len()), b"moov").next();
    movie.and_then(|movie| boxes(&file, movie, b"trak").find_map(is_full)).unwrap_or(false)
}

/// Where the contents lie of the boxes called `name` among those that fill `bytes`.
fn boxes(file: &File, mut bytes: Range<u64>, name: &[u8; 4]) -> impl Iterator<Item = Range<u64>> {
    let next = move || {
        let mut header = [0; 16];
        file.read_exact_at(&mut header, Some(bytes.start).filter(|&at| at < bytes.end)?).ok()?;
        let (length, header_length) = match u32::from_be_bytes(*header.first_chunk()?) {
            0 => (bytes.end - bytes.start, 8),
            1 => (u64::from_be_bytes(*header.last_chunk()?), 16),
            length => (length.into(), 8),
        };
        let contents = bytes.start + header_length..bytes.start.checked_add(length)?;
        bytes.start = contents.end;
        Some((header[4..8] == *name).then_some(contents))
    };
    std::iter::from_fn(next).take(MOST_BOXES).flatten()
}
