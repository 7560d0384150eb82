//! The track thread and the detector thread. Only cameras that track something pass through them.
//!
//! A camera has at most one look at the detector, which bounds its queue. A file's outcomes wait
//! for that look. A live camera's go on at once, and its looks are skipped meanwhile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{iter, thread};

use crossbeam::channel::{self, Receiver, Sender, select};

use super::camera::{Actions, TrackedCamera};
use super::detector::{Detection, Detector, Model, Query};
use crate::analyzer::outcome::Outcome;
use crate::model::error::Error;
use crate::model::measurement::CameraId;
use crate::ops::cuda::Gpu;

/// How long a detector that could not start is left alone, since each try is slow.
const RESTART: Duration = Duration::from_secs(30);
/// A detector that has had no work for this long is freed once another one has some.
const UNUSED: Duration = Duration::from_secs(30);
/// How long the end waits for the detector thread, since a runtime can hang.
const LAST_ANSWER: Duration = Duration::from_secs(5);

pub type Batch = Vec<(CameraId, Outcome)>;

struct Job {
    camera: CameraId,
    model: Model,
    query: Query,
    is_file: bool,
}

type Answer = (CameraId, Result<Vec<Detection>, Error>);

/// The track thread's work. It returns when `batches` has closed and nothing waits any more.
/// `release` is told how many more looks of a file are over.
pub fn track(
    batches: Receiver<Batch>,
    deliver: &Sender<Batch>,
    model: impl Fn() -> Option<Model>,
    release: impl Fn(CameraId, usize),
) -> Result<(), Error> {
    let ((ask, jobs), (reply, answers)) = (channel::unbounded(), channel::unbounded());
    let detector = (thread::Builder::new().name("detector".into()))
        .spawn(move || detect(&jobs, &reply))
        .map_err(|cause| Error::failed(format!("cannot start the detector: {cause}")))?;
    let mut cameras = BTreeMap::<CameraId, TrackedCamera>::new();
    let (mut batches, never) = (Some(batches), channel::never());
    while batches.is_some() || cameras.values().any(TrackedCamera::is_waiting) {
        let mut steps: Vec<(CameraId, Actions)> = Vec::new();
        select! {
            recv(batches.as_ref().unwrap_or(&never)) -> batch => {
                let Ok(batch) = batch else {
                    batches = None;
                    continue;
                };
                let (model, now) = (model(), Instant::now());
                for (id, outcome) in batch {
                    let mut actions = Actions::default();
                    cameras.entry(id).or_default().take(outcome, model.as_ref(), now, &mut actions);
                    steps.push((id, actions));
                }
            }
            recv(answers) -> answered => {
                let answered: Vec<Answer> = answered.map_err(|_| Error::failed("the detector has ended"))?;
                for (id, found) in answered {
                    let (Some(camera), mut actions) = (cameras.get_mut(&id), Actions::default()) else { continue };
                    camera.answer(found, Instant::now(), &mut actions);
                    steps.push((id, actions));
                }
            }
        }
        let (mut ready, mut asked) = (Batch::new(), Vec::new());
        for (camera, Actions { outcomes, query, released }) in steps {
            if released > 0 {
                release(camera, released);
            }
            asked.extend(query.map(|(model, query, is_file)| Job {
                camera,
                model,
                query,
                is_file,
            }));
            if matches!(outcomes.last(), Some(Outcome::Closed)) {
                cameras.remove(&camera);
            }
            ready.extend(outcomes.into_iter().map(|outcome| (camera, outcome)));
        }
        // If the detector has ended, its answers' channel says so.
        let _ = (!asked.is_empty()).then(|| ask.send(asked));
        if !ready.is_empty() && deliver.send(ready).is_err() {
            break;
        }
    }
    drop(ask);
    let deadline = Instant::now() + LAST_ANSWER;
    let end = iter::repeat_with(|| answers.recv_deadline(deadline)).find_map(Result::err);
    if end.is_some_and(|end| end.is_disconnected()) {
        let _ = detector.join();
    }
    Ok(())
}

/// The detector of one model, or why it could not start.
struct Started {
    model: Model,
    at: Instant,
    used: Instant,
    detector: Result<Detector, Error>,
}

/// The detector thread's work.
fn detect(jobs: &Receiver<Vec<Job>>, reply: &Sender<Vec<Answer>>) {
    let mut started: Vec<Started> = Vec::new();
    let mut waiting: Vec<Job> = Vec::new();
    loop {
        waiting
            .extend(waiting.is_empty().then(|| jobs.recv().ok()).flatten().into_iter().flatten());
        waiting.extend(jobs.try_iter().flatten());
        let Some(Job { model, is_file, query, .. }) = waiting.first() else { return };
        let (model, is_file, gpu) = (model.clone(), *is_file, query.frame.gpu());
        started.retain(|it| match it.model == model {
            true => it.detector.is_ok() || it.at.elapsed() <= RESTART,
            false => it.used.elapsed() <= UNUSED,
        });
        let now = Instant::now();
        let index = started.iter().position(|it| it.model == model).unwrap_or_else(|| {
            let detector = start(&model, gpu);
            started.push(Started { model: model.clone(), at: now, used: now, detector });
            started.len() - 1
        });
        let Started { used, detector, .. } = &mut started[index];
        *used = now;

        // The oldest looks that fill one batch. On the CPU that is one, which then waits for no other.
        let mut room = detector.as_ref().map_or(usize::MAX, Detector::largest_batch);
        let mut is_first = true;
        let fits = |job: &mut Job| {
            let regions = job.query.regions.len();
            let fits = std::mem::take(&mut is_first)
                || job.model == model && job.is_file == is_file && regions <= room;
            room = room.saturating_sub(if fits { regions } else { 0 });
            fits
        };
        let batch = Vec::from_iter(waiting.extract_if(.., fits));
        let queries = Vec::from_iter(batch.iter().map(|job| &job.query));
        let found = detector
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|it| it.detect(&queries, is_file));
        let cameras = batch.iter().map(|job| job.camera);
        let answers = match found {
            Ok(found) => cameras.zip(found.into_iter().map(Ok)).collect(),
            Err(error) => cameras.map(|camera| (camera, Err(error.clone()))).collect(),
        };
        if reply.send(answers).is_err() {
            return;
        }
    }
}

fn start(model: &Model, gpu: Option<&Gpu>) -> Result<Detector, Error> {
    let detector = Detector::new(model.clone(), gpu)?;
    detector.passed_over.iter().for_each(|reason| log::info!("{reason}"));
    log::info!("the detector runs on {}", detector.provider.name());
    Ok(detector)
}
