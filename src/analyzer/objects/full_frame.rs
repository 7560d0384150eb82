//! A copy of a frame at the source's resolution, so that the decoder gets its buffer back at once.
#![allow(unsafe_code, reason = "a frame on the GPU is downloaded")]

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::model::error::Error;
use crate::model::picture::{Luma, Picture};
use crate::model::plane::Image;
use crate::ops::crop::Planar;
use crate::ops::cuda::{DeviceBuffer, Gpu, Stream};

/// Upright, with square pixels. Nothing writes it once it has left the engine.
pub struct FullFrame {
    pub format: Planar,
    pub store: FrameStore,
}

pub enum FrameStore {
    Host(Arc<Vec<u8>>),
    Device(Gpu, Arc<DeviceBuffer>),
}

impl FullFrame {
    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.store {
            FrameStore::Host(_) => None,
            FrameStore::Device(gpu, _) => Some(gpu),
        }
    }

    /// Waits for the GPU if that has the pixels.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        match &self.store {
            FrameStore::Host(bytes) => Ok(Cow::Borrowed(bytes)),
            FrameStore::Device(gpu, buffer) => {
                let mut bytes = vec![0; self.format.bytes()];
                let stream = Stream::new(gpu)?;
                // SAFETY: both ends have this size, and dropping the stream waits for the copy.
                unsafe { stream.download(&mut bytes, buffer.address())? };
                stream.synchronize()?;
                Ok(bytes.into())
            }
        }
    }

    pub fn to_picture(&self) -> Result<Picture, Error> {
        let (bytes, size) = (self.bytes()?, self.format.size);
        let chroma = self.format.planes().skip(1).map(|(start, half)| {
            let at = |x: u32, y: u32| start + (y / 2 * half.width + x / 2) as usize;
            Image::from_fn(size, |x, y| bytes[at(x, y)])
        });
        let luma = Luma::U8(Image { data: bytes[..size.area()].to_vec(), size });
        Ok(Picture { luma, chroma: Vec::from_iter(chroma).try_into().ok() })
    }
}

impl fmt::Debug for FullFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.format.fmt(f)
    }
}
