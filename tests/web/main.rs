//! The page in headless Chromium and the API over plain HTTP, both against the real binary.

mod api;
mod browser;
mod editing;
mod guards;
mod node;
mod objects;
#[path = "../support/mod.rs"]
mod support;
mod values;
mod watching;
