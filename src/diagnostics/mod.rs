//! Commands that examine the machine: `doctor`, `selftest` and `bench`.

pub mod bench;
pub mod doctor;
pub mod parity;
pub mod preloaded;
pub mod selftest;
