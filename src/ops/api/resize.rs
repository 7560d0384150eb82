//! Resizing, to whatever size the target has.

use super::pixel::Integer;
use super::plane::{View, ViewMut};
use super::stream::{Stream, Worker};
use crate::Error;
use crate::model::geometry::Orientation;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::cuda::{InterpolateJob, ResizeJob};
use crate::ops::{cpu, reference};

type OnHost = fn(Plane<u8>, PlaneMut<u8>);

impl Stream {
    /// Gives each pixel of `target` the exact mean of the area of `source` under it, rounded half
    /// up. It also enlarges.
    ///
    /// ```
    /// # use tilewatch::ops::{Device, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let source = stream.plane_from(Size::new(3, 1), &[0u16, 300, 900])?;
    /// let mut target = stream.plane(Size::new(2, 1))?;
    /// stream.resize_area(source.view(), target.view_mut())?;
    /// assert_eq!(stream.download(target.view())?.wait()?, [100, 700]);
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn resize_area<T: Integer>(
        &mut self,
        source: View<T>,
        target: ViewMut<T>,
    ) -> Result<(), Error> {
        let upright = Orientation::Upright;
        match &mut self.worker {
            Worker::Reference => {
                reference::resize_area(source.on_host()?.into(), None, upright, target.on_host()?)
            }
            Worker::Cpu(resizer) => {
                resizer.resize(source.on_host()?.into(), None, upright, target.on_host()?)
            }
            Worker::Cuda(queue) => {
                let job = ResizeJob::new(
                    source.on_gpu(queue)?,
                    1,
                    0,
                    None,
                    upright,
                    target.on_gpu(queue)?,
                );
                // SAFETY: reads one region and writes the other.
                unsafe { queue.run(&[job.alone()])? };
            }
        }
        Ok(())
    }

    /// Blends the four pixels of `source` around the centre of each pixel of `target`, with
    /// weights in steps of 1/2048, and rounds half up. Edge pixels repeat.
    pub fn resize_bilinear(&mut self, source: View<u8>, target: ViewMut<u8>) -> Result<(), Error> {
        let on_host = [reference::resize_bilinear, cpu::resize_bilinear];
        self.interpolate(on_host, InterpolateJob::BILINEAR, source, target)
    }

    /// Takes the pixel of `source` under the centre of each pixel of `target`. On a border, that
    /// is the one to the right or below.
    pub fn resize_nearest(&mut self, source: View<u8>, target: ViewMut<u8>) -> Result<(), Error> {
        let on_host = [reference::resize_nearest, cpu::resize_nearest];
        self.interpolate(on_host, InterpolateJob::NEAREST, source, target)
    }

    fn interpolate(
        &mut self,
        [reference, cpu]: [OnHost; 2],
        kernel: &str,
        source: View<u8>,
        target: ViewMut<u8>,
    ) -> Result<(), Error> {
        match &self.worker {
            Worker::Reference => reference(source.on_host()?, target.on_host()?),
            Worker::Cpu(_) => cpu(source.on_host()?, target.on_host()?),
            Worker::Cuda(queue) => {
                let (source, target) = (source.on_gpu(queue)?, target.on_gpu(queue)?);
                // SAFETY: either kernel reads one region and writes the other.
                unsafe { InterpolateJob::launch(queue.stream(), kernel, source, target)? };
            }
        }
        Ok(())
    }
}
