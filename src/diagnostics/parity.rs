//! Random cameras of every format, with every kind of rule, to compare back ends on.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use super::preloaded::{Place, PreloadedFrame};
use crate::analyzer::engine::{Engine, Gpu, Outcomes, Route};
use crate::analyzer::events::Origin;
use crate::analyzer::frame::{Colours, Component, Format, Frame, LumaRange, Sample};
use crate::analyzer::outcome::Outcome;
use crate::analyzer::rules::level::{Level, Statistic};
use crate::analyzer::rules::motion::Motion;
use crate::analyzer::rules::range::PixelRange;
use crate::analyzer::rules::units::Unit;
use crate::analyzer::rules::{Measure, Rule};
use crate::analyzer::settings::{AnalysisSize, CameraSettings};
use crate::analyzer::{Analyzer, FrameSender, Options, WhenFull};
use crate::model::colour::Colour;
use crate::model::error::Error;
use crate::model::geometry::{Orientation, Size};
use crate::model::health::{HealthMeasurement, HealthSettings};
use crate::model::measurement::{RuleMeasurement, Stamp};
use crate::model::picture::{Depth, Picture};
use crate::model::record::EndReason;
use crate::model::time::MediaTime;
use crate::model::zone::Zone;

const FRAME_INTERVAL: Duration = Duration::from_millis(500);
/// How many formats [`format`] knows.
pub const FORMATS: usize = 8;

pub struct TestVideo {
    pub settings: Arc<CameraSettings>,
    pub format: Format,
    pub frames: Vec<Vec<u8>>,
    pub wants_pictures: bool,
}

/// All that must not depend on the back end.
#[derive(Debug, PartialEq)]
pub struct Finding {
    pub frame: u64,
    pub rules: Vec<RuleMeasurement>,
    pub health: Option<HealthMeasurement>,
    pub picture: Option<Picture>,
}

/// Cameras that go through the formats in turn, with sides of up to `longest` pixels.
pub fn cameras(seed: u64, count: usize, frames: u32, longest: u32) -> Vec<TestVideo> {
    let mut random = Rng::with_seed(seed);
    let camera = |index: usize| {
        let mut size =
            || Size::new(random.u32(longest / 4..=longest), random.u32(longest / 4..=longest));
        let (source, analysis) = (size(), size());
        let format = format(index % FORMATS, source, &mut random);
        let mut settings = settings(format.depth(), &mut random);
        settings.size =
            [AnalysisSize::Exact(analysis), AnalysisSize::Source][usize::from(index % 5 == 4)];
        let texture = random.u64(..);
        let frames = (0..frames).map(|frame| paint(&format, texture, frame, &mut random)).collect();
        TestVideo { settings: Arc::new(settings), format, frames, wants_pictures: index % 3 != 1 }
    };
    (0..count).map(camera).collect()
}

pub fn stamp(frame: u64) -> Stamp {
    Stamp::recorded(frame, MediaTime(FRAME_INTERVAL * frame as u32))
}

/// Pushes each camera's frames from a thread of its own, and gives each camera's findings.
pub fn run(
    engine: (Engine, Outcomes),
    cameras: &[TestVideo],
    place: Place,
) -> Result<Vec<Vec<Finding>>, Error> {
    let mut analyzer = Analyzer::on(engine, Options::default());
    let mut findings: Vec<Vec<Finding>> = cameras.iter().map(|_| Vec::new()).collect();
    let preload = |camera: &TestVideo| -> Result<Vec<PreloadedFrame>, Error> {
        let place = if camera.format.is_plain() { place } else { Place::Host };
        camera.frames.iter().map(|bytes| analyzer.engine.preload(bytes, place)).collect()
    };
    let preloaded_frames = cameras.iter().map(preload).collect::<Result<Vec<_>, _>>()?;
    let senders: Vec<_> = cameras
        .iter()
        .map(|camera| analyzer.add(camera.settings.clone(), None, Origin::default()))
        .collect();
    thread::scope(|scope| {
        for ((camera, sender), preload) in cameras.iter().zip(&senders).zip(&preloaded_frames) {
            scope.spawn(move || {
                sender.want_pictures(camera.wants_pictures);
                for (number, preloaded) in (0..).zip(preload) {
                    let frame = Frame::stamped(stamp(number), camera.format, preloaded.memory());
                    // A push fails only when the engine has, which `finish` reports.
                    let _ = sender.push(frame.expect("the format fits its frames"), WhenFull::Wait);
                }
                sender.close(EndReason::EndOfStream);
            });
        }
        let mut open = cameras.len();
        for (id, outcome) in analyzer.outcomes.clone().iter().flatten() {
            let own = &mut findings[id.0 as usize];
            if let Outcome::Measured(measured) = &outcome {
                own.push(Finding {
                    frame: measured.stamp.frame,
                    rules: measured.rules.clone(),
                    health: measured.health.clone(),
                    picture: measured.picture.as_deref().cloned(),
                });
            }
            open -= usize::from(analyzer.evaluate(id, outcome).is_some_and(|it| it.is_last));
            if open == 0 {
                break;
            }
        }
    });
    analyzer.finish().map(|_| findings)
}

fn format(kind: usize, size: Size, random: &mut Rng) -> Format {
    let word = |bits, shift, big_endian| Sample::Word { bits, shift, big_endian };
    let sample = match kind {
        2 => word(10, 6, false),
        4 => word(16, 0, false),
        5 => word(16, 0, true),
        _ => Sample::Byte,
    };
    let bytes = sample.bytes();
    let half = Size::new(size.width.div_ceil(2), size.height.div_ceil(2));
    let (mut end, padding) = (0, random.usize(0..20) * bytes);
    // A plane of `step` interleaved samples to a pixel.
    let mut plane = |size: Size, step: usize| {
        let stride = size.width as usize * step * bytes + padding;
        let first = Component { plane: 0, offset: end, stride, step: step * bytes, size };
        end = first.end();
        move |index: usize| Component { offset: first.offset + index * bytes, ..first }
    };
    let range = if random.bool() { LumaRange::Limited } else { LumaRange::Full };
    let colours = match kind {
        0 => Colours::Yuv { components: [size, half, half].map(|size| plane(size, 1)(0)), range },
        1 | 2 => {
            let (luma, chroma) = (plane(size, 1), plane(half, 2));
            Colours::Yuv { components: [luma(0), chroma(0), chroma(1)], range }
        }
        3..=5 => Colours::Grey(plane(size, 1)(0)),
        6 => {
            let pairs = plane(Size::new(half.width, size.height), 4);
            Colours::Yuv {
                components: [Component { step: 2, size, ..pairs(0) }, pairs(1), pairs(3)],
                range,
            }
        }
        _ => Colours::Rgb([2, 1, 0].map(plane(size, 3))),
    };
    let orientation = match random.u8(..3) {
        0 => Orientation::Upright,
        _ => Orientation::ALL[random.usize(..Orientation::ALL.len())],
    };
    Format { orientation, ..Format::new(colours, sample) }
}

fn settings(depth: Depth, random: &mut Rng) -> CameraSettings {
    let mut polygon = |name: &str| Zone {
        name: name.into(),
        corners: (0..5).map(|_| [random.f64(), random.f64()]).collect(),
    };
    let (zone, mask) = (polygon("zone"), polygon("mask"));
    let scale = if depth == Depth::U16 { 256 } else { 1 };
    let range = |luma, colour| Measure::Range(PixelRange { luma, thermal: false, colour });
    let measures = [
        Measure::Motion(Motion::default()),
        Measure::Motion(Motion { sensitivity: 0.9, ..Motion::default() }),
        range(random.u16(40..80) * scale..=random.u16(80..=255) * scale, None),
        range(0..=u16::MAX, Some(Colour { hue: [300.0, 120.0], saturation: 0.02..=1.0 })),
        Measure::Level(Level { statistic: Statistic::Mean, unit: Unit::Raw }),
    ];
    let rule = |(index, measure)| {
        let zone = (index < measures.len()).then(|| zone.name.clone());
        Rule { name: format!("rule{index}"), zone, ..Rule::new(measure) }
    };
    CameraSettings {
        tile: 2 * random.u32(2..=16),
        rules: measures.iter().chain(&measures).cloned().enumerate().map(rule).collect(),
        zones: vec![zone.clone()],
        masks: if random.bool() { vec![mask] } else { Vec::new() },
        ..CameraSettings::new("parity")
    }
}

/// A noisy texture that a bright block crosses, once the background has had time to be learned.
fn paint(format: &Format, texture: u64, frame: u32, noise: &mut Rng) -> Vec<u8> {
    let length = format.components().iter().map(Component::end).max().unwrap_or(0);
    let mut bytes = vec![0xa5; length];
    let mut texture = Rng::with_seed(texture);
    for component in format.components() {
        let Size { width, height } = component.size;
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let in_block = frame >= 8 && x * 4 / width == frame % 4 && y * 3 / height == 1;
            let ground = texture.u16(0x4000..0x9000) + noise.u16(..0x200);
            let value = if in_block { ground + 0x6000 } else { ground };
            let at = component.offset + y as usize * component.stride + x as usize * component.step;
            match format.sample {
                Sample::Byte => bytes[at] = (value >> 8) as u8,
                Sample::Word { bits, shift, big_endian } => {
                    let word = value >> (16 - bits) << shift;
                    bytes[at..at + 2].copy_from_slice(&if big_endian {
                        word.to_be_bytes()
                    } else {
                        word.to_le_bytes()
                    });
                }
            }
        }
    }
    bytes
}

/// The ways in which frames can reach the kernels.
pub const PATHS: [(&str, Route, Place); 3] = [
    ("engine, uploaded frames", Route::Upload, Place::Host),
    ("engine, mapped frames", Route::Mapped, Place::Host),
    ("engine, frames on the device", Route::Upload, Place::Device),
];

/// Runs `cameras` through the engine on the GPU and on the CPU, and says where they differ.
pub fn compare(gpu: &Gpu, route: Route, place: Place, cameras: &[TestVideo]) -> Result<(), Error> {
    let expected = run(Engine::on_cpu()?, cameras, Place::Host)?;
    let found = run(Engine::on_gpu(route, gpu.clone())?, cameras, place)?;
    for ((camera, expected), found) in cameras.iter().zip(expected).zip(found) {
        let (sent, on_cpu, on_gpu) = (camera.frames.len(), expected.len(), found.len());
        if (on_cpu, on_gpu) != (sent, sent) {
            return Err(Error::gpu(format!(
                "of {sent} frames, the CPU analysed {on_cpu} and the GPU {on_gpu}"
            )));
        }
        if let Some(frame) =
            (0..camera.frames.len()).find(|&frame| expected.get(frame) != found.get(frame))
        {
            return Err(Error::gpu(format!(
                "frame {frame} differs from the CPU's, for {:?}",
                camera.format
            )));
        }
    }
    Ok(())
}

/// An analyzer with one camera that has no rules, and gives its pictures at their own size.
pub fn viewer(engine: (Engine, Outcomes)) -> (Analyzer, FrameSender) {
    let (size, rules, health) = (AnalysisSize::Source, Vec::new(), HealthSettings::OFF);
    let settings = CameraSettings { size, rules, health, ..CameraSettings::default() };
    let mut analyzer = Analyzer::on(engine, Options::default());
    let sender = analyzer.add(settings.into(), None, Origin::default());
    sender.want_pictures(true);
    (analyzer, sender)
}

/// Those of a [`viewer`], until its camera is closed.
pub fn pictures(analyzer: &mut Analyzer) -> impl Iterator<Item = Arc<Picture>> {
    std::iter::from_fn(|| analyzer.recv()).filter_map(|report| report.observation?.picture)
}
