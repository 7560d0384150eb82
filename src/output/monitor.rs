//! The node's state for those who watch it from outside: a verdict, and metrics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus_client::encoding::prometheus_text;
use serde::Serialize;

use super::hub::Hub;
use super::metrics;
use super::outbox::JournalState;
use super::present::Link;

/// The rules thread reports a few times a second.
const SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Monitor(pub(super) Arc<Hub>);

/// Healthy means that an event on any camera would be seen, stored and delivered now.
#[derive(Debug, PartialEq, Serialize)]
pub struct Health {
    pub healthy: bool,
    pub problems: Vec<Problem>,
}

/// Fixed words and names only, since anybody may ask.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Problem {
    StageHung { stage: String },
    CameraWaiting { camera: String },
    CameraOffline { camera: String },
    LastingLoss { camera: String },
    JournalFailed,
    DestinationFailed { destination: String },
}

impl Monitor {
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        let mut text = String::new();
        let registry = metrics::gather(&self.0, self.health().healthy);
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }

    pub fn is_armed(&self, camera: &str) -> bool {
        self.0.kept.lock().get(camera).armed.unwrap_or(true)
    }

    pub fn health(&self) -> Health {
        self.health_at(Instant::now())
    }

    fn health_at(&self, now: Instant) -> Health {
        let mut problems = Vec::new();
        let present = self.0.present.lock();
        if now > present.heartbeat + SILENCE {
            problems.push(Problem::StageHung { stage: "rules".to_owned() });
        }
        let hung = present.progress.hung_stage.clone();
        problems.extend(hung.map(|stage| Problem::StageHung { stage }));
        problems.extend(present.cameras.iter().filter_map(|(name, state)| {
            let camera = name.clone();
            match state.link {
                Link::Waiting => Some(Problem::CameraWaiting { camera }),
                Link::Offline => Some(Problem::CameraOffline { camera }),
                Link::Online if state.has_lasting_loss() => Some(Problem::LastingLoss { camera }),
                Link::Online | Link::Finished => None,
            }
        }));
        drop(present);

        let outbox = self.0.outbox.lock();
        if outbox.journal() == JournalState::Failing {
            problems.push(Problem::JournalFailed);
        }
        let failing = outbox.destinations().filter(|(_, destination)| destination.failing);
        problems.extend(
            failing.map(|(name, _)| Problem::DestinationFailed { destination: name.into() }),
        );
        Health { healthy: problems.is_empty(), problems }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_rules_thread_and_a_hung_stage_are_unhealthy() {
        let monitor = Monitor(Arc::default());
        let started = monitor.0.present.lock().heartbeat;
        let hung = |stage: &str| [Problem::StageHung { stage: stage.to_owned() }];
        assert!(monitor.health_at(started).healthy);
        assert_eq!(monitor.health_at(started + 2 * SILENCE).problems, hung("rules"));

        monitor.0.present.lock().progress.hung_stage = Some("measure".to_owned());
        assert_eq!(monitor.health_at(started).problems, hung("measure"));
    }
}
