//! The program on a Jetson, played by the mocks in `mocks/` and the CUDA mock.

mod board;
mod doctor;
mod element;
mod packaging;
mod paths;
mod selftest;
#[path = "../support/mod.rs"]
mod support;
mod zero_copy;
