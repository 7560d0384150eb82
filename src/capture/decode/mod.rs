//! Chooses a decoder, and describes its frames to the analyzer.

pub mod accelerator;
pub mod frames;
pub mod h265;
pub mod jetson;
pub mod jpeg;
pub mod nvdec;
pub mod parameter_sets;
pub mod range;
