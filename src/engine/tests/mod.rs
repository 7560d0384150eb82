//! The engine as a whole, on the CPU and on the CUDA double.

mod devices;
mod letters;
mod pixels;
