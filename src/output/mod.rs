//! Where records and pictures go.

mod hub;
pub mod journal;
mod kept;
mod lane;
pub mod lines;
mod losses;
mod metrics;
mod monitor;
mod mqtt;
mod outbox;
mod outputs;
mod present;
pub mod render;
pub mod snapshots;
mod tls;
mod webhook;
mod worker;

pub use monitor::Monitor;
pub use outputs::Outputs;
pub use present::Progress;
