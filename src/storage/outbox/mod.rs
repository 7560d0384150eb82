//! The order of records, and how far each destination has come.
//!
//! A record waits in a bounded queue until the journal has it. Destinations read the journal, and
//! read the queue only while there is no journal that works. Nothing here touches a disk or a
//! network, so the lock is never held for long.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::memories::Memories;
use super::worker::Notify;
use crate::model::record::{Event, EventState, Record};

/// The most records kept in memory.
pub const QUEUE_LIMIT: usize = 10_000;
/// How long destinations wait for a disk that hangs.
const STALL: Duration = Duration::from_secs(10);

/// The last row of the journal that each destination has confirmed.
pub type Cursors = BTreeMap<String, i64>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JournalState {
    #[default]
    Off,
    Writing,
    Failing,
}

/// What an open journal holds.
#[derive(Clone, Debug)]
pub struct JournalOffsets {
    pub dir: PathBuf,
    /// All rows up to this one are gone. Later ones are consecutive, but for old `value` records.
    pub pruned: i64,
    pub last: i64,
    /// Also those of destinations that have left the config, in case they return.
    pub cursors: Cursors,
}

/// Where a destination got a record from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    /// `generation` tells the journals of one process apart.
    Row {
        generation: u32,
        row: i64,
    },
    Queue(u64),
}

#[derive(Clone)]
pub struct Queued {
    pub number: u64,
    pub record: Arc<Record>,
    since: Instant,
}

#[derive(Clone, Default)]
pub struct Destination {
    wake: Notify,
    /// The last number in the queue that it has confirmed.
    passed: u64,
    pub failing: bool,
    pub delivered: u64,
    /// Records that it read and had no need to send as they are.
    pub passed_over: u64,
    /// The messages that it has made of such records, and not yet sent.
    pub unsent: u64,
    /// Records that it refused for good.
    pub refused: u64,
    pub last_refusal: String,
    /// Records that overflow or retention took before it had them.
    pub lost: u64,
}

#[derive(Default)]
pub struct Outbox {
    queue: VecDeque<Queued>,
    pushed: u64,
    /// The events of this process that are open in a journal, with that journal's folder.
    open: HashMap<String, PathBuf>,
    /// Ends that left the queue without reaching the journal that has their start.
    late_ends: Vec<(PathBuf, Event)>,
    journal: JournalState,
    /// When `journal` last changed.
    changed: Option<Instant>,
    offsets: Option<JournalOffsets>,
    generation: u32,
    /// The journal's last row when this process first opened it.
    inherited: Option<i64>,
    /// They are here so that the journal never gets a cursor without its memory.
    pub memories: Memories,
    destinations: BTreeMap<String, Destination>,
    /// Former names of destinations, each with its present one.
    renames: Vec<(String, String)>,
    /// Records that overflow took before the journal had them.
    unjournalled: u64,
}

impl Outbox {
    pub fn push(&mut self, record: Record) {
        self.pushed += 1;
        let (number, record) = (self.pushed, Arc::new(record));
        self.queue.push_back(Queued { number, record, since: Instant::now() });
        if self.queue.len() > QUEUE_LIMIT {
            let oldest = self.queue[0].number;
            self.unjournalled += u64::from(self.journal != JournalState::Off);
            for destination in self.destinations.values_mut() {
                destination.lost += u64::from(destination.passed < oldest);
            }
            self.forget(oldest);
        }
        if self.journal != JournalState::Writing {
            self.release();
        }
    }

    /// Drops the queue up to `number`, which no journal has got.
    fn forget(&mut self, number: u64) {
        while let Some(queued) = self.queue.pop_front_if(|queued| queued.number <= number) {
            self.track(&queued.record, None);
        }
    }

    /// Follows the events' starts and ends as they leave the queue, for `journal` or for none.
    fn track(&mut self, record: &Record, journal: Option<&Path>) {
        let Record::Event(event) = record else { return };
        if event.state == EventState::Start {
            self.open.extend(journal.map(|dir| (event.id.clone(), dir.to_owned())));
        } else if let Some(dir) = self.open.remove(&event.id).filter(|it| journal != Some(it)) {
            self.late_ends.push((dir, event.clone()));
        }
    }

    fn release(&mut self) {
        self.trim();
        self.destinations.values().for_each(|destination| destination.wake.notify());
    }

    fn trim(&mut self) {
        if self.journal == JournalState::Off {
            let slowest = self.destinations.values().map(|it| it.passed).min();
            self.forget(slowest.unwrap_or(self.pushed));
        }
    }
}

/// The journal's side.
impl Outbox {
    pub fn journal(&self) -> JournalState {
        self.journal
    }

    pub fn set_journal(&mut self, state: JournalState) {
        if std::mem::replace(&mut self.journal, state) != state {
            self.changed = Some(Instant::now());
            self.release();
        }
    }

    /// Whether records have waited for the journal for too long.
    pub fn is_stalled(&self, now: Instant) -> bool {
        let since = self.queue.front().zip(self.changed).map(|(oldest, at)| at.max(oldest.since));
        self.journal == JournalState::Writing && since.is_some_and(|since| now > since + STALL)
    }

    pub fn offsets(&self) -> Option<&JournalOffsets> {
        self.offsets.as_ref()
    }

    pub fn generation(&self) -> u32 {
        self.generation
    }

    /// Attaches a journal. Without a `detach` before, it is the same one, opened again.
    pub fn attach(&mut self, mut offsets: JournalOffsets) {
        offsets.cursors.extend(self.offsets.take().into_iter().flat_map(|before| before.cursors));
        rename(&mut offsets.cursors, &self.renames);
        // A new destination starts at the end, and is not sent the past.
        for name in self.destinations.keys() {
            offsets.cursors.entry(name.clone()).or_insert(offsets.last);
        }
        offsets.cursors.values_mut().for_each(|cursor| *cursor = offsets.last.min(*cursor));
        self.inherited.get_or_insert(offsets.last);
        let pruned = offsets.pruned;
        self.offsets = Some(offsets);
        self.pruned(pruned);
        self.release();
    }

    /// The journal is gone, and with it what destinations had not read.
    pub fn detach(&mut self) {
        self.pruned(self.offsets.as_ref().map_or(0, |offsets| offsets.last));
        (self.offsets, self.inherited) = (None, None);
        self.generation += 1;
    }

    pub fn waiting(&self) -> Vec<Queued> {
        self.queue.iter().cloned().collect()
    }

    /// Whether this process will give a journal the event's real end.
    pub fn is_open(&self, event: &str) -> bool {
        self.open.contains_key(event) || self.late_ends.iter().any(|(_, end)| end.id == event)
    }

    /// Whether the journal in `dir` has a start of this process without its end.
    pub fn awaits_ends(&self, dir: &Path) -> bool {
        self.open.values().chain(self.late_ends.iter().map(|(it, _)| it)).any(|it| it == dir)
    }

    /// The ends that the journal in `dir` has missed. `at_exit`, those in the queue count too.
    pub fn late_ends(&self, dir: &Path, at_exit: bool) -> Vec<Event> {
        let late = self.late_ends.iter().filter(|(it, _)| it == dir).map(|(_, end)| end);
        let queue = at_exit.then_some(&self.queue).into_iter().flatten();
        let queued = queue.filter_map(|queued| match &*queued.record {
            Record::Event(end @ Event { state: EventState::End, .. }) => Some(end),
            _ => None,
        });
        let queued = queued.filter(|end| self.open.get(&end.id).is_some_and(|it| it == dir));
        late.chain(queued).cloned().collect()
    }

    pub fn late_ends_stored(&mut self, dir: &Path, ends: &[Event]) {
        self.late_ends.retain(|(it, end)| it != dir || !ends.contains(end));
    }

    /// The journal has grown to row `last`, and its newest rows are `batch`.
    pub fn committed(&mut self, batch: &[Queued], last: i64) {
        let Some(offsets) = &mut self.offsets else { return };
        let before = last - batch.len() as i64;
        offsets.last = last;
        for (name, destination) in &self.destinations {
            // What it got from the queue meanwhile is not sent again, unless older rows are due.
            if let Some(cursor) = offsets.cursors.get_mut(name).filter(|cursor| **cursor == before)
            {
                let had = destination.passed;
                *cursor += batch.partition_point(|queued| queued.number <= had) as i64;
            }
        }
        let dir = offsets.dir.clone();
        for stored in batch {
            self.queue.pop_front_if(|queued| queued.number == stored.number);
            self.track(&stored.record, Some(&dir));
        }
        self.release();
    }

    /// Retention has deleted the rows up to `row`.
    pub fn pruned(&mut self, row: i64) {
        let Some(offsets) = &mut self.offsets else { return };
        offsets.pruned = offsets.pruned.max(row);
        for (name, destination) in &mut self.destinations {
            if let Some(cursor) = offsets.cursors.get_mut(name).filter(|it| **it < offsets.pruned) {
                destination.lost += offsets.pruned.abs_diff(*cursor);
                *cursor = offsets.pruned;
            }
        }
    }

    pub fn unjournalled(&self) -> u64 {
        self.unjournalled
    }
}

/// The destinations' side.
impl Outbox {
    /// Has each cursor that is stored under a former name go to the present one, now and in each
    /// journal to come.
    pub fn set_renames(&mut self, renames: Vec<(String, String)>) {
        self.renames = renames;
        self.offsets.iter_mut().for_each(|offsets| rename(&mut offsets.cursors, &self.renames));
    }

    /// Adds a destination, or gives one that is there a new notifier.
    pub fn join(&mut self, name: &str, wake: Notify) {
        let new = Destination { passed: self.pushed, ..Destination::default() };
        self.destinations.entry(name.to_owned()).or_insert(new).wake = wake;
        if let Some(offsets) = &mut self.offsets {
            offsets.cursors.entry(name.to_owned()).or_insert(offsets.last);
        }
        self.pruned(0);
    }

    /// Removes a destination, and says how many records that costs it for good.
    pub fn leave(&mut self, name: &str) -> u64 {
        let queued = self.queued_for(name).len() as u64;
        let unsent = self.destinations.remove(name).map_or(0, |it| it.unsent);
        self.trim();
        if self.journal == JournalState::Off { queued + unsent } else { 0 }
    }

    pub fn destinations(&self) -> impl Iterator<Item = (&str, &Destination)> {
        self.destinations.iter().map(|(name, destination)| (name.as_str(), destination))
    }

    pub fn destination(&mut self, name: &str) -> Option<&mut Destination> {
        self.destinations.get_mut(name)
    }

    /// The rows of the journal that `name` has yet to confirm.
    pub fn rows_for(&self, name: &str) -> Option<RangeInclusive<i64>> {
        let offsets = self.offsets.as_ref()?;
        Some(offsets.cursors.get(name)? + 1..=offsets.last).filter(|rows| !rows.is_empty())
    }

    /// The records in the queue that `name` has yet to confirm.
    pub fn queued_for(&self, name: &str) -> impl ExactSizeIterator<Item = &Queued> {
        let passed = self.destinations.get(name).map_or(u64::MAX, |it| it.passed);
        self.queue.range(self.queue.partition_point(|queued| queued.number <= passed)..)
    }

    pub fn undelivered(&self, name: &str) -> u64 {
        let rows = self.rows_for(name).map_or(0, |rows| rows.end().abs_diff(*rows.start()) + 1);
        rows + self.queued_for(name).len() as u64
    }

    pub fn is_delivered(&self) -> bool {
        self.destinations.iter().all(|(name, it)| self.undelivered(name) + it.unsent == 0)
    }

    /// Whether an earlier process stored the record at `place`.
    pub fn is_inherited(&self, place: Offset) -> bool {
        matches!(place, Offset::Row { row, .. } if Some(row) <= self.inherited)
    }

    /// The rows up to `row` that `name` had yet to read are gone. Older ones may still be there.
    pub fn missed(&mut self, name: &str, row: i64) {
        let cursor = self.offsets.as_mut().and_then(|offsets| offsets.cursors.get_mut(name));
        if let Some((cursor, destination)) =
            cursor.filter(|it| **it < row).zip(self.destinations.get_mut(name))
        {
            destination.lost += row.abs_diff(std::mem::replace(cursor, row));
        }
    }

    /// `name` is done with the record at `place`, and with those that it read before it.
    pub fn confirm(&mut self, name: &str, place: Offset) {
        match place {
            Offset::Row { generation, row } => {
                let offsets = self.offsets.as_mut().filter(|_| generation == self.generation);
                if let Some(cursor) = offsets.and_then(|offsets| offsets.cursors.get_mut(name)) {
                    *cursor = row.max(*cursor);
                }
            }
            Offset::Queue(number) => {
                if let Some(destination) = self.destinations.get_mut(name) {
                    destination.passed = destination.passed.max(number);
                }
                self.trim();
            }
        }
    }
}

/// Format 1 named a host's webhooks `host`, `host-2` and so on, by their places. If one has left
/// the config since, nobody can tell which, so each of the others goes on from the lowest of their
/// cursors: a repeat is better than a loss.
fn rename(cursors: &mut Cursors, renames: &[(String, String)]) {
    fn host(name: &str) -> &str {
        let numbered = name.rsplit_once('-').filter(|(_, place)| place.parse::<u8>().is_ok());
        numbered.map_or(name, |(host, _)| host)
    }
    let is_claimed = |name: &str| renames.iter().any(|(old, new)| old == name || new == name);
    let before = cursors.clone();
    for (former, present) in renames {
        let Some(&cursor) = before.get(former) else { continue };
        let family = || before.iter().filter(|(name, _)| host(name) == host(former));
        let left: Vec<_> = family().filter(|(name, _)| !is_claimed(name)).collect();
        let lowest = family().map(|(_, cursor)| *cursor).min().filter(|_| !left.is_empty());
        cursors.entry(present.clone()).or_insert(lowest.unwrap_or(cursor));
        cursors.retain(|name, _| name != former && left.iter().all(|(other, _)| name != *other));
    }
}

#[cfg(test)]
mod tests;
