//! Reads `[mqtt]`.

use std::path::PathBuf;

use schemars::JsonSchema;

use crate::model::secret::Secret;
use crate::schema::types::{Name, Switch, Text};
use crate::schema::{Invalid, Node, address, limits, names, values};

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys {
    /// The broker, as mqtt://host or mqtts://host.
    url: Text,
    user: Option<Text>,
    password: Option<Text>,
    /// A file whose first line is the password.
    password_file: Option<Text>,
    /// Certificates to trust in place of the system's.
    ca_file: Option<Text>,
    /// The first levels of every topic. "tilewatch" by default.
    prefix: Option<Name>,
    /// Home Assistant's discovery prefix, or whether to use its usual one.
    discovery: Option<Switch>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MqttSettings {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// Certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// The first levels of every topic.
    pub prefix: String,
    /// Home Assistant's discovery prefix, unless discovery is off.
    pub discovery: Option<String>,
}

pub fn read(table: &Node) -> Result<MqttSettings, Invalid> {
    let field = table.require("url")?;
    let (address, host) = address::read(&field, ["mqtt", "mqtts"])?;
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
    let discovery = table
        .get("discovery")
        .map(|it| {
            it.parse(|text| match values::switch(text) {
                Ok(is_on) => Ok(usual_discovery().filter(|_| is_on)),
                Err(_) => topic_prefix(text).map(Some),
            })
        })
        .transpose()?;
    let prefix = table.get("prefix").map(|it| it.parse(topic_prefix)).transpose()?;
    Ok(MqttSettings {
        host,
        port: port.unwrap_or(if tls { 8883 } else { 1883 }),
        tls,
        ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
        user,
        password,
        prefix: prefix.unwrap_or_else(|| "tilewatch".into()),
        discovery: discovery.unwrap_or_else(usual_discovery),
    })
}

fn topic_prefix(text: &str) -> Result<String, Invalid> {
    match text.contains(['+', '#']) || text.starts_with('$') {
        true => Err("a topic cannot hold + or #, or start with $".into()),
        false => names::name(text.trim_end_matches('/')),
    }
}
