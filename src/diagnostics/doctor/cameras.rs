//! Connects to each camera of a config, and says what it sends and which way its frames take.

use std::sync::Arc;
use std::thread;

use super::finding::Finding;
use crate::analyzer::engine::Gpu;
use crate::capture::decode::jetson;
use crate::capture::settings::{CameraConfig, Source};
use crate::capture::{self, Reason};

/// Dead cameras use up their time limits together, and yet a board's decoder is not swamped.
const AT_ONCE: usize = 8;

pub fn examine<'a>(
    cameras: &'a [Arc<CameraConfig>],
    gpu: Option<&'a Gpu>,
) -> impl Iterator<Item = Finding> + 'a {
    cameras.chunks(AT_ONCE).flat_map(move |cameras| {
        thread::scope(|scope| {
            let probes: Vec<_> =
                cameras.iter().map(|camera| scope.spawn(move || probe(camera, gpu))).collect();
            probes
                .into_iter()
                .map(|probe| probe.join().expect("a probe does not panic"))
                .collect::<Vec<_>>()
        })
    })
}

fn probe(camera: &CameraConfig, gpu: Option<&Gpu>) -> Finding {
    let name = &camera.name;
    let stream = match capture::probe(name, &camera.capture, gpu.cloned()) {
        Ok(stream) => stream,
        Err(fault) => {
            return Finding::problem(
                "camera",
                format!("{name}: {}", fault.detail),
                remedy(fault.reason, &camera.capture.source),
            );
        }
    };
    let onward = match gpu {
        None => "the CPU",
        Some(_) if stream.on_device => "the GPU in place",
        Some(gpu) if gpu.is_integrated() => "the GPU through mapped memory",
        Some(_) => "the GPU by upload",
    };
    let text = format!("{name}: {stream}, then {onward}");
    if camera.capture.zero_copy && stream.path == jetson::COPYING {
        let remedy =
            "the warning above says why zero-copy is not used; mend that, or remove `zero_copy`";
        return Finding::problem("camera", text, remedy);
    }
    Finding::ok("camera", text)
}

fn remedy(reason: Reason, source: &Source) -> &'static str {
    match reason {
        Reason::WrongPath if matches!(source, Source::File(_)) => "correct the file's path",
        Reason::NoDevice if matches!(source, Source::Csi(_)) => {
            "mend what the message names; then check the ribbon cable and the sensor's number"
        }
        Reason::Refused => "check the port, and turn the stream on in the camera's settings",
        Reason::Unreachable => "check the address, the cable and the camera's power",
        Reason::WrongPassword => "correct `user` and `password`; in a URL, write % as %25",
        Reason::BadCertificate => "in a config, give the camera `tls_fingerprint` or `ca_file`",
        Reason::WrongPath => "`tilewatch discover ADDRESS` lists the camera's streams",
        Reason::NoDevice => "plug the camera in; /dev/v4l/by-id lists those that are",
        Reason::NoPermission => "sudo usermod -aG video $USER, then log in again",
        Reason::Busy => "stop what uses the camera, which may be tilewatch.service",
        Reason::NoFrames | Reason::Stalled => "raise `first_frame_timeout`, or restart the camera",
        Reason::Disconnected => "the camera may have too many clients; close one, or restart it",
        Reason::NoVideo => "give a source that has a video track",
        Reason::NoDecoder => "install the decoder, or set the camera to H.264",
        Reason::DecodeFailed => "try `decoder = \"software\"`, or set the camera to H.264",
        Reason::TooLarge => "lower the camera's resolution",
        Reason::Failed => "mend what the message names; GST_DEBUG=2 shows more",
    }
}
