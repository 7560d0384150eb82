//! Puts what was found in a frame on its buffer: regions for anybody, and the whole for the overlay.
#![allow(unsafe_code, reason = "GStreamer has no safe way to define a meta before 1.20")]

use std::ptr;
use std::sync::LazyLock;

use gstreamer as gst;
use gstreamer::glib::translate::{IntoGlib, from_glib};
use gstreamer::glib::{self, ffi::gboolean, ffi::gpointer};
use gstreamer::prelude::*;
use gstreamer_video::VideoRegionOfInterestMeta;
use tilewatch::element::{Overlay, Region};

/// The name of a region's parameters.
const PARAMETERS: &str = "tilewatch";

pub fn attach(buffer: &mut gst::BufferRef, overlay: &Overlay) {
    for Region { label, rect, rule, track, .. } in overlay.regions() {
        let rect = (rect.x, rect.y, rect.width, rect.height);
        let mut region = VideoRegionOfInterestMeta::add(buffer, label, rect);
        let (number, score) = track.unzip();
        region.set_id(number.and_then(|it| it.try_into().ok()).unwrap_or(0));
        let parameters = gst::Structure::builder(PARAMETERS)
            .field_if_some("rule", rule)
            .field_if_some("track", number)
            .field_if_some("score", score);
        region.add_param(parameters.build());
    }
    if !overlay.is_empty() {
        OverlayMeta::add(buffer, overlay.clone());
    }
}

/// The same frame in a buffer that takes metas. `make_mut` would copy the pixels of a memory that
/// cannot be shared, and let a driver's pool have the buffer back while they are in use.
pub fn writable(buffer: gst::Buffer) -> gst::Buffer {
    if buffer.is_writable() {
        return buffer;
    }
    let mut outer = gst::Buffer::new();
    let inner = outer.make_mut();
    let _ =
        buffer.copy_into(inner, gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..);
    buffer.iter_memories_owned().for_each(|memory| inner.append_memory(memory));
    for meta in buffer.iter_meta::<gst::Meta>() {
        let _ = meta.transform(inner, &gst::meta::MetaTransformCopy::new(..));
    }
    gst::ParentBufferMeta::add(inner, &buffer);
    outer
}

/// It has no tags and its places run from 0 to 1, so converters and scalers pass it on as it is.
#[repr(C)]
pub struct OverlayMeta {
    parent: gst::ffi::GstMeta,
    pub overlay: Overlay,
}

// SAFETY: `parent` points only to the meta's description, which never changes.
unsafe impl Send for OverlayMeta {}
// SAFETY: as above.
unsafe impl Sync for OverlayMeta {}

// SAFETY: it begins with a `GstMeta`, and is what `add` registers for this API.
unsafe impl MetaAPI for OverlayMeta {
    type GstType = Self;

    fn meta_api() -> glib::Type {
        // SAFETY: the name and the empty list of tags both end in a null.
        static API: LazyLock<glib::Type> = LazyLock::new(|| unsafe {
            let name = c"TilewatchOverlayMetaAPI".as_ptr();
            from_glib(gst::ffi::gst_meta_api_type_register(name, [ptr::null()].as_mut_ptr()))
        });
        *API
    }
}

struct Description(*const gst::ffi::GstMetaInfo);

// SAFETY: GStreamer keeps it unchanged for the life of the process.
unsafe impl Send for Description {}
// SAFETY: as above.
unsafe impl Sync for Description {}

impl OverlayMeta {
    fn add(buffer: &mut gst::BufferRef, overlay: Overlay) {
        // SAFETY: the size and the three functions are those of this type.
        static DESCRIPTION: LazyLock<Description> = LazyLock::new(|| unsafe {
            Description(gst::ffi::gst_meta_register(
                OverlayMeta::meta_api().into_glib(),
                c"TilewatchOverlayMeta".as_ptr(),
                size_of::<OverlayMeta>(),
                Some(init),
                Some(free),
                Some(transform),
            ))
        });
        // Some converters copy a buffer's metas twice.
        if buffer.iter_meta::<Self>().any(|known| known.overlay == overlay) {
            return;
        }
        let given = ptr::from_ref(&overlay).cast_mut().cast();
        // SAFETY: the buffer is writable, and `init` gets what it expects.
        unsafe { gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), DESCRIPTION.0, given) };
    }
}

unsafe extern "C" fn init(
    meta: *mut gst::ffi::GstMeta,
    given: gpointer,
    _: *mut gst::ffi::GstBuffer,
) -> gboolean {
    // SAFETY: `meta` has the size of an `OverlayMeta`, and `add` gives an overlay.
    unsafe {
        let Some(overlay) = given.cast::<Overlay>().as_ref() else { return glib::ffi::GFALSE };
        (&raw mut (*meta.cast::<OverlayMeta>()).overlay).write(overlay.clone());
    }
    glib::ffi::GTRUE
}

unsafe extern "C" fn free(meta: *mut gst::ffi::GstMeta, _: *mut gst::ffi::GstBuffer) {
    // SAFETY: `init` wrote it, and GStreamer frees a meta once.
    unsafe { (&raw mut (*meta.cast::<OverlayMeta>()).overlay).drop_in_place() }
}

unsafe extern "C" fn transform(
    target: *mut gst::ffi::GstBuffer,
    meta: *mut gst::ffi::GstMeta,
    _: *mut gst::ffi::GstBuffer,
    _: glib::ffi::GQuark,
    _: gpointer,
) -> gboolean {
    // SAFETY: GStreamer gives a writable buffer, and one of our metas.
    unsafe {
        let overlay = (*meta.cast::<OverlayMeta>()).overlay.clone();
        OverlayMeta::add(gst::BufferRef::from_mut_ptr(target), overlay);
    }
    glib::ffi::GTRUE
}
