//! The first stage: frames in pinned memory go to the GPU.

use super::Route;
use super::buffers::Buffers;
use super::stream::StageStream;
use crate::analyzer::engine::slot::{self, Slot};
use crate::analyzer::engine::stages::Stage;
use crate::analyzer::engine::staging::Pixels;
use crate::analyzer::frame::{Component, Memory};
use crate::model::error::Error;
use crate::ops::cuda::Gpu;

pub struct Upload {
    stream: StageStream,
    route: Route,
}

impl Upload {
    pub fn new(gpu: &Gpu, route: Route) -> Result<Self, Error> {
        Ok(Self { stream: StageStream::new(gpu)?, route })
    }
}

impl Stage<Buffers> for Upload {
    fn work(&mut self, Slot { buffers, messages }: &mut Slot<Buffers>) -> Result<(), Error> {
        loop {
            buffers.frames.clear();
            buffers.sources.clear();
            for (_, work) in slot::frames(messages) {
                buffers.sources.push(match (&work.pixels.memory, self.route) {
                    (Memory::Pinned(pinned), Route::Mapped) => pinned.address(),
                    _ => needed(&work.pixels).map_or(0, |bytes| buffers.frames.take(bytes.len())),
                });
            }
            if !buffers.frames.grow(self.stream.gpu())? {
                break;
            }
        }
        let Some(span) = buffers.uploading() else { return Ok(()) };
        self.stream.queue(None, span, |stream| {
            for ((_, work), &to) in slot::frames(messages).zip(&buffers.sources) {
                if let Some(bytes) = needed(&work.pixels) {
                    // SAFETY: `to` has room for them, and the slot holds both ends.
                    unsafe { stream.upload(to, bytes)? };
                }
            }
            Ok(())
        })
    }
}

/// The bytes of a frame in pinned memory, as far as the last plane that is read.
fn needed(pixels: &Pixels) -> Option<&[u8]> {
    let Memory::Pinned(pinned) = &pixels.memory else { return None };
    let end = pixels.components().iter().map(Component::end).max()?;
    Some(pinned.bytes().get(..end).unwrap_or(pinned.bytes()))
}
