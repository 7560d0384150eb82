//! Looks after the files that a launch line records: finishes them, and never writes over one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crossbeam::channel::Receiver;
use gstreamer as gst;
use gstreamer::prelude::*;

use crate::capture::elements;

/// How long queues and encoders get to drain, and then muxers to write their index.
const PATIENCE: [Duration; 2] = [Duration::from_millis(600), Duration::from_secs(5)];

/// What one camera's earlier pipelines have recorded.
#[derive(Default)]
pub struct Recordings {
    earlier: Vec<Recorder>,
}

struct Recorder {
    element: gst::Element,
    /// The number of a `splitmuxsink`'s next file.
    next: Arc<AtomicU32>,
}

impl Recordings {
    /// Makes a rebuilt pipeline go on where the one before it stopped. One that `starts_over`
    /// records the same again, and keeps its names.
    pub fn continue_in(&mut self, pipeline: &gst::Pipeline, starts_over: bool) {
        let mut earlier = std::mem::take(&mut self.earlier).into_iter().filter(|_| !starts_over);
        for element in pipeline.children() {
            let (factory, next) = (elements::factory_name(&element), Arc::<AtomicU32>::default());
            if !["filesink", "multifilesink", "splitmuxsink"].contains(&factory.as_str()) {
                continue;
            }
            match (factory.as_str(), earlier.next()) {
                (_, None) => {}
                ("multifilesink", Some(before)) => {
                    element.set_property("index", before.element.property::<i32>("index"))
                }
                ("splitmuxsink", Some(before))
                    if element.find_property("start-index").is_some() =>
                {
                    next.store(before.next.load(Ordering::Relaxed), Ordering::Relaxed);
                    elements::set_if_present(&element, "start-index", next.load(Ordering::Relaxed));
                }
                ("splitmuxsink", Some(_)) => {
                    rename(&element, |path| numbered(path, fastrand::u32(..)))
                }
                _ if element.property::<bool>("append") => {}
                _ => rename(&element, unused_name),
            }
            if factory == "splitmuxsink" {
                let next = next.clone();
                element.connect("format-location", false, move |values| {
                    next.store(
                        values[1].get::<u32>().map_or(0, |number| number + 1),
                        Ordering::Relaxed,
                    );
                    Some(None::<String>.to_value())
                });
            }
            self.earlier.push(Recorder { element, next });
        }
    }
}

fn rename(sink: &gst::Element, name: impl Fn(&Path) -> PathBuf) {
    if let Some(location) = sink.property::<Option<String>>("location") {
        sink.set_property("location", name(Path::new(&location)).to_string_lossy().as_ref());
    }
}

fn unused_name(path: &Path) -> PathBuf {
    let holds_video =
        |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let mut names =
        std::iter::once(path.to_owned()).chain((1..).map(|number| numbered(path, number)));
    names.find(|name| !holds_video(name)).unwrap_or_default()
}

fn numbered(path: &Path, number: u32) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let extension =
        path.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default();
    path.with_file_name(format!("{stem}-{number}{extension}"))
}

/// Ends the stream, so that muxers write their index. `ended` speaks once all sinks have.
pub fn finish(pipeline: &gst::Pipeline, ended: &Receiver<()>) {
    let is_last = |element: &gst::Element| {
        elements::is_a(element, "Muxer")
            || element.element_flags().contains(gst::ElementFlags::SINK)
    };
    let last: Vec<_> = pipeline.children().into_iter().filter(is_last).collect();
    // Our own sink is always there.
    if last.len() < 2 || ended.try_recv().is_ok() {
        return;
    }
    // A source that hangs may keep this call, too, from returning.
    pipeline.call_async(|pipeline| {
        pipeline.send_event(gst::event::Eos::new());
    });
    if ended.recv_timeout(PATIENCE[0]).is_ok() {
        return;
    }
    let follows_muxer = |pad: &gst::Pad| {
        pad.peer().and_then(|peer| peer.parent_element()).is_some_and(|it| is_last(&it))
    };
    for pad in last.iter().flat_map(|element| element.sink_pads()).filter(|pad| !follows_muxer(pad))
    {
        pad.send_event(gst::event::Eos::new());
    }
    let _ = ended.recv_timeout(PATIENCE[1]);
}
