//! The page in headless Chromium and the API over plain HTTP, both against the real binary.

mod api;
mod browser;
mod editing;
mod guards;
mod https;
mod keeping;
mod node;
mod objects;
mod rig;
mod setup;
#[path = "../support/mod.rs"]
mod support;
mod truth;
mod values;
mod watching;
