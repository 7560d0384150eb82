//! The journal and the destinations, with the real binary, a real Mosquitto and a local HTTP
//! server.

mod alerts;
mod crashes;
mod discovery;
mod disk;
mod events;
mod journal;
mod metrics;
mod mqtt;
mod objects;
mod rig;
#[path = "../support/mod.rs"]
mod support;
mod values;
mod webhooks;
