//! The last stage: results come back in one copy. This is the only thread that waits for the GPU.

use std::mem;
use std::time::Duration;

use super::batch;
use super::buffers::{Buffers, reserve};
use super::stream::{Span, StageStream};
use crate::analyzer::engine::slot::{self, Slot, Work};
use crate::analyzer::engine::stages::Stage;
use crate::analyzer::engine::statistics::Statistics;
use crate::analyzer::engine::workers::Workers;
use crate::model::error::Error;
use crate::ops::cuda::Gpu;

/// With fewer frames, waking the workers takes longer than reading the results.
const WORTH_SHARING: usize = 32;

pub struct Collect {
    workers: Workers,
    stream: StageStream,
    /// The events around the kernels of the batch before, which no stream records meanwhile.
    previous: Span,
    has_previous: bool,
    device: [Duration; 3],
    overlap: Duration,
}

impl Collect {
    pub fn new(gpu: &Gpu, workers: Workers) -> Result<Self, Error> {
        let (stream, previous) = (StageStream::new(gpu)?, Span::new(gpu)?);
        Ok(Self {
            workers,
            stream,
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
    fn request(&mut self, Slot { buffers, .. }: &mut Slot<Buffers>) -> Result<(), Error> {
        let (from, bytes) = (buffers.results.address(), buffers.results.used());
        let to = reserve(&mut buffers.downloaded, self.stream.gpu(), bytes)?;
        self.stream.queue(Some(&buffers.measure), &buffers.download, |stream| match bytes {
            0 => Ok(()),
            // SAFETY: the slot holds both ends, and nothing reads them before `wait`.
            _ => unsafe { stream.download(to, from) },
        })
    }

    fn wait(&mut self, slot: &mut Slot<Buffers>) -> Result<(), Error> {
        slot.buffers.download.end.wait()
    }

    fn work(&mut self, Slot { buffers, messages }: &mut Slot<Buffers>) -> Result<(), Error> {
        buffers.retired.clear();
        self.time(buffers)?;
        let Buffers { parts, first_parts, downloaded, .. } = &*buffers;
        let mut jobs: Vec<_> =
            slot::frames(messages).map(|(_, work)| work).zip(first_parts).collect();
        let read = |(work, first): &mut (&mut Work, &usize)| {
            let own = parts[**first..].iter().map(|part| &downloaded.bytes()[part.clone()]);
            batch::read(work, own);
        };
        match jobs.len() >= WORTH_SHARING {
            true => self.workers.share(&mut jobs, read),
            false => jobs.iter_mut().for_each(read),
        }
        Ok(())
    }

    fn account(&self, totals: &mut Statistics) {
        totals.device.iter_mut().zip(self.device).for_each(|(total, time)| *total += time);
        totals.overlap += self.overlap;
    }
}
