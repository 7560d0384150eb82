//! One destination's cursor in the records: read some, deliver them, confirm them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::backoff::Backoff;
use crate::model::command::NodeHandle;
use crate::model::record::{EventState, Record};
use crate::status::Monitor;
use crate::status::delivery::{Counts, DeliveryHealth};
use crate::storage::journal;
use crate::storage::outbox::{Destination, JournalState, Offset};
use crate::storage::worker::{Control, StopMode};

/// A record on its way.
pub struct Delivery {
    pub place: Offset,
    /// Its line on standard output.
    pub json: String,
    /// `None` for a row of the journal that is no record of this release.
    pub record: Option<Arc<Record>>,
}

impl Delivery {
    /// `None` unless it is an event.
    pub fn event_state(&self) -> Option<EventState> {
        if let Record::Event(event) = self.record.as_deref()? { Some(event.state) } else { None }
    }
}

pub struct Consumer {
    pub monitor: Monitor,
    pub commands: NodeHandle,
    pub node: String,
    pub control: Control,
    pub backoff: Mutex<Backoff>,
    /// The key of its cursor, and its label in the metrics.
    name: String,
    delivery: Arc<Mutex<DeliveryHealth>>,
}

impl Consumer {
    pub fn join(
        monitor: Monitor,
        commands: NodeHandle,
        name: &str,
        longest_pause: Duration,
    ) -> Self {
        let (control, delivery) = (Control::default(), Arc::default());
        monitor.storage.outbox.lock().join(name, control.wake.clone());
        let mut status = monitor.status.lock();
        status.deliveries.retain(|_, delivery| delivery.strong_count() > 0);
        status.deliveries.insert(name.to_owned(), Arc::downgrade(&delivery));
        let (node, backoff) =
            (status.node.clone(), Backoff::new(Duration::from_millis(500), longest_pause));
        drop(status);
        Self {
            monitor,
            commands,
            node,
            control,
            backoff: backoff.into(),
            name: name.into(),
            delivery,
        }
    }

    pub fn should_stop(&self) -> bool {
        let mode = self.control.mode();
        mode != StopMode::Run && (mode != StopMode::Drain || self.is_idle())
    }

    /// The oldest records that are not confirmed. The thread is woken when there are more.
    pub fn next(&self, limit: usize) -> Vec<Delivery> {
        self.count();
        let mut outbox = self.monitor.storage.outbox.lock();
        if let (Some(offsets), Some(rows)) = (outbox.offsets(), outbox.rows_for(&self.name)) {
            let (dir, generation) = (offsets.dir.clone(), outbox.generation());
            drop(outbox);
            match journal::read_rows(&dir, rows.clone(), limit) {
                Ok(found) => {
                    // Retention, or somebody else, may just have deleted some.
                    let gone = found.first().map_or(*rows.end(), |(row, _)| row - 1);
                    outbox = self.monitor.storage.outbox.lock();
                    if gone >= *rows.start() && outbox.generation() == generation {
                        outbox.missed(&self.name, gone);
                        self.control.wake.notify();
                    }
                    let delivery = |(row, json): (i64, String)| {
                        let record = serde_json::from_str(&json).ok();
                        Delivery { place: Offset::Row { generation, row }, json, record }
                    };
                    return found.into_iter().map(delivery).collect();
                }
                // The rows stay due. Meanwhile, what happens now matters more than order.
                Err(fault) => *self.monitor.storage.unreadable.lock() = Some(fault),
            }
            outbox = self.monitor.storage.outbox.lock();
        }
        if outbox.journal() == JournalState::Writing {
            return Vec::new();
        }
        let queued: Vec<_> = outbox.queued_for(&self.name).take(limit).cloned().collect();
        drop(outbox);
        let deliveries = queued.iter().map(|queued| Delivery {
            place: Offset::Queue(queued.number),
            json: journal::to_json(&queued.record),
            record: Some(queued.record.clone()),
        });
        deliveries.collect()
    }

    fn count(&self) {
        let mut outbox = self.monitor.storage.outbox.lock();
        let waiting = outbox.undelivered(&self.name);
        let counts = outbox.destination(&self.name).map(|it| Counts {
            settled: it.delivered + it.passed_over + it.refused + it.lost,
            waiting,
            lost: it.lost,
        });
        drop(outbox);
        self.delivery.lock().count(counts.unwrap_or_default(), Instant::now());
    }

    /// Something is sent that the destination must answer, as `works` then says it has.
    pub fn note_request(&self) {
        self.delivery.lock().note_request(Instant::now());
    }

    /// It may have nothing to send for days, so it is not waited for until it has answered once.
    pub fn presume_working(&self) {
        self.delivery.lock().answered();
    }

    /// Whether nothing is left to read or to send.
    pub fn is_idle(&self) -> bool {
        self.has_read_all() && self.update(|it| it.unsent).unwrap_or(0) == 0
    }

    /// Whether no record is due, nor about to be. Rows of a failing journal may never come.
    pub fn has_read_all(&self) -> bool {
        let outbox = self.monitor.storage.outbox.lock();
        match outbox.journal() {
            JournalState::Writing => outbox.undelivered(&self.name) == 0,
            JournalState::Off | JournalState::Failing => outbox.queued_for(&self.name).len() == 0,
        }
    }

    pub fn delivered(&self, delivery: &Delivery) {
        self.monitor.storage.outbox.lock().confirm(&self.name, delivery.place);
        self.delivery.lock().accepted(delivery.event_state());
        self.update(|destination| destination.delivered += 1);
    }

    /// The destination has taken the record that it refused last, after all.
    pub fn accepted_after_all(&self) {
        let mut delivery = self.delivery.lock();
        delivery.accepted(Some(EventState::Start));
        delivery.accepted(Some(EventState::End));
    }

    /// The destination does not take this record, which holds up no other.
    pub fn refused(&self, delivery: &Delivery, answer: &str) {
        self.monitor.storage.outbox.lock().confirm(&self.name, delivery.place);
        self.delivery.lock().refused(delivery.event_state(), Instant::now());
        self.update(|destination| {
            destination.refused += 1;
            answer.clone_into(&mut destination.last_refusal);
        });
    }

    /// The record is not sent, or not as it is.
    pub fn passed_over(&self, delivery: &Delivery) {
        self.monitor.storage.outbox.lock().confirm(&self.name, delivery.place);
        self.update(|destination| destination.passed_over += 1);
    }

    /// Whether an earlier process made the record.
    pub fn is_inherited(&self, delivery: &Delivery) -> bool {
        self.monitor.storage.outbox.lock().is_inherited(delivery.place)
    }

    /// A message of the sink's own making has arrived.
    pub fn sent(&self) {
        self.accepted_after_all();
        self.update(|destination| destination.delivered += 1);
    }

    /// Such a message has failed for good. `cause` must hold no secret.
    pub fn gave_up(&self, cause: &str) {
        self.delivery.lock().refused(Some(EventState::Start), Instant::now());
        self.update(|destination| destination.refused += 1);
        self.complain(cause);
    }

    pub fn complain(&self, cause: &str) {
        self.monitor.storage.report("alert_failed", format!("{}: {cause}", self.name));
    }

    /// What was last remembered under this name, by this process or by the journal.
    pub fn recall(&self) -> Option<String> {
        self.monitor.storage.outbox.lock().memories.get(&self.name)
    }

    /// Has the journal keep `memory`, which holds so many `unsent` messages.
    pub fn remember(&self, memory: Option<String>, unsent: usize) {
        self.update(|destination| destination.unsent = unsent as u64);
        let storage = &self.monitor.storage;
        if memory.is_some_and(|json| storage.outbox.lock().memories.set(&self.name, json)) {
            storage.writer.wake.notify();
        }
    }

    /// Gives a working journal up to `limit` to store what is remembered.
    pub fn await_saving(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        let is_pending = || {
            let outbox = self.monitor.storage.outbox.lock();
            outbox.journal() == JournalState::Writing && !outbox.memories.is_saved(&self.name)
        };
        while is_pending() && Instant::now() < deadline {
            self.control.wake.wait(deadline.saturating_duration_since(Instant::now()));
        }
    }

    /// One outage is reported once. `cause` must hold no secret.
    pub fn failed(&self, cause: &str) {
        if self.update(|it| std::mem::replace(&mut it.failing, true)) == Some(false) {
            let detail = format!("{}: {cause}; its records are kept and tried again", self.name);
            self.monitor.storage.report("destination_failed", detail);
        }
    }

    pub fn note_success(&self) {
        self.delivery.lock().answered();
        if self.update(|it| std::mem::replace(&mut it.failing, false)) == Some(true) {
            self.monitor
                .storage
                .report("destination_recovered", format!("{}: working again", self.name));
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Destination) -> T) -> Option<T> {
        self.monitor.storage.outbox.lock().destination(&self.name).map(change)
    }
}
