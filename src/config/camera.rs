//! Reads `[[camera]]`.

use std::path::Path;
use std::time::Duration;

use super::document::{Field, Table};
use super::names::{self, UniqueNames};
use super::values::{self, choice};
use super::{address, limits, rule, source, zones};
use crate::model::camera::{
    CameraSettings, CaptureSettings, Decode, DecoderChoice, Source, Transport,
};
use crate::model::error::Error;
use crate::model::health::HealthSettings;
use crate::model::record::Kind;
use crate::model::rule::Thermal;

#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "name", "source", "user", "password", "password_file", "live", "fps", "decode", "decoder",
    "zero_copy", "transport", "stall_timeout", "first_frame_timeout", "size", "tile", "health",
    "thermal", "zones", "masks", "rule",
];
const CHECKS: [Kind; 6] =
    [Kind::Covered, Kind::Blurred, Kind::Moved, Kind::Dark, Kind::Bright, Kind::Frozen];

/// Each camera, and the place of its source.
pub fn read_all(
    root: &Table,
    replay: Option<&Path>,
) -> Result<Vec<(CameraSettings, String)>, Error> {
    let tables = root.tables("camera", limits::CAMERAS)?;
    // Given names go first, so that a derived one never takes theirs.
    let mut taken = UniqueNames::default();
    let mut given = Vec::new();
    for table in &tables {
        table.only(KEYS)?;
        given.push(table.parse("name", |text| match names::name(text)? {
            name if taken.take(&name) => Ok(name),
            _ => Err("another camera has this name".into()),
        })?);
    }
    let mut cameras = Vec::new();
    for (index, (table, name)) in tables.iter().zip(given).enumerate() {
        let field = table.require("source")?;
        let source = match (connection(table, &field), replay) {
            // A recording can be replayed on a machine that lacks the camera's password.
            (Err(_), Some(recording)) => source::from_path(recording.to_owned()),
            (source, _) => source?,
        };
        let name = name.unwrap_or_else(|| taken.derive(&source.source, index));
        cameras.push((analysis(table, name, capture(table, source)?)?, field.place()));
    }
    Ok(cameras)
}

/// The source with its credentials.
fn connection(table: &Table, field: &Field) -> Result<CaptureSettings, Error> {
    let mut capture =
        source::read(&field.template()?, field.folder()).map_err(|cause| field.error(cause))?;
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

fn capture(table: &Table, default: CaptureSettings) -> Result<CaptureSettings, Error> {
    let decodes = [("all", Decode::All), ("keyframes", Decode::Keyframes)];
    let decoders = [("auto", DecoderChoice::Auto), ("software", DecoderChoice::Software)];
    let transports = [("tcp", Transport::Tcp), ("udp", Transport::Udp)];
    let timeouts = Duration::from_millis(100)..=Duration::from_secs(3600);
    let timeout = |key| table.parse(key, |text| values::duration(text, timeouts.clone()));
    Ok(CaptureSettings {
        live: table.parse("live", values::switch)?,
        fps: table.parse("fps", values::fps)?,
        decode: table.parse("decode", |text| choice(text, &decodes))?.unwrap_or(default.decode),
        decoder: table.parse("decoder", |text| choice(text, &decoders))?.unwrap_or(default.decoder),
        zero_copy: table.parse("zero_copy", values::switch)?.unwrap_or(default.zero_copy),
        transport: (table.parse("transport", |text| choice(text, &transports))?)
            .unwrap_or(default.transport),
        stall_timeout: timeout("stall_timeout")?.unwrap_or(default.stall_timeout),
        first_frame_timeout: timeout("first_frame_timeout")?.unwrap_or(default.first_frame_timeout),
        ..default
    })
}

fn analysis(
    table: &Table,
    name: String,
    capture: CaptureSettings,
) -> Result<CameraSettings, Error> {
    let default = CameraSettings::new(name, capture);
    let mut camera = CameraSettings {
        size: table.parse("size", values::size)?.unwrap_or(default.size),
        tile: table.parse("tile", values::tile)?.unwrap_or(default.tile),
        zones: zones::read(table, "zones")?,
        masks: zones::read(table, "masks")?,
        health: table.get("health").as_ref().map(health).transpose()?.unwrap_or_default(),
        thermal: table.table("thermal")?.as_ref().map(thermal).transpose()?,
        ..default
    };
    if table.get("rule").is_some() {
        camera.rules = rule::read_all(table, &camera)?;
    }
    Ok(camera)
}

/// A switch for the usual checks, a list of those that are on, or a table of changes to the usual.
fn health(field: &Field) -> Result<HealthSettings, Error> {
    let usual = HealthSettings::default();
    let mut kinds = Vec::new();
    if let Some(items) = field.items() {
        let words = CHECKS.map(|kind| (kind.as_str(), kind));
        let listed = items.iter().map(|item| item.parse(|text| choice(text, &words)));
        let listed = listed.collect::<Result<Vec<_>, _>>()?;
        kinds.extend(CHECKS.iter().filter(|kind| listed.contains(kind)));
    } else if let Ok(table) = field.table() {
        table.only(&CHECKS.map(Kind::as_str))?;
        for kind in CHECKS {
            if table.parse(kind.as_str(), values::switch)?.unwrap_or(usual.kinds.contains(&kind)) {
                kinds.push(kind);
            }
        }
    } else {
        let cause = "expected true, false, a list of checks, or { frozen = true }";
        let is_on = field.parse(|text| values::switch(text).map_err(|_| cause.into()))?;
        return Ok(if is_on { usual } else { HealthSettings::OFF });
    }
    Ok(HealthSettings { kinds })
}

fn thermal(table: &Table) -> Result<Thermal, Error> {
    table.only(&["scale", "offset"])?;
    Ok(Thermal {
        scale: table.require("scale")?.parse(|text| values::within(text, 1e-6..=1000.0))?,
        offset: table.require("offset")?.parse(|text| values::within(text, -1e6..=1e6))?,
    })
}
