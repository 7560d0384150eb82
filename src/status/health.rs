//! The node's state for those who watch it from outside: a verdict, and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::cameras::{CameraStatus, Link, Status, event_sources};
use super::delivery::Trouble;
use crate::analyzer::rules::listed;
use crate::capture::settings::Source;
use crate::model::record::Kind;
use crate::storage::outbox::JournalState;
use crate::storage::shared::Shared;
use crate::storage::worker::Notify;

/// The rules thread reports a few times a second.
const SILENCE: Duration = Duration::from_secs(10);
/// A change of scene is over in a second or two. One that goes on learns whoever comes.
const LONGEST_SCENE_CHANGE: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Monitor {
    pub status: Arc<Mutex<Status>>,
    pub storage: Arc<Shared>,
    /// Wakes the sink that publishes the status.
    pub changed: Notify,
}

/// Healthy means that an event on any camera would be seen, stored and delivered now.
#[derive(Debug, PartialEq, Serialize)]
pub struct Health {
    pub healthy: bool,
    pub problems: Vec<Problem>,
}

/// Fixed words and names only. `page/problems.js` puts each into a sentence.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Problem {
    StageHung { stage: String },
    CameraWaiting { camera: String },
    CameraOffline { camera: String },
    LastingLoss { camera: String },
    CameraNotAnalysed { camera: String },
    CameraBlind { camera: String, kind: Kind },
    RuleInactive { camera: String, rule: String },
    JournalFailed,
    EvidenceFailed,
    DestinationFailed { destination: String },
    DestinationWaiting { destination: String },
    DestinationRefuses { destination: String },
    DestinationBehind { destination: String },
    DestinationLoses { destination: String },
}

impl Problem {
    pub fn destination(&self) -> Option<&str> {
        match self {
            Self::DestinationFailed { destination }
            | Self::DestinationWaiting { destination }
            | Self::DestinationRefuses { destination }
            | Self::DestinationBehind { destination }
            | Self::DestinationLoses { destination } => Some(destination),
            _ => None,
        }
    }
}

impl Monitor {
    pub fn is_armed(&self, camera: &str) -> bool {
        self.storage.persisted.lock().get(camera).armed.unwrap_or(true)
    }

    pub fn health(&self) -> Health {
        self.health_at(Instant::now())
    }

    /// Whether the process itself works, whatever its cameras and outputs do.
    pub fn is_alive(&self) -> bool {
        hung_stages(&self.status.lock(), Instant::now()).is_empty()
    }

    fn health_at(&self, now: Instant) -> Health {
        let status = self.status.lock();
        let mut problems = hung_stages(&status, now);
        let files_advance = status.cameras.values().any(|camera| {
            camera.link == Link::Online && !camera.is_live && camera.is_analysed_lately(now)
        });
        for camera in status.cameras.values() {
            problems.extend(camera_problems(camera, files_advance, now));
        }
        let deliveries = status.deliveries.clone();
        drop(status);

        let outbox = self.storage.outbox.lock();
        if outbox.journal() == JournalState::Failing {
            problems.push(Problem::JournalFailed);
        }
        let destinations: Vec<_> =
            outbox.destinations().map(|(name, it)| (name.to_owned(), it.failing)).collect();
        drop(outbox);
        if self.storage.evidence_failing.load(Ordering::Relaxed) {
            problems.push(Problem::EvidenceFailed);
        }
        problems.extend(destinations.into_iter().filter_map(|(destination, failing)| {
            if failing {
                return Some(Problem::DestinationFailed { destination });
            }
            let trouble = deliveries.get(&destination)?.upgrade()?.lock().trouble(now)?;
            Some(match trouble {
                Trouble::Waiting => Problem::DestinationWaiting { destination },
                Trouble::Refuses => Problem::DestinationRefuses { destination },
                Trouble::Behind => Problem::DestinationBehind { destination },
                Trouble::Loses => Problem::DestinationLoses { destination },
            })
        }));
        Health { healthy: problems.is_empty(), problems }
    }
}

fn hung_stages(status: &Status, now: Instant) -> Vec<Problem> {
    let rules = (now > status.heartbeat + SILENCE).then(|| "rules".to_owned());
    let stages = rules.into_iter().chain(status.progress.hung_stage.clone());
    stages.map(|stage| Problem::StageHung { stage }).collect()
}

/// While other `files_advance`, a file that has not started only waits for its turn.
fn camera_problems(state: &CameraStatus, files_advance: bool, now: Instant) -> Vec<Problem> {
    let (settings, camera) = (&state.settings, || state.settings.name.clone());
    let is_file =
        matches!(settings.capture.source, Source::File(_)) && settings.capture.live != Some(true);
    match state.link {
        Link::Finished => return Vec::new(),
        Link::Waiting if is_file && files_advance => return Vec::new(),
        Link::Waiting => return vec![Problem::CameraWaiting { camera: camera() }],
        Link::Offline => return vec![Problem::CameraOffline { camera: camera() }],
        Link::Online if state.has_lasting_loss() => {
            return vec![Problem::LastingLoss { camera: camera() }];
        }
        Link::Online if !state.is_analysed_lately(now) => {
            return vec![Problem::CameraNotAnalysed { camera: camera() }];
        }
        Link::Online => {}
    }
    let problems = event_sources(settings).into_iter().filter_map(|(rule, kind)| {
        let open = state.open.iter().find(|(_, event)| event.rule == rule).map(|(at, _)| at);
        let blind = || Problem::CameraBlind { camera: camera(), kind };
        match kind {
            _ if listed(kind).is_some() => {
                state.is_inactive(&rule).then(|| Problem::RuleInactive { camera: camera(), rule })
            }
            Kind::SceneChange => {
                open.filter(|&&at| now > at + LONGEST_SCENE_CHANGE).map(|_| blind())
            }
            _ => open.map(|_| blind()),
        }
    });
    problems.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::capture::settings::CameraConfig;
    use crate::capture::settings::{CaptureSettings, Decode};

    /// With the camera `gate`, which is online and had a frame analysed at the instant given.
    fn watching(change: impl FnOnce(&mut CaptureSettings)) -> (Monitor, Instant) {
        let mut capture = CaptureSettings::new(Source::File("gate.mp4".into()));
        change(&mut capture);
        let (monitor, now) = (Monitor::default(), Instant::now());
        monitor.status.lock().configure(
            "node",
            false,
            &[CameraConfig::new("gate", capture).into()],
        );
        monitor.status.lock().heartbeat = now + Duration::from_secs(3600);
        edit(&monitor, |it| {
            (it.link, it.is_analysed, it.last_frame) = (Link::Online, true, Some(now))
        });
        (monitor, now)
    }

    fn edit(monitor: &Monitor, change: impl FnOnce(&mut CameraStatus)) {
        change(monitor.status.lock().cameras.get_mut("gate").unwrap());
    }

    fn problems(monitor: &Monitor, now: Instant, later: u64) -> Value {
        json!(monitor.health_at(now + Duration::from_secs(later)).problems)
    }

    #[test]
    fn frames_must_be_analysed_as_often_as_the_settings_promise() {
        let stalled = json!([{ "reason": "camera_not_analysed", "camera": "gate" }]);
        for (fps, decode, allowed) in
            [(None, Decode::All, 5), (Some(0.01), Decode::All, 105), (None, Decode::Keyframes, 35)]
        {
            let (monitor, now) = watching(|it| (it.fps, it.decode) = (fps, decode));
            assert_eq!(problems(&monitor, now, allowed), json!([]));
            assert_eq!(problems(&monitor, now, allowed + 1), stalled);
            edit(&monitor, |it| it.is_analysed = false);
            assert_eq!(problems(&monitor, now, 0), stalled);
        }
    }

    #[test]
    fn every_health_event_and_an_endless_change_of_scene_blind_a_camera() {
        let (monitor, now) = watching(|it| it.fps = Some(0.01));
        for kind in ["covered", "blurred", "moved", "dark", "bright", "scene_change", "motion"] {
            let event = json!({
                "camera": "gate", "id": "a", "rule": kind, "kind": kind, "state": "start",
                "frame": 0, "pts": 0, "value": 0, "threshold": 0, "peak": 0, "boxes": [],
            });
            edit(&monitor, |it| it.open = vec![(now, serde_json::from_value(event).unwrap())]);
            let blind = json!([{ "reason": "camera_blind", "camera": "gate", "kind": kind }]);
            let found = [1, 20].map(|later| problems(&monitor, now, later) == blind);
            assert_eq!(found, [!["scene_change", "motion"].contains(&kind), kind != "motion"]);
        }
    }

    #[test]
    fn a_rule_without_a_reading_and_evidence_that_fails_are_problems() {
        let (monitor, now) = watching(|_| {});
        edit(&monitor, |it| it.values = vec![("motion".into(), None), ("covered".into(), None)]);
        monitor.storage.evidence_failing.store(true, Ordering::Relaxed);
        let inactive = json!({ "reason": "rule_inactive", "camera": "gate", "rule": "motion" });
        assert_eq!(problems(&monitor, now, 0), json!([inactive, { "reason": "evidence_failed" }]));
    }

    #[test]
    fn a_file_may_wait_for_its_turn_while_another_is_read() {
        let (monitor, now) = watching(|_| {});
        let mut waiting = monitor.status.lock().cameras["gate"].clone();
        waiting.link = Link::Waiting;
        monitor.status.lock().cameras.insert("next".into(), waiting);
        assert_eq!(problems(&monitor, now, 0), json!([]));
        assert_eq!(problems(&monitor, now, 60)[1]["reason"], "camera_waiting");
    }

    #[test]
    fn only_a_hang_keeps_the_process_from_being_alive() {
        let (monitor, _) = watching(|_| {});
        edit(&monitor, |it| it.link = Link::Offline);
        assert!(monitor.is_alive() && !monitor.health().healthy);
        monitor.status.lock().progress.hung_stage = Some("measure".to_owned());
        assert!(!monitor.is_alive());
    }

    #[test]
    fn a_silent_rules_thread_and_a_hung_stage_are_unhealthy() {
        let monitor = Monitor::default();
        let started = monitor.status.lock().heartbeat;
        let hung = |stage: &str| [Problem::StageHung { stage: stage.to_owned() }];
        assert!(monitor.health_at(started).healthy);
        assert_eq!(monitor.health_at(started + 2 * SILENCE).problems, hung("rules"));

        monitor.status.lock().progress.hung_stage = Some("measure".to_owned());
        assert_eq!(monitor.health_at(started).problems, hung("measure"));
    }
}
