//! Reads from the encoded stream whether its luma has the full range. GStreamer's parsers and
//! decoders often drop that flag unless the stream also describes its colours.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::{VideoColorRange, VideoColorimetry};

use super::h265;
use super::parameter_sets::{self, H264, H265, ask_codec_data, ask_frame};

/// On a decoder's input. Keeps `flag` up to date.
pub fn follow(input: &gst::Pad, flag: Arc<AtomicBool>) {
    input.add_probe(gst::PadProbeType::BUFFER, move |pad, info| {
        if let Some(buffer) = info.buffer()
            && !buffer.flags().contains(gst::BufferFlags::DELTA_UNIT)
            && let (Some(caps), Ok(frame)) = (pad.current_caps(), buffer.map_readable())
            && let Some(stream) = caps.structure(0)
            && let Some(found) =
                ask_frame(stream, &frame, is_full).or_else(|| is_full_by_caps(stream))
        {
            flag.store(found, Ordering::Relaxed);
        }
        gst::PadProbeReturn::Ok
    });
}

/// `None` if the caps do not tell.
pub fn is_full_by_caps(stream: &gst::StructureRef) -> Option<bool> {
    let tag = stream.get::<&str>("colorimetry").ok().and_then(|tag| tag.parse().ok());
    let tagged = tag.map(|tag: VideoColorimetry| tag.range() == VideoColorRange::Range0_255);
    ask_codec_data(stream, is_full).or(tagged)
}

fn is_full(codec: &str, unit: &[u8]) -> Option<bool> {
    match codec {
        H264 => {
            let signal =
                parameter_sets::h264(unit)?.vui_parameters.and_then(|it| it.video_signal_type);
            Some(signal.is_some_and(|signal| signal.video_full_range_flag))
        }
        H265 => h265::is_full_range(unit),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_range_is_found_behind_the_optional_parts_of_an_h265_parameter_set() {
        for (options, range) in [
            (
                "-pix_fmt yuv444p -vf setsar=7/5 -x265-params overscan=show:scaling-list=default",
                "pc",
            ),
            ("-pix_fmt yuv420p10le -x265-params temporal-layers=1", "pc"),
            ("-pix_fmt yuv420p -colorspace bt709 -x265-params temporal-layers=1", "tv"),
        ] {
            let options = format!(
                "-f lavfi -i testsrc=d=0.04:s=66x70 {options} -color_range {range} -f hevc -"
            );
            let frame = Command::new("ffmpeg").args(options.split(' ')).output().unwrap().stdout;
            gst::init().unwrap();
            let stream =
                gst::Structure::builder(H265).field("stream-format", "byte-stream").build();
            assert_eq!(ask_frame(&stream, &frame, is_full), Some(range == "pc"), "{options}");
        }
    }

    const FULL_RANGE_SETS: [(&str, &[u8]); 2] = [
        (
            H264,
            b"\x67\x64\x00\x0a\xac\xd9\x42\x84\x7e\x5c\x05\xb8\x08\x08\x0a\x00\x00\x03\x00\x02\
              \x00\x00\x03\x00\x28\x1e\x24\x4b\x2c",
        ),
        (
            H265,
            b"\x42\x01\x01\x01\x60\x00\x00\x03\x00\x90\x00\x00\x03\x00\x00\x03\x00\x1e\xa0\x14\
              \x20\x20\x7c\xb9\x65\x65\x4a\x4c\x2f\x01\x6e\x02\x02\x02\x08\x00\x00\x03\x00\x08\
              \x00\x00\x03\x00\x50\x40",
        ),
    ];

    #[test]
    fn a_damaged_parameter_set_causes_no_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for (codec, set) in FULL_RANGE_SETS {
            assert_eq!(is_full(codec, set), Some(true));
            for _ in 0..20_000 {
                let mut set = set.to_vec();
                for _ in 0..random.u8(1..8) {
                    let at = random.usize(1..set.len());
                    set[at] = [0, 1, 255, random.u8(..)][random.usize(..4)];
                }
                is_full(codec, &set);
            }
        }
    }

    #[test]
    fn the_range_is_found_in_both_codecs_and_both_stream_formats() {
        gst::init().unwrap();
        let folder = tempfile::tempdir().unwrap();
        for (codec, pixels) in
            [264, 265].into_iter().flat_map(|it| [(it, "yuv420p"), (it, "yuvj420p")])
        {
            let clip = folder.path().join(format!("{codec}{pixels}.mp4"));
            let options = format!(
                "-v error -f lavfi -i testsrc=d=0.1:s=64x64 -pix_fmt {pixels} -c:v libx{codec}"
            );
            assert!(
                Command::new("ffmpeg")
                    .args(options.split(' '))
                    .arg(&clip)
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
            for format in ["byte-stream", if codec == 264 { "avc" } else { "hev1" }] {
                let line = format!(
                    "filesrc location={clip:?} ! qtdemux ! h{codec}parse \
                     ! video/x-h{codec},stream-format={format},alignment=au ! appsink name=out"
                );
                let pipeline = gst::parse::launch(&line).unwrap().downcast::<gst::Bin>().unwrap();
                pipeline.set_state(gst::State::Playing).unwrap();
                let sample: gst::Sample =
                    pipeline.by_name("out").unwrap().emit_by_name("pull-sample", &[]);
                pipeline.set_state(gst::State::Null).unwrap();

                let stream = sample.caps().unwrap().structure(0).unwrap();
                let frame = sample.buffer().unwrap().map_readable().unwrap();
                let found = ask_frame(stream, &frame, is_full).or(is_full_by_caps(stream));
                assert_eq!(found, Some(pixels == "yuvj420p"), "{line}");
            }
        }
    }
}
