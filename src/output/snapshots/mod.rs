//! Draws, encodes and stores the events' snapshots, on a thread of its own.

mod overlay;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use crossbeam::channel::{self, Sender};

pub use self::overlay::Marks;
use super::render;
use crate::model::evidence::{Backlog, Share};
use crate::model::picture::Picture;

/// Gets a camera's name and each of its snapshots, also those that the disk refuses.
pub type Publisher = Arc<dyn Fn(&str, Arc<[u8]>) + Send + Sync>;

/// A snapshot that lacks only its picture.
pub struct Order {
    pub path: PathBuf,
    pub marks: Marks,
}

pub struct Snapshots {
    backlog: Arc<Backlog>,
    jobs: Sender<(Order, Arc<Picture>, Share)>,
}

impl Snapshots {
    pub fn start(backlog: Arc<Backlog>, publish: Publisher) -> io::Result<Self> {
        let (jobs, receiver) = channel::unbounded::<(Order, Arc<Picture>, Share)>();
        let losses = backlog.clone();
        thread::Builder::new().name("snapshots".into()).spawn(move || {
            for (Order { path, marks }, picture, _share) in receiver {
                let jpeg: Arc<[u8]> = render::to_jpeg(&marks.drawn_on(&picture)).into();
                let camera = &marks.layout.camera.name;
                publish(camera, jpeg.clone());
                if let Err(error) = store(&path, &jpeg) {
                    losses.lose(camera, format!("cannot write {}: {error}", path.display()));
                }
            }
        })?;
        Ok(Self { backlog, jobs })
    }

    /// Never blocks. False if the snapshot is given up, which has then been reported.
    pub fn take(&self, order: Order, picture: Arc<Picture>) -> bool {
        if self.backlog.is_full() {
            let cause = "a snapshot was given up: the disk is too slow".to_owned();
            self.backlog.lose(&order.marks.layout.camera.name, cause);
            return false;
        }
        // However small the picture, a job takes its time.
        let share = self.backlog.share((3 * picture.size().area()).max(1 << 19));
        self.jobs.send((order, picture, share)).is_ok()
    }
}

/// The file appears whole or not at all, also after a power cut.
fn store(path: &Path, jpeg: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().expect("a snapshot lies in a folder"))?;
    let unfinished = path.with_extension("part");
    let mut file = File::create(&unfinished)?;
    let stored = file.write_all(jpeg).and_then(|()| file.sync_data());
    stored.and_then(|()| fs::rename(&unfinished, path)).inspect_err(|_| {
        let _ = fs::remove_file(&unfinished);
    })
}
