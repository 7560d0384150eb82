//! What outlasts the process: the journal, and how far each sink has read it.

pub mod journal;
pub mod losses;
pub mod memories;
pub mod outbox;
pub mod persisted;
pub mod pictures;
pub mod shared;
pub mod timer;
pub mod worker;
