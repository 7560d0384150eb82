//! Copies of a camera's picture, for the health checks and for outputs that ask.

use std::convert::Infallible;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::plan::Plan;
use super::pool::Pool;
use crate::model::picture::{Depth, Luma, Picture};
use crate::model::plane::Image;

/// The pictures of one plan. Those with chroma and those without are kept apart.
#[derive(Default)]
pub struct Pictures([Pool<Picture>; 2]);

impl Pictures {
    /// The planes are at analysis size, without padding.
    pub fn copy(&mut self, plan: &Plan, luma: &[u8], chroma: Option<[&[u8]; 2]>) -> Arc<Picture> {
        let blank = || Picture {
            luma: blank_luma(plan),
            chroma: chroma.map(|planes| planes.map(|_| Image::new(plan.size()))),
        };
        let fill = |picture: &mut Picture| {
            match &mut picture.luma {
                Luma::Levels(image) => image.data.copy_from_slice(luma),
                Luma::Counts(image) => cast_slice_mut(&mut image.data).copy_from_slice(luma),
            }
            for (image, plane) in
                picture.chroma.iter_mut().flatten().zip(chroma.into_iter().flatten())
            {
                image.data.copy_from_slice(plane);
            }
        };
        let pool = &mut self.0[usize::from(chroma.is_some())];
        let Ok(picture) = pool.fill(|_| true, || Ok::<_, Infallible>(blank()), fill);
        picture
    }
}

pub fn blank_luma(plan: &Plan) -> Luma {
    match plan.shape.depth {
        Depth::Levels => Luma::Levels(Image::new(plan.size())),
        Depth::Counts => Luma::Counts(Image::new(plan.size())),
    }
}
