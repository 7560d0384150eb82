//! Keeps the best view of each object that has an open event, for the event's end to name.

use std::sync::Arc;

use super::{Marks, Request, Stem, Target};
use crate::analyzer::objects::FullFrame;
use crate::analyzer::outcome::Observation;
use crate::model::evidence::FileStatus;
use crate::model::record::Event;

pub struct BestView {
    start: Event,
    stem: Stem,
    quality: f64,
    /// A better view than the one that is stored. It holds a whole frame.
    unstored: Option<(Marks, Arc<FullFrame>)>,
}

impl BestView {
    /// `None` unless `start` is that of one object. Its first view is the best so far.
    pub fn new(start: &Event, stem: Stem, observation: &Observation) -> Option<Self> {
        let quality = observation.tracks.as_ref()?.find(start.track?)?.quality();
        Some(Self { start: start.clone(), stem, quality, unstored: None })
    }

    pub fn consider(&mut self, observation: &Observation) {
        if let Some(tracks) = &observation.tracks
            && let Some(track) = self.start.track.and_then(|number| tracks.find(number))
            && let Some(frame) = tracks.frame.clone().filter(|_| track.quality() > self.quality)
        {
            self.quality = track.quality();
            self.unstored = Some((Marks::of(&self.start, observation), frame));
        }
    }

    /// The number of its track, if it holds a frame.
    pub fn holder(&self) -> Option<u64> {
        self.unstored.as_ref().and(self.start.track)
    }

    /// Lets go of the view that is held, for it to be stored.
    pub fn take(&mut self, target: &Target) -> Option<(FileStatus, Request, Arc<FullFrame>)> {
        let (marks, frame) = self.unstored.take()?;
        let (status, reporter) = FileStatus::pending();
        Some((
            status,
            Request {
                target: target.clone(),
                event: self.start.id.clone(),
                stem: self.stem.clone(),
                marks,
                reporter,
            },
            frame,
        ))
    }
}
