//! What configs and arguments mean, and how bad ones are refused.

mod cameras;
mod files;
mod outputs;
mod properties;
mod sources;

use std::path::Path;
use std::sync::Arc;

use super::settings::Settings;
use super::{Overrides, parse_in};
use crate::capture::settings::CameraConfig;
use crate::model::error::Error;
use crate::model::redaction::{Author, Redactor};

const PATH: &str = "/etc/site/yard.toml";
/// The value of `${PW}`.
const AWKWARD: &str = r#"p@ss:w/rd#?%41 "x" 'y' \ ! $é"#;

fn with(text: &str, overrides: &Overrides, password: &str) -> Result<Settings, Error> {
    let environment = |name: &str| match name {
        "PW" => Some(password.to_owned()),
        "HOST" => Some("10.0.0.7:8554".to_owned()),
        "URL" => Some("rtsp://viewer:hunter%32@10.0.0.7/live".to_owned()),
        "FIVE" => Some("5".to_owned()),
        _ => None,
    };
    Ok(parse_in(text, Path::new(PATH), overrides, &environment)?.settings)
}

#[track_caller]
fn settings(text: &str) -> Settings {
    with(text, &Overrides::default(), AWKWARD).unwrap()
}

/// `text` as it is shown if a library says it.
fn redacted(text: &str, settings: &Settings) -> String {
    let mut redactor = Redactor::default();
    settings.secrets().iter().for_each(|secret| redactor.remember(secret.expose()));
    redactor.redact(text, Author::Library)
}

#[track_caller]
fn refusal(text: &str) -> String {
    let error = with(text, &Overrides::default(), AWKWARD).unwrap_err();
    assert_eq!(error.exit_status(), 2);
    error.to_string()
}

/// A config of one camera, in which `rest` starts on line 3.
fn one_camera(rest: &str) -> String {
    format!("[[camera]]\nsource = 'rtsp://gate.example/1'\n{rest}")
}

#[track_caller]
fn camera(rest: &str) -> Arc<CameraConfig> {
    settings(&one_camera(rest)).cameras.remove(0)
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
    let message = refusal(text);
    assert!(message.starts_with(&format!("{PATH}:{line}: ")), "{text}\n{message}");
    assert!(message.contains(cause), "{text}\n{message}");
    assert!(!message.contains('\n'), "{message}");
}
