//! A stage's stream, and the pair of events around its work on one slot.

use std::time::Duration;

use crate::model::error::Error;
use crate::ops::cuda::{Event, Gpu, Stream};

pub struct Span {
    pub start: Event,
    pub end: Event,
}

impl Span {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Ok(Self { start: Event::timed(gpu)?, end: Event::timed(gpu)? })
    }

    pub fn length(&self) -> Result<Duration, Error> {
        self.end.since(&self.start)
    }

    /// How long both lasted at once.
    pub fn overlap(&self, other: &Self) -> Result<Duration, Error> {
        let (from, to) = (self.start.since(&other.start)?, self.end.since(&other.start)?);
        Ok(to.min(other.length()?).saturating_sub(from))
    }
}

pub struct StageStream(Stream);

impl StageStream {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Stream::new(gpu).map(Self)
    }

    pub fn gpu(&self) -> &Gpu {
        self.0.gpu()
    }

    /// Queues `work` between the events of `span`, to begin once `after` has ended.
    pub fn queue(
        &self,
        after: Option<&Span>,
        span: &Span,
        work: impl FnOnce(&Stream) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let queue = || {
            after.map_or(Ok(()), |earlier| self.0.wait_for(&earlier.end))?;
            self.0.record(&span.start)?;
            work(&self.0)?;
            self.0.record(&span.end)
        };
        // No event covers what was queued before a failure, and its slot is about to be dropped.
        queue().inspect_err(|_| self.drain())
    }

    /// After a failure, waits for whatever may still be running.
    pub fn drain(&self) {
        let _ = self.0.synchronize();
    }
}
