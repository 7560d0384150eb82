//! Alerts: messages for people, and commands. See `docs/alerts.md`.
//!
//! `policy` decides what is told, `wording` and `template` put it into words, and `service` or
//! `command` passes it on. `runner` joins them on the alert's thread.

mod command;
mod policy;
mod request;
mod runner;
pub mod schedule;
mod service;
mod settings;
mod template;
#[cfg(test)]
mod tests;
mod trial;
mod wording;

pub use self::settings::AlertSettings;
