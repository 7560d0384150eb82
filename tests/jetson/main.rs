//! The program on a Jetson, played by the doubles in `doubles/` and the CUDA double.

mod board;
mod doctor;
mod packaging;
mod paths;
mod selftest;
#[path = "../support/mod.rs"]
mod support;
mod zero_copy;
