//! `tilewatch check`: validates a config and says how it was understood.

use std::path::PathBuf;

use humantime::format_duration;

use super::logging;
use crate::analyzer::rules::Rule;
use crate::analyzer::rules::kind::Limit;
use crate::analyzer::settings::AnalysisSize;
use crate::capture::Checked;
use crate::capture::settings::{CameraConfig, Source};
use crate::config::settings::Settings;
use crate::config::{self, Overrides};
use crate::model::error::Error;
use crate::model::record::Kind;
use crate::node;
use crate::node::objects::{self, Download};
use crate::storage::journal::Forecast;

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file
    config: PathBuf,
}

pub fn run(Arguments { config: path }: Arguments) -> Result<(), Error> {
    // Plugins may print as they load.
    super::stdout::take()?;
    let loaded = config::load(&path, &Overrides::default())?;
    let sources = node::validate(&loaded)?.into_iter().collect::<Result<Vec<_>, _>>();
    let sources = sources.map_err(|error| Error::usage(error.to_string()))?;
    let model = objects::prepare(&loaded, Download::Never)?;

    let settings = &loaded.settings;
    let wants_clips = settings.outputs.evidence.as_ref().is_some_and(|it| it.clips.is_some());
    let mut lines = Vec::new();
    for (camera, source) in settings.cameras.iter().zip(&sources) {
        lines.push(describe_camera(camera, source));
        lines.extend(camera.rules.iter().map(|rule| {
            let report = rule.report.map(|it| format!(", a value every {}", format_duration(it)));
            describe_rule(rule) + &report.unwrap_or_default()
        }));
        let checks = Vec::from_iter(camera.health.kinds.iter().map(|kind| kind.as_str()));
        lines.push(format!("  health: {}", list(&checks)));
        if wants_clips && !source.encoded {
            lines.push(
                "  no clips: this source has no encoded frames, so it gets snapshots only".into(),
            );
        } else if wants_clips && matches!(camera.capture.source, Source::Device(_)) {
            lines.push("  clips if the device gives encoded frames, else snapshots only".into());
        }
    }
    if objects::is_needed(settings) {
        let state = model.map_or("not downloaded yet; `run` or `doctor` does that".into(), |it| {
            format!("{it:?}")
        });
        lines.push(format!("model {}: {state}", settings.objects.model));
    }
    lines.push(format!("outputs: {}", outputs(settings)));
    if let Some(journal) = &settings.outputs.journal {
        // The config is valid whatever the state of the disk, which a run keeps trying.
        let evidence = settings.outputs.evidence.as_ref();
        lines.push(match Forecast::of(journal, evidence, settings.cameras.len()) {
            Ok(forecast) => format!("room: {forecast}"),
            Err(error) => format!("room: not known: {error}"),
        });
    }
    lines.push(match settings.cameras.len() {
        0 => format!("{} is valid. It has no cameras, so a run idles.", path.display()),
        _ => format!("{} is valid.", path.display()),
    });
    logging::say(&lines.join("\n"));
    Ok(())
}

fn describe_camera(camera: &CameraConfig, source: &Checked) -> String {
    let pace = if source.live { "live" } else { "not live" };
    let size = match camera.size {
        AnalysisSize::Default => "the default size".to_owned(),
        AnalysisSize::Source => "its own size".to_owned(),
        AnalysisSize::Exact(size) => size.to_string(),
    };
    let rate = camera.capture.fps.map(|fps| format!(", at most {fps} frames a second"));
    let (name, tile, rate) = (&camera.name, camera.tile, rate.unwrap_or_default());
    format!("camera {name}: {pace}, analysed at {size} in tiles of {tile}{rate}")
}

fn describe_rule(rule: &Rule) -> String {
    let measure = rule.measure.describe();
    let side = if matches!(rule.limit, Limit::Above(_)) { "above" } else { "below" };
    let unit =
        rule.measure.quantity().symbol().map(|symbol| format!(" {symbol}")).unwrap_or_default();
    let limit = format!(" {side} {}{unit}", rule.limit.threshold());
    let [hold, release] = [rule.hold, rule.release].map(format_duration);
    let times = format!(", hold {hold}, release {release}");
    let rest = match rule.measure.kind() {
        Kind::Crossing => String::new(),
        Kind::Object => times,
        _ => limit + &times,
    };
    let zone = rule.zone.as_deref().unwrap_or("the whole picture");
    format!("  rule {}: in {zone}, {measure}{rest}", rule.name)
}

fn outputs(settings: &Settings) -> String {
    let outputs = &settings.outputs;
    let mut names = vec!["standard output".to_owned()];
    names.extend(outputs.journal.iter().map(|it| format!("journal in {}", it.dir.display())));
    names.extend(outputs.sinks.iter().map(|sink| sink.describe()));
    names.extend(settings.http.iter().map(|it| format!("page at {}", it.listen)));
    names.join(", ")
}

fn list(names: &[&str]) -> String {
    if names.is_empty() { "off".to_owned() } else { names.join(", ") }
}
