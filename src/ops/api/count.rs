//! Counts of the pixels in a range.

use std::ops::RangeInclusive;

use bytemuck::cast_slice;

use super::expect_size;
use super::pending::Pending;
use super::pixel::Scalar;
use super::plane::{Masked, View, ViewMut};
use super::stream::{Stream, Worker};
use crate::Error;
use crate::model::geometry::{Grid, Size};
use crate::ops::cuda::CountJob;
use crate::ops::scaling::LONGEST_SIDE;
use crate::ops::{cpu, reference};

impl Stream {
    /// How many pixels lie in `range`, where `mask` is not 0. Both bounds count, and NaN never
    /// does. It is an error if the range is upside down or a bound is NaN.
    pub fn count<T: Scalar>(
        &mut self,
        source: View<T>,
        mask: Option<View<u8>>,
        range: RangeInclusive<T>,
    ) -> Result<Pending<u32>, Error> {
        check(&range, LONGEST_SIDE)?;
        let source = Masked::new(source, mask)?;
        let Some(queue) = self.queue() else {
            let mut count = [0];
            self.count_on_host(source, range, LONGEST_SIDE, &mut count)?;
            return Ok(Pending::ready(count[0]));
        };
        let (pixels, mask) = source.on_gpu(queue)?;
        let shares = CountJob::shares(pixels);
        let lease = queue.lend(shares as usize * size_of::<u32>(), |memory| {
            let job = CountJob::new(pixels, mask, range, LONGEST_SIDE, memory.address());
            // SAFETY: reads the regions, and writes a count for each share to lent memory.
            unsafe { job.launch_whole(queue.stream(), shares) }
        })?;
        Ok(Pending::queued(lease, |shares| cast_slice::<_, u32>(shares).iter().sum()))
    }

    /// [`Self::count`] for each square of `tile` pixels a side. Those on the right and bottom
    /// edges are clamped, so `counts` has the source's size divided by `tile` and rounded up.
    ///
    /// ```
    /// # use tilewatch::ops::{Device, Size};
    /// # let mut stream = Device::auto().stream()?;
    /// let frame = stream.plane_from(Size::new(40, 16), &[200u8; 40 * 16])?;
    /// let mut counts = stream.plane(Size::new(3, 1))?;
    /// stream.count_tiles(frame.view(), None, 1..=255, 16, counts.view_mut())?;
    /// assert_eq!(stream.download(counts.view())?.wait()?, [256, 256, 128]);
    /// # Ok::<(), tilewatch::Error>(())
    /// ```
    pub fn count_tiles<T: Scalar>(
        &mut self,
        source: View<T>,
        mask: Option<View<u8>>,
        range: RangeInclusive<T>,
        tile: u32,
        counts: ViewMut<u32>,
    ) -> Result<(), Error> {
        self.count_tiles_batch([(source, mask, counts)], range, tile)
    }

    /// [`Self::count_tiles`] in one launch for many frames, each a source, a mask and its counts.
    /// The frames may differ in size.
    pub fn count_tiles_batch<'a, T: Scalar>(
        &mut self,
        frames: impl IntoIterator<Item = (View<'a, T>, Option<View<'a, u8>>, ViewMut<'a, u32>)>,
        range: RangeInclusive<T>,
        tile: u32,
    ) -> Result<(), Error> {
        check(&range, tile)?;
        let checked = frames.into_iter().map(|(source, mask, counts)| {
            let grid = Grid { size: source.size(), tile };
            expect_size(
                "the plane of counts",
                counts.size(),
                Size::new(grid.columns(), grid.rows()),
            )?;
            Ok((Masked::new(source, mask)?, counts))
        });
        let frames = checked.collect::<Result<Vec<_>, Error>>()?;
        let Some(queue) = self.queue() else {
            for (source, counts) in frames {
                let mut packed = vec![0; counts.size().area()];
                self.count_on_host(source, range.clone(), tile, &mut packed)?;
                self.upload(&packed, counts.size().width as usize, counts)?;
            }
            return Ok(());
        };
        let jobs = frames.into_iter().map(|(source, counts)| {
            let ((pixels, mask), counts) = (source.on_gpu(queue)?, counts.on_gpu(queue)?);
            Ok(CountJob::new(pixels, mask, range.clone(), tile, counts.address)
                .pitched(counts.pitch))
        });
        let jobs = jobs.collect::<Result<Vec<_>, Error>>()?;
        // SAFETY: each job reads its regions, and writes a count for each tile to a plane that no
        // other job can have borrowed.
        unsafe {
            match jobs[..] {
                [job] => queue.count_one(job),
                _ => queue.run(&jobs),
            }
        }
    }

    fn count_on_host<T: Scalar>(
        &self,
        source: Masked<T>,
        range: RangeInclusive<T>,
        tile: u32,
        counts: &mut [u32],
    ) -> Result<(), Error> {
        let (pixels, mask) = source.on_host()?;
        match self.worker {
            Worker::Reference => reference::count_tiles(pixels, mask, range, tile, counts),
            _ => cpu::count_tiles(pixels, mask, range, tile, counts),
        }
        Ok(())
    }
}

fn check<T: Scalar>(range: &RangeInclusive<T>, tile: u32) -> Result<(), Error> {
    if range.is_empty() {
        return Err(Error::usage(format!("the range {range:?} holds no value")));
    }
    if !(1..=LONGEST_SIDE).contains(&tile) {
        return Err(Error::usage(format!(
            "a tile's side is 1 to {LONGEST_SIDE} pixels, not {tile}"
        )));
    }
    Ok(())
}
