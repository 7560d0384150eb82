//! The elements in GStreamer's test harness: buffers, events and queries, one at a time.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_check::Harness;
use gstreamer_video::prelude::*;
use gstreamer_video::{
    VideoFormat, VideoFrameFlags, VideoFrameRef, VideoInfo, VideoMeta, VideoRegionOfInterestMeta,
};
use serde_json::Value;
use tempfile::TempDir;

const SIDE: usize = 64;
const PERIOD: gst::ClockTime = gst::ClockTime::from_mseconds(100);
/// It fires in the very frames that have a white tile.
const LAMP: &str = "[[camera]]\nname = 'yard'\nhealth = false\n\
    rule = [{ name = 'lamp', kind = 'range', range = '200..', above = 0.01, hold = 0, release = 0 }]\n";

struct Bench {
    harness: Harness,
    element: gst::Element,
    is_live: Arc<AtomicBool>,
    bus: gst::Bus,
    folder: TempDir,
    frames: u64,
}

fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        gst::init().unwrap();
        gsttilewatch::plugin_register_static().unwrap();
    });
}

fn grey_caps(width: usize) -> String {
    format!("video/x-raw,format=GRAY8,width={width},height={SIDE},framerate=10/1")
}

/// Black, but for the tile in this column of the second row.
fn pixels(lit: Option<usize>) -> Vec<u8> {
    let level =
        |at: usize| if Some(at % SIDE / 16) == lit && at / SIDE / 16 == 1 { 255 } else { 0 };
    (0..SIDE * SIDE).map(level).collect()
}

impl Bench {
    /// `line` has one `tilewatch` element, which gets `config`.
    fn new(line: &str, config: &str) -> Self {
        init();
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("a.toml");
        fs::write(&path, config).unwrap();
        let line = line.replacen("tilewatch", &format!("tilewatch name=watch config={path:?}"), 1);
        let bin = gst::parse::bin_from_description(&line, true).unwrap();
        let bus = gst::Bus::new();
        bin.set_bus(Some(&bus));
        let mut harness = Harness::with_element(&bin, Some("sink"), Some("src"));
        let element = bin.by_name("watch").unwrap();
        // The harness is always live before GStreamer 1.20.
        let is_live = Arc::new(AtomicBool::new(false));
        let answer = is_live.clone();
        element.sink_pads()[0].add_probe(
            gst::PadProbeType::QUERY_UPSTREAM | gst::PadProbeType::PULL,
            move |_, info| {
                if let Some(gst::QueryViewMut::Latency(it)) =
                    info.query_mut().map(|it| it.view_mut())
                {
                    it.set(answer.load(Ordering::Relaxed), it.result().1, gst::ClockTime::NONE);
                }
                gst::PadProbeReturn::Ok
            },
        );
        harness.set_src_caps_str(&grey_caps(SIDE));
        Self { harness, element, is_live, bus, folder, frames: 0 }
    }

    fn timed(&mut self, mut buffer: gst::Buffer) -> gst::Buffer {
        buffer.make_mut().set_pts(self.frames * PERIOD);
        buffer.make_mut().set_duration(PERIOD);
        self.frames += 1;
        buffer
    }

    fn show(&mut self, lit: Option<usize>) -> Option<gst::Buffer> {
        let buffer = self.timed(gst::Buffer::from_mut_slice(pixels(lit)));
        self.harness.push(buffer).unwrap();
        self.harness.try_pull()
    }

    fn configure(&self, name: &str, config: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, config).unwrap();
        self.element.set_property("config", path.to_str());
    }

    /// The records and the errors since the last call, each in a few words.
    fn news(&self) -> Vec<String> {
        let words = |message: gst::Message| match message.view() {
            gst::MessageView::Error(error) => Some(error.error().to_string()),
            gst::MessageView::Element(element) => {
                let fields = element.structure().filter(|it| it.name() == "tilewatch")?;
                let record: Value = serde_json::from_str(fields.get("json").unwrap()).unwrap();
                assert_eq!(record["type"], fields.get::<&str>("type").unwrap());
                let keys = ["camera", "rule", "state", "reason", "pts", "frames"];
                let shown = keys.into_iter().filter_map(|key| record.get(key));
                Some(Vec::from_iter(shown.map(Value::to_string)).join(" ").replace('"', ""))
            }
            _ => None,
        };
        self.bus.iter().filter_map(words).collect()
    }
}

fn regions(buffer: &gst::Buffer) -> Vec<(String, (u32, u32, u32, u32))> {
    let regions = buffer.iter_meta::<VideoRegionOfInterestMeta>();
    regions.map(|it| (it.roi_type().to_owned(), it.rect())).collect()
}

#[test]
fn each_buffer_comes_out_at_once_with_the_boxes_of_its_own_frame() {
    let mut bench = Bench::new("tilewatch", LAMP);
    for lit in [None, Some(0), Some(3), None, Some(2)] {
        let out = bench.show(lit).unwrap();
        let expected = lit.map(|column| ("range".to_owned(), (16 * column as u32, 16, 16, 16)));
        assert_eq!(regions(&out), Vec::from_iter(expected));
        assert_eq!(out.map_readable().unwrap()[..], pixels(lit));
    }
    let out = bench.show(Some(1)).unwrap();
    let region = out.meta::<VideoRegionOfInterestMeta>().unwrap();
    assert_eq!(region.param("tilewatch").unwrap().get("rule"), Ok("lamp"));
    bench.harness.push_event(gst::event::Eos::new());
    let story = ["yard lamp start 0.1", "yard lamp end released 0.3", "yard lamp start 0.4"];
    assert_eq!(bench.news(), [&story[..], &["yard lamp end end_of_stream 0.5", "yard 6"]].concat());
}

#[test]
fn no_pixel_is_copied_also_from_a_buffer_that_another_branch_holds() {
    let mut bench = Bench::new("tilewatch", LAMP);
    let own = bench.timed(gst::Buffer::from_mut_slice(pixels(Some(1))));
    let address = own.as_ptr();
    assert_eq!(bench.harness.push_and_pull(own).unwrap().as_ptr(), address);

    let memory = gst::Memory::from_mut_slice(pixels(Some(1)));
    #[allow(unsafe_code, reason = "the bindings cannot set a memory's flags")]
    // SAFETY: nobody else has this memory yet.
    unsafe {
        (*memory.as_mut_ptr()).mini_object.flags |= gst::ffi::GST_MEMORY_FLAG_NO_SHARE
    };
    let mut shared = bench.timed(gst::Buffer::new());
    shared.make_mut().append_memory(memory);
    VideoMeta::add(shared.make_mut(), VideoFrameFlags::empty(), VideoFormat::Gray8, 64, 64)
        .unwrap();
    let out = bench.harness.push_and_pull(shared.clone()).unwrap();
    assert_eq!(out.peek_memory(0).as_ptr(), shared.peek_memory(0).as_ptr());
    assert_eq!((out.pts(), out.duration()), (shared.pts(), shared.duration()));
    assert!(out.meta::<VideoMeta>().is_some());
    assert_eq!((regions(&out).len(), regions(&shared).len()), (1, 0));
}

#[test]
fn the_gate_passes_the_frames_of_an_event_and_sends_a_gap_for_each_other() {
    let mut bench = Bench::new("tilewatch gate=true", LAMP);
    let passed = [None, None, Some(1), Some(1), None].map(|lit| bench.show(lit));
    let is_discont = |buffer: gst::Buffer| buffer.flags().contains(gst::BufferFlags::DISCONT);
    assert_eq!(passed.map(|it| it.map(is_discont)), [None, None, Some(true), Some(false), None]);
    let events = std::iter::from_fn(|| bench.harness.try_pull_event());
    let gaps = Vec::from_iter(events.filter_map(|event| match event.view() {
        gst::EventView::Gap(gap) => Some(gap.get()),
        _ => None,
    }));
    assert_eq!(gaps, [0, 1, 4].map(|frame| (frame * PERIOD, Some(PERIOD))));
    bench.element.set_property("gate", false);
    assert!(bench.show(None).is_some());
}

#[test]
fn an_encoder_gets_one_gap_to_keep_for_each_quiet_stretch() {
    let mut bench = Bench::new("tilewatch gate=true ! videoconvert ! jpegenc", LAMP);
    let shown = [None, None, None, Some(1), None, None, Some(1)].map(|lit| bench.show(lit));
    let events = std::iter::from_fn(|| bench.harness.try_pull_event());
    let gaps = events.filter(|event| event.type_() == gst::EventType::Gap);
    assert_eq!((shown.iter().flatten().count(), gaps.count()), (2, 2));
}

#[test]
fn a_seek_ends_the_events_and_the_records_follow_the_new_position() {
    let mut bench = Bench::new("tilewatch", LAMP);
    for position in [0, 50, 20] {
        bench.frames = position;
        bench.show(Some(0)).unwrap();
        if position == 50 {
            bench.harness.push_event(gst::event::Eos::new());
        }
        bench.harness.push_event(gst::event::FlushStart::new());
        bench.harness.push_event(gst::event::FlushStop::new(true));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        bench.harness.push_event(gst::event::Segment::new(&segment));
    }
    bench.element.set_state(gst::State::Ready).unwrap();
    let expected = "yard lamp start 0.0, yard lamp end stream_changed 0.0, yard lamp start 5.0, \
        yard lamp end end_of_stream 5.0, yard 2, yard lamp start 2.0, yard lamp end stream_changed 2.0, yard 3";
    assert_eq!(bench.news().join(", "), expected);
}

#[test]
fn new_caps_start_a_new_run_whose_boxes_have_the_new_size() {
    let mut bench = Bench::new("tilewatch", LAMP);
    bench.show(Some(0));
    bench.harness.set_src_caps_str(&grey_caps(1280));
    let white = bench.timed(gst::Buffer::from_mut_slice(vec![255; 1280 * SIDE]));
    assert_eq!(regions(&bench.harness.push_and_pull(white).unwrap())[0].1, (0, 0, 1280, 64));
    assert_eq!(bench.news()[1..], ["yard lamp end stream_changed 0.0", "yard lamp start 0.1"]);
}

#[test]
fn it_adds_no_latency_and_a_live_source_gets_the_time_of_day() {
    let mut bench = Bench::new("tilewatch ! tilewatchoverlay", LAMP);
    bench.is_live.store(true, Ordering::Relaxed);
    bench.harness.set_upstream_latency(PERIOD);
    assert_eq!(bench.harness.query_latency(), Some(PERIOD));
    bench.show(Some(0));
    let message = bench.bus.pop_filtered(&[gst::MessageType::Element]).unwrap();
    let fields = message.structure().unwrap();
    assert!(fields.has_field("time") && fields.get("frame") == Ok(0_u64), "{fields}");
}

#[test]
fn config_and_camera_change_while_playing_and_a_bad_config_leaves_the_rules_running() {
    let mut bench = Bench::new("tilewatch camera=yard", LAMP);
    bench.show(Some(0));
    bench.configure("same.toml", &format!("{LAMP}[[camera]]\nname = 'other'\n"));
    bench.show(Some(0));
    assert_eq!(bench.news(), ["yard lamp start 0.0"]);

    bench.configure("bad.toml", &format!("{LAMP}\ntile = 7\n"));
    assert_eq!(regions(&bench.show(Some(0)).unwrap()).len(), 1);
    let [error] = &bench.news()[..] else { panic!("not one error") };
    assert!(error.contains("bad.toml:6: "), "{error}");

    bench.configure("door.toml", &LAMP.replace("yard", "door"));
    bench.element.set_property("camera", "door");
    bench.show(Some(0));
    assert_eq!(bench.news(), ["yard lamp end reconfigured 0.2", "yard 3", "door lamp start 0.3"]);

    bench.element.set_property("camera", "dor");
    bench.harness.push_event(gst::event::Eos::new());
    assert!(bench.news()[0].ends_with("there is no camera `dor`; did you mean `door`?"));
}

#[test]
fn a_frame_that_cannot_be_read_is_an_error_and_harms_no_other_element() {
    let (mut bad, mut good) = (Bench::new("tilewatch", LAMP), Bench::new("tilewatch", LAMP));
    assert_eq!(bad.harness.push(gst::Buffer::with_size(10).unwrap()), Err(gst::FlowError::Error));
    assert_eq!(bad.news(), ["camera yard: a frame is smaller than its size and format need"]);
    assert_eq!(regions(&good.show(Some(0)).unwrap()).len(), 1);
}

#[test]
fn a_closed_gate_still_says_that_nothing_is_linked() {
    let mut bench = Bench::new("tilewatch gate=true ! identity name=last", LAMP);
    let last =
        bench.element.src_pads()[0].peer().unwrap().parent_element().unwrap().src_pads().remove(0);
    assert!(bench.show(None).is_none());
    last.unlink(&last.peer().unwrap()).unwrap();
    let buffer = bench.timed(gst::Buffer::from_mut_slice(pixels(None)));
    assert_eq!(bench.harness.push(buffer), Err(gst::FlowError::NotLinked));
}

#[test]
fn a_seek_without_a_flush_is_followed_too() {
    let mut bench = Bench::new("tilewatch", LAMP);
    for (position, lit) in [(0, None), (10, None), (2, Some(0))] {
        bench.frames = position;
        bench.show(lit);
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        bench.harness.push_event(gst::event::Segment::new(&segment));
    }
    assert_eq!(bench.news(), ["yard lamp start 0.2"]);
}

#[test]
fn a_location_that_cannot_be_written_is_an_error() {
    let mut full = Bench::new("tilewatch location=/dev/full", LAMP);
    let buffer = gst::Buffer::from_mut_slice(pixels(Some(0)));
    assert_eq!(full.harness.push(buffer), Err(gst::FlowError::Error));
    assert!(full.news()[0].starts_with("/dev/full: No space left"));
}

#[test]
fn the_overlay_draws_the_same_in_every_layout_and_after_a_scaler() {
    let config = format!(
        "{LAMP}lines.gate = [[0.875, 0.25], [0.875, 1]]\nzones.porch = '0.125,0.625,0.5,0.625,0.5,0.75'\n"
    );
    for format in ["RGB", "BGRx", "I420", "NV12", "YUY2", "Y444", "P010_10LE", "I422_10BE", "GBR"] {
        let line = format!(
            "tilewatch ! videoconvert ! videoscale ! video/x-raw,format={format},width=1280,height=1280 \
             ! tilewatchoverlay ! videoconvert ! video/x-raw,format=RGB ! identity"
        );
        let out = Bench::new(&line, &config).show(Some(1)).unwrap();
        let info = VideoInfo::builder(VideoFormat::Rgb, 1280, 1280).build().unwrap();
        let frame = VideoFrameRef::from_buffer_ref_readable(&out, &info).unwrap();
        for (what, x, y, colour) in [
            ("background", 900, 100, [0, 0, 0]),
            ("tile", 480, 480, [255, 192, 192]),
            ("box", 640, 480, [0, 255, 0]),
            ("line", 1120, 1200, [255, 220, 0]),
            ("zone", 500, 800, [0, 220, 255]),
            ("note", 0, 1279, [255, 110, 110]),
        ] {
            let found =
                &frame.plane_data(0).unwrap()[y * frame.plane_stride()[0] as usize + 3 * x..][..3];
            let is_close = found.iter().zip(colour).all(|(found, due)| found.abs_diff(due) <= 40);
            assert!(is_close, "{format}: the {what} is {found:?}");
        }
    }
}

#[test]
fn the_overlay_leaves_the_frame_of_another_branch_as_it_was() {
    let mut bench = Bench::new("tilewatch ! tilewatchoverlay", LAMP);
    let shared = bench.timed(gst::Buffer::from_mut_slice(pixels(Some(1))));
    let out = bench.harness.push_and_pull(shared.clone()).unwrap();
    assert_ne!(out.map_readable().unwrap()[..], pixels(Some(1)));
    assert_eq!(shared.map_readable().unwrap()[..], pixels(Some(1)));
}
