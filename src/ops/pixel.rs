//! The types that a pixel can have.

use std::fmt::Debug;

use bytemuck::Pod;

/// A sample of one channel.
pub trait Sample: Pod + Default + PartialOrd + Debug + Send + Sync + Into<f64> {}

impl Sample for u8 {}
impl Sample for u16 {}
impl Sample for f32 {}

/// A sample whose arithmetic is exact: `u8` or `u16`.
pub trait Whole: Sample + Ord + Into<u16> + Into<u32> {
    const MAX: Self;

    /// The low bits of `value`.
    fn truncate(value: u32) -> Self;

    fn widen(self) -> u32 {
        self.into()
    }
}

impl Whole for u8 {
    const MAX: Self = Self::MAX;

    fn truncate(value: u32) -> Self {
        value as Self
    }
}

impl Whole for u16 {
    const MAX: Self = Self::MAX;

    fn truncate(value: u32) -> Self {
        value as Self
    }
}
