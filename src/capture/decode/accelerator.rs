//! The seam for hardware decoders and for frames that lie in their memory.

use gstreamer as gst;

use crate::analyzer::frame::{Format, Memory};
use crate::capture::fault::DecodeError;

/// The most frames that wait between an accelerator's last element and the engine, beyond those
/// that the engine holds.
pub const FRAMES_IN_SINK: usize = 1;

/// One decode path through hardware. A value serves one pipeline, and is dropped after
/// that pipeline has stopped. Every `Err` is a reason for the log; the camera then takes the next
/// path, and in the end a software decoder.
pub trait Accelerator: Send + Sync {
    /// Names the path in logs. No two paths share a name.
    fn name(&self) -> &'static str;

    /// The caps feature of its memory, such as `memory:NVMM`.
    fn memory(&self) -> &'static str;

    /// Called before the pipeline starts.
    fn prepare(&self, _pipeline: &gst::Pipeline) -> Result<(), DecodeError> {
        Ok(())
    }

    /// The elements that decode `encoded`, in order, the decoder first. The caller adds a parser
    /// where the decoder needs one, and skips frames straight after the decoder.
    fn decoder(&self, encoded: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError>;

    /// The elements, possibly none, that must follow a source or a launch line whose `raw` frames
    /// are in its memory.
    fn adapter(&self, raw: &gst::CapsRef) -> Result<Vec<gst::Element>, DecodeError>;

    /// What [`Accelerator::read`] takes. The sink prefers these caps to system memory.
    fn caps(&self) -> gst::Caps;

    /// Describes a sample in its memory. The caller fills in the orientation.
    fn read(&self, sample: &gst::Sample) -> Result<(Format, Memory), DecodeError>;
}
