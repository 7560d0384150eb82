//! Draws on each frame what a `tilewatch` element before it has found there.

use std::sync::LazyLock;

use gstreamer as gst;
use gstreamer::glib;
use gstreamer_base::prelude::*;
use gstreamer_base::subclass::BaseTransformMode;
use gstreamer_base::subclass::prelude::*;
use gstreamer_video::{VideoCapsBuilder, VideoFrameRef, VideoInfo};
use parking_lot::Mutex;
use tilewatch::element::Overlay;

use crate::meta::OverlayMeta;
use crate::{AUTHOR, CAT};

#[derive(Default)]
pub struct TilewatchOverlay {
    info: Mutex<Option<VideoInfo>>,
}

#[glib::object_subclass]
impl ObjectSubclass for TilewatchOverlay {
    const NAME: &'static str = "GstTilewatchOverlay";
    type Type = super::TilewatchOverlay;
    type ParentType = gstreamer_base::BaseTransform;
}

impl ObjectImpl for TilewatchOverlay {}

impl GstObjectImpl for TilewatchOverlay {}

impl ElementImpl for TilewatchOverlay {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "tilewatch overlay",
                "Filter/Editor/Video",
                "Draws the zones, lines, tiles, boxes, labels and counts of a tilewatch element",
                AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            let raw = || VideoCapsBuilder::new().format_list(Overlay::formats());
            let mut caps = raw().build();
            // Mapping such a frame downloads it, and its next reader on the GPU uploads it again.
            caps.make_mut().append(raw().features(["memory:CUDAMemory"]).build());
            crate::pad_templates(&caps)
        });
        &*TEMPLATES
    }
}

impl BaseTransformImpl for TilewatchOverlay {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = VideoInfo::from_caps(caps).map_err(|_| gst::loggable_error!(CAT, "bad caps"))?;
        *self.info.lock() = Some(info);
        Ok(())
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let overlays =
            Vec::from_iter(buffer.iter_meta::<OverlayMeta>().map(|it| it.overlay.clone()));
        // Mapping for writing copies a frame that others still read.
        if overlays.is_empty() {
            return Ok(gst::FlowSuccess::Ok);
        }
        let info = self.info.lock().clone().ok_or(gst::FlowError::NotNegotiated)?;
        let mut frame = VideoFrameRef::from_buffer_ref_writable(buffer, &info).map_err(|_| {
            gst::element_imp_error!(self, gst::StreamError::Format, ("a frame cannot be written"));
            gst::FlowError::Error
        })?;
        overlays.iter().for_each(|overlay| overlay.draw(&mut frame, self.obj().sink_pad()));
        Ok(gst::FlowSuccess::Ok)
    }
}
