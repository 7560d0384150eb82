//! Planes of pixels in host memory: borrowed with a stride, or owned.

use super::geometry::Size;

/// Borrowed rows of `size.width` samples that start `stride` samples apart.
#[derive(Clone, Copy, Debug)]
pub struct Plane<'a, T> {
    pub data: &'a [T],
    pub size: Size,
    pub stride: usize,
}

impl<'a, T> Plane<'a, T> {
    pub fn row(&self, y: u32) -> &'a [T] {
        &self.data[y as usize * self.stride..][..self.size.width as usize]
    }
}

/// A [`Plane`] that can be written.
#[derive(Debug)]
pub struct PlaneMut<'a, T> {
    pub data: &'a mut [T],
    pub size: Size,
    pub stride: usize,
}

impl<T> PlaneMut<'_, T> {
    pub fn row(&mut self, y: u32) -> &mut [T] {
        &mut self.data[y as usize * self.stride..][..self.size.width as usize]
    }
}

/// An owned plane without padding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image<T> {
    pub data: Vec<T>,
    pub size: Size,
}

impl<T: Copy + Default> Image<T> {
    pub fn new(size: Size) -> Self {
        Self { data: vec![T::default(); size.area()], size }
    }

    pub fn from_fn(size: Size, mut pixel: impl FnMut(u32, u32) -> T) -> Self {
        let positions = (0..size.height).flat_map(|y| (0..size.width).map(move |x| (x, y)));
        Self { data: positions.map(|(x, y)| pixel(x, y)).collect(), size }
    }

    pub fn plane(&self) -> Plane<'_, T> {
        Plane { data: &self.data, size: self.size, stride: self.size.width as usize }
    }

    pub fn plane_mut(&mut self) -> PlaneMut<'_, T> {
        PlaneMut { data: &mut self.data, size: self.size, stride: self.size.width as usize }
    }
}
