//! Rules, health checks, snapshots and clips, through the real program.

mod clips;
mod film;
mod health;
mod measures;
mod scenes;
mod snapshots;
#[path = "../support/mod.rs"]
mod support;
mod tampering;
