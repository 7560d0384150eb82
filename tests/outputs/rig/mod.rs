//! What the tests put around the program: cameras, a broker, an endpoint and certificates.

mod broker;
mod certificates;
mod endpoint;
mod site;

use serde_json::Value;

pub use self::broker::{Broker, Subscriber};
pub use self::certificates::Certificates;
pub use self::endpoint::{Endpoint, Request};
pub use self::site::{Site, blinker, flood};

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    assert!(crate::support::poll(|| is_so().then_some(())).is_some(), "never happened: {what}");
}

pub fn events(records: &[Value]) -> Vec<Value> {
    records.iter().filter(|record| record["type"] == "event").cloned().collect()
}

/// Delivery is at least once, so a receiver drops what it has had before.
pub fn without_repeats(records: &[Value]) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    records.iter().filter(|record| seen.insert(record.to_string())).cloned().collect()
}
