//! Reads `[[camera]]`: names the cameras, and joins their sources to their credentials.

use std::path::Path;

use schemars::JsonSchema;

use super::source;
use crate::analyzer::settings::{self, CameraSettings};
use crate::capture::settings::{CameraConfig, CaptureSettings, Fingerprint, Sha256, Source, Trust};
use crate::schema::names::{self, UniqueNames};
use crate::schema::types::Text;
use crate::schema::{Invalid, Node, address, limits};

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys {
    /// A file, a URL, a device or a launch line.
    source: Text,
    /// The login for a URL, if the URL does not hold it.
    user: Option<Text>,
    password: Option<Text>,
    /// A file whose first line is the password.
    password_file: Option<Text>,
    /// The SHA-256 of the one TLS certificate that the camera may show.
    #[serde(default, with = "Sha256")]
    tls_fingerprint: Option<Fingerprint>,
    /// A PEM file with the camera's TLS certificate, or with its authority's.
    ca_file: Option<Text>,
    #[serde(flatten)]
    capture: CaptureSettings,
    #[serde(flatten)]
    analysis: settings::Keys,
}

pub fn read_all(tables: &[Node], replay: Option<&Path>) -> Result<Vec<CameraConfig>, Invalid> {
    // Given names go first, so that a derived one never takes theirs.
    let mut taken = UniqueNames::default();
    for name in tables.iter().filter_map(|table| table.get("name")) {
        name.parse(|text| match taken.take(&names::name(text)?) {
            true => Ok(()),
            false => Err("another camera has this name".into()),
        })?;
    }
    let read = |(index, table): (usize, &Node)| {
        let CaptureSettings { source, secrets, trust, .. } =
            match (connection(table, &table.at("source")), replay) {
                // A recording can be replayed on a machine that lacks the camera's password.
                (Err(_), Some(recording)) => source::from_path(recording.to_owned()),
                (source, _) => source?,
            };
        let capture = CaptureSettings { source, secrets, trust, ..table.read()? };
        let mut analysis = CameraSettings::read(table)?;
        if table.get("name").is_none() {
            analysis.name = taken.unique(&source::default_name(&capture.source, index));
        }
        Ok(CameraConfig { analysis: analysis.into(), capture })
    };
    tables.iter().enumerate().map(read).collect()
}

/// The source with its credentials.
fn connection(table: &Node, field: &Node) -> Result<CaptureSettings, Invalid> {
    let mut capture = source::read(&field.template()?, field.context.folder)
        .map_err(|cause| field.error(cause))?;
    if let Some(field) = table.get("profile").filter(|_| !capture.source.is_onvif()) {
        return Err(field.error("this needs an onvif:// source"));
    }
    capture.trust = trust(table, &capture.source)?;
    let Source::Url { user, password, .. } = &mut capture.source else {
        return match ["user", "password", "password_file"].iter().find_map(|key| table.get(key)) {
            Some(field) => Err(field.error(
                "this needs a URL as the source; in a launch line, write user-pw=${PASSWORD}",
            )),
            None => Ok(capture),
        };
    };
    if let Some(field) = table.get("user") {
        *user = Some(field.string()?);
    }
    if let Some(secret) = table.secret("password")? {
        capture.secrets.extend(address::spellings(secret.expose()));
        *password = Some(secret);
    }
    if password.is_some() && user.is_none() {
        return Err(field.error("a password needs a user, in the URL or in `user`"));
    }
    Ok(capture)
}

fn trust(table: &Node, source: &Source) -> Result<Trust, Invalid> {
    let can_use_tls = matches!(source, Source::Url { url, .. }
        if ["rtsps:", "https:", "onvif:"].iter().any(|scheme| url.expose().starts_with(scheme)));
    match (table.get("tls_fingerprint"), table.get("ca_file")) {
        (Some(_), Some(file)) => Err(file.error("give either this or `tls_fingerprint`")),
        (Some(field), _) | (_, Some(field)) if !can_use_tls => {
            Err(field.error("this needs a source that starts rtsps://, https:// or onvif://"))
        }
        (fingerprint, _) => Ok(Trust {
            fingerprint: fingerprint.map(|field| field.parse(Sha256::parse)).transpose()?,
            ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
        }),
    }
}
