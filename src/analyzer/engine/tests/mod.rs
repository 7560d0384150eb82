//! The engine as a whole, on the CPU and on the CUDA mock.

mod devices;
mod messages;
mod pixels;
