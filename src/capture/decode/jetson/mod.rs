//! A Jetson's hardware decoder and CSI cameras, and the two paths out of their NVMM memory.

mod egl;
mod elements;
pub mod pattern;
mod surface;
mod zero_copy;

use gstreamer as gst;

pub use self::elements::{csi_source, why_no_frames};
pub use self::zero_copy::InPlace;
use super::accelerator::{Accelerator, FRAMES_IN_SINK};
use crate::analyzer::engine::{FRAMES_HELD, Gpu};
use crate::analyzer::frame::{Format, Memory};
use crate::capture::fault::DecodeError;
pub use crate::capture::plugins::has_plugins;
use crate::capture::settings::CaptureSettings;

/// The name of the default path.
pub const COPYING: &str = "jetson";
pub const NVMM: &str = "memory:NVMM";

/// The pool of `nvvidconv` cannot grow, and the source stalls when it is empty. Beyond the frames
/// that wait, one is on its way into the sink and one is being written.
const POOL_SIZE: usize = FRAMES_HELD + FRAMES_IN_SINK + 2;

/// The decode paths that this machine offers a camera, the best first.
pub fn decoders(settings: &CaptureSettings, gpu: Option<&Gpu>) -> Vec<Box<dyn Accelerator>> {
    match (has_plugins(), settings.zero_copy) {
        (false, _) => Vec::new(),
        (true, false) => vec![Box::new(Copying)],
        (true, true) => vec![Box::new(ZeroCopy(InPlace::new(gpu, POOL_SIZE))), Box::new(Copying)],
    }
}

/// `nvvidconv` copies each frame into system memory. That works on every JetPack.
struct Copying;

impl Accelerator for Copying {
    fn name(&self) -> &'static str {
        COPYING
    }

    fn memory(&self) -> &'static str {
        NVMM
    }

    fn decoder(&self, encoded: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        Ok([vec![elements::decoder(encoded)?], elements::to_system_memory("NV12")?].concat())
    }

    fn adapter(&self, raw: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        elements::to_system_memory(if elements::is_grey(raw) { "GRAY8" } else { "NV12" })
    }

    fn caps(&self) -> gst::Caps {
        gst::Caps::new_empty()
    }

    fn read(&self, _sample: &gst::Sample) -> Result<(Format, Memory), DecodeError> {
        Err("an NVMM frame got past nvvidconv".into())
    }
}

/// The kernels read each frame in NVMM memory. It holds the reason where that cannot work.
struct ZeroCopy(Result<InPlace, DecodeError>);

impl ZeroCopy {
    fn reader(&self) -> Result<&InPlace, DecodeError> {
        self.0.as_ref().map_err(Clone::clone)
    }

    fn converter(&self) -> Result<Vec<gst::Element>, DecodeError> {
        self.reader().and_then(|_| elements::to_pitch_linear(POOL_SIZE))
    }
}

impl Accelerator for ZeroCopy {
    fn name(&self) -> &'static str {
        "jetson zero-copy"
    }

    fn memory(&self) -> &'static str {
        NVMM
    }

    fn decoder(&self, encoded: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        let converter = self.converter()?;
        Ok([vec![elements::decoder(encoded)?], converter].concat())
    }

    fn adapter(&self, raw: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError> {
        if elements::is_grey(raw) {
            Err("it does not read grey frames".into())
        } else {
            self.converter()
        }
    }

    fn caps(&self) -> gst::Caps {
        elements::nvmm_caps()
    }

    fn read(&self, sample: &gst::Sample) -> Result<(Format, Memory), DecodeError> {
        self.reader()?.read(sample)
    }
}
