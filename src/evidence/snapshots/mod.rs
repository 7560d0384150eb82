//! Draws, encodes and stores the events' snapshots, on a thread of its own.

mod best_view;
mod target;

use std::io;
use std::sync::Arc;
use std::thread;

use crossbeam::channel::{self, Sender};

pub use self::best_view::BestView;
pub use self::target::{Stem, Target};
pub use super::overlay::Marks;
use super::render;
use crate::analyzer::objects::FullFrame;
use crate::model::evidence::{Backlog, ClipStore, FileReporter, Share};
use crate::model::picture::Picture;

/// Gets each snapshot with its camera's name and its event's id, also if the disk refuses it.
pub type Publisher = Arc<dyn Fn(&str, &str, Arc<[u8]>) + Send + Sync>;

/// A snapshot that lacks only its picture.
pub struct Request {
    pub target: Target,
    pub event: String,
    pub stem: Stem,
    pub marks: Marks,
    pub reporter: FileReporter,
}

pub enum Source {
    Analysed(Arc<Picture>),
    Full(Arc<FullFrame>),
}

enum Job {
    Snapshot(Box<Request>, Source, Share),
    /// With whether snapshots, and clips, are wanted.
    Probe(Target, [bool; 2]),
}

pub struct Snapshots {
    backlog: Arc<Backlog>,
    jobs: Sender<Job>,
}

impl Snapshots {
    pub fn start(backlog: Arc<Backlog>, publish: Publisher) -> io::Result<Self> {
        let (jobs, receiver) = channel::unbounded();
        let losses = backlog.clone();
        thread::Builder::new().name("snapshots".into()).spawn(move || {
            for job in receiver {
                match job {
                    Job::Snapshot(request, Source::Analysed(picture), _share) => {
                        store(*request, &picture, &publish, &losses)
                    }
                    Job::Snapshot(request, Source::Full(frame), _share) => match frame.to_picture()
                    {
                        Ok(picture) => store(*request, &picture, &publish, &losses),
                        Err(error) => {
                            losses.lose(&request.marks.layout.camera.name, error.to_string())
                        }
                    },
                    Job::Probe(target, wanted) => probe(&target, wanted, &losses),
                }
            }
        })?;
        Ok(Self { backlog, jobs })
    }

    /// Never blocks. A snapshot that is given up is reported.
    pub fn take(&self, request: Request, source: Source) {
        if self.backlog.is_full() {
            let cause = "a snapshot was given up: the disk is too slow".to_owned();
            return self.backlog.fail(&request.marks.layout.camera.name, cause);
        }
        request.reporter.queued();
        // However small the picture, a job takes its time.
        let bytes = match &source {
            Source::Analysed(picture) => 3 * picture.size().area(),
            Source::Full(frame) => frame.format.bytes(),
        };
        let share = self.backlog.share(bytes.max(1 << 19));
        let _ = self.jobs.send(Job::Snapshot(Box::new(request), source, share));
    }

    /// Has the backlog told whether evidence can be stored, unless the thread has other work.
    pub fn probe(&self, target: Target, wanted: [bool; 2]) {
        if self.jobs.is_empty() {
            let _ = self.jobs.send(Job::Probe(target, wanted));
        }
    }
}

fn store(request: Request, picture: &Picture, publish: &Publisher, backlog: &Backlog) {
    let Request { target, event, stem, marks, reporter } = request;
    let jpeg: Arc<[u8]> = render::to_jpeg(&marks.drawn_on(picture)).into();
    let camera = &marks.layout.camera.name;
    publish(camera, &event, jpeg.clone());
    match target.store(camera, &stem, &jpeg) {
        None => {}
        Some(Ok(name)) => {
            reporter.stored(name.clone());
            if let Target::Journal(store) = target {
                store.watch(&name, reporter);
            }
        }
        Some(Err(error)) => backlog.fail(camera, format!("cannot write {error}")),
    }
}

fn probe(target: &Target, wanted: [bool; 2], backlog: &Backlog) {
    // While all is well nothing is written, so that flash memory is not worn for it.
    let was_failing = backlog.is_failing();
    match target.probe(wanted, was_failing) {
        Some(Ok(())) if was_failing && !backlog.is_full() => backlog.set_failing(false),
        Some(Err(error)) if !was_failing => {
            log::warn!("snapshots and clips cannot be stored: {error}");
            backlog.set_failing(true);
        }
        _ => {}
    }
}
