//! Masks secrets in text.
//!
//! A password may be a word such as `camera`, and a hole where that word belongs would spell it
//! out. So a secret is masked where its position shows it to be one: in a URL's login or query, or
//! as the value of a name such as `password`. Only in a library's text, which may quote anything
//! in any way, is it also masked wherever it stands, provided that it looks like no word.

use std::collections::BTreeSet;

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::secret::{Secret, is_secret_name};

pub const RESERVED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MASK: &str = "***";
/// What may close a sentence or a quotation straight after a URL.
const CLOSERS: [char; 9] = ['.', ',', ':', ';', ')', '>', '"', '\'', '`'];

/// Those of earlier configs stay: a camera that was removed may still have something to say.
static KNOWN: RwLock<Redactor> = RwLock::new(Redactor(BTreeSet::new()));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Tilewatch,
    Library,
}

/// Secrets, each with its length before it.
#[derive(Default)]
pub struct Redactor(BTreeSet<(usize, String)>);

impl Redactor {
    /// Takes a secret in each spelling that a library may give it.
    pub fn remember(&mut self, secret: &str) {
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
        self.0.extend(spellings.into_iter().filter(|it| !it.is_empty()).map(|it| (it.len(), it)));
    }

    pub fn redact(&self, text: &str, author: Author) -> String {
        // Longest first, so that a secret inside another leaves nothing of that one behind.
        let secrets = self.0.iter().rev();
        let text = secrets.fold(text.to_owned(), |text, (_, it)| mask_secret(text, it, author));
        // GStreamer puts backslashes before the spaces in a value, which may be those of a query.
        let mut previous = ' ';
        let ends_word = |c: char| std::mem::replace(&mut previous, c) != '\\' && c.is_whitespace();
        text.split_inclusive(ends_word).map(|word| mask_url(word, author)).collect()
    }
}

fn mask_secret(text: String, secret: &str, author: Author) -> String {
    if !text.contains(secret) {
        return text;
    }
    // A whole query or URL is no part of a sentence.
    let is_query = secret.starts_with('?') && secret.contains('=');
    let anywhere =
        is_query || secret.contains("://") || author == Author::Library && !is_word_like(secret);
    let (mut masked, mut copied) = (String::new(), 0);
    // Matches may overlap, and only a later one be in a secret's position.
    for (start, _) in text.char_indices() {
        if start < copied || !text[start..].starts_with(secret) {
            continue;
        }
        let (before, after) = (&text[..start], &text[start + secret.len()..]);
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_login = before.ends_with(':') && after.starts_with('@');
        let is_in_path =
            secret.len() >= 8 && word.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
        let is_value = follows_secret_name(before) && !after.starts_with(char::is_alphanumeric);
        if anywhere || is_login || is_in_path || is_value {
            let opens_query = is_query && !is_login && !is_value;
            masked.extend([&text[copied..start], if opens_query { "?" } else { "" }, MASK]);
            copied = start + secret.len();
        }
    }
    masked + &text[copied..]
}

/// Whether a message could hold this by chance, as a word, a phrase or a small number.
fn is_word_like(secret: &str) -> bool {
    let is_word = |word: &str| {
        word.len() <= 14
            && word
                .chars()
                .enumerate()
                .all(|(at, c)| c.is_lowercase() || at == 0 && c.is_uppercase())
    };
    secret.len() < 6 || secret.split([' ', '-']).all(is_word)
}

/// As in `password=`, `user-pw=(string)"` or `token: '`.
fn follows_secret_name(before: &str) -> bool {
    let is_sign = |c| "=:\"'\\ ".contains(c);
    let name = before.trim_end_matches(is_sign);
    let name = name.strip_suffix("(string)").or(name.strip_suffix(" to")).unwrap_or(name);
    let name = name.trim_end_matches(is_sign);
    before[name.len()..].contains(['=', '"', '\'']) && is_secret_name(name)
}

/// Masks the password and the whole query of any URL in `word`, known or not. Libraries also
/// show a path without its host.
fn mask_url(word: &str, author: Author) -> String {
    let (address, query) = word.split_once('?').unwrap_or((word, ""));
    let mut masked = address.to_owned();
    if let Some((scheme, rest)) = address.split_once("://")
        && let Some(at) = rest.split('/').next().and_then(|authority| authority.rfind('@'))
        && let Some((user, _)) = rest[..at].split_once(':')
    {
        masked = format!("{scheme}://{user}:{MASK}{}", &rest[at..]);
    }
    let is_url = address.contains("://")
        || author == Author::Library && (address.contains('/') || query.contains('='));
    match query.trim_end().trim_end_matches(CLOSERS).len() {
        length @ 1.. if is_url => format!("{masked}?{MASK}{}", &query[length..]),
        _ => masked + &word[address.len()..],
    }
}

pub fn remember(secret: &str) {
    KNOWN.write().remember(secret);
}

pub fn remember_all(secrets: &[Secret]) {
    secrets.iter().for_each(|secret| remember(secret.expose()));
}

pub fn are_known() -> bool {
    !KNOWN.read().0.is_empty()
}

/// For our own sentences.
pub fn redact(text: &str) -> String {
    // The panic hook redacts too, and may interrupt this.
    KNOWN.read_recursive().redact(text, Author::Tilewatch)
}

/// For what a library or a server wrote.
pub fn redact_library(text: &str) -> String {
    KNOWN.read_recursive().redact(text, Author::Library)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(secret: &str, text: &str) -> [String; 2] {
        let mut redactor = Redactor::default();
        redactor.remember(secret);
        [Author::Tilewatch, Author::Library].map(|author| redactor.redact(text, author))
    }

    #[test]
    fn a_password_that_is_a_word_is_masked_by_its_position_alone() {
        let prose =
            "camera gate: Internal data stream error; is admin at rtsp://camera/stream? 1 x";
        for word in ["camera", "admin", "stream", "Internal", "data stream", "1", "x"] {
            assert_eq!(redacted(word, prose), [prose; 2]);
            for place in ["rtsp://admin:_@h/", "user-pw=_ !", "user-pw=(string)\"_\"", "/pwd=_&a"] {
                let masked = place.replace('_', MASK);
                assert_eq!(redacted(word, &place.replace('_', word)), [&*masked; 2]);
            }
        }
    }

    #[test]
    fn any_other_secret_is_masked_all_through_a_librarys_text_but_a_camera_keeps_its_name() {
        assert_eq!(redacted("gate_2026", "gate_2026: up"), ["gate_2026: up", "***: up"]);
        assert_eq!(redacted("gate_2026", "http://h/gate_2026/1"), ["http://h/***/1"; 2]);
    }

    #[test]
    fn no_query_and_no_login_is_shown_even_if_it_is_not_known() {
        for (text, masked) in [
            ("URL: http://h/v.cgi?u=me&p=it, Redirect", "URL: http://h/v.cgi?***, Redirect"),
            ("(rtsp://u:p@ss@h/?dG9rZW4=)", "(rtsp://u:***@h/?***)"),
            ("http://h:80?p=a@b", "http://h:80?***"),
            ("clips/what?.mp4 or not?", "clips/what?.mp4 or not?"),
        ] {
            assert_eq!(redacted("", text)[0], masked);
        }
        assert_eq!(redacted("", "GET /v?p=it HTTP/1.1")[1], "GET /v?*** HTTP/1.1");
        assert_eq!(redacted("", r"uri=http://h/v\?p\=a\ b next")[1], r"uri=http://h/v\?*** next");
        assert_eq!(redacted("?p=a b", "at /v?p=a b."), ["at /v?***."; 2]);
    }
}
