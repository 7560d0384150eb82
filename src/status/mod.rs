//! What the node can see, store and deliver now. `/healthz`, MQTT, metrics and the page read it.

mod cameras;
pub mod delivery;
pub mod health;
pub mod metrics;

pub use self::cameras::{CameraStatus, Link, Progress, Status, counters, event_sources};
pub use self::health::Monitor;
