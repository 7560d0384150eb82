//! Gives records to the program: as element messages, and as lines in `location`.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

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
    begun: OnceLock<io::Result<()>>,
}

impl Location {
    pub fn open(path: &Path) -> Result<Arc<Self>, gst::ErrorMessage> {
        let failed =
            |cause| gst::error_msg!(gst::ResourceError::OpenWrite, ("{}: {cause}", path.display()));
        let file = File::options().append(true).create(true).open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let mut open = OPEN.lock();
        open.retain(|it| it.strong_count() > 0);
        let known = open.iter().filter_map(Weak::upgrade).find(|it| it.is(&metadata));
        Ok(known.unwrap_or_else(|| {
            let new = Arc::new(Self { path: path.into(), file, metadata, begun: OnceLock::new() });
            open.push(Arc::downgrade(&new));
            new
        }))
    }

    fn is(&self, other: &Metadata) -> bool {
        (self.metadata.dev(), self.metadata.ino()) == (other.dev(), other.ino())
    }

    /// A recording starts the file anew, since it gives its records again. A camera's are added.
    pub fn begin(&self, upstream: &Upstream) -> Result<(), gst::ErrorMessage> {
        if upstream.file().and_then(|it| it.metadata().ok()).is_some_and(|it| self.is(&it)) {
            return Err(self.failed(&"`location` is the file that is being played"));
        }
        // `/dev/stdout` may lead to a log that the shell appends to.
        let is_stream = !self.metadata.is_file() || self.path.parent() == Some(Path::new("/dev"));
        let is_kept = upstream.is_live() || is_stream;
        let begun = self.begun.get_or_init(|| if is_kept { Ok(()) } else { self.file.set_len(0) });
        begun.as_ref().copied().map_err(|cause| self.failed(cause))
    }

    /// In one call, so that the lines of several elements do not mix.
    pub fn write(&self, json: &str) -> Result<(), gst::ErrorMessage> {
        (&self.file).write_all(format!("{json}\n").as_bytes()).map_err(|cause| self.failed(&cause))
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> gst::ErrorMessage {
        gst::error_msg!(gst::ResourceError::Write, ("{}: {cause}", self.path.display()))
    }
}
