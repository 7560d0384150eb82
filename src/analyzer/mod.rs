//! Frames in, records out.

pub mod engine;
pub mod frame;
pub mod health;
pub mod rules;
