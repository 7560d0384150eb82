//! The CPU back end: the measure stage shares a batch out among a fixed number of workers.

mod camera;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use self::camera::CpuState;
use super::slot::{self, Slot};
use super::stages::{self, Outcomes, Pass, SLOTS, Shared, Stage};
use super::workers::Workers;
use crate::model::error::Error;
use crate::model::measurement::CameraId;

/// More would find nothing to do: decoding sets the pace long before.
const MOST_WORKERS: usize = 16;

pub fn start(shared: &Arc<Shared>) -> Result<(Vec<JoinHandle<()>>, Outcomes), Error> {
    let workers = Workers::start(MOST_WORKERS)?;
    let measure = Measure { workers: workers.clone(), cameras: BTreeMap::new() };
    stages::start(shared, workers, vec![(); SLOTS], Pass, measure, Pass)
}

struct Measure {
    workers: Workers,
    cameras: BTreeMap<CameraId, Box<CpuState>>,
}

impl Stage<()> for Measure {
    fn work(&mut self, slot: &mut Slot<()>) -> Result<(), Error> {
        for id in slot::ended(&slot.messages) {
            self.cameras.remove(&id);
        }
        let mut jobs: Vec<_> = slot::frames(&mut slot.messages)
            .map(|(id, work)| match self.cameras.remove(&id) {
                Some(camera) if camera.follows(&work.plan) => (id, camera, work),
                earlier => (
                    id,
                    Box::new(CpuState::new(work.plan.clone(), earlier.map(|camera| *camera))),
                    work,
                ),
            })
            .collect();
        self.workers.share(&mut jobs, |(_, camera, work)| camera.measure(work));
        self.cameras.extend(jobs.into_iter().map(|(id, camera, _)| (id, camera)));
        Ok(())
    }
}
