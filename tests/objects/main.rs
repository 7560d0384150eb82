//! Objects, tracks and crossings, through the real program and ONNX Runtime.

mod events;
mod setup;
#[path = "../support/mod.rs"]
mod support;
