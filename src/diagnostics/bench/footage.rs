//! What the benchmark plays: a clip, and some of its frames decoded beforehand.

use std::io::Write;
use std::time::{Duration, Instant};
use std::{fs, iter};

use tempfile::NamedTempFile;

use crate::analyzer::engine::Engine;
use crate::analyzer::frame::{Colours, Component, Format, LumaRange, Sample};
use crate::analyzer::settings::BackendChoice;
use crate::capture::settings::CameraConfig;
use crate::capture::{self, Capture};
use crate::config::{self, Overrides};
use crate::diagnostics::parity;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::picture::Luma;
use crate::model::plane::Image;
use crate::node::{Config, Stop};

/// So many that no cache holds them, unless they would fill a small board's memory.
const FRAMES: usize = 128;
const MOST_BYTES: usize = 512 << 20;
/// At 3 Mbit/s, as a camera would send it.
const ENCODERS: [(&str, &str); 2] = [
    ("x264enc", "speed-preset=superfast bitrate=3000 bframes=0 key-int-max=64"),
    ("openh264enc", "bitrate=3000000 rate-control=bitrate gop-size=64"),
];
/// A bare H.264 stream grows longer by being written again.
const REPEATS: usize = 30;

/// The luma of the first frames of a clip.
pub struct Footage {
    pub format: Format,
    pub frames: Vec<Vec<u8>>,
    pub interval: Duration,
}

impl Footage {
    pub fn decode(camera: &CameraConfig, rate: f64) -> Result<Self, Error> {
        let (mut analyzer, sender) = parity::viewer(Engine::on_cpu()?);
        let capture = Capture::start(&camera.name, camera.capture.clone(), sender, None, None);
        let (mut format, mut frames) = (None, Vec::new());
        for picture in parity::pictures(&mut analyzer) {
            let (described, bytes) = as_decoded(&picture.luma);
            if *format.get_or_insert(described) != described
                || frames.len() == FRAMES.min(MOST_BYTES / bytes.len())
            {
                break;
            }
            frames.push(bytes);
        }
        drop(analyzer);
        capture.join(Instant::now() + Duration::from_secs(5))?;
        let format =
            format.ok_or_else(|| Error::failed(format!("{}: it has no frames", camera.name)))?;
        Ok(Self { format, frames, interval: Duration::from_secs_f64(rate.recip()) })
    }
}

/// Levels go back to limited range, so that the analysis has to stretch them as it usually does.
fn as_decoded(luma: &Luma) -> (Format, Vec<u8>) {
    let plane = |size: Size, step| Component {
        plane: 0,
        offset: 0,
        stride: size.width as usize * step,
        step,
        size,
    };
    let (colours, sample, bytes) = match luma {
        Luma::U8(image) => {
            // The recording's colours are not kept. A quarter of the luma stands in for them, so
            // that motion has as much chroma to read, and finds it changing where the luma does.
            let half = Size::new(image.size.width.div_ceil(2), image.size.height.div_ceil(2));
            let offsets = [0, 1].map(|it| image.size.area() + it * half.area());
            let [cb, cr] = offsets.map(|offset| Component { offset, ..plane(half, 1) });
            let components = [plane(image.size, 1), cb, cr];
            let tint =
                Image::from_fn(half, |x, y| 96 + image.plane().row(2 * y)[2 * x as usize] / 4);
            let limited = |&level| (16 + (u16::from(level) * 219 + 127) / 255) as u8;
            let bytes = image.data.iter().map(limited).chain(tint.data.repeat(2)).collect();
            (Colours::Yuv { components, range: LumaRange::Limited }, Sample::Byte, bytes)
        }
        Luma::U16(image) => {
            let sample = Sample::Word { bits: 16, shift: 0, big_endian: false };
            (Colours::Grey(plane(image.size, 2)), sample, bytemuck::pod_collect_to_vec(&image.data))
        }
    };
    (Format::new(colours, sample), bytes)
}

/// Two minutes of colour bars with a corner of noise.
pub fn test_clip() -> Result<NamedTempFile, Error> {
    let (encoder, options) = ENCODERS.into_iter().find(|(name, _)| capture::is_element(name)).ok_or_else(|| {
        Error::usage("give a recording to measure with, or install gstreamer1.0-plugins-ugly, whose encoder makes one")
    })?;
    let failed = |error| Error::failed(format!("cannot write a test clip: {error}"));
    let mut clip = tempfile::Builder::new().suffix(".h264").tempfile().map_err(failed)?;
    log::info!("making a test clip; a recording from your camera gives truer figures");

    let line = format!(
        "videotestsrc num-buffers={FRAMES} ! video/x-raw,format=I420,width=1920,height=1080,framerate=30/1 \
         ! tee name=both ! queue ! appsink both. ! queue ! {encoder} {options} \
         ! video/x-h264,stream-format=byte-stream ! filesink"
    );
    let location = format!("location={}", clip.path().display());
    let words: Vec<_> =
        line.split_whitespace().chain(iter::once(&*location)).map(Into::into).collect();
    let overrides =
        Overrides { backend: Some(BackendChoice::Cpu), fps: Some(1.0), ..Overrides::default() };
    let settings = config::from_arguments(&words, &overrides, &capture::is_element)?.settings;
    Config::from_settings(settings).run(&Stop::new(), |_| {})?;

    let once = fs::read(clip.path()).map_err(failed)?;
    (0..REPEATS).try_for_each(|_| clip.write_all(&once)).map_err(failed)?;
    Ok(clip)
}
