//! How long the stages take, and whether one of them hangs.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const STAGES: [&str; 3] = ["upload", "measure", "collect"];

/// Totals since the engine started. Times are in the order of [`STAGES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub frames: u64,
    pub batches: u64,
    /// What the stage threads spent working, not waiting.
    pub host: [Duration; 3],
    /// What the stages' streams spent on the GPU, by timed events. Zero on the CPU back end.
    pub device: [Duration; 3],
    /// How long one batch's upload and the kernels of the batch before ran at once.
    pub overlap: Duration,
}

impl Statistics {
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            frames: self.frames - earlier.frames,
            batches: self.batches - earlier.batches,
            host: std::array::from_fn(|stage| self.host[stage] - earlier.host[stage]),
            device: std::array::from_fn(|stage| self.device[stage] - earlier.device[stage]),
            overlap: self.overlap - earlier.overlap,
        }
    }

    /// Each stage's name and time. Its thread and its stream run side by side: the slower counts.
    pub fn stages(&self) -> [(&'static str, Duration); 3] {
        std::array::from_fn(|stage| (STAGES[stage], self.host[stage].max(self.device[stage])))
    }
}

#[derive(Default)]
pub struct Timers {
    pub totals: Mutex<Statistics>,
    busy_since: [Mutex<Option<Instant>>; 3],
}

impl Timers {
    /// Runs something that must not take long, without counting its time.
    pub fn watch<T>(&self, stage: usize, work: impl FnOnce() -> T) -> T {
        *self.busy_since[stage].lock() = Some(Instant::now());
        let result = work();
        *self.busy_since[stage].lock() = None;
        result
    }

    pub fn time<T>(&self, stage: usize, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = self.watch(stage, work);
        self.totals.lock().host[stage] += started.elapsed();
        result
    }

    /// A stage that at `now` has been busy with one batch for longer than `limit`.
    pub fn hung(&self, now: Instant, limit: Duration) -> Option<&'static str> {
        let is_hung =
            |since: &Mutex<Option<Instant>>| since.lock().is_some_and(|since| now - since > limit);
        self.busy_since.iter().position(is_hung).map(|stage| STAGES[stage])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stage_that_stays_busy_is_hung() {
        let (timers, limit) = (Timers::default(), Duration::from_secs(3600));
        let later = Instant::now() + 2 * limit;
        timers.time(1, || {
            assert_eq!(timers.hung(Instant::now(), limit), None);
            assert_eq!(timers.hung(later, limit), Some("measure"));
        });
        assert_eq!(timers.hung(later, limit), None);
    }
}
