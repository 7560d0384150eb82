//! Means, deviations and extremes.

use super::pending::Pending;
use super::pixel::Scalar;
use super::plane::{Masked, View};
use super::stream::{Stream, Worker};
use crate::Error;
use crate::ops::cuda::StatisticsJob;
use crate::ops::moments::Statistics;

impl Stream {
    /// The mean, the deviation and the extremes of the pixels where `mask` is not 0, in one pass.
    /// NaN pixels are left out as masked ones are. `None` if that leaves no pixel.
    ///
    /// Every back end gives the same, except that the mean and the deviation of `f32` pixels may
    /// differ by 1e-10 of their combined size.
    ///
    /// ```
    /// # use tilewatch::ops::{Device, Point, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let size = Size::new(4, 1);
    /// let pixels = stream.plane_from(size, &[2.0, f32::NAN, 6.0, 100.0])?;
    /// let mask = stream.plane_from(size, &[1, 1, 1, 0])?;
    /// let found = stream.statistics(pixels.view(), Some(mask.view()))?.wait()?.unwrap();
    /// assert_eq!((found.mean, found.deviation), (4.0, 2.0));
    /// assert_eq!((found.maximum, found.maximum_at), (6.0, Point { x: 2, y: 0 }));
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn statistics<T: Scalar>(
        &mut self,
        source: View<T>,
        mask: Option<View<u8>>,
    ) -> Result<Pending<Option<Statistics<T>>>, Error> {
        let source = Masked::new(source, mask)?;
        let measure = match &self.worker {
            Worker::Reference => T::by_reference,
            Worker::Cpu(_) => T::by_cpu,
            Worker::Cuda(queue) => {
                let (pixels, mask) = source.on_gpu(queue)?;
                // SAFETY: reads the regions, and writes its output to lent memory of that size.
                let lease =
                    queue.lend(StatisticsJob::output_bytes(pixels.size), |memory| unsafe {
                        queue.run(&[StatisticsJob::new(pixels, mask, memory.address())])
                    })?;
                return Ok(Pending::queued(lease, T::by_kernel));
            }
        };
        source.on_host().map(|(pixels, mask)| Pending::ready(measure(pixels, mask)))
    }
}
