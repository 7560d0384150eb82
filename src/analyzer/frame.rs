//! A decoded frame: its description, the place where it lies, and a guard that keeps it there.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::model::error::Error;
use crate::model::geometry::{MAX_PIXELS, MAX_SIDE, Orientation, PixelAspect, Size};
use crate::model::measurement::Stamp;
use crate::model::picture::{Depth, Luma, Picture};
use crate::model::time::MediaTime;
use crate::ops::cuda::{Gpu, PinnedBuffer};
use crate::ops::{DevicePlane, Pixel};

/// A picture with its time. Its samples are known to lie within its memory.
pub struct Frame {
    pub(super) stamp: Stamp,
    pub(super) format: Format,
    pub(super) memory: Memory,
}

impl Frame {
    /// The frame `number` of a recording, at `pts` after its first. `memory` is a `Vec<u8>`, any
    /// other [`HostMemory`], or [`DeviceMemory`]. If `pts` goes back,
    /// [end the run](super::FrameSender::end_run) first.
    ///
    /// # Errors
    ///
    /// If the format is impossible or too large, or reaches past the end of the memory.
    pub fn new(
        number: u64,
        pts: Duration,
        format: Format,
        memory: impl Into<Memory>,
    ) -> Result<Self, Error> {
        Self::stamped(Stamp::recorded(number, MediaTime(pts)), format, memory.into())
    }

    /// Marks it as a live camera's, taken at `time`. Its records then carry that time, and its
    /// events get ids that no other run repeats.
    pub fn live(self, time: SystemTime) -> Self {
        Self { stamp: Stamp { live: true, time: Some(time), ..self.stamp }, ..self }
    }

    pub(crate) fn stamped(stamp: Stamp, format: Format, memory: Memory) -> Result<Self, Error> {
        let fault = format.fault().or_else(|| memory.fault(&format));
        fault.map_or(Ok(Self { stamp, format, memory }), |cause| {
            Err(Error::usage(format!("a frame of {} cannot be read: {cause}", format.size())))
        })
    }
}

/// How a frame's samples are laid out in its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub(crate) colours: Colours,
    pub(crate) sample: Sample,
    pub(crate) orientation: Orientation,
    pub(crate) pixel_aspect: PixelAspect,
}

/// Which colours a frame has, and where each lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    /// Levels from black to white, or raw counts if they have 16 bits.
    Grey(Component),
    /// Luma and chroma, planar or interleaved.
    Yuv {
        /// Y, Cb and Cr.
        components: [Component; 3],
        /// Which levels are black and white.
        range: LumaRange,
    },
    /// Red, green and blue, of 8 bits each.
    Rgb([Component; 3]),
}

/// Where the samples of one colour lie. Distances are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// Which plane of the memory holds them.
    pub plane: usize,
    /// From the start of that plane to the first sample.
    pub offset: usize,
    /// From row to row.
    pub stride: usize,
    /// From sample to sample.
    pub step: usize,
    /// How many samples there are.
    pub size: Size,
}

/// The type of one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    /// 8 bits.
    Byte,
    /// A value of `bits` bits, `shift` bits up in a 16-bit word.
    Word {
        /// From 9 to 16.
        bits: u32,
        /// 6 for P010.
        shift: u32,
        /// The order of the two bytes.
        big_endian: bool,
    },
}

/// The levels of black and white.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LumaRange {
    /// 16 to 235, as most video has.
    Limited,
    /// 0 to 255.
    Full,
}

impl Component {
    fn row_bytes(&self, sample_bytes: usize) -> usize {
        (self.size.width as usize - 1) * self.step + sample_bytes
    }

    /// From the start of its plane to one step past its last sample.
    pub(crate) fn end(&self) -> usize {
        self.offset
            + (self.size.height as usize - 1) * self.stride
            + self.size.width as usize * self.step
    }
}

impl Sample {
    pub(crate) fn bytes(self) -> usize {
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

    /// Grey of one plane, whose rows are `stride` bytes apart.
    pub fn grey(size: Size, stride: usize, sample: Sample) -> Self {
        Self::new(
            Colours::Grey(Component { plane: 0, offset: 0, stride, step: sample.bytes(), size }),
            sample,
        )
    }

    /// The format and the bytes of a frame that the analysis turns back into this very picture.
    pub(crate) fn of_picture(picture: &Picture) -> (Self, Vec<u8>) {
        let (size, width) = (picture.size(), picture.size().width as usize);
        match (&picture.luma, &picture.chroma) {
            (Luma::U16(counts), _) => {
                let sample = Sample::Word { bits: 16, shift: 0, big_endian: false };
                (Self::grey(size, 2 * width, sample), bytemuck::pod_collect_to_vec(&counts.data))
            }
            (Luma::U8(luma), None) => (Self::grey(size, width, Sample::Byte), luma.data.clone()),
            (Luma::U8(luma), Some([cb, cr])) => {
                let plane = |index: usize| Component {
                    plane: 0,
                    offset: index * size.area(),
                    stride: width,
                    step: 1,
                    size,
                };
                let colours =
                    Colours::Yuv { components: [0, 1, 2].map(plane), range: LumaRange::Full };
                (Self::new(colours, Sample::Byte), [&luma.data[..], &cb.data, &cr.data].concat())
            }
        }
    }

    fn fault(&self) -> Option<&'static str> {
        let (whole, bytes) = (self.size(), self.sample.bytes());
        let is_rgb = matches!(self.colours, Colours::Rgb(_));
        let is_sample = match self.sample {
            Sample::Byte => true,
            Sample::Word { bits, shift, .. } => {
                !is_rgb && (9..=16).contains(&bits) && shift <= 16 - bits
            }
        };
        let fits = |it: &Component| {
            (1..=whole.width).contains(&it.size.width)
                && (1..=whole.height).contains(&it.size.height)
                && (!is_rgb || (it.size, it.step) == (whole, self.components()[0].step))
        };
        // The kernels count a row's bytes in 32 bits.
        let is_laid_out = |it: &Component| {
            it.plane < 3
                && it.offset <= u32::MAX as usize
                && (bytes..=16).contains(&it.step)
                && (it.row_bytes(bytes)..=i32::MAX as usize).contains(&it.stride)
        };
        if whole.width.max(whole.height) > MAX_SIDE || whole.area() > MAX_PIXELS {
            Some("it is past the limit on size")
        } else if !is_sample {
            Some("no sample has these bits")
        } else if !self.components().iter().all(fits) {
            Some("a component is empty, or has a size that does not suit the first")
        } else {
            (!self.components().iter().all(is_laid_out))
                .then_some("a step or a stride is impossible")
        }
    }

    pub(crate) fn components(&self) -> &[Component] {
        match &self.colours {
            Colours::Grey(grey) => std::slice::from_ref(grey),
            Colours::Yuv { components, .. } | Colours::Rgb(components) => components,
        }
    }

    /// The size as decoded, before it is turned.
    pub(crate) fn size(&self) -> Size {
        self.components()[0].size
    }

    /// Whether a resize can read it as it is: grey or YUV, little-endian, samples one or two apart.
    pub(crate) fn is_plain(&self) -> bool {
        let bytes = self.sample.bytes();
        !matches!(self.colours, Colours::Rgb(_))
            && !matches!(self.sample, Sample::Word { big_endian: true, .. })
            && self.components().iter().all(|component| component.step <= 2 * bytes)
    }

    pub(crate) fn depth(&self) -> Depth {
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
    /// The bytes of a plane. They must be the same at each call.
    fn plane(&self, index: usize) -> &[u8];
}

impl HostMemory for Vec<u8> {
    fn plane(&self, _index: usize) -> &[u8] {
        self
    }
}

impl<T: HostMemory + 'static> From<T> for Memory {
    fn from(memory: T) -> Self {
        Self::Host(Box::new(memory))
    }
}

impl From<DeviceMemory> for Memory {
    fn from(memory: DeviceMemory) -> Self {
        Self::Device(memory)
    }
}

impl Memory {
    fn fault(&self, format: &Format) -> Option<&'static str> {
        let bytes = format.sample.bytes();
        format.components().iter().find_map(|it| {
            let (start, length) = match self {
                Self::Host(host) => (None, host.plane(it.plane).len()),
                Self::Pinned(pinned) => (Some(0), pinned.bytes().len()),
                Self::Device(device) => {
                    (Some(device.planes[it.plane].0), device.planes[it.plane].1)
                }
            };
            // Host frames are copied as needed. The kernels read the others as they lie.
            let is_aligned =
                |start| (start as usize | it.offset | it.stride | it.step).is_multiple_of(bytes);
            if it.offset + (it.size.height as usize - 1) * it.stride + it.row_bytes(bytes) > length
            {
                Some("its samples reach past the end of its memory")
            } else {
                let is_readable = start.is_none_or(|start| format.is_plain() && is_aligned(start));
                (!is_readable)
                    .then_some("on a GPU it must be grey or YUV, aligned and little-endian")
            }
        })
    }
}

/// Up to three planes in the primary context of the first CUDA device. An analyzer that runs on
/// the CPU, or in another context, fails on such a frame.
pub struct DeviceMemory {
    planes: [(u64, usize); 3],
    /// The context that owns the planes. `None` where the caller has vouched for it.
    pub(super) context: Option<Gpu>,
    _guard: Box<dyn Send>,
}

impl DeviceMemory {
    /// Takes a plane of [`ops`](crate::ops) as plane 0, once the work that writes it is done. Also
    /// gives the bytes from one of its rows to the next.
    ///
    /// # Errors
    ///
    /// If the plane is not on a GPU, or the GPU has failed.
    pub fn from_plane<P: Pixel>(plane: Arc<DevicePlane<P>>) -> Result<(Self, usize), Error> {
        let (gpu, address, bytes, stride) = plane.finished_on_gpu()?;
        let planes = [(address, bytes), (0, 0), (0, 0)];
        Ok((Self { planes, context: Some(gpu), _guard: Box::new(plane) }, stride))
    }

    /// Takes another library's memory, as the address and the length in bytes of each plane.
    ///
    /// # Safety
    ///
    /// The planes lie in the device's primary context. Their pixels are complete, and stay there
    /// unchanged until `guard` is dropped, on any thread.
    #[allow(unsafe_code, reason = "the promise that lets kernels read another library's memory")]
    pub unsafe fn new(planes: [(u64, usize); 3], guard: Box<dyn Send>) -> Self {
        Self { planes, context: None, _guard: guard }
    }

    pub(super) fn address(&self, component: Component) -> u64 {
        self.planes[component.plane].0 + component.offset as u64
    }
}

impl Format {
    /// The planes at these addresses, each as long as this format needs it to be.
    pub(crate) fn planes_at(&self, addresses: [u64; 3]) -> [(u64, usize); 3] {
        std::array::from_fn(|plane| {
            let components = self.components().iter().filter(|it| it.plane == plane);
            (addresses[plane], components.map(Component::end).max().unwrap_or(0))
        })
    }
}
