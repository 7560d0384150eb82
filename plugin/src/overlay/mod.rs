//! The element `tilewatchoverlay`.

mod imp;

use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;

glib::wrapper! {
    pub struct TilewatchOverlay(ObjectSubclass<imp::TilewatchOverlay>)
        @extends gstreamer_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    let kind = TilewatchOverlay::static_type();
    gst::Element::register(Some(plugin), "tilewatchoverlay", gst::Rank::NONE, kind)
}
