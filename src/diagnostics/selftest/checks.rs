//! The list of checks. A new one takes a function and a line here.

use super::operations::{self, COMPARISONS};
use super::{Subject, crops, decoders, known_scene, scenarios, video, zero_copy};
use crate::capture;
use crate::capture::decode::jetson;
use crate::capture::elements::loads;
use crate::capture::inventory::Inventory;
use crate::capture::settings::DecoderChoice;
use crate::diagnostics::parity;
use crate::model::error::Error;
use crate::ops::{Correlation, Size};

/// What a check cannot do without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// It runs on the CPU and on the GPU.
    Nothing,
    /// It runs on both, but on the GPU only with cuFFT.
    Fft,
    /// It runs on the GPU alone.
    Gpu,
    /// It is about work that is queued. The CPU does each operation at once, and cannot fail it.
    Queue,
    /// It runs on both, if GStreamer has a software decoder for H.264.
    H264,
}

type Run = Box<dyn Fn(&Subject) -> Result<(), Error>>;

pub struct Check {
    pub name: String,
    pub need: Need,
    pub run: Run,
}

fn check(name: &str, need: Need, run: impl Fn(&Subject) -> Result<(), Error> + 'static) -> Check {
    Check { name: name.into(), need, run: Box::new(run) }
}

pub fn all() -> Vec<Check> {
    let operations = COMPARISONS.map(|(name, compare)| {
        check(name, Need::Nothing, move |subject| {
            let (mut stream, (cases, longest)) =
                (subject.device.stream()?, subject.pick((40, 2000), (8, 200)));
            (0..cases).try_for_each(|seed| compare(&mut stream, seed, longest))
        })
    });
    let others = [
        check("correlate, cross", Need::Fft, |subject| correlation(subject, Correlation::Cross)),
        check("correlate, phase", Need::Fft, |subject| correlation(subject, Correlation::Phase)),
        check("background model", Need::Nothing, background),
        check("crops for the detector", Need::Gpu, crops::check),
        check("scenario 1: tile counts from 16 threads", Need::Nothing, scenarios::tile_counts),
        check("scenario 2: extremes in a context made anew", Need::Gpu, scenarios::new_contexts),
        check(
            "scenario 2: difference straight after an upload",
            Need::Queue,
            scenarios::difference_after_upload,
        ),
        check("scenario 3: resizes from 2 and 16 threads", Need::Nothing, scenarios::resizes),
        check("scenario 4: exact mean and deviation", Need::Nothing, scenarios::mean_and_deviation),
        check(
            "scenario 4: buffers dropped or forgotten in flight",
            Need::Queue,
            scenarios::buffers_in_flight,
        ),
        check("scenario 5: FFT plans from 16 threads", Need::Fft, scenarios::fft_plans),
        check("engine, a known scene", Need::Nothing, known_scene::check),
        check("decoder, JPEG in software", Need::Nothing, |subject| {
            decoders::check(subject, video::write_jpeg, DecoderChoice::Software)
        }),
        check("decoder, H.264 in software", Need::H264, |subject| {
            decoders::check(subject, video::write_h264, DecoderChoice::Software)
        }),
    ];
    let engine = parity::PATHS.map(|(name, route, place)| {
        check(name, Need::Gpu, move |subject| {
            let (cameras, frames, longest) = subject.pick((16, 24, 700), (parity::FORMATS, 10, 80));
            parity::compare(
                subject.gpu()?,
                route,
                place,
                &parity::cameras(1, cameras, frames, longest),
            )
        })
    });
    operations.into_iter().chain(others).chain(engine).collect()
}

pub fn has_h264_decoder() -> bool {
    let codecs = || Inventory::take().codecs.into_iter();
    capture::init().is_ok()
        && codecs().any(|it| it.name == "H.264" && it.software_decoder.is_some())
}

/// For machines on which a run would decode in hardware. A Jetson's decoder works without CUDA.
pub fn of_a_hardware_decoder(has_gpu: bool, is_jetson: bool) -> Option<Check> {
    capture::init().ok()?;
    let need = match is_jetson || jetson::has_plugins() {
        true => Need::Nothing,
        false => (has_gpu && loads("nvh264dec")).then_some(Need::Gpu)?,
    };
    Some(check("decoder, H.264 in hardware", need, |subject| {
        decoders::check(subject, video::write_h264, DecoderChoice::Auto)
    }))
}

/// The check that only a Jetson has.
pub fn of_a_jetson(subject: &Subject) -> Option<Check> {
    let is_jetson =
        subject.device.gpu()?.is_integrated() && capture::init().is_ok() && jetson::has_plugins();
    is_jetson.then(|| {
        check("jetson, zero-copy equals copying", Need::Gpu, |subject| {
            // Each buffer of the pool must come round again.
            zero_copy::compare(subject.gpu()?, subject.pick(90, 12))
        })
    })
}

fn correlation(subject: &Subject, kind: Correlation) -> Result<(), Error> {
    let (mut stream, (cases, longest)) =
        (subject.device.stream()?, subject.pick((4, 128), (1, 32)));
    (0..cases).try_for_each(|seed| operations::correlation(&mut stream, seed, longest, kind))
}

fn background(subject: &Subject) -> Result<(), Error> {
    let sizes = [Size::new(66, 50), Size::new(321, 181), Size::new(640, 360)];
    super::background::check(subject.device.gpu(), &sizes[..subject.pick(3, 1)], 1)
}
