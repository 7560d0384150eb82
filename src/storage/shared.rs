//! What the threads of the outputs share. Only the lock of the storage's database is ever held
//! together with another, and it is taken first.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::journal::Storage;
use super::outbox::Outbox;
use super::persisted::PersistedState;
use super::pictures::RecentPictures;
use super::worker::Control;
use crate::model::record::{Notice, Record};

#[derive(Default)]
pub struct Shared {
    pub outbox: Mutex<Outbox>,
    /// The size of the journal's folder.
    pub journal_bytes: AtomicU64,
    pub persisted: Mutex<PersistedState>,
    pub pictures: Mutex<RecentPictures>,
    pub storage: Storage,
    /// Of the thread that writes the journal.
    pub writer: Control,
    /// Why a destination could not read the journal, for the writer to act on.
    pub unreadable: Mutex<Option<super::journal::Fault>>,
    /// The outputs' own records, on their way to standard output.
    pub reports: Mutex<Vec<Record>>,
    /// True from a lost snapshot or clip until evidence can be stored again.
    pub evidence_failing: AtomicBool,
}

impl Shared {
    /// Hands a record to the journal and the destinations.
    pub fn send(&self, record: Record) {
        self.outbox.lock().push(record);
        self.writer.wake.notify();
    }

    /// Tells the log and standard output. Trouble with a destination goes no further, since a
    /// notice that it refused would cause another.
    pub fn report(&self, reason: &str, detail: String) -> Record {
        log::warn!("{detail}");
        let time = Some(SystemTime::now());
        let notice = Record::Notice(Notice { camera: None, time, reason: reason.into(), detail });
        self.reports.lock().push(notice.clone());
        notice
    }

    /// Tells the log, standard output and the destinations.
    pub fn announce(&self, reason: &str, detail: String) {
        self.send(self.report(reason, detail));
    }
}
