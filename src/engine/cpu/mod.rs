//! The CPU back end: the measure stage shares a batch out among a fixed number of workers.

mod camera;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::camera::Camera;
use super::slot::{self, Slot};
use super::stages::{self, Outcomes, Pass, SLOTS, Shared, Stage};
use crate::model::error::Error;
use crate::model::measurement::CameraId;

/// Analysis costs a tenth of software decoding, so more workers would find nothing to do.
const MOST_WORKERS: usize = 8;

pub fn start(shared: &Arc<Shared>) -> Result<(Vec<JoinHandle<()>>, Outcomes), Error> {
    let workers = ThreadPoolBuilder::new()
        .num_threads(thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS))
        .thread_name(|index| format!("worker{index}"))
        .build()
        .map_err(|cause| Error::failed(format!("cannot start the workers: {cause}")))?;
    stages::start(
        shared,
        vec![(); SLOTS],
        Pass,
        Measure { workers, cameras: BTreeMap::new() },
        Pass,
    )
}

struct Measure {
    workers: ThreadPool,
    cameras: BTreeMap<CameraId, Box<Camera>>,
}

impl Stage<()> for Measure {
    fn work(&mut self, slot: &mut Slot<()>) -> Result<(), Error> {
        for id in slot::ended(&slot.letters) {
            self.cameras.remove(&id);
        }
        let mut jobs: Vec<_> = slot::frames(&mut slot.letters)
            .map(|(id, work)| match self.cameras.remove(&id) {
                Some(camera) if camera.follows(&work.plan) => (id, camera, work),
                earlier => (
                    id,
                    Box::new(Camera::new(work.plan.clone(), earlier.map(|camera| *camera))),
                    work,
                ),
            })
            .collect();
        match &mut jobs[..] {
            [] => {}
            // Waking a worker would cost more than it saves.
            [(_, camera, work)] => camera.measure(work),
            jobs => self
                .workers
                .install(|| jobs.par_iter_mut().for_each(|(_, camera, work)| camera.measure(work))),
        }
        self.cameras.extend(jobs.into_iter().map(|(id, camera, _)| (id, camera)));
        Ok(())
    }
}
