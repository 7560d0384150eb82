//! The last stage: results come back in one copy. This is the only thread that waits for the GPU.

use std::mem;
use std::time::Duration;

use super::batch;
use super::buffers::{Buffers, reserve};
use super::lane::{Lane, Span};
use crate::engine::slot::{self, Slot};
use crate::engine::stages::Stage;
use crate::engine::statistics::Statistics;
use crate::model::error::Error;
use crate::ops::cuda::Gpu;

pub struct Collect {
    lane: Lane,
    /// The events around the kernels of the batch before, which no stream records meanwhile.
    previous: Span,
    has_previous: bool,
    device: [Duration; 3],
    overlap: Duration,
}

impl Collect {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let (lane, previous) = (Lane::new(gpu)?, Span::new(gpu)?);
        Ok(Self {
            lane,
            previous,
            has_previous: false,
            device: Default::default(),
            overlap: Duration::ZERO,
        })
    }

    fn time(&mut self, buffers: &mut Buffers) -> Result<(), Error> {
        let upload = buffers.uploading();
        let length = |span: Option<&Span>| span.map_or(Ok(Duration::ZERO), Span::length);
        self.device = [length(upload)?, buffers.measure.length()?, buffers.download.length()?];
        let upload = upload.filter(|_| self.has_previous);
        self.overlap =
            upload.map_or(Ok(Duration::ZERO), |upload| upload.overlap(&self.previous))?;
        mem::swap(&mut self.previous, &mut buffers.measure);
        self.has_previous = true;
        Ok(())
    }
}

impl Stage<Buffers> for Collect {
    fn wait(&mut self, Slot { buffers, .. }: &mut Slot<Buffers>) -> Result<(), Error> {
        let (from, bytes) = (buffers.results.address(), buffers.results.used());
        let to = reserve(&mut buffers.downloaded, self.lane.gpu(), bytes)?;
        self.lane.queue(Some(&buffers.measure), &buffers.download, |stream| match bytes {
            0 => Ok(()),
            // SAFETY: the slot holds both ends, and nothing reads them before the wait below.
            _ => unsafe { stream.download(to, from) },
        })?;
        buffers.download.end.wait()
    }

    fn work(&mut self, Slot { buffers, letters }: &mut Slot<Buffers>) -> Result<(), Error> {
        buffers.retired.clear();
        self.time(buffers)?;
        let mut parts = buffers.parts.iter().map(|part| &buffers.downloaded.bytes()[part.clone()]);
        slot::frames(letters).for_each(|(_, work)| batch::read(work, &mut parts));
        Ok(())
    }

    fn account(&self, totals: &mut Statistics) {
        totals.device.iter_mut().zip(self.device).for_each(|(total, time)| *total += time);
        totals.overlap += self.overlap;
    }
}
