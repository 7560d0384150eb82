//! A moving pattern that passes through NVMM memory, for comparing the paths out of it.

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSink;

use super::zero_copy::InPlace;
use super::{Copying, NVMM, POOL_SIZE, ZeroCopy};
use crate::analyzer::engine::Gpu;
use crate::analyzer::frame::{Format, Memory};
use crate::capture::decode::accelerator::{Accelerator, FRAMES_IN_SINK};
use crate::capture::decode::frames::HostReader;
use crate::capture::elements::{loads, missing};
use crate::capture::fault::DecodeError;

/// Coloured rings that differ in every frame, at a width that leaves padding in each row. They
/// reach NVMM block-linear, as a decoder's frames do.
const SOURCE: &str = "pattern=zone-plate kx2=20 ky2=20 kt=3 foreground-color=0xffffc020 \
    ! video/x-raw,format=NV12,width=322,height=182 ! nvvidconv \
    ! capsfilter name=last caps=video/x-raw(memory:NVMM),format=NV12";
const TIMEOUT: gst::ClockTime = gst::ClockTime::from_seconds(30);

#[derive(Clone, Copy)]
pub enum Route {
    Copying,
    ZeroCopy,
    /// Registers each frame anew, to tell whether it is the cache that fails.
    ZeroCopyUncached,
}

/// Gives `deliver` each of `count` frames. Nothing falls back.
pub fn play(
    route: Route,
    gpu: &Gpu,
    count: usize,
    mut deliver: impl FnMut(Format, Memory),
) -> Result<(), DecodeError> {
    let accelerator: Box<dyn Accelerator> = match route {
        Route::Copying => Box::new(Copying),
        Route::ZeroCopy => Box::new(ZeroCopy(InPlace::new(Some(gpu), POOL_SIZE))),
        Route::ZeroCopyUncached => Box::new(ZeroCopy(InPlace::new(Some(gpu), 0))),
    };
    if !loads("nvvidconv") {
        return Err(missing("nvvidconv").into());
    }
    let sink = AppSink::builder()
        .sync(false)
        .enable_last_sample(false)
        .max_buffers(FRAMES_IN_SINK as u32)
        .build();
    let chain = [accelerator.adapter(&gst::Caps::new_any())?, vec![sink.clone().upcast()]].concat();
    let pipeline = build(count, &chain).map_err(|error| error.to_string())?;

    let next = || {
        let sample = sink.try_pull_sample(TIMEOUT).ok_or_else(|| silence(&pipeline))?;
        let (caps, buffer) = sample.caps().zip(sample.buffer_owned()).ok_or("an empty sample")?;
        match caps.features(0).is_some_and(|features| features.contains(NVMM)) {
            true => accelerator.read(&sample),
            false => HostReader::new(caps, false)?.read(buffer),
        }
    };
    let played = (pipeline.set_state(gst::State::Playing).map_err(|_| silence(&pipeline).into()))
        .and_then(|_| {
            (0..count).try_for_each(|_| next().map(|(format, memory)| deliver(format, memory)))
        });
    let _ = pipeline.set_state(gst::State::Null);
    played
}

fn build(
    count: usize,
    chain: &[gst::Element],
) -> Result<gst::Pipeline, Box<dyn std::error::Error>> {
    let pipeline = gst::parse::launch(&format!("videotestsrc num-buffers={count} {SOURCE}"))?;
    let pipeline: gst::Pipeline = pipeline.downcast().expect("several elements make a pipeline");
    pipeline.add_many(chain)?;
    gst::Element::link_many(pipeline.by_name("last").iter().chain(chain))?;
    Ok(pipeline)
}

fn silence(pipeline: &gst::Pipeline) -> String {
    let message = pipeline.bus().and_then(|bus| bus.pop_filtered(&[gst::MessageType::Error]));
    match message.as_ref().map(|message| message.view()) {
        Some(gst::MessageView::Error(error)) => error.error().to_string(),
        _ => "no frame came out of nvvidconv".into(),
    }
}
