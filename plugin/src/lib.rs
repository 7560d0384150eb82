//! The GStreamer elements `tilewatch` and `tilewatchoverlay`. `docs/gstreamer.md` is their manual.
#![cfg(feature = "elements")]
#![allow(missing_docs, reason = "the only public items are those of `plugin_define`")]

mod engine;
mod meta;
mod overlay;
mod watch;

use std::sync::LazyLock;

use gstreamer as gst;
use gstreamer::glib;

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("tilewatch", gst::DebugColorFlags::empty(), Some("tilewatch"))
});

const AUTHOR: &str = "The tilewatch project";

/// Passes the library's log on to `GST_DEBUG=tilewatch:N`.
struct DebugLog;

impl log::Log for DebugLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        // The HTTP client that fetches a model would show its headers.
        metadata.target().starts_with("tilewatch")
    }

    fn log(&self, record: &log::Record) {
        match record.level() {
            _ if !self.enabled(record.metadata()) => {}
            log::Level::Error | log::Level::Warn => gst::warning!(CAT, "{}", record.args()),
            log::Level::Info => gst::info!(CAT, "{}", record.args()),
            _ => gst::debug!(CAT, "{}", record.args()),
        }
    }

    fn flush(&self) {}
}

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    // A Rust program that links the plugin statically keeps its own logger.
    if log::set_logger(&DebugLog).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    watch::register(plugin)?;
    overlay::register(plugin)
}

/// An always-present sink pad and source pad.
fn pad_templates(caps: &gst::Caps) -> [gst::PadTemplate; 2] {
    [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(|(name, direction)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps).expect("plain names")
    })
}

gst::plugin_define!(
    tilewatch,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "unknown",
    env!("CARGO_PKG_NAME"),
    "tilewatch",
    "Unknown package origin"
);
