//! Unsaved rules at work on a camera's pictures, apart from the rules that raise events.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::problem::Problem;
use crate::model::camera::CameraSettings;
use crate::model::error::Error;
use crate::model::observation::Observation;

const MAX_TRIALS: usize = 4;
/// A trial that has had no request for this long is dropped, with its threads.
const IDLE: Duration = Duration::from_secs(8);

/// Runs the given settings on the picture of an observation. It blocks, and remembers the
/// pictures before. Beside the result it says why any rule cannot work on this video.
pub type Judge = Box<
    dyn FnMut(CameraSettings, &Observation) -> Result<(Observation, Vec<String>), Error> + Send,
>;
pub type NewJudge = fn() -> Result<Judge, Error>;

/// The camera's name, and the number that the client chose.
type Key = (String, u64);

pub struct Trials {
    new_judge: NewJudge,
    running: Mutex<HashMap<Key, (Instant, Trial)>>,
}

#[derive(Clone)]
pub struct Trial {
    new_judge: NewJudge,
    judge: Arc<Mutex<Option<Judge>>>,
}

impl Trials {
    pub fn new(new_judge: NewJudge) -> Arc<Self> {
        Arc::new(Self { new_judge, running: Mutex::default() })
    }

    /// Finds or starts a trial, and keeps it alive for a while longer.
    pub fn join(self: &Arc<Self>, key: Key) -> Result<Trial, Problem> {
        let mut running = self.running.lock();
        if let Some((used, trial)) = running.get_mut(&key) {
            *used = Instant::now();
            return Ok(trial.clone());
        }
        if running.len() == MAX_TRIALS {
            return Err(Problem::unavailable(format!(
                "{MAX_TRIALS} drafts are being tried already, so this one's effect is not shown"
            )));
        }
        let trial = Trial { new_judge: self.new_judge, judge: Arc::default() };
        running.insert(key.clone(), (Instant::now(), trial.clone()));
        tokio::spawn(self.clone().drop_when_idle(key));
        Ok(trial)
    }

    async fn drop_when_idle(self: Arc<Self>, key: Key) {
        let deadline = || Some(self.running.lock().get(&key)?.0 + IDLE);
        while let Some(deadline) = deadline().filter(|deadline| *deadline > Instant::now()) {
            tokio::time::sleep_until(deadline.into()).await;
        }
        let trial = self.running.lock().remove(&key);
        spawn_blocking(move || drop(trial));
    }
}

impl Trial {
    /// Blocks.
    pub fn judge(
        &self,
        settings: CameraSettings,
        observation: &Observation,
    ) -> Result<(Observation, Vec<String>), Error> {
        let mut kept = self.judge.lock();
        let mut judge = kept.take().map_or_else(self.new_judge, Ok)?;
        let verdict = judge(settings, observation)?;
        *kept = Some(judge);
        Ok(verdict)
    }
}
