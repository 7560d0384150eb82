//! Recordings in numbered files, such as `gate%05d.ts`, which go on where the last one stopped.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

/// GStreamer counts in an `i32`, and needs room to go on.
const HIGHEST: u32 = i32::MAX as u32 / 2;

/// A path with one `printf` number in it.
pub struct Pattern {
    before: String,
    width: usize,
    has_zeros: bool,
    after: String,
}

impl Pattern {
    pub fn parse(path: &Path) -> Option<Self> {
        // No path holds a NUL.
        let text = path.to_str()?.replace("%%", "\0");
        let (before, rest) = text.split_once('%')?;
        let (format, after) = rest.split_once(['d', 'i', 'u'])?;
        let digits = format.trim_end_matches('l').trim_start_matches('.');
        let width = if digits.is_empty() { 0 } else { digits.parse::<u8>().ok()?.into() };
        let [before, after] = [before, after].map(|part| part.replace('\0', "%"));
        Some(Self { before, width, has_zeros: format.starts_with(['0', '.']), after })
    }

    fn path(&self, number: u32) -> PathBuf {
        let Self { before, width, after, .. } = self;
        match self.has_zeros {
            true => format!("{before}{number:0width$}{after}").into(),
            false => format!("{before}{number:width$}{after}").into(),
        }
    }

    /// The numbers of the files that exist, in rising order.
    fn numbers(&self) -> Vec<u32> {
        let (folder, prefix) = self.before.split_at(self.before.rfind('/').map_or(0, |at| at + 1));
        let suffix = self.after.split('/').next().unwrap_or_default();
        let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        let numbers = entries.filter_map(|entry| {
            let name = entry.file_name();
            name.to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.trim_start().parse().ok()
        });
        let mut numbers: Vec<u32> =
            numbers.filter(|&it| it <= HIGHEST && self.path(it).exists()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    pub fn is_used(&self) -> bool {
        !self.numbers().is_empty()
    }
}

/// Numbers only ever rise, so the oldest file is known without a clock.
pub struct Series {
    pattern: Pattern,
    next: u32,
    /// The sink's `max-files`, where 0 means no limit.
    most: usize,
    /// Empty without a limit.
    kept: VecDeque<u32>,
}

impl Series {
    pub fn new(pattern: Pattern, first: u32, most: usize) -> Self {
        let numbers = pattern.numbers();
        let next = numbers.last().map_or(first, |last| first.max(last + 1));
        let kept = numbers.into_iter().filter(|&number| most > 0 && number >= first).collect();
        Self { pattern, next, most, kept }
    }

    pub fn next(&self) -> u32 {
        self.next
    }

    /// Gives the next file's path. At the limit it deletes the oldest file, and never more than
    /// one, so that a lowered limit empties no archive at a stroke.
    pub fn advance(&mut self) -> PathBuf {
        if self.most > 0 {
            self.kept.push_back(self.next);
        }
        let is_full = self.kept.len() > self.most;
        if let Some(oldest) = self.kept.pop_front_if(|_| is_full) {
            // The sink, or the user, may have deleted it already.
            let _ = fs::remove_file(self.pattern.path(oldest));
        }
        self.next += 1;
        self.pattern.path(self.next - 1)
    }
}

/// `gate.ts` becomes `gate-1.ts`.
pub fn numbered(path: &Path, number: u32) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let extension =
        path.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default();
    path.with_file_name(format!("{stem}-{number}{extension}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_holds_over_restarts_and_touches_only_the_series() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["5%-1.ts", "5%-notes.ts", "5%-007.ts"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        for _restart in 0..3 {
            let pattern = Pattern::parse(&folder.path().join("5%%-%03d.ts")).unwrap();
            let mut series = Series::new(pattern, 0, 3);
            (0..2).for_each(|_| _ = fs::File::create_new(series.advance()).unwrap());
        }
        let mut left: Vec<_> =
            folder.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["5%-011.ts", "5%-012.ts", "5%-013.ts", "5%-1.ts", "5%-notes.ts"]);
    }
}
