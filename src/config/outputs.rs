//! Reads `[journal]`, `[mqtt]` and `[http]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::address::Address;
use super::document::{Field, Table};
use super::values::{self, DAY};
use super::{limits, names, webhooks};
use crate::model::error::Error;
use crate::model::outputs::{
    ClipSettings, EvidenceSettings, HttpSettings, JournalSettings, MqttSettings, OutputSettings,
};
use crate::model::secret::Secret;

pub const JOURNAL_KEYS: &[&str] =
    &["dir", "max_age", "max_size", "snapshots", "clips", "clip_before", "clip_after"];
pub const MQTT_KEYS: &[&str] =
    &["url", "user", "password", "password_file", "ca_file", "prefix", "discovery"];
pub const HTTP_KEYS: &[&str] = &["listen", "token", "token_file", "public_metrics"];
const SECOND: Duration = Duration::from_secs(1);

pub fn read(root: &Table) -> Result<OutputSettings, Error> {
    let (journal, evidence) = root.table("journal")?.as_ref().map(journal).transpose()?.unzip();
    Ok(OutputSettings {
        journal,
        evidence: evidence.filter(|evidence| evidence.snapshots || evidence.clips.is_some()),
        mqtt: root.table("mqtt")?.as_ref().map(mqtt).transpose()?,
        webhooks: webhooks::read_all(root)?,
    })
}

fn journal(table: &Table) -> Result<(JournalSettings, EvidenceSettings), Error> {
    table.only(JOURNAL_KEYS)?;
    let dir = table.require("dir")?.path()?;
    let age = |text: &str| values::duration(text, SECOND..=36525 * DAY);
    let journal = JournalSettings {
        dir: dir.clone(),
        max_age: table.parse("max_age", age)?.unwrap_or(30 * DAY),
        max_bytes: table.parse("max_size", values::bytes)?.unwrap_or(1_000_000_000),
    };
    let margin =
        |key| table.parse(key, |text| values::duration(text, Duration::ZERO..=60 * SECOND));
    let (before, after) = (margin("clip_before")?, margin("clip_after")?);
    let has_clips = table.parse("clips", values::switch)?.unwrap_or(before.or(after).is_some());
    let clips =
        ClipSettings { before: before.unwrap_or(5 * SECOND), after: after.unwrap_or(5 * SECOND) };
    let snapshots = table.parse("snapshots", values::switch)?.unwrap_or(true);
    Ok((journal, EvidenceSettings { dir, snapshots, clips: has_clips.then_some(clips) }))
}

/// A URL with one of two `schemes`, and its host.
pub fn address(field: &Field, schemes: [&str; 2]) -> Result<(Address, String), Error> {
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

fn mqtt(table: &Table) -> Result<MqttSettings, Error> {
    table.only(MQTT_KEYS)?;
    let field = table.require("url")?;
    let (address, host) = address(&field, ["mqtt", "mqtts"])?;
    let tls = address.scheme == "mqtts";
    let port = address.url().map_err(|cause| field.error(cause))?.port();
    if let Some(ca_file) = table.get("ca_file").filter(|_| !tls) {
        return Err(ca_file.error("this is for TLS, so the URL must start mqtts://"));
    }
    let user = table.get("user").map(|user| user.string()).transpose()?.or(address.user);
    let password = table.secret("password")?.or(address.password);
    if password.is_some() && user.is_none() {
        return Err(field.error("a password needs a user, in the URL or in `user`"));
    }
    let usual_discovery = || Some("homeassistant".to_owned());
    let discovery = table.parse("discovery", |text| match values::switch(text) {
        Ok(is_on) => Ok(usual_discovery().filter(|_| is_on)),
        Err(_) => topic_prefix(text).map(Some),
    })?;
    Ok(MqttSettings {
        host,
        port: port.unwrap_or(if tls { 8883 } else { 1883 }),
        tls,
        ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
        user,
        password,
        prefix: table.parse("prefix", topic_prefix)?.unwrap_or_else(|| "tilewatch".into()),
        discovery: discovery.unwrap_or_else(usual_discovery),
    })
}

fn topic_prefix(text: &str) -> Result<String, String> {
    match text.contains(['+', '#']) || text.starts_with('$') {
        true => Err("a topic cannot hold + or #, or start with $".into()),
        false => names::name(text.trim_end_matches('/')),
    }
}

pub fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn http(table: &Table) -> Result<HttpSettings, Error> {
    table.only(HTTP_KEYS)?;
    let token = table.secret("token")?.map(|token| Secret::new(token.expose().trim()));
    if token.as_ref().is_some_and(|t| t.expose().is_empty() || !is_printable_ascii(t.expose())) {
        return Err(table.error("the token must be printable ASCII, and not empty"));
    }
    let listen = table.parse("listen", values::listen)?;
    Ok(HttpSettings {
        listen: listen.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 8790))),
        token,
        public_metrics: table.parse("public_metrics", values::switch)?.unwrap_or(false),
    })
}
