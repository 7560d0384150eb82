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

/// How the names of parameters, properties and headers that hold secrets end.
const SECRET_NAMES: &[&str] = &[
    "pass",
    "passwd",
    "password",
    "passphrase",
    "pw",
    "pwd",
    "token",
    "key",
    "auth",
    "authorization",
    "cookie",
    "secret",
    "sig",
    "signature",
    "streamid",
];

pub fn is_secret_name(name: &str) -> bool {
    let ends_with = |end: &&str| {
        let tail = name.len().checked_sub(end.len()).and_then(|start| name.get(start..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(end))
    };
    SECRET_NAMES.iter().any(ends_with)
}
