//! How events are shared out among clips, and what is said when one is incomplete.

use std::io;
use std::ops::Range;
use std::time::Instant;

use gstreamer as gst;

use super::*;
use crate::capture::Encoded;
use crate::model::evidence::{ClipFile, ClipStore, FileReporter};

/// Notes each clip's stem, and whether it is a continuation.
#[derive(Default)]
struct MockStore(Mutex<Vec<(String, bool)>>);

struct MockFile(String, std::fs::File);

impl ClipStore for MockStore {
    fn create(&self, _: &str, stem: &str, continues: bool) -> io::Result<Box<dyn ClipFile>> {
        self.0.lock().push((stem.to_owned(), continues));
        Ok(Box::new(MockFile(stem.to_owned(), tempfile::tempfile()?)))
    }

    fn watch(&self, _: &str, _: FileReporter) {}

    fn clip_limit(&self) -> u64 {
        u64::MAX
    }
}

impl ClipFile for MockFile {
    fn name(&self) -> &str {
        &self.0
    }

    fn file(&self) -> &std::fs::File {
        &self.1
    }

    fn reserve(&mut self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn close(self: Box<Self>) -> bool {
        true
    }
}

struct FakeCamera {
    clipper: Clipper,
    store: Arc<MockStore>,
    /// A frame a second, and a keyframe every so many.
    keyframes: u64,
    frame_bytes: usize,
}

fn at(second: u64) -> MediaTime {
    MediaTime(Duration::from_secs(second))
}

impl FakeCamera {
    fn new(keyframes: u64, frame_bytes: usize) -> Self {
        gst::init().unwrap();
        let store = Arc::new(MockStore::default());
        let settings = ClipSettings { before: at(2).0, after: at(2).0 };
        let writers = Writers { backlog: Arc::default(), store: store.clone() };
        Self { clipper: Clipper::new("gate", settings, writers), store, keyframes, frame_bytes }
    }

    fn receive(&self, second: u64, flags: gst::BufferFlags) {
        let mut buffer = gst::Buffer::from_mut_slice(vec![0; self.frame_bytes]);
        buffer.make_mut().set_flags(flags);
        if !second.is_multiple_of(self.keyframes) {
            buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
        }
        let caps = gst::Caps::new_empty_simple("image/jpeg");
        self.clipper.tap()(Encoded { buffer, caps, pts: at(second) });
    }

    fn play(&mut self, seconds: Range<u64>) {
        for second in seconds {
            self.receive(second, gst::BufferFlags::empty());
            self.clipper.advance(at(second), false);
        }
    }

    fn begin(&mut self, id: &str, second: u64) -> EventClips {
        let frames = (Size::new(16, 16), Orientation::Upright);
        self.clipper.begin_event((id, id.to_owned()), at(second), frames).unwrap()
    }

    /// Gives what was said to be lost.
    fn finish(&mut self) -> String {
        self.clipper.cut();
        let backlog = &self.clipper.writers.backlog;
        assert!(backlog.wait(Instant::now() + Duration::from_secs(120)));
        backlog.take_losses().into_values().map(|losses| losses.cause).collect()
    }
}

/// Each clip's name, with the event's offset in it.
fn named(clips: &EventClips) -> Vec<String> {
    clips.parts().iter().map(|it| format!("{}@{}", it.status.name().unwrap(), it.offset)).collect()
}

#[test]
fn an_event_during_a_long_one_gets_a_clip_that_is_no_continuation() {
    let mut camera = FakeCamera::new(4, 10);
    camera.play(0..11);
    let covered = camera.begin("covered", 10);
    camera.play(11..151);
    let person = camera.begin("person", 150);
    camera.play(151..156);
    camera.clipper.end_event("person", at(155));
    camera.play(156..300);

    assert_eq!(camera.finish(), "");
    assert_eq!(named(&person), ["person@2"]);
    assert_eq!(named(&covered), ["covered@2", "covered.part2@0", "person@0", "covered.part4@0"]);
    let mut continuations = camera.store.0.lock().clone();
    continuations.retain(|(_, continues)| *continues);
    continuations.sort();
    assert_eq!(continuations, [("covered.part2".into(), true), ("covered.part4".into(), true)]);
}

#[test]
fn an_event_whose_keyframe_is_gone_gets_its_clip_from_the_next_and_says_so() {
    let mut camera = FakeCamera::new(20, 4 << 20);
    camera.play(0..19);
    let clips = camera.begin("a", 18);
    assert!(clips.parts().is_empty());
    camera.play(19..22);
    assert!(camera.finish().contains("no clip until the next keyframe"));
    assert_eq!(named(&clips), ["a@0"]);
}

#[test]
fn a_clip_that_ends_early_says_so_and_the_event_goes_on_in_another() {
    for (frame_bytes, flags, words) in [
        (10, gst::BufferFlags::DISCONT, "a break in the video"),
        (4 << 20, gst::BufferFlags::empty(), "fell too far behind"),
    ] {
        let mut camera = FakeCamera::new(4, frame_bytes);
        camera.play(0..2);
        let clips = camera.begin("a", 1);
        camera.play(2..3);
        camera.receive(3, flags);
        (4..20).for_each(|second| camera.receive(second, gst::BufferFlags::empty()));
        camera.play(20..21);
        assert!(camera.finish().contains(words));
        assert_eq!(named(&clips), ["a@1", "a.part2@0"]);
    }
}
