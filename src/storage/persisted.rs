//! What is remembered of each camera from one start to the next.

use std::collections::HashMap;

use crate::model::health::ReferenceView;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersistedCamera {
    /// `None` until somebody has said.
    pub armed: Option<bool>,
    pub view: Option<ReferenceView>,
}

#[derive(Default)]
pub struct PersistedState {
    /// With the revision of each one's last change.
    cameras: HashMap<String, (PersistedCamera, u64)>,
    revision: u64,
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

    /// Loads what a journal had stored. What this process already knows is newer.
    pub fn load(&mut self, stored: Vec<(String, PersistedCamera)>) {
        for (camera, stored) in stored {
            let (memory, _) = self.cameras.entry(camera).or_default();
            memory.armed = memory.armed.or(stored.armed);
            memory.view = memory.view.take().or(stored.view);
        }
    }

    /// The changes after `revision`, and the revision that they lead to.
    pub fn since(&self, revision: u64) -> (Vec<(String, PersistedCamera)>, u64) {
        let changed = self.cameras.iter().filter(|(_, (_, changed))| *changed > revision);
        let changed = changed.map(|(camera, (memory, _))| (camera.clone(), memory.clone()));
        (changed.collect(), self.revision)
    }
}
