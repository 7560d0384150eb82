//! Copies of a camera's picture, for the health checks and for outputs that ask.

use std::convert::Infallible;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use parking_lot::Mutex;

use super::plan::Plan;
use super::pool::Pool;
use crate::model::picture::{Depth, Luma, Picture};
use crate::model::plane::Image;

/// Those with chroma and those without are kept apart. Only one stage takes the lock.
#[derive(Default)]
pub struct Pictures([Mutex<Pool<Picture>>; 2]);

impl Plan {
    /// The planes are at analysis size, without padding.
    pub fn picture(&self, luma: &[u8], chroma: Option<[&[u8]; 2]>) -> Arc<Picture> {
        let blank = || Picture {
            luma: self.blank_luma(),
            chroma: chroma.map(|planes| planes.map(|_| Image::new(self.size()))),
        };
        let fill = |picture: &mut Picture| {
            match &mut picture.luma {
                Luma::U8(image) => image.data.copy_from_slice(luma),
                Luma::U16(image) => cast_slice_mut(&mut image.data).copy_from_slice(luma),
            }
            for (image, plane) in
                picture.chroma.iter_mut().flatten().zip(chroma.into_iter().flatten())
            {
                image.data.copy_from_slice(plane);
            }
        };
        let mut pool = self.pictures.0[usize::from(chroma.is_some())].lock();
        let Ok(picture) = pool.fill(|_| true, || Ok::<_, Infallible>(blank()), fill);
        picture
    }

    pub fn blank_luma(&self) -> Luma {
        match self.shape.depth {
            Depth::U8 => Luma::U8(Image::new(self.size())),
            Depth::U16 => Luma::U16(Image::new(self.size())),
        }
    }
}
