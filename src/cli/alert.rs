//! `tilewatch alert`: sends a test message.

use std::path::PathBuf;

use super::logging;
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::model::redaction;
use crate::schema::names;
use crate::sinks::SinkSettings;

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file
    config: PathBuf,

    /// Only the alert of this name [default: all, commands too]
    name: Option<String>,
}

pub fn run(Arguments { config: path, name }: Arguments) -> Result<(), Error> {
    let settings = config::load(&path, &Overrides::default())?.settings;
    redaction::remember_all(&settings.secrets());
    let mut alerts = Vec::from_iter(settings.outputs.sinks.iter().filter_map(|sink| match sink {
        SinkSettings::Alert(alert) => Some(alert),
        _ => None,
    }));
    let known = Vec::from_iter(alerts.iter().map(|alert| alert.name.clone()));
    alerts.retain(|alert| name.as_ref().is_none_or(|name| *name == alert.name));
    if alerts.is_empty() {
        let cause = match name.filter(|_| !known.is_empty()) {
            Some(name) => {
                format!(
                    "there is no alert {}; {}",
                    names::quoted(&name),
                    names::suggest(&name, &known)
                )
            }
            None => "this config has no [[alert]]".to_owned(),
        };
        return Err(Error::usage(format!("{}: {cause}", path.display())));
    }
    let camera = settings.cameras.first().map_or("camera", |camera| &camera.name);
    let mut failures = Vec::new();
    for alert in alerts {
        match alert.send_test(&settings.node, camera) {
            Ok(outcome) => logging::say(&format!("alert {}: {outcome}", alert.name)),
            Err(error) => failures.push(format!("alert {}: {error}", alert.name)),
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(Error::failed(failures.join("\nerror: "))) }
}
