//! Names for an event's files that any file system takes, and that no other event has.

use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use super::snapshots::Stem;
use crate::model::record::Event;

/// Two such parts and the rest stay well under the 255 bytes of a file name.
const PART_BYTES: usize = 64;

/// `CAMERA.RULE.FRAME` for a file, and `TIME.CAMERA.RULE` for a live camera, followed by a digest
/// of the id. The journal knows its files by these patterns when it has lost its database.
pub fn stem(event: &Event) -> Stem {
    stem_with(event, &event.id)
}

/// That of the best view of the object whose event starts with `start`.
pub fn best_view(start: &Event) -> Stem {
    Stem { short: None, ..stem_with(start, &format!("{} best", start.id)) }
}

fn stem_with(event: &Event, id: &str) -> Stem {
    let (camera, rule) = (part(&event.camera), part(&event.rule));
    let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(id).into();
    let digest = u32::from_be_bytes([a, b, c, d]);
    match event.time {
        Some(time) => {
            let time = humantime::format_rfc3339_seconds(time.max(UNIX_EPOCH)).to_string();
            let time = time.replace(['-', ':'], "");
            Stem { unique: format!("{time}.{camera}.{rule}.{digest:08x}"), short: None }
        }
        None => {
            let short = format!("{camera}.{rule}.{:06}", event.frame);
            let is_plain = camera == event.camera && rule == event.rule;
            Stem { unique: format!("{short}.{digest:08x}"), short: is_plain.then_some(short) }
        }
    }
}

fn part(name: &str) -> String {
    let fitting = name.char_indices().take_while(|(at, it)| at + it.len_utf8() <= PART_BYTES);
    let is_plain = |at: usize, it: char| it.is_alphanumeric() || it == '-' && at > 0;
    fitting.map(|(at, it)| if is_plain(at, it) { it } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stem_of(camera: &str, time: Option<&str>) -> String {
        let event = serde_json::json!({
            "camera": camera, "time": time, "id": camera, "rule": "motion", "kind": "motion",
            "state": "start", "frame": 42, "pts": 0, "value": 0, "threshold": 0, "peak": 0,
            "boxes": [],
        });
        let Stem { unique, short } = stem(&serde_json::from_value(event).unwrap());
        short.unwrap_or(unique)
    }

    #[test]
    fn plain_names_stay_as_they_are() {
        assert_eq!(stem_of("entrée-1", None), "entrée-1.motion.000042");
        let live = stem_of("gate", Some("2026-03-01T08:15:30.250Z"));
        assert!(live.starts_with("20260301T081530Z.gate.motion."), "{live}");
    }

    #[test]
    fn odd_names_stay_in_the_folder_short_and_apart() {
        assert!(stem_of("-../a b", None).starts_with("____a_b.motion.000042."));
        assert_ne!(stem_of("a/b", None), stem_of("a b", None));
        let long = "門".repeat(100);
        assert!(stem_of(&long, None).len() < 100);
        assert_ne!(stem_of(&long, None), stem_of(&(long.clone() + "x"), None));
    }
}
