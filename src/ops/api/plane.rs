//! Planes in a device's memory, and views of their regions.

use std::fmt;
use std::sync::Arc;

use bytemuck::try_zeroed_vec;

use super::expect_size;
use super::pixel::Pixel;
use crate::Error;
use crate::model::geometry::{Rect, Size};
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::cuda::Gpu;
use crate::ops::cuda::{Queue, Region, TrackedBuffer};
use crate::ops::scaling::LONGEST_SIDE;

/// Rows start at multiples of this many pixels, which the fast paths need.
const ROW_ALIGNMENT: usize = 64;

/// Pitched rows of pixels in the memory of a [`Device`](crate::ops::Device). Any stream of that
/// device can use it. Dropping it waits for the streams that have.
pub struct DevicePlane<P: Pixel> {
    memory: Memory<P>,
    size: Size,
    /// Pixels from row to row.
    stride: usize,
}

enum Memory<P> {
    Host(Vec<P>),
    Gpu(TrackedBuffer),
}

impl<P: Pixel> DevicePlane<P> {
    /// Zeros, on the GPU if there is a `queue`.
    pub(super) fn new(queue: Option<&Arc<Queue>>, size: Size) -> Result<Self, Error> {
        check_sides("a plane", size, 1)?;
        let stride = (size.width as usize).next_multiple_of(ROW_ALIGNMENT);
        let length = span(size, stride);
        let no_memory = |()| Error::failed(format!("there is no memory for a plane of {size}"));
        let memory = match queue {
            Some(queue) => Memory::Gpu(TrackedBuffer::new(queue, length * size_of::<P>())?),
            None => Memory::Host(try_zeroed_vec(length).map_err(no_memory)?),
        };
        Ok(Self { memory, size, stride })
    }

    /// The width and the height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// All of it, to read.
    pub fn view(&self) -> View<'_, P> {
        View { plane: self, rect: self.whole() }
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, P> {
        ViewMut { rect: self.whole(), plane: self }
    }

    /// A region of interest, to read. It is an error if `rect` is empty or reaches outside.
    pub fn region(&self, rect: Rect) -> Result<View<'_, P>, Error> {
        Ok(View { plane: self, rect: self.inside(rect)? })
    }

    /// A region of interest, to write. It is an error if `rect` is empty or reaches outside.
    pub fn region_mut(&mut self, rect: Rect) -> Result<ViewMut<'_, P>, Error> {
        Ok(ViewMut { rect: self.inside(rect)?, plane: self })
    }

    /// Waits for the work that writes it. Gives its context, its address, its bytes, and those of
    /// a row.
    pub(crate) fn finished_on_gpu(&self) -> Result<(Gpu, u64, usize, usize), Error> {
        let Memory::Gpu(buffer) = &self.memory else {
            return Err(Error::usage("the plane is not on a GPU"));
        };
        Ok((
            buffer.gpu().clone(),
            buffer.finished()?,
            span(self.size, self.stride) * size_of::<P>(),
            self.stride * size_of::<P>(),
        ))
    }

    fn whole(&self) -> Rect {
        Rect::new(0, 0, self.size.width, self.size.height)
    }

    fn inside(&self, rect: Rect) -> Result<Rect, Error> {
        let fits =
            |start: u32, length: u32, side: u32| (1..=side.saturating_sub(start)).contains(&length);
        if fits(rect.x, rect.width, self.size.width) && fits(rect.y, rect.height, self.size.height)
        {
            return Ok(rect);
        }
        let (size, x, y) = (rect.size(), rect.x, rect.y);
        Err(Error::usage(format!(
            "the region of {size} at {x},{y} is empty or leaves its plane of {}",
            self.size
        )))
    }

    fn offset(&self, rect: Rect) -> usize {
        rect.y as usize * self.stride + rect.x as usize
    }

    fn region_at(&self, address: u64, rect: Rect) -> Region {
        let address = address + (self.offset(rect) * size_of::<P>()) as u64;
        Region { pitch: (self.stride * size_of::<P>()) as u32, ..packed::<P>(address, rect.size()) }
    }
}

impl<P: Pixel> fmt::Debug for DevicePlane<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DevicePlane").field("size", &self.size).finish_non_exhaustive()
    }
}

/// A rectangle of a [`DevicePlane`] that an operation reads.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, P: Pixel> {
    plane: &'a DevicePlane<P>,
    rect: Rect,
}

impl<'a, P: Pixel> View<'a, P> {
    /// The width and the height.
    pub fn size(&self) -> Size {
        self.rect.size()
    }

    pub(super) fn on_host(self) -> Result<Plane<'a, P>, Error> {
        let Memory::Host(pixels) = &self.plane.memory else { return Err(foreign()) };
        let data = &pixels[self.plane.offset(self.rect)..];
        Ok(Plane { data, size: self.size(), stride: self.plane.stride })
    }

    /// Each channel counts as a sample of the region.
    pub(super) fn on_gpu(self, queue: &Arc<Queue>) -> Result<Region, Error> {
        match &self.plane.memory {
            Memory::Gpu(buffer) if buffer.gpu() == queue.gpu() => {
                Ok(self.plane.region_at(buffer.read(queue)?, self.rect))
            }
            _ => Err(foreign()),
        }
    }
}

/// A rectangle of a [`DevicePlane`] that an operation writes. The rest of the plane is kept.
#[derive(Debug)]
pub struct ViewMut<'a, P: Pixel> {
    plane: &'a mut DevicePlane<P>,
    rect: Rect,
}

impl<'a, P: Pixel> ViewMut<'a, P> {
    /// The width and the height.
    pub fn size(&self) -> Size {
        self.rect.size()
    }

    pub(super) fn on_host(self) -> Result<PlaneMut<'a, P>, Error> {
        let (offset, size, stride) = (self.plane.offset(self.rect), self.size(), self.plane.stride);
        let Memory::Host(pixels) = &mut self.plane.memory else { return Err(foreign()) };
        Ok(PlaneMut { data: &mut pixels[offset..], size, stride })
    }

    /// Each channel counts as a sample of the region.
    pub(super) fn on_gpu(self, queue: &Arc<Queue>) -> Result<Region, Error> {
        let address = match &mut self.plane.memory {
            Memory::Gpu(buffer) if buffer.gpu() == queue.gpu() => buffer.write(queue)?,
            _ => return Err(foreign()),
        };
        Ok(self.plane.region_at(address, self.rect))
    }
}

/// Pixels with a mask of their size, or none.
#[derive(Clone, Copy)]
pub struct Masked<'a, P: Pixel>(View<'a, P>, Option<View<'a, u8>>);

impl<'a, P: Pixel> Masked<'a, P> {
    pub fn new(pixels: View<'a, P>, mask: Option<View<'a, u8>>) -> Result<Self, Error> {
        mask.map_or(Ok(()), |mask| expect_size("the mask", mask.size(), pixels.size()))?;
        Ok(Self(pixels, mask))
    }

    pub fn on_host(self) -> Result<(Plane<'a, P>, Option<Plane<'a, u8>>), Error> {
        Ok((self.0.on_host()?, self.1.map(View::on_host).transpose()?))
    }

    pub fn on_gpu(self, queue: &Arc<Queue>) -> Result<(Region, Option<Region>), Error> {
        Ok((self.0.on_gpu(queue)?, self.1.map(|mask| mask.on_gpu(queue)).transpose()?))
    }
}

/// Rows of `P` without padding.
pub fn packed<P: Pixel>(address: u64, size: Size) -> Region {
    let channels = size_of::<P>() as u32 / P::CHANNEL.bytes();
    Region::packed(address, Size::new(size.width * channels, size.height), P::CHANNEL)
}

/// From the first pixel of a plane to its last.
pub fn span(size: Size, stride: usize) -> usize {
    stride.saturating_mul(size.height as usize - 1).saturating_add(size.width as usize)
}

pub fn check_sides(what: &str, size: Size, shortest: u32) -> Result<(), Error> {
    if [size.width, size.height].iter().all(|side| (shortest..=LONGEST_SIDE).contains(side)) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "{what} cannot be {size}: its sides are {shortest} to {LONGEST_SIDE} pixels"
    )))
}

fn foreign() -> Error {
    Error::usage("a plane belongs to another device than the stream does")
}
