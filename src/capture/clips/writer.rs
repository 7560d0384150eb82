//! The threads that put clips on the disk, so that nobody else waits for it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};

use super::muxer::{Format, Muxer};
use super::order::Order;
use super::reel::Frame;
use crate::model::evidence::{Backlog, Share};

/// What a power cut can take is this, a fragment, and the frames that wait for their times.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// Opens the clips of all cameras.
#[derive(Clone)]
pub struct Writers(pub Arc<Backlog>);

impl Writers {
    pub(super) fn open(&self, camera: &str, path: PathBuf, format: Format) -> Writer {
        let (frames, receiver) = channel::unbounded();
        let (backlog, name, running) = (self.0.clone(), camera.to_owned(), self.0.share(0));
        let work = move || {
            if let Err(cause) = write(&path, &format, &receiver) {
                backlog.lose(&name, format!("cannot write {}: {cause}", path.display()));
            }
            drop(running);
        };
        if let Err(error) = thread::Builder::new().name("clip".into()).spawn(work) {
            self.0.lose(camera, format!("cannot start a thread for a clip: {error}"));
        }
        Writer { camera: camera.to_owned(), backlog: self.0.clone(), frames, has_begun: false }
    }
}

/// An open clip. Dropping it finishes the file.
pub struct Writer {
    camera: String,
    backlog: Arc<Backlog>,
    frames: Sender<(Frame, Share)>,
    has_begun: bool,
}

impl Writer {
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Never blocks. False if the clip takes no more, which has then been reported.
    pub fn write(&mut self, frame: Frame) -> bool {
        self.has_begun = true;
        if self.backlog.is_full() {
            self.backlog.lose(&self.camera, "a clip was cut short: the disk is too slow".into());
            return false;
        }
        let share = self.backlog.share(frame.bytes());
        self.frames.send((frame, share)).is_ok()
    }
}

fn write(path: &Path, format: &Format, frames: &Receiver<(Frame, Share)>) -> Result<(), String> {
    let file = create(path).map_err(|error| error.to_string())?;
    let sync = || file.sync_data().map_err(|error| error.to_string());
    let muxer = Muxer::start(format, &file)?;
    let (mut order, mut synced) = (Order::new(), Instant::now());
    for (frame, _share) in frames {
        if let Some((buffer, times)) = order.push(frame.buffer, frame.pts.0) {
            muxer.write(buffer, times)?;
        }
        if synced.elapsed() >= SYNC_EVERY {
            sync()?;
            synced = Instant::now();
        }
    }
    while let Some((buffer, times)) = order.pop() {
        muxer.write(buffer, times)?;
    }
    muxer.finish()?;
    sync()
}

/// The file's name is on the disk when this returns.
fn create(path: &Path) -> io::Result<File> {
    let folder = path.parent().expect("a clip lies in a folder");
    fs::create_dir_all(folder)?;
    let file = File::create(path)?;
    File::open(folder)?.sync_all()?;
    Ok(file)
}
