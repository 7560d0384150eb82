//! Correlates batches of pairs: cuFFT, `kernels/correlate.cu`, cuFFT again, and a search for peaks.

use std::sync::Arc;

use bytemuck::bytes_of;
use bytemuck::{Pod, Zeroable};

use super::fft::FftPlan;
use super::{DeviceBuffer, Lease, Queue, Region, StatisticsJob};
use crate::Error;
use crate::model::geometry::Size;
use crate::ops::pixel::Kind;
use crate::ops::shift::{Correlation, Shift, usable_deviation};

const THREADS: u32 = 128;
const BIN_BYTES: usize = 2 * size_of::<f32>();

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct SpectraJob {
    first: u64,
    second: u64,
    bins: u32,
    scale: f32,
    phase_only: u32,
    unused: u32,
}

pub struct CorrelationPlan {
    /// First, because dropping a plan waits for the work that uses the buffers.
    forward: FftPlan,
    inverse: FftPlan,
    queue: Arc<Queue>,
    size: Size,
    pairs: usize,
    /// The first images of all pairs, then the second ones, then the correlation surfaces.
    images: DeviceBuffer,
    spectra: DeviceBuffer,
    /// The statistics of each image.
    measured: DeviceBuffer,
}

impl CorrelationPlan {
    pub fn new(queue: &Arc<Queue>, size: Size, pairs: usize) -> Result<Self, Error> {
        let gpu = queue.gpu();
        Ok(Self {
            images: DeviceBuffer::new(gpu, 3 * pairs * size.area() * size_of::<f32>())?,
            spectra: DeviceBuffer::new(gpu, 2 * pairs * bins(size) * BIN_BYTES)?,
            measured: DeviceBuffer::new(gpu, 3 * pairs * StatisticsJob::output_bytes(size))?,
            forward: FftPlan::new(queue, size, 2 * pairs, true)?,
            inverse: FftPlan::new(queue, size, pairs, false)?,
            queue: queue.clone(),
            size,
            pairs,
        })
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn image(&self, index: usize) -> Region {
        let offset = index * self.size.area() * size_of::<f32>();
        Region::packed(self.images.address() + offset as u64, self.size, Kind::F32)
    }

    /// The result is for [`Self::read`].
    ///
    /// # Safety
    ///
    /// [The promise](super) for `pairs`, whose number and size are the plan's.
    pub unsafe fn run(&mut self, kind: Correlation, pairs: &[[Region; 2]]) -> Result<Lease, Error> {
        let (stream, bins, spectra) =
            (self.queue.stream(), bins(self.size), self.spectra.address());
        let job = SpectraJob {
            first: spectra,
            second: spectra + (self.pairs * bins * BIN_BYTES) as u64,
            bins: bins as u32,
            scale: 1.0 / self.size.area() as f32,
            phase_only: (kind == Correlation::Phase).into(),
            unused: 0,
        };
        let blocks = [job.bins.div_ceil(THREADS), self.pairs as u32];
        let (measured, each) = (self.measured.address(), StatisticsJob::output_bytes(self.size));
        let measure =
            |index| StatisticsJob::new(self.image(index), None, measured + (index * each) as u64);
        let measures: Vec<_> = (0..3 * self.pairs).map(measure).collect();
        let (inputs, surfaces) = (self.image(0).address, self.image(2 * self.pairs).address);
        // SAFETY: the caller's promise. All other memory is the plan's, and only its queue uses it.
        unsafe {
            for (index, &[first, second]) in pairs.iter().enumerate() {
                stream.copy(self.image(index), first)?;
                stream.copy(self.image(self.pairs + index), second)?;
            }
            self.forward.run(inputs, spectra)?;
            stream.launch("multiply_spectra", blocks, THREADS, [bytes_of(&job)])?;
            self.inverse.run(spectra, surfaces)?;
            self.queue.run(&measures)?;
            let bytes = self.measured.size();
            self.queue
                .lend(bytes, |memory| stream.download(&mut memory.bytes_mut()[..bytes], measured))
        }
    }

    pub fn read(kind: Correlation, size: Size, result: &[u8]) -> Vec<Option<Shift>> {
        let images = result.chunks(StatisticsJob::output_bytes(size));
        let images: Vec<_> = images.map(StatisticsJob::real_moments).collect();
        let pairs = images.len() / 3;
        let shift = |pair: usize| {
            let deviation = |image: usize| usable_deviation(images[image], size);
            let deviations = deviation(pair)? * deviation(pairs + pair)?;
            let peak = images[2 * pairs + pair].summary().filter(|it| it.maximum.is_finite())?;
            Some(Shift::at(peak.maximum_at, size, kind.strength(peak.maximum, size, deviations)))
        };
        (0..pairs).map(shift).collect()
    }
}

/// In the spectrum of one image, without those that mirror others.
fn bins(size: Size) -> usize {
    (size.width as usize / 2 + 1) * size.height as usize
}
