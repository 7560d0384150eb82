//! A decoded frame: its description, the place where it lies, and a guard that keeps it there.

use std::sync::Arc;

use crate::model::geometry::{Orientation, PixelAspect, Size};
use crate::model::measurement::Stamp;
use crate::model::picture::Depth;
use crate::ops::cuda::PinnedBuffer;

pub struct Frame {
    pub stamp: Stamp,
    pub format: Format,
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub colours: Colours,
    pub sample: Sample,
    pub orientation: Orientation,
    pub pixel_aspect: PixelAspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    Grey(Component),
    Yuv {
        components: [Component; 3],
        range: LumaRange,
    },
    /// Red, green and blue, of 8 bits each.
    Rgb([Component; 3]),
}

/// Where the samples of one colour lie. Distances are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// Which plane of the [`Memory`] holds them.
    pub plane: usize,
    /// From the start of that plane to the first sample.
    pub offset: usize,
    /// From row to row.
    pub stride: usize,
    /// From sample to sample.
    pub step: usize,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    Byte,
    /// A value of `bits` bits, `shift` bits up in a 16-bit word.
    Word {
        bits: u32,
        shift: u32,
        big_endian: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LumaRange {
    Limited,
    Full,
}

impl Component {
    /// From the start of its plane to one step past its last sample.
    pub fn end(&self) -> usize {
        self.offset
            + (self.size.height as usize - 1) * self.stride
            + self.size.width as usize * self.step
    }
}

impl Sample {
    pub fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Word { .. } => 2,
        }
    }
}

impl Format {
    /// Upright, with square pixels.
    pub fn new(colours: Colours, sample: Sample) -> Self {
        Self {
            colours,
            sample,
            orientation: Orientation::Upright,
            pixel_aspect: PixelAspect::SQUARE,
        }
    }

    pub fn components(&self) -> &[Component] {
        match &self.colours {
            Colours::Grey(grey) => std::slice::from_ref(grey),
            Colours::Yuv { components, .. } | Colours::Rgb(components) => components,
        }
    }

    /// The size as decoded, before it is turned.
    pub fn size(&self) -> Size {
        self.components()[0].size
    }

    /// Whether a resize can read it as it is: grey or YUV, little-endian, samples one or two apart.
    pub fn is_plain(&self) -> bool {
        let bytes = self.sample.bytes();
        !matches!(self.colours, Colours::Rgb(_))
            && !matches!(self.sample, Sample::Word { big_endian: true, .. })
            && self.components().iter().all(|component| component.step <= 2 * bytes)
    }

    pub fn depth(&self) -> Depth {
        match (self.colours, self.sample) {
            (Colours::Grey(_), Sample::Word { bits: 16, .. }) => Depth::U16,
            _ => Depth::U8,
        }
    }
}

pub enum Memory {
    Host(Box<dyn HostMemory>),
    /// Host memory that the GPU can reach, as one plane. The frame is [plain](Format::is_plain).
    Pinned(Arc<PinnedBuffer>),
    /// The frame is [plain](Format::is_plain).
    Device(DeviceMemory),
}

/// A buffer that stays mapped for as long as this value lives.
pub trait HostMemory: Send + Sync {
    fn plane(&self, index: usize) -> &[u8];
}

impl HostMemory for Vec<u8> {
    fn plane(&self, _index: usize) -> &[u8] {
        self
    }
}

/// Planes that the engine's GPU can read.
pub struct DeviceMemory {
    planes: [u64; 3],
    _guard: Box<dyn Send>,
}

impl DeviceMemory {
    /// # Safety
    ///
    /// `planes` are addresses in the engine's context that cover the frame's components. Their
    /// pixels are complete, and stay there unchanged until `guard` is dropped, on any thread.
    #[allow(unsafe_code, reason = "the promise that lets kernels read another library's memory")]
    pub unsafe fn new(planes: [u64; 3], guard: Box<dyn Send>) -> Self {
        Self { planes, _guard: guard }
    }

    pub fn address(&self, component: Component) -> u64 {
        self.planes[component.plane] + component.offset as u64
    }
}
