//! A fixed number of threads that share out the host's work on a batch.

use std::num::NonZero;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::model::error::Error;

#[derive(Clone)]
pub struct Workers(Arc<Pool>);

struct Pool {
    /// First, since dropping it is what tells the threads to end.
    pool: ThreadPool,
    _threads: Threads,
}

/// Dropping it waits for them.
#[derive(Default)]
struct Threads(Vec<JoinHandle<()>>);

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Workers {
    /// Starts one for each core, up to `most`.
    pub fn start(most: usize) -> Result<Self, Error> {
        let mut threads = Threads::default();
        let pool = ThreadPoolBuilder::new()
            .num_threads(thread::available_parallelism().map_or(1, NonZero::get).min(most))
            .spawn_handler(|worker| {
                let thread = thread::Builder::new().name(format!("worker{}", worker.index()));
                thread.spawn(|| worker.run()).map(|thread| threads.0.push(thread))
            })
            .build()
            .map_err(|cause| Error::failed(format!("cannot start the workers: {cause}")))?;
        Ok(Self(Arc::new(Pool { pool, _threads: threads })))
    }

    /// Returns when all jobs are done.
    pub fn share<Job: Send>(&self, jobs: &mut [Job], work: impl Fn(&mut Job) + Sync) {
        match jobs {
            // Waking a worker would cost more than it saves.
            [] | [_] => jobs.iter_mut().for_each(work),
            _ => self.0.pool.install(|| jobs.par_iter_mut().for_each(&work)),
        }
    }
}
