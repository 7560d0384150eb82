//! Holds records back, in order, until the files that they are to name are on the disk.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::evidence::{ClipPart, FileStatus};
use crate::model::record::{Event, EventState, Record};

/// How long a live event waits for its files, and one of a recording, which is in no hurry.
const LIVE_TIMEOUT: Duration = Duration::from_secs(10);
const FILE_TIMEOUT: Duration = Duration::from_secs(60);
/// Recordings wait while more than this is held.
const BEHIND: usize = 1000;

/// The files of an event, as far as they were begun when one of its records was made.
#[derive(Default)]
pub struct Files {
    pub snapshot: Option<FileStatus>,
    pub clips: Vec<ClipPart>,
}

impl Files {
    fn pending(&self) -> Option<&FileStatus> {
        let clips = self.clips.iter().map(|part| &part.status);
        self.snapshot.iter().chain(clips).find(|status| status.is_pending())
    }

    /// Names those that are there.
    fn name_in(&self, event: &mut Event) {
        event.snapshot = self.snapshot.as_ref().and_then(FileStatus::name);
        let clips = self.clips.iter().filter_map(|it| Some((it.status.name()?, it.offset)));
        let clips: Vec<_> = clips.collect();
        (event.clip, event.clip_offset) = clips.first().cloned().unzip();
        if event.state == EventState::End {
            event.clips = clips.into_iter().map(|(name, _)| name).collect();
        }
    }
}

/// What must keep its place among the records.
pub enum Item {
    Record(Box<Record>),
    /// The source of this camera is over.
    SourceEnded(String),
}

#[derive(Default)]
pub struct HeldRecords {
    queue: VecDeque<(Item, Files, Instant)>,
    /// A file that the disk did not take in time. No record waits again until it has.
    overdue: Option<FileStatus>,
}

impl HeldRecords {
    pub fn push(&mut self, item: Item, files: Files) {
        self.queue.push_back((item, files, Instant::now()));
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_behind(&self) -> bool {
        self.queue.len() > BEHIND
    }

    pub fn is_disk_hung(&self) -> bool {
        self.overdue.as_ref().is_some_and(FileStatus::is_pending)
    }

    /// The oldest, unless it has still to wait.
    pub fn pop_ready(&mut self, now: Instant) -> Option<Item> {
        let (item, files, since) = self.queue.front()?;
        if let Some(pending) = files.pending().filter(|_| !self.is_disk_hung()) {
            let is_live =
                |record: &Record| matches!(record, Record::Event(it) if it.time.is_some());
            let is_live = matches!(item, Item::Record(record) if is_live(record));
            if now < *since + if is_live { LIVE_TIMEOUT } else { FILE_TIMEOUT } {
                return None;
            }
            self.overdue = Some(pending.clone()).filter(FileStatus::is_queued);
        }
        self.pop()
    }

    /// The oldest, with the files that are there now.
    pub fn pop(&mut self) -> Option<Item> {
        let (mut item, files, _) = self.queue.pop_front()?;
        if let Item::Record(record) = &mut item
            && let Record::Event(event) = &mut **record
        {
            files.name_in(event);
        }
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::evidence::FileReporter;

    fn hold(held: &mut HeldRecords, id: &str) -> FileReporter {
        let event = serde_json::json!({
            "type": "event", "camera": "gate", "time": "2026-03-01T08:15:30Z", "id": id,
            "rule": "motion", "kind": "motion", "state": "start", "frame": 0, "pts": 0,
            "value": 0, "threshold": 0, "peak": 0, "boxes": [],
        });
        let (status, reporter) = FileStatus::pending();
        let files = Files { snapshot: Some(status), clips: Vec::new() };
        held.push(Item::Record(serde_json::from_value(event).unwrap()), files);
        reporter
    }

    fn ready(held: &mut HeldRecords, now: Instant) -> Vec<String> {
        let describe = |item| {
            let Item::Record(record) = item else { unreachable!() };
            let Record::Event(event) = *record else { unreachable!() };
            format!("{}:{}", event.id, event.snapshot.unwrap_or_default())
        };
        std::iter::from_fn(|| held.pop_ready(now)).map(describe).collect()
    }

    #[test]
    fn records_wait_in_order_and_name_only_files_that_are_there() {
        let mut held = HeldRecords::default();
        let [first, lost, last] = ["a", "b", "c"].map(|id| hold(&mut held, id));
        last.stored("c.jpg".into());
        drop(lost);
        assert!(ready(&mut held, Instant::now()).is_empty());
        first.stored("a.jpg".into());
        assert_eq!(ready(&mut held, Instant::now()), ["a:a.jpg", "b:", "c:c.jpg"]);
    }

    #[test]
    fn a_hung_disk_delays_records_once_and_they_wait_again_when_it_answers() {
        let mut held = HeldRecords::default();
        let hung = hold(&mut held, "a");
        assert_eq!(ready(&mut held, Instant::now() + LIVE_TIMEOUT), ["a:"]);
        let _behind_it = hold(&mut held, "b");
        assert_eq!(ready(&mut held, Instant::now()), ["b:"]);
        assert!(held.is_disk_hung());

        hung.stored("a.jpg".into());
        let _next = hold(&mut held, "c");
        assert!(ready(&mut held, Instant::now()).is_empty() && !held.is_disk_hung());
    }
}
