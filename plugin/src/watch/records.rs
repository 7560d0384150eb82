//! Gives records to the program: as element messages, and as lines in `location`.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use gstreamer as gst;
use gstreamer::prelude::*;
use parking_lot::Mutex;
use serde_json::Value;
use tilewatch::Record;
use tilewatch::element::Upstream;

/// The fields that have one plain value, and the whole record as `json`.
pub fn structure(record: &Record, json: &str) -> gst::Structure {
    let mut structure = gst::Structure::new_empty("tilewatch");
    let Ok(Value::Object(fields)) = serde_json::to_value(record) else { return structure };
    for (name, value) in fields {
        let value = match value {
            Value::Bool(switch) => Some(switch.to_send_value()),
            Value::String(text) => Some(text.to_send_value()),
            Value::Number(it) if it.is_u64() => it.as_u64().map(|it| it.to_send_value()),
            Value::Number(it) => it.as_f64().map(|it| it.to_send_value()),
            _ => None,
        };
        value.into_iter().for_each(|value| structure.set_value(name.as_str(), value));
    }
    structure.set("json", json);
    structure
}

/// Elements that name one file share it, so that none empties what another has written.
static OPEN: Mutex<Vec<Weak<Location>>> = Mutex::new(Vec::new());

pub struct Location {
    path: PathBuf,
    file: File,
    metadata: Metadata,
    /// It is a plain file of one element's, which has yet to begin.
    is_replaceable: AtomicBool,
}

impl Location {
    pub fn open(path: &Path, config: Option<&Path>) -> Result<Arc<Self>, gst::ErrorMessage> {
        let failed =
            |cause| gst::error_msg!(gst::ResourceError::OpenWrite, ("{}: {cause}", path.display()));
        // Opened anew, a redirected stream would get a second position, and be written over.
        let stream = match path.to_str() {
            Some("/dev/stdout") => Some(io::stdout().as_fd().try_clone_to_owned()),
            Some("/dev/stderr") => Some(io::stderr().as_fd().try_clone_to_owned()),
            _ => None,
        };
        let is_stream = stream.is_some();
        let append = || File::options().append(true).create(true).open(path);
        let file = stream.map_or_else(append, |it| it.map(File::from)).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let is_replaceable = AtomicBool::new(metadata.is_file() && !is_stream);
        let new = Self { path: path.into(), file, metadata, is_replaceable };
        if config.is_some_and(|config| new.is_at(config)) {
            return Err(new.failed(&"`location` is the config"));
        }
        let holds_other = || {
            let mut first = [0];
            File::open(path).and_then(|mut it| it.read_exact(&mut first)).is_ok() && first != *b"{"
        };
        // It may be the video, which a source can name in many ways.
        if new.is_replaceable.load(Ordering::Relaxed) && holds_other() {
            return Err(new.failed(&"`location` holds something other than records"));
        }
        let mut open = OPEN.lock();
        open.retain(|it| it.strong_count() > 0);
        if let Some(known) = open.iter().filter_map(Weak::upgrade).find(|it| it.is(&new.metadata)) {
            known.is_replaceable.store(false, Ordering::Relaxed);
            return Ok(known);
        }
        let new = Arc::new(new);
        open.push(Arc::downgrade(&new));
        Ok(new)
    }

    fn is(&self, other: &Metadata) -> bool {
        (self.metadata.dev(), self.metadata.ino()) == (other.dev(), other.ino())
    }

    fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|other| self.is(&other))
    }

    /// A source that can be played again starts the file anew. The records of any other could not
    /// be had again, so they are added.
    pub fn begin(&self, upstream: &Upstream) -> Result<(), gst::ErrorMessage> {
        // Raw video can begin as records do.
        if upstream.file().is_some_and(|file| self.is_at(file)) {
            return Err(self.failed(&"`location` is the file that is being played"));
        }
        // No other element can join, and write, before it is emptied.
        let _open = OPEN.lock();
        match self.is_replaceable.swap(false, Ordering::Relaxed) && upstream.can_repeat() {
            true => self.file.set_len(0).map_err(|cause| self.failed(&cause)),
            false => Ok(()),
        }
    }

    /// In one call, so that the lines of several elements do not mix.
    pub fn write(&self, json: &str) -> Result<(), gst::ErrorMessage> {
        (&self.file).write_all(format!("{json}\n").as_bytes()).map_err(|cause| self.failed(&cause))
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> gst::ErrorMessage {
        gst::error_msg!(gst::ResourceError::Write, ("{}: {cause}", self.path.display()))
    }
}
