//! The element `tilewatch`.

mod context;
mod downstream;
mod imp;
mod records;
mod settings;
mod state;

use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;

glib::wrapper! {
    pub struct Tilewatch(ObjectSubclass<imp::Tilewatch>) @extends gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "tilewatch", gst::Rank::NONE, Tilewatch::static_type())
}
