//! Unsaved rules at work on a camera's pictures, apart from the rules that raise events.

mod running_rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::problem::Problem;
use crate::analyzer::events::Origin;
use crate::analyzer::outcome::{Layout, Observation, Outcome};
use crate::analyzer::settings::{AnalysisSize, CameraSettings};
use crate::analyzer::{Analyzer, BackendChoice, Format, Frame, FrameSender, Options, WhenFull};
use crate::model::error::Error;
use crate::model::health::HealthSettings;

const MOST_PREVIEWS: usize = 4;
/// A preview that has had no request for this long is dropped, with its threads.
const IDLE: Duration = Duration::from_secs(8);

/// The camera's name, and the number that the client chose.
type Key = (String, u64);

#[derive(Default)]
pub struct DraftPreviews {
    running: Mutex<HashMap<Key, (Instant, DraftPreview)>>,
}

/// It has an analyzer of its own, so it measures what saved rules would, and can disturb nothing.
#[derive(Clone, Default)]
pub struct DraftPreview(Arc<Mutex<Option<Running>>>);

struct Running {
    analyzer: Analyzer,
    sender: FrameSender,
    settings: Arc<CameraSettings>,
    layout: Option<Arc<Layout>>,
}

impl DraftPreviews {
    /// Finds or starts a preview, and keeps it alive for a while longer.
    pub fn join(self: &Arc<Self>, key: Key) -> Result<DraftPreview, Problem> {
        let mut running = self.running.lock();
        if let Some((used, preview)) = running.get_mut(&key) {
            *used = Instant::now();
            return Ok(preview.clone());
        }
        if running.len() == MOST_PREVIEWS {
            return Err(Problem::unavailable(format!(
                "{MOST_PREVIEWS} drafts are being tried already, so this one's effect is not shown"
            )));
        }
        let preview = DraftPreview::default();
        running.insert(key.clone(), (Instant::now(), preview.clone()));
        tokio::spawn(self.clone().drop_when_idle(key));
        Ok(preview)
    }

    async fn drop_when_idle(self: Arc<Self>, key: Key) {
        let deadline = || Some(self.running.lock().get(&key)?.0 + IDLE);
        while let Some(deadline) = deadline().filter(|deadline| *deadline > Instant::now()) {
            tokio::time::sleep_until(deadline.into()).await;
        }
        let preview = self.running.lock().remove(&key);
        spawn_blocking(move || drop(preview));
    }
}

impl DraftPreview {
    /// Runs `settings` on the picture of `observation`, and remembers the pictures before. Blocks.
    pub fn evaluate(
        &self,
        settings: CameraSettings,
        observation: &Observation,
    ) -> Result<(Observation, Vec<String>), Error> {
        let failed = || Error::failed("the draft could not be tried on this picture");
        let (size, health) = (AnalysisSize::Source, HealthSettings::OFF);
        let settings = Arc::new(CameraSettings { size, health, ..settings });
        let mut kept = self.0.lock();
        let mut running = match kept.take() {
            Some(running) => running,
            None => {
                let mut analyzer =
                    Analyzer::new(Options { backend: BackendChoice::Cpu, ..Options::default() })?;
                let sender = analyzer.add(settings.clone(), None, Origin::default());
                Running { analyzer, sender, settings: settings.clone(), layout: None }
            }
        };
        if running.settings != settings {
            running.sender.reconfigure(settings.clone());
            running.settings = settings;
        }
        running
            .analyzer
            .engine
            .set_model(observation.tracks.as_ref().and_then(|it| it.model.clone()));
        let (format, bytes) = Format::of_picture(observation.picture.as_ref().ok_or_else(failed)?);
        let frame = Frame::new(observation.stamp.frame, observation.stamp.pts.0, format, bytes)?;
        running.sender.push(frame, WhenFull::Wait).map_err(|_| failed())?;
        let mut tried = None;
        while tried.is_none() {
            for (camera, mut outcome) in running.analyzer.outcomes.recv().map_err(|_| failed())? {
                match (&mut outcome, &running.layout) {
                    (Outcome::Began(layout), _) => running.layout = Some(layout.clone()),
                    (Outcome::Measured(measured), Some(layout)) => {
                        running_rules::lend_measurements(measured, layout, observation);
                    }
                    _ => {}
                }
                tried = tried
                    .or(running.analyzer.evaluate(camera, outcome).and_then(|it| it.observation));
            }
        }
        let mut tried = tried.ok_or_else(failed)?;
        running_rules::lend_readings(&mut tried, observation);
        let mut warnings = running.analyzer.warnings(running.sender.id());
        warnings.extend(running_rules::warnings(&tried.layout, observation));
        *kept = Some(running);
        Ok((tried, warnings))
    }
}
