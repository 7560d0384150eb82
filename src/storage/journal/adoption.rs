//! Finds tilewatch's files in a folder whose database does not list them: one of format 1, or a
//! new one in place of one that was damaged or deleted. It happens once for each database.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use rusqlite::Connection;

use super::inventory::{CLIPS, FOLDERS};
use super::{FILE_NAME, Fault};

/// How the JPEG encoder starts every file. Others put their tables before the frame header.
const SNAPSHOT_HEADER: &[u8] = b"\xff\xd8\xff\xe0\0\x10JFIF\0\x01\x02\0\0\x01\0\x01\0\0\xff";
/// The boxes that mark a fragmented file from GStreamer's muxer.
const CLIP_BOXES: [&[u8]; 2] = [b"mvex", b"mhlrmdir"];

pub struct Found {
    /// Its path within the journal's folder.
    pub name: String,
    pub bytes: u64,
}

/// What a file's name says of who wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pattern {
    /// `TIME.CAMERA.RULE.DIGEST`, which nobody else would choose.
    Live,
    /// `CAMERA.RULE.FRAME`, perhaps with a digest, which somebody might.
    File,
}

/// Tilewatch's files, the oldest first.
pub fn find(dir: &Path, connection: Option<&Connection>) -> Result<Vec<Found>, Fault> {
    let mut recorded = connection.map(recorded_names).transpose()?.unwrap_or_default();
    // In a folder that never had a journal, `--snapshots` may have written what looks like ours.
    let had_journal = connection.map(has_had_records).transpose()?.unwrap_or(false)
        || fs::read_dir(dir)?.flatten().any(|entry| is_damaged_database(&entry.file_name()));
    let mut files = Vec::new();
    for folder in FOLDERS {
        let entries = match fs::read_dir(dir.join(folder)) {
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                continue;
            }
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let Ok(file) = entry.file_name().into_string() else { continue };
            let Some(found) = entry.metadata().ok().filter(|it| it.is_file()) else { continue };
            let name = format!("{folder}/{file}");
            let sequence = recorded.remove(&name);
            let is_ours = match pattern(folder, &file) {
                _ if sequence.is_some() => true,
                Some(Pattern::Live) => true,
                Some(Pattern::File) => had_journal && has_our_header(&entry.path()),
                None => false,
            };
            if is_ours {
                // Files whose records were pruned are the older ones, and only dates order them.
                let order = (sequence, found.modified().ok());
                files.push((order, Found { name, bytes: found.len() }));
            }
        }
    }
    files.sort_unstable_by(|(a, first), (b, second)| (a, &first.name).cmp(&(b, &second.name)));
    Ok(files.into_iter().map(|(_, found)| found).collect())
}

/// Lists what [`find`] gave. True ages are not known, so all count from `now`.
pub fn list(connection: &Connection, files: &[Found], now: i64) -> rusqlite::Result<()> {
    let insert = "INSERT OR IGNORE INTO evidence (name, stored, bytes) VALUES (?, ?, ?)";
    let mut insert = connection.prepare(insert)?;
    for Found { name, bytes } in files {
        insert.execute((name, now, *bytes as i64))?;
    }
    connection.execute("UPDATE retention SET has_adopted = 1", []).map(drop)
}

pub fn is_done(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT has_adopted FROM retention", [], |row| row.get(0))
}

fn is_damaged_database(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().strip_prefix(FILE_NAME).is_some_and(|it| it.starts_with(".damaged-"))
}

fn has_had_records(connection: &Connection) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_sequence WHERE name = 'records'")?.exists([])
}

/// The files that records name, each with the last row that does.
fn recorded_names(connection: &Connection) -> rusqlite::Result<HashMap<String, i64>> {
    let mut statement = connection.prepare(
        "SELECT sequence, json ->> 'snapshot', json ->> 'clip' FROM records
         WHERE state IS NOT NULL AND json_valid(json) ORDER BY sequence",
    )?;
    let mut names = HashMap::new();
    for row in statement.query_map([], |row| row.try_into())? {
        let (sequence, snapshot, clip): (i64, Option<String>, Option<String>) = row?;
        for name in snapshot.into_iter().chain(clip) {
            names.entry(name).or_insert(sequence);
        }
    }
    Ok(names)
}

fn pattern(folder: &str, file: &str) -> Option<Pattern> {
    let endings: &[&str] = if folder == CLIPS { &["mp4"] } else { &["jpg", "part"] };
    let parts: Vec<_> = file.split('.').collect();
    let (_, stem) = parts.split_last().filter(|(ending, _)| endings.contains(ending))?;
    let (pattern, names, rest) = match stem {
        [time, camera, rule, digest, rest @ ..] if is_time(time) && is_digest(digest) => {
            (Pattern::Live, [camera, rule], rest)
        }
        [camera, rule, frame, digest, rest @ ..] if is_frame(frame) && is_digest(digest) => {
            (Pattern::File, [camera, rule], rest)
        }
        [camera, rule, frame] if is_frame(frame) => (Pattern::File, [camera, rule], &[][..]),
        _ => return None,
    };
    let is_name = |it: &&str| it.chars().all(|it| it.is_alphanumeric() || it == '-' || it == '_');
    let is_suffix = |it: &&str| {
        it.strip_prefix("part").or_else(|| it.strip_prefix("run")).is_some_and(is_number)
    };
    (names.into_iter().all(is_name) && rest.iter().all(is_suffix)).then_some(pattern)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

fn is_frame(text: &str) -> bool {
    text.len() >= 6 && is_number(text)
}

fn is_digest(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_time(text: &str) -> bool {
    let halves = text.strip_suffix('Z').and_then(|it| it.split_once('T'));
    halves.is_some_and(|(day, time)| {
        (day.len(), time.len()) == (8, 6) && is_number(day) && is_number(time)
    })
}

fn has_our_header(path: &Path) -> bool {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head));
    matches!(head.strip_prefix(SNAPSHOT_HEADER), Some([0xc0 | 0xc2, ..]))
        || CLIP_BOXES.iter().all(|name| head.windows(name.len()).any(|it| it == *name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_that_tilewatch_gives_match() {
        let live = "20260301T081530Z.Tor_Süd.motion.5f0c11aa";
        for name in [format!("{live}.mp4"), format!("{live}.part2.run3.mp4")] {
            assert_eq!(pattern("clips", &name), Some(Pattern::Live), "{name}");
        }
        assert_eq!(pattern("snapshots", &format!("{live}.part")), Some(Pattern::Live));
        assert_eq!(pattern("snapshots", "gate.motion.000123.jpg"), Some(Pattern::File));
        let copies = [".jpg", ".mp4.bak", " (copy).mp4", ".keep.mp4", ".1.mp4"];
        let copies = copies.map(|ending| format!("{live}{ending}"));
        let others = ["wedding.mp4", "20260301T081530Z.mp4", "a.b.123.mp4", "a b.c.000123.mp4"];
        for name in copies.iter().map(String::as_str).chain(others) {
            assert_eq!(pattern("clips", name), None, "{name}");
        }
    }
}
