//! Stage threads that turn frames into measurements.

pub mod frame;
