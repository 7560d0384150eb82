//! Gets a frame ready for the stages, on its camera's own thread.

use std::convert::Infallible;
use std::sync::Arc;

use super::pool::Pool;
use super::unpack::{unpack, unpacked};
use crate::analyzer::frame::{
    Colours, Component, Format, Frame, HostMemory, LumaRange, Memory, Sample,
};
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::picture::Depth;
use crate::ops::cuda::{Caching, Gpu, PinnedBuffer};
use crate::ops::scaling::Levels;

/// A frame that the back end's resize can read as it lies.
pub struct Pixels {
    pub format: Format,
    /// Luma alone, or Cb and Cr too.
    pub planes: usize,
    pub memory: Memory,
}

impl Pixels {
    pub fn components(&self) -> &[Component] {
        &self.format.components()[..self.planes]
    }

    /// The rows of a chroma plane that its resize to `coarse` reads.
    pub fn thinned(&self, plane: usize, coarse: Size) -> Component {
        thinned(self.components()[plane], &self.format, coarse)
    }

    pub fn shift(&self) -> u32 {
        match self.format.sample {
            Sample::Byte => 0,
            Sample::Word { shift, .. } => shift,
        }
    }

    /// The samples of a plane that stand for 0 and 255, unless it is taken as it is.
    pub fn levels(&self, plane: usize) -> Option<Levels> {
        let bits = match self.format.sample {
            Sample::Byte => 8,
            Sample::Word { bits, .. } => bits,
        };
        match self.format.colours {
            Colours::Yuv { range: LumaRange::Limited, .. } => {
                let white = if plane == 0 { 235 } else { 240 };
                Some(Levels { black: 16 << (bits - 8), white: white << (bits - 8) })
            }
            _ if bits == 8 || self.format.depth() == Depth::U16 => None,
            _ => Some(Levels { black: 0, white: u16::MAX >> (16 - bits) }),
        }
    }
}

/// How much of a frame's chroma is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Chroma {
    Unused,
    /// Only for planes of this size.
    Coarse(Size),
    Whole,
}

/// One or two rows for each of `coarse` are enough, and moving pixels is the cost. Thinning the
/// result again changes nothing.
fn thinned(component: Component, format: &Format, coarse: Size) -> Component {
    let Component { offset, stride, size, .. } = component;
    let every = (size.height / format.orientation.turn(coarse).height).max(1);
    Component {
        offset: offset + every as usize / 2 * stride,
        stride: stride * every as usize,
        size: Size::new(size.width, size.height / every),
        ..component
    }
}

/// Where a camera's host frames are copied to, if they must be.
pub enum Stager {
    /// Words, so that samples of either width are aligned.
    Cpu(Pool<Vec<u16>>),
    Cuda(Gpu, Pool<PinnedBuffer>),
}

impl Stager {
    pub fn stage(&mut self, frame: Frame, chroma: Chroma) -> Result<Pixels, Error> {
        let Frame { mut format, memory, .. } = frame;
        let planes = if chroma == Chroma::Unused { 1 } else { format.components().len() };
        if let (Chroma::Coarse(size), Colours::Yuv { components: [luma, cb, cr], range }) =
            (chroma, format.colours)
        {
            let [cb, cr] = [cb, cr].map(|component| thinned(component, &format, size));
            format.colours = Colours::Yuv { components: [luma, cb, cr], range };
        }
        let host = match (&memory, &self) {
            (Memory::Host(host), Self::Cpu(_)) if !is_readable(&format, &**host) => host,
            (Memory::Host(host), Self::Cuda(..)) => host,
            (Memory::Device(_), Self::Cpu(_)) => {
                return Err(Error::usage("a frame in CUDA memory needs the CUDA back end"));
            }
            (Memory::Device(device), Self::Cuda(gpu, _))
                if device.context.as_ref().is_some_and(|owner| owner != gpu) =>
            {
                return Err(Error::usage("the frame lies in another CUDA context"));
            }
            _ => return Ok(Pixels { format, planes, memory }),
        };
        let copied = unpacked(&format);
        let targets = &copied.components()[..planes];
        let bytes = targets[planes - 1].end();
        let fits = |length: usize| (bytes..=4 * bytes).contains(&length);
        let fill = |copy: &mut [u8]| unpack(&format, &**host, targets, copy);
        let memory = match self {
            Self::Cpu(pool) => {
                let Ok(copy) = pool.fill(
                    |words| fits(2 * words.len()),
                    || Ok::<_, Infallible>(vec![0; bytes.div_ceil(2)]),
                    |words| fill(bytemuck::cast_slice_mut(words)),
                );
                Memory::Host(Box::new(copy))
            }
            Self::Cuda(gpu, pool) => Memory::Pinned(pool.fill(
                |pinned| fits(pinned.bytes().len()),
                || PinnedBuffer::new(gpu, bytes, Caching::WriteCombined),
                |pinned| fill(pinned.bytes_mut()),
            )?),
        };
        Ok(Pixels { format: copied, planes, memory })
    }
}

/// Whether the CPU's resize can read a frame where the decoder left it.
fn is_readable(format: &Format, memory: &dyn HostMemory) -> bool {
    let is_aligned = |component: &Component| {
        let start = memory.plane(component.plane).as_ptr().addr() + component.offset;
        (start | component.stride | component.step).is_multiple_of(format.sample.bytes())
    };
    format.is_plain() && format.components().iter().all(is_aligned)
}

impl HostMemory for Arc<Vec<u16>> {
    fn plane(&self, _index: usize) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}
