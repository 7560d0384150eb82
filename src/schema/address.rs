//! Takes the user and the password out of a URL as people type it.
//!
//! URL parsers end the password at its first `/`, `?` or `#` and put the rest in the host name or
//! the path, where messages would show it. So the credentials go first, and the parser sees the rest.

use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::Invalid;
use super::node::Node;
use super::template::{MARK, Template};
use crate::model::redaction::RESERVED_IN_URLS;
use crate::model::secret::{Secret, is_secret_name};

const PATH: &AsciiSet = &RESERVED_IN_URLS.remove(b'/');

pub struct Address {
    /// In lower case.
    pub scheme: String,
    /// All that follows the credentials.
    location: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// The password and any tokens, in each spelling that a library might repeat.
    pub secrets: Vec<Secret>,
}

/// The scheme and the rest, if `text` is a URL.
pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

impl Address {
    /// Reads `text`, which is a part of the skeleton of `template`. No error repeats it.
    pub fn parse(text: &str, template: &Template) -> Result<Self, Invalid> {
        let (scheme, rest) =
            split_scheme(text).ok_or("expected a URL, as in scheme://host/path")?;
        let (credentials, location) = match credentials_end(rest)? {
            Some(at) => (Some(&rest[..at]), &rest[at + 1..]),
            None => (None, rest),
        };
        let (user, password) = match credentials.and_then(|text| text.split_once(':')) {
            Some((user, password)) => (Some(user), Some(password)),
            None => (credentials, None),
        };
        let (host, resource) = location.split_at(authority(location).len());
        let (path, query) = resource.split_at(resource.find('?').unwrap_or(resource.len()));
        let location = [
            template.fill(host, str::to_owned, |value| value.trim().to_owned()),
            template.fill(path, str::to_owned, |value| utf8_percent_encode(value, PATH).collect()),
            template.fill(query, str::to_owned, encode),
        ];
        if location[0].contains('@') {
            return Err("a variable in place of the host cannot hold a user or password".into());
        }
        let query = location[2].clone();
        let location = location.concat();

        let decoded = |part| template.fill(part, decode, str::to_owned);
        let mut secrets: Vec<String> = tokens(&location).map(str::to_owned).collect();
        secrets.extend(query_secrets(&query).flat_map(|text| [text.to_owned(), decode(text)]));
        secrets.extend(password.map(decoded));
        secrets.extend(password.map(|part| template.fill(part, str::to_owned, encode)));
        // A short value in the path is a channel or a stream's name, and a long one may be a key.
        secrets.extend(template.values_in(resource).filter(|v| v.len() >= 8).map(str::to_owned));
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            location,
            user: user.map(decoded).filter(|user| !user.is_empty()),
            password: password.map(|part| Secret::new(decoded(part))),
            secrets: secrets.iter().flat_map(|secret| spellings(secret)).collect(),
        })
    }

    pub fn without_credentials(&self) -> String {
        format!("{}://{}", self.scheme, self.location)
    }

    /// With the credentials percent-encoded, as every library reads them.
    pub fn with_credentials(&self) -> String {
        let user = encode(self.user.as_deref().unwrap_or_default());
        let credentials = match &self.password {
            Some(password) => format!("{user}:{}@", encode(password.expose())),
            None if user.is_empty() => user,
            None => format!("{user}@"),
        };
        format!("{}://{credentials}{}", self.scheme, self.location)
    }

    pub fn url(&self) -> Result<Url, Invalid> {
        Url::parse(&self.without_credentials()).map_err(|error| format!("bad URL: {error}").into())
    }

    /// Without the brackets of an IPv6 address.
    pub fn host(&self) -> Result<String, Invalid> {
        let url = self.url()?;
        let host = url.host_str().filter(|host| !host.is_empty()).ok_or("the URL has no host")?;
        Ok(host.trim_matches(['[', ']']).to_owned())
    }
}

pub fn spellings(secret: &str) -> Vec<Secret> {
    let mut forms = vec![secret.to_owned(), encode(secret)];
    forms.dedup();
    forms.into_iter().filter(|form| !form.is_empty()).map(Secret::new).collect()
}

/// The values of parameters such as `password=`, which cameras take in the path or the query.
fn tokens(location: &str) -> impl Iterator<Item = &str> {
    location.split(['/', '?', '&', ';']).filter_map(|piece| {
        let (at, _) = piece.match_indices('=').find(|(at, _)| is_secret_name(&piece[..*at]))?;
        Some(&piece[at + 1..])
    })
}

/// The whole query and each of its values: a login may have any name.
fn query_secrets(query: &str) -> impl Iterator<Item = &str> {
    let pairs = query.trim_start_matches('?').split(['&', ';']);
    let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    values.chain(Some(query).filter(|query| query.len() > 1))
}

/// Where the `@` that ends the credentials is, in all that follows `://`.
fn credentials_end(rest: &str) -> Result<Option<usize>, Invalid> {
    let Some(last) = rest.rfind('@') else { return Ok(None) };
    let first = authority(rest);
    if last < first.len() {
        return Ok(Some(last));
    }
    if !first.contains(':') {
        return Ok(first.rfind('@'));
    }
    // An `@` follows a `/`, `?` or `#`: either these are in the password, or it is in the path.
    let starts = std::iter::once(None).chain(rest.match_indices('@').map(|(at, _)| Some(at)));
    let host_after = |at: Option<usize>| authority(&rest[at.map_or(0, |at| at + 1)..]);
    let possible: Vec<_> = starts.take(64).filter(|&at| is_host(host_after(at))).collect();
    // What follows an `@` in a query must never be taken for the host, which is shown.
    let is_likely = |at: Option<usize>| {
        let skipped = &rest[at.map_or(0, |at| at + 1).min(last)..last];
        is_likely_host(host_after(at))
            || skipped.split_once('?').is_some_and(|(_, it)| it.contains('='))
    };
    let likely: Vec<_> = possible.iter().filter(|&&at| is_likely(at)).collect();
    match (&possible[..], &likely[..]) {
        ([only], _) | (_, &[only]) => Ok(*only),
        _ => Err("cannot tell where the URL's password ends; write `@` as %40 and `/` as %2F in \
                  a password, and `@` as %40 in a path or a query"
            .into()),
    }
}

fn authority(text: &str) -> &str {
    &text[..text.find(['/', '?', '#']).unwrap_or(text.len())]
}

fn is_host(text: &str) -> bool {
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => (name, port),
        _ => (text, "0"),
    };
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == MARK || "-._".contains(c));
    (port.parse::<u16>().is_ok() || port.starts_with(MARK))
        && (!name.is_empty() && is_plain || name.starts_with('[') && name.ends_with(']'))
}

/// Unlike a user's name or a piece of a password.
fn is_likely_host(text: &str) -> bool {
    text.contains(['.', '[']) || text.starts_with("localhost")
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED_IN_URLS).collect()
}

/// Text such as `50%ab` was not meant as an escape, since it gives no character.
fn decode(text: &str) -> String {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    decoded.map_or_else(|| text.to_owned(), Into::into)
}

/// A URL with one of two `schemes`, and its host.
pub fn read(field: &Node, schemes: [&str; 2]) -> Result<(Address, String), Invalid> {
    let template = field.template()?;
    let text = template.open_leading(template.skeleton.trim());
    let [plain, secure] = schemes;
    let has_scheme = |scheme| text.to_ascii_lowercase().starts_with(&format!("{scheme}://"));
    if !schemes.iter().any(has_scheme) {
        return Err(field.error(format!("expected a URL that starts {plain}:// or {secure}://")));
    }
    let address = Address::parse(&text, &template).map_err(|cause| field.error(cause))?;
    let host = address.host().map_err(|cause| field.error(cause))?;
    Ok((address, host))
}
