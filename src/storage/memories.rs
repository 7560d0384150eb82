//! What destinations remember besides their cursors, such as an alert's cooldowns.

use std::collections::HashMap;

#[derive(Default)]
pub struct Memories {
    /// By destination: its JSON, and the revision of its last change.
    stored: HashMap<String, (String, u64)>,
    revision: u64,
    /// The revision that the journal has.
    saved: u64,
}

impl Memories {
    pub fn get(&self, destination: &str) -> Option<String> {
        self.stored.get(destination).map(|(json, _)| json.clone())
    }

    /// Says whether that is a change.
    pub fn set(&mut self, destination: &str, json: String) -> bool {
        let is_change = self.stored.get(destination).is_none_or(|(before, _)| *before != json);
        if is_change {
            self.revision += 1;
            self.stored.insert(destination.to_owned(), (json, self.revision));
        }
        is_change
    }

    /// Loads what a journal had stored. What this process already knows is newer, and unsaved there.
    pub fn load(&mut self, stored: Vec<(String, String)>) {
        self.saved = 0;
        for (destination, json) in stored {
            self.stored.entry(destination).or_insert((json, 0));
        }
    }

    /// The changes that the journal lacks, and the revision that they lead to.
    pub fn unsaved(&self) -> (Vec<(String, String)>, u64) {
        let changed = self.stored.iter().filter(|(_, (_, changed))| *changed > self.saved);
        (changed.map(|(name, (json, _))| (name.clone(), json.clone())).collect(), self.revision)
    }

    pub fn mark_saved(&mut self, revision: u64) {
        self.saved = revision;
    }

    pub fn is_saved(&self, destination: &str) -> bool {
        self.stored.get(destination).is_none_or(|(_, changed)| *changed <= self.saved)
    }
}
