//! Finds the sequence parameter set of an H.264 or H.265 stream, and what it says of B-frames,
//! and tells H.264's kinds of keyframe apart.

use gstreamer as gst;
use h264_reader::avcc::AvcDecoderConfigurationRecord;
use h264_reader::nal::sps::{PicOrderCntType, SeqParameterSet};
use h264_reader::nal::{Nal, RefNal};

use super::h265;

pub const H264: &str = "video/x-h264";
pub const H265: &str = "video/x-h265";
/// Parameter sets come first in a keyframe.
const SEARCHED_BYTES: usize = 4096;
const BASELINE_PROFILE: u8 = 66;
/// The type of an IDR picture's slices. Those of other slices lie below it.
const IDR: u8 = 5;

/// Is given a codec and a NAL unit, and answers if that is a sequence parameter set.
type Question = fn(&str, &[u8]) -> Option<bool>;

/// False if the stream declares that its pictures are shown in the order of their decoding.
pub fn may_reorder(caps: &gst::CapsRef, data: &[u8]) -> Option<bool> {
    let stream = caps.structure(0)?;
    let question: Question = |codec, unit| match codec {
        H265 => h265::may_reorder(unit),
        _ => h264(unit).map(|set| {
            let limits = set.vui_parameters.and_then(|it| it.bitstream_restrictions);
            u8::from(set.profile_idc) != BASELINE_PROFILE
                && !matches!(set.pic_order_cnt, PicOrderCntType::TypeTwo)
                && limits.is_none_or(|limits| limits.max_num_reorder_frames > 0)
        }),
    };
    ask_frame(stream, data, question).or_else(|| ask_codec_data(stream, question))
}

/// False for an H.264 keyframe that is only a recovery point, as in open groups and with intra
/// refresh. GStreamer's libav decoder spoils a whole group that it has to begin at one.
pub fn is_clean_start(caps: &gst::CapsRef, keyframe: &[u8]) -> bool {
    let Some(stream) = caps.structure(0).filter(|it| it.name() == H264) else { return true };
    let is_idr = |header: &u8| (1..=IDR).contains(&(header & 31)).then_some(header & 31 == IDR);
    if stream.get::<&str>("stream-format") == Ok("byte-stream") {
        let starts = memchr::memmem::find_iter(keyframe, &[0, 0, 1]);
        return starts.filter_map(|at| keyframe.get(at + 3)).find_map(is_idr) == Some(true);
    }
    let record = stream.get::<&gst::BufferRef>("codec_data").ok();
    let prefix = record.and_then(|it| it.map_readable().ok()?.get(4).copied());
    let prefix = prefix.map_or(4, |bits| usize::from(bits & 3) + 1);
    let units = std::iter::successors(Some(keyframe), |unit| {
        let length = unit.get(..prefix)?.iter().fold(0, |sum, &it| sum << 8 | usize::from(it));
        unit.get(prefix + length..)
    });
    units.filter_map(|unit| unit.get(prefix)).find_map(is_idr) == Some(true)
}

pub fn h264(unit: &[u8]) -> Option<SeqParameterSet> {
    unit.first().filter(|&header| header & 31 == 7)?;
    SeqParameterSet::from_bits(RefNal::new(unit, &[], true).rbsp_bits()).ok()
}

pub fn ask_codec_data(stream: &gst::StructureRef, question: Question) -> Option<bool> {
    let data = stream.get::<&gst::BufferRef>("codec_data").ok()?.map_readable().ok()?;
    match stream.name().as_str() {
        H264 => {
            let record = AvcDecoderConfigurationRecord::try_from(&data[..]).ok()?;
            record.sequence_parameter_sets().flatten().find_map(|unit| question(H264, unit))
        }
        H265 => h265::find_in_record(&data, |unit| question(H265, unit)),
        _ => None,
    }
}

/// `None` unless the frame is part of a byte stream and has a sequence parameter set.
pub fn ask_frame(stream: &gst::StructureRef, frame: &[u8], question: Question) -> Option<bool> {
    stream.get::<&str>("stream-format").ok().filter(|&format| format == "byte-stream")?;
    let head = &frame[..frame.len().min(SEARCHED_BYTES)];
    let starts: Vec<_> = (3..=head.len()).filter(|&at| head[..at].ends_with(&[0, 0, 1])).collect();
    starts.windows(2).find_map(|pair| {
        let unit = &head[pair[0]..pair[1] - 1];
        question(stream.name(), &unit[..=unit.iter().rposition(|&byte| byte != 0)?])
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn b_frames_are_told_from_the_parameter_set() {
        gst::init().unwrap();
        for (codec, options, expected) in [
            (H264, "-bf 0 -f h264", false),
            (H264, "-bf 2 -f h264", true),
            (H265, "-x265-params bframes=0 -f hevc", false),
            (H265, "-x265-params bframes=2 -f hevc", true),
        ] {
            let options = format!("-f lavfi -i testsrc=d=0.2:s=64x64 -pix_fmt yuv420p {options} -");
            let video = Command::new("ffmpeg").args(options.split(' ')).output().unwrap().stdout;
            let caps = gst::Caps::builder(codec).field("stream-format", "byte-stream").build();
            assert_eq!(may_reorder(&caps, &video), Some(expected), "{options}");
        }
    }
}
