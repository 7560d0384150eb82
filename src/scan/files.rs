//! Finds the recordings among files and folders, and reads the time in a name.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use walkdir::{DirEntry, WalkDir};

use crate::capture;
use crate::model::error::Error;

/// Enough of a file to tell its type by.
const HEAD_BYTES: u64 = 64 << 10;
const ALSO_TEXT: [&str; 4] = ["ts", "mts", "mod", "ps"];

pub struct Recording {
    /// As it was given, or found under a folder that was.
    pub path: PathBuf,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Found {
    /// In the order of the arguments, and within a folder in that of the numbers in their names.
    pub recordings: Vec<Recording>,
    pub failures: Vec<Error>,
    /// Files that are no video.
    pub passed_over: usize,
}

/// A file that is reached twice, as through a link, counts once. The cuts in `cuts` do not count.
pub fn find(paths: &[PathBuf], cuts: Option<&Path>) -> Found {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let identity_of = |path: &Path| path.metadata().ok().map(identity);
    let cuts = cuts.and_then(identity_of);
    let is_cut = |path: &Path| {
        cuts.is_some() && is_named_as_cut(path) && path.parent().and_then(identity_of) == cuts
    };
    let is_wanted = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(is_hidden || is_cut(entry.path()))
    };
    let (mut found, mut seen) = (Found::default(), HashSet::new());
    for path in paths {
        let walk = WalkDir::new(path).follow_links(true).sort_by(by_numbers);
        for entry in walk.into_iter().filter_entry(is_wanted) {
            match entry.and_then(|it| Ok((it.metadata()?, it.into_path()))) {
                Ok((metadata, _)) if metadata.is_dir() => {}
                Ok((metadata, path)) if metadata.is_file() && is_video(&path) => {
                    let bytes = metadata.len();
                    let is_new = seen.insert(identity(metadata));
                    found.recordings.extend(is_new.then_some(Recording { path, bytes }));
                }
                Ok(_) => found.passed_over += 1,
                Err(error) => {
                    let place = error.path().unwrap_or(path);
                    // It may be a link to a folder above, which leads to nothing new.
                    let cause = error.io_error().filter(|_| {
                        error.depth() == 0 || place.is_dir() || capture::has_video_ending(place)
                    });
                    let failure = |cause| Error::failed(format!("{}: {cause}", place.display()));
                    found.failures.extend(cause.map(failure));
                }
            }
        }
    }
    found
}

/// `RECORDING.RULE.FRAME`, and perhaps more.
fn is_named_as_cut(path: &Path) -> bool {
    let is_frame = |part: &str| part.len() >= 6 && part.bytes().all(|it| it.is_ascii_digit());
    path.file_stem()
        .is_some_and(|stem| stem.to_string_lossy().split('.').nth(2).is_some_and(is_frame))
}

fn by_numbers(a: &DirEntry, b: &DirEntry) -> Ordering {
    capture::name_order(a.file_name().as_ref()).cmp(&capture::name_order(b.file_name().as_ref()))
}

/// Recorders also use endings of their own, or none. Programs use some of theirs for text.
fn is_video(path: &Path) -> bool {
    let is_also_text = path.extension().is_some_and(|it| ALSO_TEXT.iter().any(|text| it == *text));
    let mut head = Vec::new();
    let mut read = || File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head);
    match capture::has_video_ending(path) {
        true => !is_also_text || read().is_err() || head.is_empty() || head.contains(&0),
        false => read().is_ok() && capture::begins_video(&head),
    }
}

/// The local time in a name such as `ch1_20260301_081530` or `2026-03-01T08.15.30`.
pub fn time_in_name(path: &Path, zone: &TimeZone) -> Option<SystemTime> {
    let name = path.file_stem()?.to_string_lossy();
    let starts = name.match_indices("20").map(|(at, _)| at);
    let mut starts = starts.filter(|&at| !name[..at].ends_with(|it: char| it.is_ascii_digit()));
    starts.find_map(|at| {
        let joined = name[at..].chars().filter(|it| !"-_.:T ".contains(*it));
        let digits: String = joined.take_while(char::is_ascii_digit).take(14).collect();
        let time =
            DateTime::strptime("%Y%m%d%H%M%S", &digits).ok().filter(|_| digits.len() == 14)?;
        SystemTime::try_from(zone.to_timestamp(time).ok()?).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_date_and_time_in_a_name_is_read() {
        let read = |name: &str| {
            let time = time_in_name(Path::new(name), &TimeZone::UTC)?;
            Some(humantime::format_rfc3339(time).to_string())
        };
        for name in [
            "ch20_20260301081530_20260301082030.dav",
            "2026-03-01T08.15.30.mp4",
            "VID 2026_03_01 08-15-30 (2).MOV",
        ] {
            assert_eq!(read(name).as_deref(), Some("2026-03-01T08:15:30Z"), "{name}");
        }
        for name in ["20260301.mp4", "20261301081530.mp4", "120260301081530.mp4", "clip.mp4"] {
            assert_eq!(read(name), None, "{name}");
        }
    }
}
