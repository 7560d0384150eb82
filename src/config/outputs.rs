//! Reads `[journal]` and `[http]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::outputs::{
    ClipSettings, EvidenceSettings, HttpSettings, Https, Identity, JournalSettings,
};
use crate::model::secret::Secret;
use crate::schema::types::{Switch, Text, key_type};
use crate::schema::values::{self, DAY, is_printable_ascii};
use crate::schema::{Invalid, Node, address, limits};
use crate::tls;

const SECOND: Duration = Duration::from_secs(1);

key_type!(Age: seconds in SECOND..=36525 * DAY);
key_type!(Margin: seconds in Duration::ZERO..=60 * SECOND);
key_type!(Bytes: u64 = values::bytes, { "type": ["number", "string"] });
key_type!(Listen: SocketAddr = values::listen, { "type": ["string", "integer"] });

#[derive(Deserialize, JsonSchema)]
pub struct JournalKeys {
    /// The folder for the database, the snapshots and the clips.
    #[serde(rename = "dir")]
    _dir: Text,
    /// How long records and evidence are kept. 30 days by default.
    #[serde(default, with = "Age")]
    max_age: Option<Duration>,
    /// For the whole folder. 1 GB by default.
    #[serde(default, with = "Bytes")]
    max_size: Option<u64>,
    /// Whether each event gets a picture. On by default.
    #[serde(default, with = "Switch")]
    snapshots: Option<bool>,
    /// Whether each event gets a video. Off unless a margin is set.
    #[serde(default, with = "Switch")]
    clips: Option<bool>,
    /// How much a clip shows before its event. 5 seconds by default.
    #[serde(default, with = "Margin")]
    clip_before: Option<Duration>,
    /// How much it shows after. 5 seconds by default.
    #[serde(default, with = "Margin")]
    clip_after: Option<Duration>,
}

pub fn journal(table: &Node) -> Result<(JournalSettings, EvidenceSettings), Invalid> {
    let (dir, keys) = (table.at("dir").file_path()?, table.read::<JournalKeys>()?);
    let journal = JournalSettings {
        dir: dir.clone(),
        max_age: keys.max_age.unwrap_or(30 * DAY),
        max_bytes: keys.max_size.unwrap_or(1_000_000_000),
    };
    let has_clips = keys.clips.unwrap_or(keys.clip_before.or(keys.clip_after).is_some());
    let [before, after] = [keys.clip_before, keys.clip_after].map(|it| it.unwrap_or(5 * SECOND));
    let clips = has_clips.then_some(ClipSettings { before, after });
    Ok((journal, EvidenceSettings { dir, snapshots: keys.snapshots.unwrap_or(true), clips }))
}

#[derive(Deserialize, JsonSchema)]
pub struct HttpKeys {
    /// An address and a port. 127.0.0.1:8790 by default.
    #[serde(default, with = "Listen")]
    listen: Option<SocketAddr>,
    /// Needed by everyone once it is set, and always off loopback.
    #[serde(rename = "token")]
    _token: Option<Text>,
    /// A file whose first line is the token.
    #[serde(rename = "token_file")]
    _token_file: Option<Text>,
    /// Where people open the page, for the links in alerts.
    #[serde(rename = "public_url")]
    _public_url: Option<Text>,
    /// Whether `/metrics` answers without the token.
    #[serde(default, with = "Switch")]
    public_metrics: bool,
    /// Serve HTTPS. Without `certificate_file`, a self-signed certificate is made and kept.
    #[serde(default, with = "Switch")]
    tls: Option<bool>,
    /// A PEM file with the certificate for HTTPS, and then those of its authorities.
    #[serde(rename = "certificate_file")]
    _certificate_file: Option<Text>,
    /// A PEM file with its key, unless that is in the same file.
    #[serde(rename = "key_file")]
    _key_file: Option<Text>,
}

pub fn http(table: &Node) -> Result<HttpSettings, Invalid> {
    let token = table.secret("token")?.map(|token| Secret::new(token.expose().trim()));
    if token.as_ref().is_some_and(|t| t.expose().is_empty() || !is_printable_ascii(t.expose())) {
        return Err(table.table_error("the token must be printable ASCII, and not empty"));
    }
    let HttpKeys { listen, public_metrics, tls, .. } = table.read()?;
    let listen = listen.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 8790)));
    let https = if tls == Some(false) { None } else { identity(table)?.map(Https::Given) };
    let https = https.or((tls == Some(true)).then_some(Https::SelfSigned));
    Ok(HttpSettings { listen, token, public_metrics, https })
}

/// The files' contents are settings, so that a reload takes up a renewed certificate.
fn identity(table: &Node) -> Result<Option<Identity>, Invalid> {
    let read = |key| {
        let Some(path) = table.existing_file(key, limits::CA_FILE_BYTES)? else { return Ok(None) };
        let bytes = std::fs::read(&path);
        let bytes = bytes.map_err(|it| table.at(key).error(format!("{}: {it}", path.display())))?;
        Ok::<_, Invalid>(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    };
    let (certificate, key) = match (read("certificate_file")?, read("key_file")?) {
        (Some(certificate), key) => (certificate.clone(), Secret::new(key.unwrap_or(certificate))),
        (None, Some(_)) => return Err(table.at("key_file").error("this needs `certificate_file`")),
        (None, None) => return Ok(None),
    };
    let identity = Identity { certificate, key };
    tls::server_config(&identity)
        .map_err(|cause| table.at("certificate_file").error(format!("with `key_file`, {cause}")))?;
    Ok(Some(identity))
}

/// It ends in a slash.
pub fn public_url(field: &Node) -> Result<String, Invalid> {
    let (address, _) = address::read(field, ["http", "https"])?;
    let mut url = address.url().map_err(|cause| field.error(cause))?;
    if address.user.is_some() || address.password.is_some() || url.query().is_some() {
        return Err(field.error("it goes into every message, so it can hold no login and no query"));
    }
    url.set_fragment(None);
    Ok(format!("{}/", url.as_str().trim_end_matches('/')))
}
