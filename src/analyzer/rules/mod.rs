//! Rules: measurements in, events out. No I/O and no clock.

mod boxes;
mod camera;
mod events;
mod health;
mod motion;
mod rule;
mod scale;
#[cfg(test)]
mod tests;
mod trigger;

pub use self::camera::RuleEngine;

/// A number as records give it: to six decimals, which tell the pixels of a picture apart.
fn rounded(value: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 1e6).round() / 1e6 + 0.0
}
