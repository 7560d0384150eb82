//! The TOML that a user pastes where the page cannot write. It shows no secret.

use serde_json::{Value, json};

use super::difference::Difference;
use super::draft::Draft;
use crate::analyzer::settings::{AnalysisSize, CameraSettings};
use crate::capture::settings::{CameraConfig, Sensor, Source};
use crate::config::settings::Settings;
use crate::config::text::{self, Changes, Table, Toml, join};
use crate::model::secret::Secret;
use crate::schema::Segment;

pub struct Paste {
    pub toml: String,
    /// What to do with it.
    pub advice: String,
}

/// The shapes and rules of the camera at `path` in `text`.
pub fn tables(text: &str, path: &[Segment]) -> Paste {
    let paths = ["zones", "masks", "lines", "rule"].map(|key| join(path, key));
    let toml = text::extract(text, &paths).unwrap_or_default();
    Paste {
        toml: toml
            .strip_suffix("[camera.rule]\n")
            .map_or(toml.clone(), |rest| format!("{rest}[camera.rule]  # empty: no rules\n")),
        advice: "Put this at the end of the camera's [[camera]] section, in place of its zones, \
                 masks, lines and rules, and reload."
            .into(),
    }
}

/// The same for a camera whose text is not known.
pub fn draft(draft: &Draft) -> Paste {
    tables(&with_draft("[[camera]]\n", draft), &["camera".into(), 0.into()])
}

/// `table` is a config of one camera without shapes or rules.
fn with_draft(table: &str, after: &Draft) -> String {
    let (before, path) = (&Draft::of(&CameraSettings::default()), vec!["camera".into(), 0.into()]);
    let difference = Difference { path, typed: &Value::Null, before, after };
    difference.apply(Changes::default(), table).expect("the table is TOML")
}

/// A config for a run that has none, in which the camera `edited` has `draft`.
pub fn whole_config(settings: &Settings, edited: &str, draft: &Draft) -> Paste {
    let mut variables = Vec::new();
    let cameras = settings.cameras.iter().map(|camera| {
        let table = text::header(&["camera".into(), 0.into()], &keys(camera, &mut variables));
        with_draft(&table, &if camera.name == edited { draft.clone() } else { Draft::of(camera) })
    });
    let toml = Vec::from_iter(cameras).join("\n");
    let port = settings.http.as_ref().map_or(0, |http| http.listen.port());
    let secrets = match &variables[..] {
        [] => String::new(),
        names => format!(" First set {} to what it stands for.", names.join(" and ")),
    };
    let advice = format!(
        "Save this as tilewatch.toml, and start again with: tilewatch run tilewatch.toml --http \
         {port}.{secrets} The page can then save by itself."
    );
    Paste { toml, advice }
}

/// What a command line can say of a camera.
fn keys(camera: &CameraConfig, variables: &mut Vec<String>) -> Table {
    let mut variable = |what: &str| {
        let number =
            if variables.is_empty() { String::new() } else { format!("_{}", variables.len() + 1) };
        variables.push(format!("CAMERA_{what}{number}"));
        Toml::template(&format!("${{{}}}", variables[variables.len() - 1]))
    };
    let is_secret = |text: &Secret| {
        camera.capture.secrets.iter().any(|secret| text.expose().contains(secret.expose()))
    };
    let plain = |text: &str| Toml::plain(&text.into());
    let source = match &camera.capture.source {
        Source::File(path) | Source::Device(path) => {
            plain(&std::path::absolute(path).as_ref().unwrap_or(path).to_string_lossy())
        }
        Source::Csi(sensor) => plain(&sensor_url(sensor)),
        Source::Url { url, .. } if url.expose().contains(['?', '=']) => variable("URL"),
        Source::Url { url, .. } => plain(url.expose()),
        Source::Launch(words) if words.iter().any(is_secret) => variable("LAUNCH_LINE"),
        Source::Launch(words) => plain(&shell_words::join(words.iter().map(Secret::expose))),
    };
    let mut keys = vec![("name".to_owned(), plain(&camera.name)), ("source".to_owned(), source)];
    if let Source::Url { user, password, .. } = &camera.capture.source {
        keys.extend(user.iter().map(|user| ("user".to_owned(), plain(user))));
        keys.extend(password.iter().map(|_| ("password".to_owned(), variable("PASSWORD"))));
    }
    let size = match camera.size {
        AnalysisSize::Default => None,
        AnalysisSize::Source => Some("source".to_owned()),
        AnalysisSize::Exact(size) => Some(size.to_string()),
    };
    let flags = [
        ("live", json!(camera.capture.live)),
        ("fps", json!(camera.capture.fps)),
        ("size", json!(size)),
        ("tile", json!(Some(camera.tile).filter(|&tile| tile != CameraSettings::default().tile))),
        (
            "thermal",
            json!(camera.thermal.map(|it| json!({ "scale": it.scale, "offset": it.offset }))),
        ),
        ("health", json!(camera.health.kinds.is_empty().then_some(false))),
    ];
    let flags = flags.into_iter().filter(|(_, value)| !value.is_null());
    keys.extend(flags.map(|(key, value)| (key.to_owned(), Toml::plain(&value))));
    keys
}

fn sensor_url(Sensor { number, size, rate }: &Sensor) -> String {
    let mode = [size.map(|size| format!("size={size}")), rate.map(|rate| format!("rate={rate}"))];
    let mode = Vec::from_iter(mode.into_iter().flatten()).join("&");
    format!("csi://{number}?{mode}").trim_end_matches('?').to_owned()
}
