//! Text that must reach no output.

use std::fmt;

/// A password or token. It prints as `***`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// Replaces every one of `secrets` in text that a library wrote.
pub fn redact(text: &str, secrets: &[Secret]) -> String {
    let mut secrets: Vec<&str> =
        secrets.iter().map(Secret::expose).filter(|s| !s.is_empty()).collect();
    // Longest first, so that a secret inside another leaves nothing of that one behind.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| strike(&text, secret))
}

/// A very short secret is struck only where it stands alone. Holes in ordinary words would spoil
/// the message, and spell the secret out.
fn strike(text: &str, secret: &str) -> String {
    if secret.len() > 3 {
        return text.replace(secret, "***");
    }
    let (mut struck, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_in_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if !is_in_word {
            struck.extend([&text[copied..start], "***"]);
            copied = end;
        }
    }
    struck + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_short_secret_makes_no_holes_in_other_words() {
        let secrets = ["x", "text"].map(Secret::new);
        assert_eq!(redact("next: u:x@h, pw=x, context", &secrets), "next: u:***@h, pw=***, con***");
    }
}
