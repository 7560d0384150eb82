//! Names: which are allowed, and which one a typo meant.

use std::collections::HashSet;

use super::Invalid;
use super::limits::NAME_CHARACTERS;

pub fn name(text: &str) -> Result<String, Invalid> {
    if text.trim().is_empty() {
        Err("a name cannot be empty".into())
    } else if text.chars().count() > NAME_CHARACTERS {
        Err(format!("the limit for a name is {NAME_CHARACTERS} characters").into())
    } else if text.contains(char::is_control) {
        Err("a name cannot hold a control character".into())
    } else if text.split_once("://").is_some_and(|(_, rest)| rest.contains('@')) {
        Err("a name stands in every record, so it cannot be a URL with credentials".into())
    } else {
        Ok(plain_spaces(text.trim()))
    }
}

/// Text that was copied from a web page has no-break spaces, which nobody can see.
pub fn plain_spaces(text: &str) -> String {
    text.replace(['\u{a0}', '\u{202f}'], " ")
}

/// Hands out each name once.
#[derive(Default)]
pub struct UniqueNames(HashSet<String>);

impl UniqueNames {
    /// False if `name` was taken.
    pub fn take(&mut self, name: &str) -> bool {
        self.0.insert(name.to_owned())
    }

    /// `base`, or `base-2` and so on if that is taken.
    pub fn unique(&mut self, base: &str) -> String {
        let (mut name, mut number) = (base.to_owned(), 1);
        while !self.take(&name) {
            number += 1;
            name = format!("{base}-{number}");
        }
        name
    }
}

/// What to try in place of `wrong`.
pub fn suggest(wrong: &str, known: &[impl AsRef<str>]) -> String {
    let wrong: String = wrong.to_lowercase().chars().take(NAME_CHARACTERS).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let known = known.iter().map(AsRef::as_ref);
    let nearest = known.clone().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(name) if likeness(name) >= 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("expected one of: {}", known.collect::<Vec<_>>().join(", ")),
        None => "there are none".into(),
    }
}

/// The user's text for a message, unless it looks like a URL that was pasted in the wrong place.
pub fn quoted(text: &str) -> String {
    if text.contains('@') || text.contains("://") {
        return "`***`".into();
    }
    let shown: String = text.chars().take(60).collect();
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("`{}{more}`", shown.replace(char::is_control, " "))
}
