//! One destination's way through the records: read some, deliver them, confirm them.

pub mod delivery;

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;

use self::delivery::{Counts, Delivery};
use super::hub::Hub;
use super::journal;
use super::outbox::{Destination, JournalState, Place};
use super::worker::Control;
use crate::model::record::EventState;

/// A record on its way.
pub struct Parcel {
    pub place: Place,
    /// Its line on standard output.
    pub json: String,
}

impl Parcel {
    /// `None` unless it is an event.
    pub fn event_state(&self) -> Option<EventState> {
        #[derive(Deserialize)]
        struct Fields {
            state: EventState,
        }
        serde_json::from_str(&self.json).ok().map(|fields: Fields| fields.state)
    }
}

pub struct Lane {
    pub hub: Arc<Hub>,
    pub control: Control,
    /// The key of its cursor, and its label in the metrics.
    name: String,
    delivery: Arc<Mutex<Delivery>>,
}

impl Lane {
    pub fn join(hub: &Arc<Hub>, name: &str) -> Self {
        let control = Control::default();
        hub.outbox.lock().join(name, control.bell.clone());
        let (delivery, mut present) = (Arc::default(), hub.present.lock());
        present.deliveries.retain(|_, delivery| delivery.strong_count() > 0);
        present.deliveries.insert(name.to_owned(), Arc::downgrade(&delivery));
        Self { hub: hub.clone(), control, name: name.to_owned(), delivery }
    }

    /// The oldest records that are not confirmed. The bell rings when there are more.
    pub fn next(&self, limit: usize) -> Vec<Parcel> {
        self.count();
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

    fn count(&self) {
        let mut outbox = self.hub.outbox.lock();
        let waiting = outbox.undelivered(&self.name);
        let counts = outbox.destination(&self.name).map(|it| Counts {
            settled: it.delivered + it.refused + it.lost,
            waiting,
            lost: it.lost,
        });
        drop(outbox);
        self.delivery.lock().count(counts.unwrap_or_default(), Instant::now());
    }

    /// Something is sent that the destination must answer, as `works` then says it has.
    pub fn asks(&self) {
        self.delivery.lock().asks(Instant::now());
    }

    /// Whether nothing is due, nor about to be. Rows of a failing journal may never come.
    pub fn is_idle(&self) -> bool {
        let outbox = self.hub.outbox.lock();
        match outbox.journal() {
            JournalState::Writing => outbox.undelivered(&self.name) == 0,
            JournalState::Off | JournalState::Failing => outbox.queued_for(&self.name).len() == 0,
        }
    }

    pub fn delivered(&self, parcel: &Parcel) {
        self.hub.outbox.lock().confirm(&self.name, parcel.place);
        self.delivery.lock().accepted(parcel.event_state());
        self.update(|destination| destination.delivered += 1);
    }

    /// The destination has taken the record that it refused last, after all.
    pub fn relented(&self) {
        let mut delivery = self.delivery.lock();
        delivery.accepted(Some(EventState::Start));
        delivery.accepted(Some(EventState::End));
    }

    /// The destination does not take this record, which holds up no other.
    pub fn refused(&self, parcel: &Parcel, answer: &str) {
        self.hub.outbox.lock().confirm(&self.name, parcel.place);
        self.delivery.lock().refused(parcel.event_state(), Instant::now());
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
        self.delivery.lock().answered();
        if self.update(|it| std::mem::replace(&mut it.failing, false)) == Some(true) {
            self.hub.report("destination_recovered", format!("{}: working again", self.name));
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Destination) -> T) -> Option<T> {
        self.hub.outbox.lock().destination(&self.name).map(change)
    }
}
