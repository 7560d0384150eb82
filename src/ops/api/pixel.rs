//! The types of pixel that each operation takes. Their supertraits cannot be named from outside.

use bytemuck::Pod;

use crate::model::plane::Plane;
use crate::ops::cuda::StatisticsJob;
use crate::ops::moments::Statistics;
use crate::ops::pixel::{Kind, Sample, Whole};
use crate::ops::{cpu, reference};

/// What a plane can hold: `u8`, `[u8; 3]`, `u16`, `f32`, and `u32` for counts.
pub trait Pixel: Stored {}

/// What can be counted and measured: `u8`, `u16` and `f32`.
pub trait Scalar: Pixel + Measured {}

/// What can be resized by area: `u8` and `u16`.
pub trait Integer: Scalar + Whole {}

/// What has an absolute difference: `u8`, `[u8; 3]` and `u16`.
pub trait Subtract: Pixel + Channels {}

impl Pixel for u8 {}
impl Pixel for [u8; 3] {}
impl Pixel for u16 {}
impl Pixel for u32 {}
impl Pixel for f32 {}
impl Scalar for u8 {}
impl Scalar for u16 {}
impl Scalar for f32 {}
impl Integer for u8 {}
impl Integer for u16 {}
impl Subtract for u8 {}
impl Subtract for [u8; 3] {}
impl Subtract for u16 {}

pub trait Stored: Pod + Send + Sync {
    /// A kind of sample as long as one channel.
    const CHANNEL: Kind = match align_of::<Self>() {
        1 => Kind::U8,
        2 => Kind::U16,
        _ => Kind::F32,
    };
}

impl Stored for u8 {}
impl Stored for [u8; 3] {}
impl Stored for u16 {}
impl Stored for u32 {}
impl Stored for f32 {}

pub trait Channels {
    type Channel: Whole;
}

impl Channels for u8 {
    type Channel = u8;
}

impl Channels for [u8; 3] {
    type Channel = u8;
}

impl Channels for u16 {
    type Channel = u16;
}

/// The statistics of one type, by each back end.
pub trait Measured: Sample {
    fn by_reference(plane: Plane<Self>, mask: Option<Plane<u8>>) -> Option<Statistics<Self>>;
    fn by_cpu(plane: Plane<Self>, mask: Option<Plane<u8>>) -> Option<Statistics<Self>>;
    fn by_kernel(output: &[u8]) -> Option<Statistics<Self>>;
}

impl<T: Whole> Measured for T {
    fn by_reference(plane: Plane<T>, mask: Option<Plane<u8>>) -> Option<Statistics<T>> {
        reference::moments(plane, mask).summary()
    }

    fn by_cpu(plane: Plane<T>, mask: Option<Plane<u8>>) -> Option<Statistics<T>> {
        cpu::moments(plane, mask).summary()
    }

    fn by_kernel(output: &[u8]) -> Option<Statistics<T>> {
        StatisticsJob::moments(output).summary()
    }
}

impl Measured for f32 {
    fn by_reference(plane: Plane<f32>, mask: Option<Plane<u8>>) -> Option<Statistics<f32>> {
        reference::real_moments(plane, mask).summary()
    }

    fn by_cpu(plane: Plane<f32>, mask: Option<Plane<u8>>) -> Option<Statistics<f32>> {
        cpu::real_moments(plane, mask).summary()
    }

    fn by_kernel(output: &[u8]) -> Option<Statistics<f32>> {
        StatisticsJob::real_moments(output).summary()
    }
}
