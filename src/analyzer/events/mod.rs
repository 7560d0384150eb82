//! Runs the rules and the health checks: measurements in, events out. No I/O and no clock.

pub mod boxes;
mod camera;
mod health;
pub mod reports;
mod rule;
#[cfg(test)]
mod tests;
mod tracker;
mod trigger;

pub use self::camera::RuleEngine;
pub use self::tracker::Origin;
