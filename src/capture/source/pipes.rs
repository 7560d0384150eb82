//! Lets `filesrc` read a named pipe, whose data is gone once it has been closed.

use gstreamer as gst;
use gstreamer::prelude::*;

use crate::capture::elements;

pub fn reads_pipe(element: &gst::Element) -> bool {
    let path = || {
        let uri = element.dynamic_cast_ref::<gst::URIHandler>()?.uri()?;
        Some(gst::glib::filename_from_uri(&uri).ok()?.0)
    };
    elements::factory_name(element) == "filesrc"
        && path().and_then(|path| path.metadata().ok()).is_some_and(|file| !file.is_file())
}

/// `filesrc` offers random access to any file. It opens a pipe to find that there is none, closes
/// it and opens it again, by when the writer may have gone.
pub fn open_once(filesrc: &gst::Element) {
    filesrc.src_pads().iter().for_each(forbid_random_access);
}

/// Makes data pass `pad` in order, from the first byte to the last.
pub fn forbid_random_access(pad: &gst::Pad) {
    pad.add_probe(gst::PadProbeType::QUERY_UPSTREAM, |_, info| {
        match info.query_mut().map(|query| query.view_mut()) {
            Some(gst::QueryViewMut::Scheduling(query)) => {
                query.add_scheduling_modes([gst::PadMode::Push]);
                gst::PadProbeReturn::Handled
            }
            _ => gst::PadProbeReturn::Ok,
        }
    });
}
