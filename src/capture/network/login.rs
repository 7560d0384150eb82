//! Answers Basic and Digest challenges. Cameras lock an account after a few refused logins, so a
//! refused one is not repeated.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::digest::{self, Digest};
use super::refusal;
use crate::capture::fault::{Fault, Reason};
use crate::capture::logs;
use crate::model::secret::Secret;

enum Scheme {
    Basic,
    Digest(Digest),
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

pub struct Authenticator {
    login: Option<Login>,
    /// Made of the latest challenge.
    scheme: Option<Scheme>,
    /// The login has been accepted, so a new challenge only brings a new nonce.
    is_proven: bool,
    /// The latest login was refused.
    was_refused: bool,
    in_latin1: bool,
}

impl Authenticator {
    pub fn new(login: Option<Login>) -> Self {
        if let Some(login) = &login {
            logs::remember_login(&login.user, login.password.expose());
        }
        Self { login, scheme: None, is_proven: false, was_refused: false, in_latin1: false }
    }

    /// The value of `Authorization`, once the server has asked for one.
    pub fn header(&mut self, method: &str, uri: &str) -> Option<String> {
        let (latin1, login) = (self.latin1().filter(|_| self.in_latin1), self.login.as_ref()?);
        Some(match self.scheme.as_mut()? {
            Scheme::Digest(digest) => {
                digest.answer(login, method, uri, &format!("{:016x}", fastrand::u64(..)))
            }
            Scheme::Basic => {
                let plain = || format!("{}:{}", login.user, login.password.expose()).into_bytes();
                format!("Basic {}", BASE64_STANDARD.encode(latin1.unwrap_or_else(plain)))
            }
        })
    }

    pub fn is_proven(&self) -> bool {
        self.is_proven
    }

    pub fn accepted(&mut self) {
        (self.is_proven, self.was_refused) = (self.scheme.is_some(), false);
    }

    /// Takes the `WWW-Authenticate` headers of a 401. `Ok` means that the request is to be repeated.
    pub fn challenged<'a>(&mut self, headers: impl Iterator<Item = &'a str>) -> Result<(), Fault> {
        let mut headers = headers.peekable();
        if self.login.is_none() || headers.peek().is_none() {
            return Err(refusal(401));
        }
        let scheme = scheme(headers).ok_or_else(|| {
            Reason::WrongPassword.because("it asks for a login that is neither Basic nor Digest")
        })?;
        let is_stale = matches!(&scheme, Scheme::Digest(digest) if digest.is_stale());
        if self.scheme.replace(scheme).is_none() {
            return Ok(());
        }
        let respells = !self.is_proven && self.latin1().is_some();
        self.in_latin1 |= respells;
        let is_first = !std::mem::replace(&mut self.was_refused, true);
        if is_first && (self.is_proven || is_stale || respells) {
            Ok(())
        } else {
            Err(refusal(401))
        }
    }

    /// A Basic login with accents, as older servers expect it.
    fn latin1(&self) -> Option<Vec<u8>> {
        let is_basic = matches!(self.scheme, Some(Scheme::Basic));
        let Login { user, password } = self.login.as_ref().filter(|_| is_basic)?;
        let text = Some(format!("{user}:{}", password.expose())).filter(|text| !text.is_ascii())?;
        text.chars().map(|character| u8::try_from(character).ok()).collect()
    }
}

/// The first Digest challenge that can be answered, or else a Basic one.
fn scheme<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Scheme> {
    let offered = Vec::from_iter(headers.flat_map(digest::challenges));
    let basic = offered.iter().any(|it| it.scheme == "basic").then_some(Scheme::Basic);
    offered.into_iter().find_map(Digest::new).map(Scheme::Digest).or(basic)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIGEST: &str = r#"Digest realm="r", nonce="n""#;

    fn with(password: &str) -> Authenticator {
        Authenticator::new(Some(Login { user: "u".into(), password: Secret::new(password) }))
    }

    /// The logins that are sent to a server which refuses them all.
    fn logins(authenticator: &mut Authenticator, challenges: &[&str]) -> Vec<String> {
        let mut sent = Vec::from_iter(authenticator.header("DESCRIBE", "/"));
        while authenticator.challenged(challenges.iter().copied()).is_ok() {
            sent.extend(authenticator.header("DESCRIBE", "/"));
        }
        sent
    }

    #[test]
    fn a_refused_login_is_sent_once_and_digest_is_preferred() {
        let sent = logins(&mut with("guess-1"), &["Basic realm=\"r\"", DIGEST]);
        assert!(sent.len() == 1 && sent[0].starts_with("Digest"), "{sent:?}");
    }

    #[test]
    fn a_new_nonce_is_answered_once() {
        assert_eq!(logins(&mut with("guess-1"), &[&format!("{DIGEST}, stale=TRUE")]).len(), 2);
        let mut proven = with("guess-1");
        proven.challenged([DIGEST].into_iter()).unwrap();
        proven.accepted();
        assert_eq!(logins(&mut proven, &[DIGEST]).len(), 2);
    }

    #[test]
    fn sha256_is_named_in_the_answer_however_the_camera_spells_it() {
        for more in ["algorithm=\"SHA-256\"", "algorithm=sha256", "algorithm=SHA-256, qop=\"auth\""]
        {
            let sent = logins(&mut with("guess-1"), &[&format!("{DIGEST}, {more}")]);
            assert_eq!(sent[0].matches("algorithm=SHA-256").count(), 1, "{sent:?}");
        }
    }

    #[test]
    fn a_basic_login_with_accents_is_tried_in_both_encodings() {
        assert_eq!(
            logins(&mut with("é"), &["Basic realm=\"r\""]),
            ["Basic dTrDqQ==", "Basic dTrp"]
        );
    }
}
