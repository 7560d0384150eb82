//! Pixel operations.

pub(crate) mod colour;
pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod moments;
pub(crate) mod motion;
pub(crate) mod pixel;
pub(crate) mod reference;
pub(crate) mod scaling;
pub(crate) mod shift;
#[cfg(test)]
mod tests;
