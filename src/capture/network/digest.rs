//! Digest logins (RFC 7616). Libraries refuse the challenges that cameras write: without commas, with
//! accents in the realm, or with their own spelling of an algorithm.

use std::collections::HashMap;

use md5::Md5;
use sha2::{Digest as _, Sha256, Sha512_256};

use super::Login;

type Hash = fn(&str) -> String;

/// By their names without `-sess`.
const ALGORITHMS: [(&str, Hash); 3] = [
    ("MD5", |text| hex::encode(Md5::digest(text))),
    ("SHA-256", |text| hex::encode(Sha256::digest(text))),
    ("SHA-512-256", |text| hex::encode(Sha512_256::digest(text))),
];

/// A scheme and its parameters, with all names in lower case.
pub struct Challenge {
    pub scheme: String,
    parameters: HashMap<String, String>,
}

/// The Basic and Digest challenges in one header.
pub fn challenges(header: &str) -> Vec<Challenge> {
    let ends_word = |c: char| c == ',' || c.is_whitespace();
    let (mut found, mut rest) = (Vec::<Challenge>::new(), header);
    while !rest.is_empty() {
        rest = rest.trim_start_matches(ends_word);
        let (name, after) =
            rest.split_at(rest.find(|c| c == '=' || ends_word(c)).unwrap_or(rest.len()));
        let name = name.to_ascii_lowercase();
        let Some(after) = after.trim_start().strip_prefix('=').map(str::trim_start) else {
            if name == "basic" || name == "digest" {
                found.push(Challenge { scheme: name, parameters: HashMap::new() });
            }
            rest = after;
            continue;
        };
        let is_quoted = after.starts_with('"');
        let (mut characters, mut value) = (after[usize::from(is_quoted)..].chars(), String::new());
        while let Some(c) =
            characters.next().filter(|&c| if is_quoted { c != '"' } else { !ends_word(c) })
        {
            value.extend(if c == '\\' { characters.next() } else { Some(c) });
        }
        if let Some(challenge) = found.last_mut() {
            challenge.parameters.entry(name).or_insert(value);
        }
        rest = characters.as_str();
    }
    found
}

pub struct Digest {
    challenge: Challenge,
    algorithm: (&'static str, Hash),
    is_session: bool,
    /// How often its nonce has been used.
    count: u32,
}

impl Digest {
    /// `None` unless the challenge can be answered.
    pub fn new(challenge: Challenge) -> Option<Self> {
        let plain = |name: &str| name.replace('-', "").to_ascii_lowercase();
        let name = challenge.parameters.get("algorithm").map_or("md5".into(), |name| plain(name));
        let algorithm =
            *ALGORITHMS.iter().find(|it| plain(it.0) == name.trim_end_matches("sess"))?;
        let is_session = name.ends_with("sess");
        (challenge.scheme == "digest" && challenge.parameters.contains_key("nonce"))
            .then_some(Self { challenge, algorithm, is_session, count: 0 })
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.challenge.parameters.get(name).map(String::as_str)
    }

    /// The server says that only the nonce was wrong.
    pub fn is_stale(&self) -> bool {
        self.get("stale").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    /// The value of `Authorization`. `own_nonce` is a new random word.
    pub fn answer(&mut self, login: &Login, method: &str, uri: &str, own_nonce: &str) -> String {
        self.count += 1;
        let ((algorithm, hash), count) = (self.algorithm, format!("{:08x}", self.count));
        let [realm, nonce] = ["realm", "nonce"].map(|name| self.get(name).unwrap_or_default());
        let mut secret = hash(&format!("{}:{realm}:{}", login.user, login.password.expose()));
        if self.is_session {
            secret = hash(&format!("{secret}:{nonce}:{own_nonce}"));
        }
        let offers = |qop: &&str| {
            self.get("qop").is_some_and(|list| list.split(',').any(|it| it.trim() == *qop))
        };
        let qop = ["auth", "auth-int"].into_iter().find(offers);
        let body = if qop == Some("auth-int") { format!(":{}", hash("")) } else { String::new() };
        let request = hash(&format!("{method}:{uri}{body}"));
        let counted = qop.map(|qop| format!("{count}:{own_nonce}:{qop}:")).unwrap_or_default();
        let response = hash(&format!("{secret}:{nonce}:{counted}{request}"));

        let quoted = [
            ("username", Some(login.user.as_str())),
            ("realm", Some(realm)),
            ("nonce", Some(nonce)),
            ("uri", Some(uri)),
            ("response", Some(&response)),
            ("cnonce", (qop.is_some() || self.is_session).then_some(own_nonce)),
            ("opaque", self.get("opaque")),
        ];
        let escaped = |text: &str| {
            text.replace(char::is_control, "").replace('\\', r"\\").replace('"', "\\\"")
        };
        let mut fields = Vec::from_iter(
            quoted
                .into_iter()
                .filter_map(|(name, value)| Some(format!("{name}=\"{}\"", escaped(value?)))),
        );
        let session = if self.is_session { "-sess" } else { "" };
        fields.extend(self.get("algorithm").map(|_| format!("algorithm={algorithm}{session}")));
        fields.extend(qop.map(|qop| format!("qop={qop}, nc={count}")));
        format!("Digest {}", fields.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::model::secret::Secret;

    fn answer(header: &str, user: &str) -> String {
        let login = Login { user: user.into(), password: Secret::new("pä:ss") };
        challenges(header)
            .into_iter()
            .find_map(Digest::new)
            .unwrap()
            .answer(&login, "GET", "/a", "c")
    }

    #[test]
    fn answers_have_the_hashes_of_the_standard() {
        for (more, response) in [
            ("", "e7231cb88413b8bb"),
            ("qop=\"auth-int, auth\"", "613b4993e73b2a59"),
            ("algorithm=sha256-sess, qop=auth", "53f403cfc0ebeac6"),
        ] {
            let sent = answer(&format!("Digest realm=\"Caméra\", nonce=\"n\", {more}"), "u");
            assert!(sent.contains(&format!("response=\"{response}")), "{sent}");
        }
    }

    #[test]
    fn challenges_are_read_as_cameras_write_them() {
        let tidy = answer(r#"Digest realm="a, b", nonce="n""#, "u");
        for header in [
            r#"digest realm = "a, b" NONCE=n"#,
            r#"Basic realm=IP Camera, Digest realm="a\, b",nonce="n", Bearer realm="c""#,
            r#"Digest algorithm=other, nonce="x", Digest realm="a, b", nonce="n"#,
        ] {
            assert_eq!(answer(header, "u"), tidy, "{header}");
        }
    }

    #[test]
    fn a_user_name_stays_inside_its_quotes() {
        assert!(answer("Digest nonce=n", "a\"\r\nb").starts_with(r#"Digest username="a\"b", "#));
    }
}
