//! The broker, the endpoint and the certificates of the outputs' tests.
#![allow(dead_code, reason = "these tests use a part of each")]

#[path = "../outputs/rig/broker.rs"]
mod broker;
#[path = "../outputs/rig/certificates.rs"]
mod certificates;
#[path = "../outputs/rig/endpoint.rs"]
mod endpoint;

pub use self::broker::Broker;
pub use self::certificates::Certificates;
pub use self::endpoint::Endpoint;

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    assert!(crate::support::poll(|| is_so().then_some(())).is_some(), "never happened: {what}");
}
