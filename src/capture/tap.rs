//! A camera's encoded frames, for those who keep them.

use std::sync::Arc;

use gstreamer as gst;

use crate::model::time::MediaTime;

/// One whole encoded frame, as it came to the decoder.
pub struct Encoded {
    /// With its own timestamps and flags. The first of a run has `DISCONT`, and no other has.
    pub buffer: gst::Buffer,
    pub caps: gst::Caps,
    /// The time that this frame has in records.
    pub pts: MediaTime,
}

/// Gets every encoded frame in decoding order, also those that are not analysed. The first need
/// not be a keyframe. It runs on the camera's streaming thread and must not block.
pub type Tap = Arc<dyn Fn(Encoded) + Send + Sync>;
