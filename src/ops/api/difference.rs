//! The absolute difference.

use bytemuck::{cast_slice, cast_slice_mut};

use super::expect_size;
use super::pixel::Subtract;
use super::plane::{View, ViewMut};
use super::stream::{Stream, Worker};
use crate::Error;
use crate::model::geometry::Size;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::cuda::DifferenceJob;
use crate::ops::{cpu, reference};

impl Stream {
    /// Writes the distance between `first` and `second`, channel by channel. All three have one size.
    ///
    /// ```
    /// # use tilewatch::ops::{Device, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let size = Size::new(1, 1);
    /// let first = stream.plane_from(size, &[[10u8, 20, 255]])?;
    /// let second = stream.plane_from(size, &[[30, 20, 0]])?;
    /// let mut target = stream.plane(size)?;
    /// stream.absolute_difference(first.view(), second.view(), target.view_mut())?;
    /// assert_eq!(stream.download(target.view())?.wait()?, [[20, 0, 255]]);
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn absolute_difference<P: Subtract>(
        &mut self,
        first: View<P>,
        second: View<P>,
        target: ViewMut<P>,
    ) -> Result<(), Error> {
        expect_size("the second plane", second.size(), first.size())?;
        expect_size("the target", target.size(), first.size())?;
        let subtract = match &self.worker {
            Worker::Reference => reference::absolute_difference::<P::Channel>,
            Worker::Cpu(_) => cpu::absolute_difference::<P::Channel>,
            Worker::Cuda(queue) => {
                let regions = [first.on_gpu(queue)?, second.on_gpu(queue)?, target.on_gpu(queue)?];
                // SAFETY: reads two regions and writes the third, all of one size.
                return unsafe { DifferenceJob::launch(queue.stream(), regions) };
            }
        };
        let channels = size_of::<P>() / size_of::<P::Channel>();
        let size = Size::new(first.size().width * channels as u32, first.size().height);
        let [first, second] = [first.on_host()?, second.on_host()?].map(|plane| Plane {
            data: cast_slice(plane.data),
            size,
            stride: plane.stride * channels,
        });
        let PlaneMut { data, stride, .. } = target.on_host()?;
        subtract(
            first,
            second,
            PlaneMut { data: cast_slice_mut(data), size, stride: stride * channels },
        );
        Ok(())
    }
}
