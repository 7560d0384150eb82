//! Finds NVIDIA's GStreamer plugins, and explains an element that is missing.

use std::path::PathBuf;

use gstreamer as gst;

const CONVERTER_FILE: &str = "libgstnvvidconv.so";

const FILES: [(&str, &str); 5] = [
    ("nvvidconv", CONVERTER_FILE),
    ("nvv4l2decoder", "libgstnvvideo4linux2.so"),
    ("nvarguscamerasrc", "libgstnvarguscamerasrc.so"),
    ("nvv4l2camerasrc", "libgstnvv4l2camerasrc.so"),
    ("nvjpegdec", "libgstnvjpeg.so"),
];

/// True also if the plugins fail to load, so that a camera's log can say why they do.
pub fn has_plugins() -> bool {
    locate(CONVERTER_FILE).is_some()
}

/// Why one of NVIDIA's elements is missing, and the remedy. `None` for any other element.
pub fn missing_element_hint(element: &str) -> Option<String> {
    let (_, file) = FILES.iter().find(|(name, _)| *name == element)?;
    let Some(path) = locate(file) else {
        return Some("it exists on Jetson boards only, in the package nvidia-l4t-gstreamer".into());
    };
    Some(match gst::Plugin::load_file(&path) {
        Ok(_) => format!("{file} failed when GStreamer first tried it; {FORGET}"),
        Err(error) => explain(error.message()),
    })
}

/// GStreamer remembers a plugin that has failed, and does not try it again.
const FORGET: &str = "delete gstreamer-1.0 in ~/.cache (for the service, in /var/cache/tilewatch)";

fn explain(error: &str) -> String {
    match error.split_once(": cannot allocate memory in static TLS block") {
        Some((before, _)) => {
            let library = before.rsplit(' ').next().unwrap_or(before);
            format!(
                "its plugin cannot allocate memory in the static TLS block; set \
                 LD_PRELOAD={library} (for the service, in /etc/default/tilewatch) and {FORGET}"
            )
        }
        None => format!("its plugin does not load ({error}); mend that and {FORGET}"),
    }
}

/// The registry lists the files that failed to load too.
fn locate(file: &str) -> Option<PathBuf> {
    gst::Registry::get().lookup(file)?.filename()
}
