//! Looks after the files that a launch line records: finishes them, and never writes over one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam::channel::Receiver;
use gstreamer as gst;
use gstreamer::prelude::*;
use parking_lot::Mutex;

use super::series::{Pattern, Series, in_decimal, numbered};
use crate::capture::elements;

/// How long queues and encoders get to drain, and then muxers to write their index.
const FINISH_TIMEOUTS: [Duration; 2] = [Duration::from_millis(600), Duration::from_secs(5)];
/// The properties in which sinks name the files that they write.
const FILE_PROPERTIES: [&str; 4] =
    ["location", "init-location", "playlist-location", "mpd-filename"];

/// The names that running pipelines are about to write, or have written nothing to yet.
static CLAIMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The names that one camera's pipeline records to.
#[derive(Default)]
pub struct Recordings {
    claimed: Vec<PathBuf>,
}

impl Recordings {
    /// Gives each sink of a new pipeline files that hold nothing yet. One that `starts_over`
    /// records the same again, and may have the names of the pipeline before it.
    pub fn continue_in(&mut self, pipeline: &gst::Pipeline, starts_over: bool) {
        let own = Some(self.release()).filter(|_| starts_over).unwrap_or_default();
        for sink in recorders(pipeline.upcast_ref()) {
            for (property, path) in files(&sink) {
                self.protect(&sink, property, &path, &own);
            }
        }
    }

    fn protect(&mut self, sink: &gst::Element, property: &str, path: &Path, own: &[PathBuf]) {
        let factory = elements::factory_name(sink);
        let most = || sink.property::<u32>("max-files") as usize;
        let path = &if factory == "filesink" { path.to_owned() } else { in_decimal(path) };
        let pattern = Pattern::parse(path).filter(|_| factory != "filesink");
        let name = match (factory.as_str(), property, pattern) {
            ("filesink", ..) if sink.property::<bool>("append") => return,
            ("splitmuxsink" | "multifilesink", _, Some(pattern)) => {
                // Another camera may have been given the same pattern.
                let name = self.claim(path, |_| false);
                let pattern = Pattern::parse(&name).unwrap_or(pattern);
                match factory == "splitmuxsink" {
                    true => name_fragments(
                        sink,
                        Series::new(pattern, first(sink, "start-index"), most()),
                    ),
                    false => number_files(sink, Series::new(pattern, first(sink, "index"), most())),
                }
                name
            }
            ("curlfilesink", ..) => {
                let name = self.claim(path, holds_data);
                let name = name.file_name().unwrap_or_default().to_string_lossy();
                return sink.set_property(property, name.as_ref());
            }
            ("splitmuxsink", _, None) => return name_unnumbered_fragments(sink, path.to_owned()),
            // Other programs follow these by name, so it is the earlier file that makes way.
            ("multifilesink", ..) | (_, "playlist-location", None) => {
                let unused = unused_name(path, holds_data);
                if unused == *path || fs::rename(path, &unused).is_ok() {
                    return;
                }
                unused
            }
            (_, "mpd-filename", _) => return choose_dash_folder(sink, path),
            // These always count from 0.
            (.., Some(pattern)) => {
                let name = self.claim(path, |it| Pattern::parse(it).is_some_and(|it| it.is_used()));
                let has_limit = sink.has_property_with_type("max-files", u32::static_type());
                if has_limit && most() > 0 {
                    pattern.limit_earlier(&name, most());
                }
                name
            }
            (.., None) => self.claim(path, |it| holds_data(it) && !own.contains(&absolute(it))),
        };
        sink.set_property(property, name.to_string_lossy().as_ref());
    }

    fn claim(&mut self, path: &Path, is_used: impl Fn(&Path) -> bool) -> PathBuf {
        // Pipes and devices can be shared, and have no other name.
        if path.metadata().is_ok_and(|file| !file.is_file()) {
            return path.to_owned();
        }
        let mut claimed = CLAIMED.lock();
        let name = unused_name(path, |name| is_used(name) || claimed.contains(&absolute(name)));
        claimed.insert(absolute(&name));
        self.claimed.push(absolute(&name));
        name
    }

    fn release(&mut self) -> Vec<PathBuf> {
        CLAIMED.lock().retain(|name| !self.claimed.contains(name));
        std::mem::take(&mut self.claimed)
    }
}

impl Drop for Recordings {
    fn drop(&mut self) {
        self.release();
    }
}

/// The sinks that write files, at any depth. What a recorder holds inside is its own business.
pub fn recorders(element: &gst::Element) -> Vec<gst::Element> {
    if !files(element).is_empty() {
        return vec![element.clone()];
    }
    let mut inner =
        element.downcast_ref::<gst::Bin>().map(|bin| bin.children()).unwrap_or_default();
    // Such a sink may join its bin only at the start.
    for property in ["sink", "video-sink", "audio-sink"] {
        if element.has_property_with_type(property, gst::Element::static_type()) {
            let sink = element.property::<Option<gst::Element>>(property);
            inner.extend(sink.filter(|sink| sink.parent().is_none()));
        }
    }
    inner.iter().flat_map(recorders).collect()
}

fn files(element: &gst::Element) -> Vec<(&'static str, PathBuf)> {
    if elements::factory_name(element) == "curlfilesink" {
        let [folder, name] =
            ["location", "file-name"].map(|it| element.property::<Option<String>>(it));
        let path = folder.zip(name).and_then(|(folder, name)| {
            Some(("file-name", gst::glib::filename_from_uri(&(folder + &name)).ok()?.0))
        });
        return Vec::from_iter(path);
    }
    let is_sink = element.factory().is_some_and(|factory| is_sink(&factory));
    let named = FILE_PROPERTIES
        .into_iter()
        .filter(|property| {
            is_sink && element.has_property_with_type(property, String::static_type())
        })
        .filter_map(|property| Some((property, element.property::<Option<String>>(property)?)));
    named.filter(|(_, name)| !name.contains("://")).map(|(it, name)| (it, name.into())).collect()
}

/// By its pads, since `splitmuxsink` does not call itself one.
pub fn is_sink(factory: &gst::ElementFactory) -> bool {
    let pads = factory.static_pad_templates();
    !pads.is_empty() && pads.iter().all(|pad| pad.direction() == gst::PadDirection::Sink)
}

fn first(sink: &gst::Element, property: &str) -> u32 {
    let has_it = sink.has_property_with_type(property, i32::static_type());
    if has_it { sink.property::<i32>(property).unsigned_abs() } else { 0 }
}

fn name_fragments(sink: &gst::Element, series: Series) {
    let series = Mutex::new(series);
    sink.connect("format-location", false, move |_| {
        Some(series.lock().create_next().to_string_lossy().as_ref().to_value())
    });
}

fn name_unnumbered_fragments(sink: &gst::Element, path: PathBuf) {
    sink.connect("format-location", false, move |_| {
        Some(unused_name(&path, holds_data).to_string_lossy().as_ref().to_value())
    });
}

/// A `multifilesink` counts by itself, and knows nothing of the files that earlier ones wrote.
fn number_files(sink: &gst::Element, series: Series) {
    sink.set_property("index", series.next() as i32);
    let mode = sink.property_value("next-file").serialize();
    let is_file_per_buffer = mode.is_ok_and(|mode| mode == "buffer");
    let (Some(pad), series) = (sink.static_pad("sink"), Mutex::new(series)) else { return };
    pad.add_probe(gst::PadProbeType::BUFFER | gst::PadProbeType::BUFFER_LIST, move |pad, _| {
        let Some(sink) = pad.parent_element() else { return gst::PadProbeReturn::Ok };
        let (index, mut series) = (first(&sink, "index"), series.lock());
        if is_file_per_buffer && series.next() <= index {
            series.create_next();
            sink.set_property("index", series.next() as i32 - 1);
        }
        // In its other modes, the sink has opened this file already.
        while series.next() <= index {
            series.advance();
        }
        gst::PadProbeReturn::Ok
    });
}

/// A `dashsink` names its segments itself, so a new recording gets a folder of its own.
fn choose_dash_folder(sink: &gst::Element, manifest: &Path) {
    let root = PathBuf::from(sink.property::<Option<String>>("mpd-root-path").unwrap_or_default());
    if holds_data(&root.join(manifest)) {
        let folder = unused_name(&root.join("recording"), |it| holds_data(&it.join(manifest)));
        // If this fails, so does the sink, and says why.
        let _ = fs::create_dir_all(&folder);
        sink.set_property("mpd-root-path", folder.to_string_lossy().as_ref());
    }
}

fn holds_data(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

fn unused_name(path: &Path, is_used: impl Fn(&Path) -> bool) -> PathBuf {
    let mut names =
        std::iter::once(path.to_owned()).chain((1..).map(|number| numbered(path, number)));
    names.find(|name| !is_used(name)).unwrap_or_default()
}

/// The elements of `bin`, with those of the line's own brackets in place of them.
fn leaves(bin: &gst::Bin) -> Vec<gst::Element> {
    let open = |element: gst::Element| match element.downcast_ref::<gst::Bin>() {
        Some(inner) if elements::factory_name(&element) == "bin" => leaves(inner),
        _ => vec![element],
    };
    bin.children().into_iter().flat_map(open).collect()
}

/// Ends the stream, so that muxers write their index. `ended` speaks once all sinks have.
pub fn finish(pipeline: &gst::Pipeline, ended: &Receiver<()>) {
    let is_last = |element: &gst::Element| {
        elements::is_a(element, "Muxer")
            || element.element_flags().contains(gst::ElementFlags::SINK)
    };
    let last: Vec<_> = leaves(pipeline.upcast_ref()).into_iter().filter(is_last).collect();
    // Our own sink is always there.
    if last.len() < 2 || ended.try_recv().is_ok() {
        return;
    }
    // A source that hangs may keep this call, too, from returning.
    pipeline.call_async(|pipeline| {
        pipeline.send_event(gst::event::Eos::new());
    });
    if ended.recv_timeout(FINISH_TIMEOUTS[0]).is_ok() {
        return;
    }
    let follows_muxer = |pad: &gst::Pad| {
        pad.peer().and_then(|peer| peer.parent_element()).is_some_and(|it| is_last(&it))
    };
    for pad in last.iter().flat_map(|element| element.sink_pads()).filter(|pad| !follows_muxer(pad))
    {
        pad.send_event(gst::event::Eos::new());
    }
    let _ = ended.recv_timeout(FINISH_TIMEOUTS[1]);
}
