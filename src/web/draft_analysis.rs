//! Tries the page's unsaved rules on a camera's pictures. They run on a CPU engine and a watcher
//! of their own, so they measure what saved rules would, and can disturb nothing.

use std::sync::Arc;

use super::Judge;
use crate::analyzer::engine::{Engine, FrameSender, Outcomes};
use crate::analyzer::frame::{Colours, Component, Format, Frame, LumaRange, Memory, Sample};
use crate::analyzer::rules::RuleEngine;
use crate::model::camera::{AnalysisSize, CameraSettings};
use crate::model::error::Error;
use crate::model::health::HealthSettings;
use crate::model::measurement::{Outcome, Stamp};
use crate::model::observation::Observation;
use crate::model::picture::{Luma, Picture};
use crate::model::record::Record;
use crate::model::settings::BackendChoice;

pub fn start() -> Result<Judge, Error> {
    let (engine, outcomes) = Engine::start(BackendChoice::Cpu)?;
    let mut trial = Trial { camera: None, warnings: Vec::new(), outcomes, engine };
    Ok(Box::new(move |settings, observation| trial.judge(settings, observation)))
}

struct Trial {
    camera: Option<Camera>,
    warnings: Vec<String>,
    outcomes: Outcomes,
    engine: Engine,
}

struct Camera {
    settings: Arc<CameraSettings>,
    sender: FrameSender,
    watcher: RuleEngine,
}

impl Trial {
    fn judge(
        &mut self,
        settings: CameraSettings,
        observation: &Observation,
    ) -> Result<(Observation, Vec<String>), Error> {
        let failed = || Error::failed("the draft could not be tried on this picture");
        let picture = observation.picture.as_ref().ok_or_else(failed)?;
        let (size, health) = (AnalysisSize::Source, HealthSettings::OFF);
        let settings = Arc::new(CameraSettings { size, health, ..settings });
        let new_watcher = |sender: &FrameSender| RuleEngine::new("trial", sender.id(), false);

        let camera = self.camera.get_or_insert_with(|| {
            let sender = self.engine.add_camera(settings.clone(), None);
            Camera { settings: settings.clone(), watcher: new_watcher(&sender), sender }
        });
        if camera.settings != settings {
            camera.sender.reconfigure(settings.clone());
            camera.settings = settings;
            // A watcher warns once, so only a new one tells which warnings still hold.
            if !std::mem::take(&mut self.warnings).is_empty() {
                camera.watcher = new_watcher(&camera.sender);
            }
        }
        // Without a wall-clock time the frame is not live, and so it is never dropped.
        let stamp = Stamp { time: None, ..observation.stamp };
        camera.sender.push(frame(picture, stamp)).map_err(|_| failed())?;

        let mut records = Vec::new();
        for (_, outcome) in self.outcomes.iter().flatten() {
            match outcome {
                Outcome::Began(layout) => camera.watcher.begin(layout, &mut records),
                Outcome::Ended(reason) => camera.watcher.end(reason, None, &mut records),
                Outcome::Measured(measurement) => {
                    let tried = camera.watcher.observe(measurement, &mut records);
                    self.warnings.extend(records.into_iter().filter_map(|record| match record {
                        Record::Notice(notice) => Some(notice.detail),
                        _ => None,
                    }));
                    return Ok((tried, self.warnings.clone()));
                }
                Outcome::Reported(_) | Outcome::Closed => break,
            }
        }
        Err(failed())
    }
}

/// A frame that the engine turns back into this very picture.
fn frame(picture: &Picture, stamp: Stamp) -> Frame {
    let size = picture.size();
    let component = |index: usize, step: usize| {
        let (offset, stride) = (index * size.area(), size.width as usize * step);
        Component { plane: 0, offset, stride, step, size }
    };
    let (colours, sample, bytes) = match (&picture.luma, &picture.chroma) {
        (Luma::U16(counts), _) => (
            Colours::Grey(component(0, 2)),
            Sample::Word { bits: 16, shift: 0, big_endian: false },
            counts.data.iter().flat_map(|count| count.to_le_bytes()).collect(),
        ),
        (Luma::U8(luma), None) => (Colours::Grey(component(0, 1)), Sample::Byte, luma.data.clone()),
        (Luma::U8(luma), Some([cb, cr])) => {
            let components = [0, 1, 2].map(|index| component(index, 1));
            let bytes = [&luma.data[..], &cb.data, &cr.data].concat();
            (Colours::Yuv { components, range: LumaRange::Full }, Sample::Byte, bytes)
        }
    };
    let format = Format::new(colours, sample);
    Frame { stamp, format, memory: Memory::Host(Box::new(bytes)) }
}
