//! Correlation, and the plans that it needs.

use std::fmt;
use std::sync::Once;

use super::expect_size;
use super::pending::Pending;
use super::plane::{View, check_sides};
use super::stream::{Backend, Stream, Worker};
use crate::Error;
use crate::model::geometry::Size;
use crate::model::plane::Image;
use crate::ops::cuda::{CorrelationPlan, has_cufft};
use crate::ops::shift::{Correlation, Shift};
use crate::ops::{cpu, reference};

const MOST_PAIRS: usize = 4096;
/// In the first images of all pairs together. cuFFT counts in 32 bits.
const MOST_PIXELS: usize = 1 << 28;

/// FFT plans and buffers for [`Stream::correlate`]. It belongs to the stream that made it, and
/// only one thread uses it at a time:
///
/// ```compile_fail,E0499
/// # use tilewatch::ops::{Correlation, Device, Size};
/// let [mut first, mut second] = [(); 2].map(|()| Device::auto().stream().unwrap());
/// let mut plan = first.correlator(Size::new(8, 8), 1).unwrap();
/// std::thread::scope(|scope| {
///     scope.spawn(|| first.correlate(&mut plan, Correlation::Phase, &[]));
///     scope.spawn(|| second.correlate(&mut plan, Correlation::Phase, &[]));
/// });
/// ```
pub struct Correlator {
    plan: Plan,
    /// The number of its stream.
    owner: u64,
    size: Size,
    pairs: usize,
}

enum Plan {
    Reference,
    Cpu(Box<cpu::Correlator>),
    Cuda(Box<CorrelationPlan>),
}

impl Correlator {
    /// What runs its correlations. That is the CPU for a CUDA stream where cuFFT is not installed.
    pub fn backend(&self) -> Backend {
        match self.plan {
            Plan::Reference => Backend::Reference,
            Plan::Cpu(_) => Backend::Cpu,
            Plan::Cuda(_) => Backend::Cuda,
        }
    }
}

impl fmt::Debug for Correlator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Correlator");
        fields
            .field("backend", &self.backend())
            .field("size", &self.size)
            .field("pairs", &self.pairs)
            .finish()
    }
}

impl Stream {
    /// Plans to correlate batches of `pairs` pairs of images of `size`. A side is at least 2
    /// pixels, and a batch has at most 4,096 pairs, and 2^28 pixels in its first images.
    pub fn correlator(&mut self, size: Size, pairs: usize) -> Result<Correlator, Error> {
        static SAID: Once = Once::new();
        check_sides("an image to correlate", size, 2)?;
        if !(1..=MOST_PAIRS).contains(&pairs) || pairs * size.area() > MOST_PIXELS {
            return Err(Error::usage(format!(
                "{pairs} pairs of {size} cannot be correlated at once: a batch has 1 to \
                 {MOST_PAIRS} pairs, and {MOST_PIXELS} pixels in its first images at most"
            )));
        }
        let plan = match &self.worker {
            Worker::Reference => Plan::Reference,
            Worker::Cuda(queue) if has_cufft() => {
                Plan::Cuda(Box::new(CorrelationPlan::new(queue, size, pairs)?))
            }
            worker => {
                if matches!(worker, Worker::Cuda(_)) {
                    SAID.call_once(|| {
                        log::warn!("cuFFT is not installed, so correlation runs on the CPU")
                    });
                }
                Plan::Cpu(Box::new(cpu::Correlator::new(size)))
            }
        };
        Ok(Correlator { plan, owner: self.number, size, pairs })
    }

    /// For each pair, how far the content of the first image has moved in the second. `None` if
    /// an image is flat or has a pixel that is not finite. The pairs have the plan's number and size.
    ///
    /// No window is applied, so taper images whose edges do not meet. On images with detail at
    /// all frequencies, strengths differ between back ends by less than 0.001. Without cuFFT, a
    /// CUDA stream waits for the images during the call.
    ///
    /// ```
    /// # use tilewatch::ops::{Correlation, Device, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let size = Size::new(16, 16);
    /// let mut dot_at = |x: usize, y: usize| {
    ///     let mut pixels = [0.0; 16 * 16];
    ///     pixels[y * 16 + x] = 1.0;
    ///     stream.plane_from(size, &pixels)
    /// };
    /// let (before, after) = (dot_at(5, 5)?, dot_at(8, 3)?);
    /// let mut plan = stream.correlator(size, 1)?;
    /// let shifts = stream.correlate(&mut plan, Correlation::Phase, &[[before.view(), after.view()]])?;
    /// let shift = shifts.wait()?[0].unwrap();
    /// assert_eq!((shift.x, shift.y), (3, -2));
    /// assert!(shift.strength > 0.99);
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn correlate(
        &mut self,
        plan: &mut Correlator,
        kind: Correlation,
        pairs: &[[View<f32>; 2]],
    ) -> Result<Pending<Vec<Option<Shift>>>, Error> {
        let (size, planned, given) = (plan.size, plan.pairs, pairs.len());
        if plan.owner != self.number {
            return Err(Error::usage("the plan belongs to another stream"));
        }
        if given != planned {
            return Err(Error::usage(format!("the plan is for {planned} pairs, not {given}")));
        }
        pairs
            .iter()
            .flatten()
            .try_for_each(|image| expect_size("an image to correlate", image.size(), size))?;
        let mut on_cpu = match &mut plan.plan {
            Plan::Reference => None,
            Plan::Cpu(plan) => Some(plan),
            Plan::Cuda(plan) => {
                let queue = plan.queue();
                let regions = pairs
                    .iter()
                    .map(|[first, second]| Ok([first.on_gpu(queue)?, second.on_gpu(queue)?]));
                let regions = regions.collect::<Result<Vec<_>, Error>>()?;
                // SAFETY: reads the regions, whose number and size are the plan's.
                let lease = unsafe { plan.run(kind, &regions)? };
                return Ok(Pending::queued(lease, move |result| {
                    CorrelationPlan::read(kind, size, result)
                }));
            }
        };
        let mut fetch =
            |image: View<f32>| self.download(image)?.wait().map(|data| Image { data, size });
        let shifts = pairs.iter().map(|&[first, second]| {
            let (first, second) = (fetch(first)?, fetch(second)?);
            Ok(match &mut on_cpu {
                Some(plan) => plan.correlate(kind, first.plane(), second.plane()),
                None => reference::correlate(kind, first.plane(), second.plane()),
            })
        });
        shifts.collect::<Result<_, Error>>().map(Pending::ready)
    }
}
