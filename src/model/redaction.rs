//! Every secret that this process has read, to strike from whatever it or a library says.

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::secret::{self, Secret};

pub const RESERVED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Those of earlier configs stay: a camera that was removed may still have something to say.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

/// Remembers a secret in each spelling that a library may give it.
pub fn remember(secret: &str) {
    let backslashed = |special: fn(char) -> bool| -> String {
        secret.chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
    };
    let spellings = [
        secret.to_owned(),
        utf8_percent_encode(secret, RESERVED_IN_URLS).to_string(),
        backslashed(|c| c == ' '),
        backslashed(|c| matches!(c, '"' | '\\')),
        backslashed(|c| !c.is_ascii_alphanumeric() && !"_-+/:.".contains(c)),
    ];
    let mut known = KNOWN.write();
    for spelling in spellings.map(Secret::new) {
        if !known.contains(&spelling) {
            known.push(spelling);
        }
    }
}

pub fn remember_all(secrets: &[Secret]) {
    secrets.iter().for_each(|secret| remember(secret.expose()));
}

pub fn are_known() -> bool {
    !KNOWN.read().is_empty()
}

pub fn redact(text: &str) -> String {
    // The panic hook redacts too, and may interrupt this.
    secret::redact(text, &KNOWN.read_recursive())
}
