//! What is remembered of each camera from one start to the next.

use std::collections::{BTreeMap, HashMap};

use super::timer::Timer;
use crate::model::health::ReferenceView;
use crate::model::record::Direction;

/// By rule, how many have crossed in, and out.
pub type CrossingTotals = BTreeMap<String, [u64; 2]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersistedCamera {
    /// `None` until somebody has said.
    pub armed: Option<bool>,
    /// When it runs out, `armed` is switched the other way.
    pub timer: Option<Timer>,
    pub view: Option<ReferenceView>,
    pub crossings: CrossingTotals,
}

#[derive(Default)]
pub struct PersistedState {
    /// With the revision of each one's last change.
    cameras: HashMap<String, (PersistedCamera, u64)>,
    revision: u64,
    /// By camera, what has been counted while no journal had given its totals.
    unloaded: HashMap<String, CrossingTotals>,
    is_loaded: bool,
}

impl PersistedState {
    pub fn get(&self, camera: &str) -> PersistedCamera {
        self.cameras.get(camera).map(|(memory, _)| memory.clone()).unwrap_or_default()
    }

    pub fn change(&mut self, camera: &str, change: impl FnOnce(&mut PersistedCamera)) {
        self.revision += 1;
        let (memory, revision) = self.cameras.entry(camera.to_owned()).or_default();
        change(memory);
        *revision = self.revision;
    }

    pub fn count(&mut self, camera: &str, rule: &str, direction: Direction) {
        let add = |totals: &mut CrossingTotals| {
            let total = &mut totals.entry(rule.to_owned()).or_default()[direction as usize];
            *total = total.saturating_add(1);
        };
        self.change(camera, |memory| add(&mut memory.crossings));
        if !self.is_loaded {
            add(self.unloaded.entry(camera.to_owned()).or_default());
        }
    }

    pub fn total(&self, camera: &str, rule: &str, direction: Direction) -> u64 {
        let totals = self.cameras.get(camera).and_then(|(memory, _)| memory.crossings.get(rule));
        totals.map_or(0, |totals| totals[direction as usize])
    }

    /// Takes a total that was kept elsewhere, unless more is known here.
    pub fn raise_total(&mut self, camera: &str, rule: &str, direction: Direction, total: u64) {
        if total > self.total(camera, rule, direction) {
            self.change(camera, |memory| {
                memory.crossings.entry(rule.to_owned()).or_default()[direction as usize] = total;
            });
        }
    }

    /// Each camera that is armed or disarmed for a time, with whether it is armed.
    pub fn timers(&self) -> Vec<(String, bool, Timer)> {
        let timers = self.cameras.iter().filter_map(|(camera, (memory, _))| {
            memory.armed.zip(memory.timer).map(|(armed, timer)| (camera.clone(), armed, timer))
        });
        timers.collect()
    }

    /// Loads what a journal had stored. What this process already knows is newer.
    pub fn load(&mut self, stored: Vec<(String, PersistedCamera)>) {
        for (camera, stored) in stored {
            let unloaded = self.unloaded.remove(&camera).unwrap_or_default();
            let (memory, _) = self.cameras.entry(camera).or_default();
            for (rule, stored) in stored.crossings {
                let since = unloaded.get(&rule).copied().unwrap_or_default();
                let known = memory.crossings.entry(rule).or_default();
                *known = [0, 1].map(|way| known[way].max(stored[way].saturating_add(since[way])));
            }
            if memory.armed.is_none() {
                (memory.armed, memory.timer) = (stored.armed, stored.timer);
            }
            memory.view = memory.view.take().or(stored.view);
        }
        (self.is_loaded, self.unloaded) = (true, HashMap::new());
    }

    /// The changes after `revision`, and the revision that they lead to.
    pub fn since(&self, revision: u64) -> (Vec<(String, PersistedCamera)>, u64) {
        let changed = self.cameras.iter().filter(|(_, (_, changed))| *changed > revision);
        let changed = changed.map(|(camera, (memory, _))| (camera.clone(), memory.clone()));
        (changed.collect(), self.revision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crossings_before_a_late_journal_are_added_to_its_totals_once() {
        let mut state = PersistedState::default();
        let stored =
            PersistedCamera { crossings: [("gate".into(), [40, 7])].into(), ..Default::default() };
        state.count("yard", "gate", Direction::In);
        for _ in 0..2 {
            state.load(vec![("yard".into(), stored.clone())]);
            state.count("yard", "gate", Direction::Out);
        }
        state.raise_total("yard", "gate", Direction::In, 30);
        assert_eq!(state.get("yard").crossings["gate"], [41, 9]);
    }
}
