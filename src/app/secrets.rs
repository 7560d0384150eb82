//! Every secret that this process has read, to strike from whatever it says.

use parking_lot::RwLock;

use crate::model::secret::{self, Secret};

/// Those of earlier configs stay: a camera that was removed may still have something to say.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

pub fn remember(secrets: Vec<Secret>) {
    let mut known = KNOWN.write();
    for secret in secrets {
        if !known.contains(&secret) {
            known.push(secret);
        }
    }
}

pub fn redact(text: &str) -> String {
    secret::redact(text, &KNOWN.read_recursive())
}
