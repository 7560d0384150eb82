//! What the test buttons do. Each tries an entry of a config that need not be saved.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Section;
use crate::analyzer::events::Origin;
use crate::analyzer::outcome::Observation;
use crate::analyzer::settings::CameraSettings;
use crate::analyzer::{Analyzer, BackendChoice, Options};
use crate::capture::discover::{self, Offer};
use crate::capture::settings::{CameraConfig, CaptureSettings, Source};
use crate::capture::{self, Capture, Fault, Reason};
use crate::config::settings::Settings;
use crate::model::error::Error;
use crate::model::health::HealthSettings;
use crate::model::record::{CameraState, EndReason, Record};
use crate::model::redaction;
use crate::model::secret::Secret;
use crate::sinks::SinkSettings;
use crate::storage::journal::Forecast;
use crate::web::preview;

const LONGEST_FIRST_FRAME: Duration = Duration::from_secs(20);
/// Beyond the camera's own limit, for it to say why that ran out, and then to hang up.
const GRACE: Duration = Duration::from_secs(3);

/// The answer has `ok` and `detail`. With `is_new_address`, a camera is first asked for its streams.
pub fn run(settings: &Settings, section: Section, index: usize, is_new_address: bool) -> Value {
    let sinks = settings.outputs.sinks.iter();
    let outcome = match section {
        Section::Camera => return camera(&settings.cameras[index], is_new_address),
        Section::Journal => return journal(settings),
        Section::Alert => {
            let camera = settings.cameras.first().map_or("camera", |camera| &camera.name);
            let mut alerts = sinks
                .filter_map(|it| if let SinkSettings::Alert(it) = it { Some(it) } else { None });
            alerts.nth(index).map(|alert| alert.send_test(&settings.node, camera))
        }
        Section::Mqtt => sinks.into_iter().find_map(|sink| match sink {
            SinkSettings::Mqtt(broker) => Some(broker.send_test(&settings.node)),
            _ => None,
        }),
        Section::Http | Section::Node => None,
    };
    verdict(outcome.unwrap_or_else(|| Err(Error::usage("there is nothing here to test"))))
}

fn verdict(outcome: Result<String, Error>) -> Value {
    let ok = outcome.is_ok();
    json!({ "ok": ok, "detail": redaction::redact(&outcome.unwrap_or_else(|it| it.to_string())) })
}

fn fault(reason: &str, detail: &str) -> Value {
    let is_digest = |word: &&str| word.len() == 64 && reason == Reason::BadCertificate.as_str();
    let fingerprint = detail.split(|c: char| !c.is_ascii_hexdigit()).rfind(is_digest);
    json!({ "ok": false, "reason": reason, "detail": detail, "fingerprint": fingerprint })
}

fn camera(camera: &CameraConfig, is_new_address: bool) -> Value {
    let first_frame_timeout = camera.capture.first_frame_timeout.min(LONGEST_FIRST_FRAME);
    let mut settings =
        CaptureSettings { dry_run: true, fps: None, first_frame_timeout, ..camera.capture.clone() };
    let mut found = json!({});
    if is_new_address && settings.source.is_onvif() {
        let survey = match discover::survey(&settings) {
            Ok(survey) => survey,
            Err(Fault { reason, detail, .. }) => return fault(reason.as_str(), &detail),
        };
        let best = &survey.streams[survey.best].source;
        if let Source::Url { url, .. } = &mut settings.source {
            *url = Secret::new(best);
        }
        let streams = survey.streams.iter().map(|Offer { profile, source, .. }| {
            let size = profile.size.map(|size| size.to_string());
            json!({ "source": source, "profile": profile.name, "codec": profile.codec, "size": size })
        });
        found = json!({ "source": best, "camera": survey.description, "streams": Vec::from_iter(streams) });
    }
    let mut answer = match first_picture(camera, settings) {
        Ok((observation, detail)) => {
            json!({ "ok": true, "detail": detail, "frame": preview::frame(&observation, None, None) })
        }
        Err(answer) => answer,
    };
    found.as_object().into_iter().flatten().for_each(|(key, it)| answer[key] = it.clone());
    answer
}

/// Connects once. Gives what the camera sends in words too, or else the answer for its fault.
fn first_picture(
    camera: &CameraConfig,
    settings: CaptureSettings,
) -> Result<(Observation, String), Value> {
    let failed =
        |error: Error| fault(Reason::Failed.as_str(), &redaction::redact(&error.to_string()));
    let options = Options { backend: BackendChoice::Cpu, ..Options::default() };
    let mut analyzer = Analyzer::new(options).map_err(failed)?;
    let name = format!("{} (test)", camera.name);
    let (rules, health) = (Vec::new(), HealthSettings::OFF);
    let analysis =
        CameraSettings { rules, health, thermal: camera.thermal, ..CameraSettings::new(&name) };
    let sender = analyzer.add(Arc::new(analysis), None, Origin::default());
    sender.want_pictures(true);
    let deadline = Instant::now() + settings.first_frame_timeout + GRACE;
    let capture = Capture::start(&name, settings, sender, None, None);

    let (outcomes, mut stream) = (analyzer.outcomes.clone(), None);
    let batches = std::iter::from_fn(|| outcomes.recv_deadline(deadline).ok());
    let mut reports = batches.flatten().filter_map(|(id, outcome)| analyzer.evaluate(id, outcome));
    let found = reports.find_map(|report| {
        for record in report.records {
            match record {
                Record::Camera(it) if it.state == CameraState::Online => stream = Some(it.detail),
                Record::Camera(it) => return Some(Some(Err(fault(&it.reason, &it.detail)))),
                _ => {}
            }
        }
        let observation = report.observation.filter(|it| it.picture.is_some());
        (observation.is_some() || report.is_last).then(|| observation.map(Ok))
    });
    capture.stop(EndReason::Shutdown);
    drop((outcomes, analyzer));
    let ended = capture.join(Instant::now() + GRACE);
    let observation = found.flatten().unwrap_or_else(|| {
        Err(ended.map_or_else(failed, |()| fault(Reason::NoFrames.as_str(), "no picture came")))
    })?;
    let detail = stream.unwrap_or_else(|| observation.layout.source.to_string());
    Ok((observation, detail))
}

/// Writes to its disk, and says how long the room will last and which cameras can give clips.
fn journal(settings: &Settings) -> Value {
    let Some(journal) = &settings.outputs.journal else { return Value::Null };
    let (dir, evidence) = (&journal.dir, settings.outputs.evidence.as_ref());
    let write = || {
        let folder = if dir.exists() { dir } else { dir.parent().unwrap_or(dir) };
        let mut file = tempfile::tempfile_in(folder)?;
        file.write_all(&[0; 4096]).and_then(|()| file.sync_all())
    };
    let mut answer = verdict(match write() {
        Err(error) => Err(Error::failed(format!("{} cannot be written: {error}", dir.display()))),
        Ok(()) => Forecast::of(journal, evidence, settings.cameras.len()).and_then(|forecast| {
            match forecast.has_no_room() {
                true => Err(Error::failed(format!("the disk of {} is full", dir.display()))),
                false => Ok(format!("{} can be written, and {forecast}", dir.display())),
            }
        }),
    });
    let has_clips = evidence.is_some_and(|it| it.clips.is_some());
    let cameras = settings.cameras.iter().filter(|_| has_clips);
    answer["clips"] = cameras.map(|camera| verdict(clips(camera))).collect();
    answer
}

fn clips(camera: &CameraConfig) -> Result<String, Error> {
    let lacks = |cause: &str| Err(Error::failed(format!("{} gets no clips: {cause}", camera.name)));
    if !capture::is_element("mp4mux") {
        return lacks("GStreamer's mp4mux is missing; install gstreamer1.0-plugins-good");
    }
    match capture::check(&camera.capture)?.encoded {
        false => lacks("its source has no encoded frames"),
        true if matches!(camera.capture.source, Source::Device(_)) => {
            Ok(format!("{} gets clips if its device gives encoded frames", camera.name))
        }
        true => Ok(format!("{} gets clips", camera.name)),
    }
}
