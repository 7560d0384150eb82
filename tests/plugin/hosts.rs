//! The elements in other people's programs: Python, the leaks tracer, and the lines of `pipelines/`.

use super::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn python(case: &str) {
    let mut python = host("/usr/bin/python3");
    python.arg(format!("{REPOSITORY}/tests/plugin/host.py"));
    Folder::with_lamp().start(python, case).finish().succeeded();
}

#[test]
fn a_thousand_cycles_keep_memory_level_and_leave_no_thread() {
    python("cycles");
}

#[test]
fn sixteen_elements_have_the_threads_of_one() {
    python("sharing");
}

#[test]
fn states_seeks_and_properties_may_come_from_any_thread() {
    python("threads");
}

#[test]
fn a_program_seeks_and_reads_each_record_from_the_bus() {
    python("seeking");
}

#[test]
fn the_detector_ends_with_the_last_element() {
    let folder = Folder::with_lamp();
    let model = support::detector::table(folder.0.path(), &support::detector::model(false));
    folder.write(
        "objects.toml",
        &format!("[[camera]]\nrule = [{{ kind = 'object', labels = 'car' }}]\n{model}"),
    );
    let mut python = host("/usr/bin/python3");
    python.arg(format!("{REPOSITORY}/tests/plugin/host.py"));
    folder.start(python, "objects").finish().succeeded();
}

#[test]
fn the_leaks_tracer_finds_nothing() {
    let mut traced = host("gst-launch-1.0");
    traced
        .env("GST_TRACERS", "leaks")
        .env("GST_DEBUG", "GST_TRACER:7")
        .env("GST_DEBUG_NO_COLOR", "1");
    let line = "videotestsrc num-buffers=30 pattern=ball ! tee name=t \
        t. ! queue ! tilewatch config=lamp.toml ! videoconvert ! tilewatchoverlay ! fakesink \
        t. ! queue ! videoconvert ! video/x-raw,format=RGB16 ! tilewatch gate=true ! fakesink \
        videotestsrc num-buffers=3 ! video/x-bayer ! tilewatch ! fakesink";
    let log = Folder::with_lamp().start(traced, line).finish().succeeded().stderr;
    assert!(log.contains("object-alive.class") && !log.contains("address=(gpointer)0x"), "{log}");
}

#[test]
fn the_line_for_an_annotated_file_boxes_the_frames_of_the_lamp() {
    let folder = Folder::with_lamp();
    let script = host(format!("{REPOSITORY}/pipelines/annotated-file.sh"));
    folder.start(script, "lamp.mp4 out.mp4 config=lamp.toml").finish().succeeded();
    assert_eq!(folder.boxed_frames("out.mp4"), Vec::from_iter(10..20));
}

#[test]
fn the_line_with_a_gate_shows_its_detector_only_the_frames_of_the_lamp() {
    let folder = Folder::with_lamp();
    let mut script = host(format!("{REPOSITORY}/pipelines/gate.sh"));
    script.env("GST_DEBUG", "GST_SCHEDULING:5").env("GST_DEBUG_NO_COLOR", "1");
    let log = folder.start(script, "lamp.mp4 config=lamp.toml").finish().succeeded().stderr;
    assert_eq!(log.matches("<detector:sink> calling chainfunction").count(), 10);
}
