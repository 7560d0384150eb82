//! The URLs of forms: which are allowed, which are secrets, and where each one's login goes.

use std::net::Ipv6Addr;

use super::{Entry, Section};
use crate::capture::settings::Source;
use crate::config::{self, text};
use crate::model::secret::is_secret_name;
use crate::schema::address::{self, Address};
use crate::schema::template::Template;
use crate::web::edit::Refused;

const HIDDEN: &str = "***";
const CAMERA_SCHEMES: [&str; 8] =
    ["rtsp", "rtsps", "rtspt", "rtspu", "onvif", "http", "https", "csi"];
/// A value in a query that is no longer than this is a channel's number or the like.
const HARMLESS_LENGTH: usize = 3;

impl Entry<'_> {
    /// The key of its URL, and that URL with its variables replaced.
    pub fn address(self) -> Option<(&'static str, Address)> {
        let source = || Some(&self.file.settings.cameras[self.index?].capture.source);
        if self.section == Section::Camera
            && !matches!(source()?, Source::Url { .. } | Source::Csi(_))
        {
            return None;
        }
        self.section.url_keys().iter().find_map(|&key| {
            Some((key, config::address_in(self.typed()[key].as_str()?, &self.file.path)?))
        })
    }

    /// `new` with the login of `login`, in as much of the file's own spelling at `key` as still
    /// holds, so that its variables stay.
    pub fn respell(self, key: &str, new: &Address, login: Option<&Address>) -> Option<String> {
        let typed = self.typed()[key].as_str().unwrap_or_default().trim();
        let url = new.without_credentials();
        let (scheme, location) = url.split_at(new.scheme.len() + "://".len());
        let resource = &location[location.find(['/', '?']).unwrap_or(location.len())..];
        let logins = typed.match_indices('@').map(|(at, _)| typed.split_at(at + 1));
        let mut wholes = vec![typed.to_owned()];
        wholes.extend(logins.clone().map(|(_, rest)| format!("{scheme}{rest}")));
        let same_host = wholes.iter().flat_map(|whole| {
            let ends = whole.match_indices(['/', '?']).map(|(at, _)| at).chain([whole.len()]);
            let moved = ends.map(move |end| whole[..end].to_owned() + &text::escape(resource));
            std::iter::once(whole.clone()).chain(moved)
        });
        let old = self.address().map(|(_, old)| old.without_credentials()).unwrap_or_default();
        let (removed, added) = difference(&old, &url);
        let edited = wholes.iter().flat_map(|whole| {
            let edit = move |(at, _)| {
                [&whole[..at], &text::escape(added), &whole[at + removed.len()..]].concat()
            };
            let edits = whole.match_indices(removed).map(edit);
            edits.filter(|edited| text::variables(edited) == text::variables(whole))
        });
        let same_login = logins.map(|(login, _)| login.to_owned() + &text::escape(location));
        let wanted = login.map_or((&None, &None), |it| (&it.user, &it.password));
        edited.chain(same_host).chain(same_login).find(|spelling| {
            config::address_in(spelling, &self.file.path).is_some_and(|it| {
                it.without_credentials() == url && (&it.user, &it.password) == wanted
            })
        })
    }

    /// The `${VARIABLE}` in the URL at `key` that stands for `value`.
    pub fn variable_for(self, key: &str, value: &str) -> Option<String> {
        text::variables(self.typed()[key].as_str()?).into_iter().find(|variable| {
            let address = config::address_in(&format!("x://:{variable}@host"), &self.file.path);
            address.and_then(|it| it.password).is_some_and(|it| it.expose() == value)
        })
    }
}

/// What is left of each without the start and the end that they share.
fn difference<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        one.zip(other).take_while(|(a, b)| a == b).map(|(it, _)| it.len_utf8()).sum()
    }
    let start = shared(old.chars(), new.chars());
    let (old, new) = (&old[start..], &new[start..]);
    let end = shared(old.chars().rev(), new.chars().rev());
    (&old[..old.len() - end], &new[..new.len() - end])
}

/// Reads what a client gave for `key`. No error repeats it.
pub fn read(section: Section, key: &str, text: &str) -> Result<Address, Refused> {
    let refuse = |cause: &str| Refused::field(key, cause);
    let text = text.trim();
    if text.ends_with(&format!("/{HIDDEN}")) {
        return Err(refuse("a part of the saved URL is hidden, so type all of it again"));
    }
    if text.contains(char::is_control) {
        return Err(refuse("a URL cannot hold a control character"));
    }
    let is_camera = section == Section::Camera;
    let url = match address::split_scheme(text) {
        None if is_camera && text.parse::<Ipv6Addr>().is_ok() => format!("onvif://[{text}]"),
        None if is_camera && config::is_bare_address(text) => {
            let location = text.rsplit('@').next().unwrap_or(text).trim_end_matches('/');
            let is_stream = location.contains('/') || location.ends_with(":554");
            format!("{}://{text}", if is_stream { "rtsp" } else { "onvif" })
        }
        None if section == Section::Mqtt => format!("mqtt://{text}"),
        _ => text.to_owned(),
    };
    let scheme = address::split_scheme(&url).map(|(scheme, _)| scheme.to_ascii_lowercase());
    if is_camera && !scheme.is_some_and(|scheme| CAMERA_SCHEMES.contains(&&*scheme)) {
        return Err(refuse(
            "expected a camera's address, or a URL such as rtsp://192.0.2.7/stream1; files, \
             devices and launch lines can be set only in the config file",
        ));
    }
    let address = Address::parse(&url, &Template::literal("")).map_err(|it| refuse(&it.message))?;
    address.host().map_err(|it| refuse(&it.message))?;
    Ok(address)
}

/// Whether what follows the host has to be kept like a password.
pub fn is_secret(section: Section, address: &Address) -> bool {
    let url = address.without_credentials();
    let resource = url.splitn(4, '/').nth(3).or(url.split_once('?').map(|(_, query)| query));
    let resource = resource.unwrap_or_default();
    let is_telling = |secret: &str| secret.len() > HARMLESS_LENGTH && !secret.starts_with('?');
    let mut secrets = address.secrets.iter().filter(|it| Some(*it) != address.password.as_ref());
    section == Section::Alert
        || address.scheme != "csi"
            && (resource.match_indices('=').any(|(at, _)| is_secret_name(&resource[..at]))
                || secrets.any(|it| is_telling(it.expose()) && resource.contains(it.expose())))
}

pub fn shown(section: Section, address: &Address) -> String {
    let url = address.without_credentials();
    if !is_secret(section, address) {
        return url;
    }
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    format!("{}://{authority}/{HIDDEN}", address.scheme)
}

/// Whether a secret that was given for `old` may go to `new`. Another port may be another program,
/// and another scheme may send it in the clear.
pub fn is_same_peer(old: &Address, new: &Address) -> bool {
    let peer = |address: &Address| {
        let port = address.url().ok()?.port_or_known_default();
        let usual = [("rtsp", 554), ("onvif", 80), ("mqtt", 1883), ("mqtts", 8883)];
        let usual =
            usual.iter().find(|(scheme, _)| *scheme == address.scheme).map(|(_, port)| *port);
        Some((address.scheme.clone(), address.host().ok()?.to_lowercase(), port.or(usual)))
    };
    peer(old).is_some() && peer(old) == peer(new)
}
