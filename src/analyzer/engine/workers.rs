//! A fixed number of threads that share out the host's work on a batch.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::model::error::Error;

#[derive(Clone)]
pub struct Workers(Arc<ThreadPool>);

impl Workers {
    /// Starts one for each core, up to `most`.
    pub fn start(most: usize) -> Result<Self, Error> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(thread::available_parallelism().map_or(1, NonZero::get).min(most))
            .thread_name(|index| format!("worker{index}"))
            .build()
            .map_err(|cause| Error::failed(format!("cannot start the workers: {cause}")))?;
        Ok(Self(Arc::new(pool)))
    }

    /// Returns when all jobs are done.
    pub fn share<Job: Send>(&self, jobs: &mut [Job], work: impl Fn(&mut Job) + Sync) {
        match jobs {
            // Waking a worker would cost more than it saves.
            [] | [_] => jobs.iter_mut().for_each(work),
            _ => self.0.install(|| jobs.par_iter_mut().for_each(&work)),
        }
    }
}
