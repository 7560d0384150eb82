//! Recordings in numbered files, such as `gate%05d.ts`, which go on where the last one stopped.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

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

    /// The hidden file that lists what was written under this pattern. Nothing else is deleted.
    fn list(&self) -> PathBuf {
        let (folder, prefix) = self.before.split_at(self.before.rfind('/').map_or(0, |at| at + 1));
        format!("{folder}.{prefix}%{}.written", self.after.replace('/', "%")).into()
    }

    fn read_list<T: DeserializeOwned + Default>(&self) -> T {
        let bytes = fs::read(self.list()).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// If this fails, files are kept that could have gone, which is the safe side.
    fn write_list(&self, list: &impl Serialize) {
        let _ = serde_json::to_vec(list).map(|bytes| fs::write(self.list(), bytes));
    }

    /// For a sink that gets a new pattern, `next`, at each connection: leaves the `most` newest
    /// files of the earlier ones.
    pub fn limit_earlier(&self, next: &Path, most: usize) {
        let mut patterns: Vec<PathBuf> = self.read_list();
        patterns.retain(|it| it != next && Self::parse(it).is_some_and(|it| it.is_used()));
        let earlier = patterns.iter().filter_map(|it| Self::parse(it));
        let files: Vec<_> =
            earlier.flat_map(|it| it.numbers().into_iter().map(move |n| it.path(n))).collect();
        files.iter().rev().skip(most).for_each(|file| _ = fs::remove_file(file));
        patterns.push(next.to_owned());
        self.write_list(&patterns);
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
    /// The numbers that we wrote and still have. Empty without a limit.
    written: VecDeque<Range<u32>>,
}

impl Series {
    pub fn new(pattern: Pattern, first: u32, most: usize) -> Self {
        let numbers = pattern.numbers();
        let listed: Vec<Range<u32>> = if most > 0 { pattern.read_list() } else { Vec::new() };
        let next = numbers.last().map_or(first, |last| first.max(last + 1));
        let mut series = Self { pattern, next, most, written: VecDeque::new() };
        let own = numbers.into_iter().filter(|it| listed.iter().any(|run| run.contains(it)));
        own.for_each(|number| series.note(number));
        series
    }

    pub fn next(&self) -> u32 {
        self.next
    }

    fn note(&mut self, number: u32) {
        match self.written.back_mut() {
            Some(run) if run.end == number => run.end += 1,
            _ => self.written.push_back(number..number + 1),
        }
    }

    /// Creates the next file, passing over any that somebody else has made meanwhile.
    pub fn create_next(&mut self) -> PathBuf {
        // Any other error is left to the sink, which reports it.
        while File::create_new(self.pattern.path(self.next))
            .is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        {
            self.next += 1;
        }
        self.advance()
    }

    /// Takes the next file for ours. At the limit it deletes our oldest, and never more than one,
    /// so that a lowered limit empties no archive at a stroke.
    pub fn advance(&mut self) -> PathBuf {
        if self.most > 0 {
            self.note(self.next);
            if self.written.iter().map(Range::len).sum::<usize>() > self.most
                && let Some(oldest) = self.written.front_mut().and_then(Iterator::next)
            {
                // The sink, or the user, may have deleted it already.
                let _ = fs::remove_file(self.pattern.path(oldest));
                self.written.retain(|run| run.start < run.end);
            }
            self.pattern.write_list(&self.written);
        }
        self.next += 1;
        self.pattern.path(self.next - 1)
    }
}

/// `gate%04x.ts` becomes `gate%04d.ts`, since only decimal numbers are followed here.
pub fn in_decimal(path: &Path) -> PathBuf {
    let decimal = path.to_str().and_then(|text| {
        let (before, rest) = text.split_once('%')?;
        let (format, after) = rest.split_once(['x', 'X', 'o'])?;
        let is_format = format.chars().all(|it| it.is_ascii_digit() || ".l".contains(it));
        is_format.then(|| format!("{before}%{format}d{after}").into())
    });
    decimal.unwrap_or_else(|| path.to_owned())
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

    fn names(folder: &Path) -> String {
        let names = folder.read_dir().unwrap().map(|it| it.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names.join(" ")
    }

    #[test]
    fn a_limit_holds_over_restarts_and_touches_only_the_files_that_we_wrote() {
        let folder = tempfile::tempdir().unwrap();
        let theirs = |name: &str| fs::write(folder.path().join(name), "theirs").unwrap();
        theirs("5%-07.ts");
        for restart in 0..3 {
            let pattern = Pattern::parse(&folder.path().join("5%%-%02d.ts")).unwrap();
            let mut series = Series::new(pattern, 0, 3);
            if restart == 0 {
                theirs("5%-09.ts");
            }
            (0..2).for_each(|_| fs::write(series.create_next(), "ours").unwrap());
        }
        assert_eq!(names(folder.path()), "5%-07.ts 5%-09.ts 5%-12.ts 5%-13.ts 5%-14.ts");
        assert_eq!(fs::read(folder.path().join("5%-09.ts")).unwrap(), b"theirs");
    }

    #[test]
    fn other_bases_become_decimal() {
        for (typed, used) in [("g%04x.ts", "g%04d.ts"), ("g%d.mov", "g%d.mov"), ("box", "box")] {
            assert_eq!(in_decimal(Path::new(typed)), Path::new(used));
        }
    }

    #[test]
    fn the_segments_of_earlier_connections_are_limited_too() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s%d.ts");
        fs::write(folder.path().join("s0.ts"), "theirs").unwrap();
        for next in (1..=3).map(|connection| numbered(&path, connection)) {
            Pattern::parse(&path).unwrap().limit_earlier(&next, 2);
            (0..2).for_each(|n| fs::write(Pattern::parse(&next).unwrap().path(n), "ours").unwrap());
        }
        assert_eq!(names(folder.path()), "s0-2.ts s0-3.ts s0.ts s1-2.ts s1-3.ts");
    }
}
