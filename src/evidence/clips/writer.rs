//! The threads that put clips on the disk, so that nobody else waits for it.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};

use super::dts::DtsGenerator;
use super::muxer::{Format, Muxer};
use super::preroll::Frame;
use crate::model::evidence::{Backlog, ClipFile, ClipStore, FileStatus, Share};

/// What a power cut can take is this, a fragment, and the frames that wait for their times.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// Opens the clips of all cameras.
#[derive(Clone)]
pub struct Writers {
    pub backlog: Arc<Backlog>,
    pub store: Arc<dyn ClipStore>,
}

impl Writers {
    /// `continues` marks a later clip of a long event.
    pub fn open(&self, camera: &str, stem: String, continues: bool, format: Format) -> Writer {
        let (frames, receiver) = channel::unbounded();
        let (status, reporter) = FileStatus::pending();
        let Self { backlog, store } = self.clone();
        let (name, running) = (camera.to_owned(), backlog.share(0));
        let work = move || {
            let _running = running;
            let mut file = match store.create(&name, &stem, continues) {
                Ok(file) => file,
                Err(error) => return backlog.fail(&name, format!("cannot write {error}")),
            };
            reporter.stored(file.name().to_owned());
            let written = write(&mut *file, &format, receiver);
            let (path, is_kept) = (file.name().to_owned(), file.close());
            if is_kept {
                store.watch(&path, reporter)
            } else {
                reporter.removed()
            }
            match (written, is_kept) {
                (Ok(()), true) => {}
                (Ok(()), false) => backlog.lose(&name, format!("{path} got no frame")),
                (Err(cause), true) => backlog.fail(&name, format!("{path} was cut short: {cause}")),
                (Err(cause), false) => backlog.fail(&name, format!("cannot write {path}: {cause}")),
            }
        };
        if let Err(error) = thread::Builder::new().name("clip".into()).spawn(work) {
            self.backlog.fail(camera, format!("cannot start a thread for a clip: {error}"));
        }
        Writer {
            camera: camera.to_owned(),
            backlog: self.backlog.clone(),
            frames,
            status,
            bytes: 0,
        }
    }
}

/// An open clip. Dropping it finishes the file.
pub struct Writer {
    camera: String,
    backlog: Arc<Backlog>,
    frames: Sender<(Frame, Share)>,
    pub status: FileStatus,
    /// Of the frames so far.
    pub bytes: u64,
}

impl Writer {
    /// Never blocks. False if the clip takes no more, which has then been reported.
    pub fn write(&mut self, frame: Frame) -> bool {
        if self.backlog.is_full() {
            self.backlog.fail(&self.camera, "a clip was cut short: the disk is too slow".into());
            return false;
        }
        self.bytes += frame.buffer.size() as u64;
        let share = self.backlog.share(frame.bytes());
        self.frames.send((frame, share)).is_ok()
    }
}

fn write(
    clip: &mut dyn ClipFile,
    format: &Format,
    frames: Receiver<(Frame, Share)>,
) -> io::Result<()> {
    let file = clip.file().try_clone()?;
    let sync = || file.sync_data();
    let muxer = Muxer::start(format, &file)?;
    let (mut order, mut synced, mut room) = (DtsGenerator::new(), Instant::now(), Ok(()));
    for (frame, _share) in frames {
        room = clip.reserve(frame.buffer.size() as u64);
        if room.is_err() {
            // What has room is still finished properly.
            break;
        }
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
    sync().and(room)
}
