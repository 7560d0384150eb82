//! Where records and pictures go.

pub mod render;
pub mod lines;
