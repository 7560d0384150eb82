//! One destination's way through the records: read some, deliver them, confirm them.

use std::sync::Arc;

use super::hub::Hub;
use super::journal;
use super::outbox::{Destination, JournalState, Place};
use super::worker::Control;

/// A record on its way.
pub struct Parcel {
    pub place: Place,
    /// Its line on standard output.
    pub json: String,
}

pub struct Lane {
    pub hub: Arc<Hub>,
    pub control: Control,
    /// The key of its cursor, and its label in the metrics.
    name: String,
}

impl Lane {
    pub fn join(hub: &Arc<Hub>, name: &str) -> Self {
        let control = Control::default();
        hub.outbox.lock().join(name, control.bell.clone());
        Self { hub: hub.clone(), control, name: name.to_owned() }
    }

    /// The oldest records that are not confirmed. The bell rings when there are more.
    pub fn next(&self, limit: usize) -> Vec<Parcel> {
        let mut outbox = self.hub.outbox.lock();
        if let (Some(shelf), Some(rows)) = (outbox.shelf(), outbox.rows_for(&self.name)) {
            let (dir, shelf) = (shelf.dir.clone(), outbox.shelf_number());
            drop(outbox);
            match journal::read_rows(&dir, rows.clone(), limit) {
                Ok(found) => {
                    // Retention, or somebody else, may just have deleted some.
                    let gone = found.first().map_or(*rows.end(), |(row, _)| row - 1);
                    outbox = self.hub.outbox.lock();
                    if gone >= *rows.start() && outbox.shelf_number() == shelf {
                        outbox.pruned(gone);
                        self.control.bell.ring();
                    }
                    let parcel = |(row, json)| Parcel { place: Place::Row { shelf, row }, json };
                    return found.into_iter().map(parcel).collect();
                }
                // The rows stay due. Meanwhile, what happens now matters more than order.
                Err(fault) => *self.hub.unreadable.lock() = Some(fault),
            }
            outbox = self.hub.outbox.lock();
        }
        if outbox.journal() == JournalState::Writing {
            return Vec::new();
        }
        let queued: Vec<_> = outbox.queued_for(&self.name).take(limit).cloned().collect();
        drop(outbox);
        let parcels = queued.iter().map(|queued| Parcel {
            place: Place::Queue(queued.number),
            json: journal::to_json(&queued.record),
        });
        parcels.collect()
    }

    /// Whether nothing is due, nor about to be. Rows of a failing journal may never come.
    pub fn is_idle(&self) -> bool {
        let outbox = self.hub.outbox.lock();
        match outbox.journal() {
            JournalState::Writing => outbox.undelivered(&self.name) == 0,
            JournalState::Off | JournalState::Failing => outbox.queued_for(&self.name).len() == 0,
        }
    }

    pub fn delivered(&self, place: Place) {
        self.hub.outbox.lock().confirm(&self.name, place);
        self.update(|destination| destination.delivered += 1);
    }

    /// The destination will never take this record.
    pub fn refused(&self, place: Place, answer: &str) {
        self.hub.outbox.lock().confirm(&self.name, place);
        self.update(|destination| {
            destination.refused += 1;
            answer.clone_into(&mut destination.last_refusal);
        });
    }

    /// One outage is reported once. `cause` must hold no secret.
    pub fn failed(&self, cause: &str) {
        if self.update(|it| std::mem::replace(&mut it.failing, true)) == Some(false) {
            let detail = format!("{}: {cause}; its records are kept and tried again", self.name);
            self.hub.report("destination_failed", detail);
        }
    }

    pub fn works(&self) {
        if self.update(|it| std::mem::replace(&mut it.failing, false)) == Some(true) {
            self.hub.report("destination_recovered", format!("{}: working again", self.name));
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Destination) -> T) -> Option<T> {
        self.hub.outbox.lock().destination(&self.name).map(change)
    }
}
