//! The types that a pixel can have.

use std::fmt::Debug;

use bytemuck::Pod;

/// A type of sample, as kernels are told it. Mirrors `Kind` in `kernels/common.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    U8,
    U16,
    F32,
}

impl Kind {
    pub fn bytes(self) -> u32 {
        1 << self as u32
    }
}

/// A sample of one channel.
pub trait Sample: Pod + Default + PartialOrd + Debug + Send + Sync + Into<f64> {
    const KIND: Kind;

    /// The form in which a kernel is given one value.
    fn bits(self) -> u32;
}

impl Sample for u8 {
    const KIND: Kind = Kind::U8;

    fn bits(self) -> u32 {
        self.into()
    }
}

impl Sample for u16 {
    const KIND: Kind = Kind::U16;

    fn bits(self) -> u32 {
        self.into()
    }
}

impl Sample for f32 {
    const KIND: Kind = Kind::F32;

    fn bits(self) -> u32 {
        self.to_bits()
    }
}

/// A sample whose arithmetic is exact: `u8` or `u16`.
pub trait Whole: Sample + Ord + Into<u16> + Into<u32> {
    const MAX: Self;

    /// The low bits of `value`.
    fn truncate(value: u32) -> Self;

    #[inline]
    fn widen(self) -> u32 {
        self.into()
    }
}

impl Whole for u8 {
    const MAX: Self = Self::MAX;

    #[inline]
    fn truncate(value: u32) -> Self {
        value as Self
    }
}

impl Whole for u16 {
    const MAX: Self = Self::MAX;

    #[inline]
    fn truncate(value: u32) -> Self {
        value as Self
    }
}
