//! What a source is taken for, in a config and on the command line, and what its camera is called.

use std::ffi::OsString;

use super::*;
use crate::capture::settings::Source;
use crate::config::from_arguments;
use crate::model::secret::Secret;

/// A form that a failing test can print.
fn spelt(source: &Source) -> String {
    match source {
        Source::Url { url, user, password } => {
            let (user, password) = (user.as_deref(), password.as_ref().map(Secret::expose));
            format!("{} <{}> <{}>", url.expose(), user.unwrap_or(""), password.unwrap_or(""))
        }
        Source::Launch(words) => Vec::from_iter(words.iter().map(Secret::expose)).join("|"),
        other => format!("{other:?}"),
    }
}

fn source(typed: &str) -> String {
    spelt(&settings(&format!("[[camera]]\nsource = '''{typed}'''")).cameras[0].capture.source)
}

fn arguments(words: &[&str]) -> Vec<(String, String)> {
    let words: Vec<OsString> = words.iter().map(Into::into).collect();
    let is_element = |name: &str| ["v4l2src", "videotestsrc", "queue"].contains(&name);
    let cameras =
        from_arguments(&words, &Overrides::default(), &is_element).unwrap().settings.cameras;
    cameras.iter().map(|camera| (camera.name.clone(), spelt(&camera.capture.source))).collect()
}

#[test]
fn each_kind_of_source_is_recognised() {
    for (typed, expected) in [
        ("/dev/video7", r#"Device("/dev/video7")"#),
        ("/dev/v4l/by-id/usb-cam", r#"Device("/dev/v4l/by-id/usb-cam")"#),
        ("csi://1", "Csi(Sensor { number: 1, size: None, rate: None })"),
        ("file:///a%20b.mp4", r#"File("/a b.mp4")"#),
        ("frames", r#"File("/etc/site/frames")"#),
        ("a $$5 $6.mp4", r#"File("/etc/site/a $5 $6.mp4")"#),
        ("RTSP://gate.example/Main", "rtsp://gate.example/Main <> <>"),
        ("videotestsrc", "videotestsrc"),
        ("v4l2src device=/dev/video0", "v4l2src|device=/dev/video0"),
    ] {
        assert_eq!(source(typed), expected);
    }
}

#[test]
fn a_typed_password_may_hold_any_character_and_is_percent_decoded() {
    for (typed, password) in [
        ("p@ss", "p@ss"),
        ("pa/ss", "pa/ss"),
        ("12/34", "12/34"),
        ("a:b#c?d", "a:b#c?d"),
        ("p@ss/w@rd!", "p@ss/w@rd!"),
        ("%41%40%2f", "A@/"),
        ("50%ab", "50%ab"),
    ] {
        let read = source(&format!("rtsp://viewer:{typed}@10.0.0.7:554/a?b=c"));
        assert_eq!(read, format!("rtsp://10.0.0.7:554/a?b=c <viewer> <{password}>"));
    }
}

#[test]
fn an_at_sign_in_the_path_is_no_password_and_a_doubt_is_refused() {
    assert_eq!(source("http://cam/a@2"), "http://cam/a@2 <> <>");
    assert_eq!(source("http://10.0.0.7:80/a@2"), "http://10.0.0.7:80/a@2 <> <>");
    assert_eq!(source("rtsp://u:p@10.0.0.7/a@2"), "rtsp://10.0.0.7/a@2 <u> <p>");
    assert_refused("[[camera]]\nsource = 'rtsp://u:p@a.b/c@10.0.0.7/'", 2, "%40");
}

#[test]
fn the_password_key_is_literal_and_replaces_that_of_the_url() {
    let text = "[[camera]]\nsource = 'rtsp://u:old@gate.example'\npassword = '%41$$'";
    assert_eq!(spelt(&settings(text).cameras[0].capture.source), "rtsp://gate.example <u> <%41$>");
}

#[test]
fn a_variable_is_escaped_for_its_place() {
    assert_eq!(
        source("rtsp://u:${PW}@${HOST}/a"),
        format!("rtsp://10.0.0.7:8554/a <u> <{AWKWARD}>")
    );
    assert_eq!(source("${URL}/2"), "rtsp://10.0.0.7/live/2 <viewer> <hunter2>");
    let encoded = "p%40ss%3Aw%2Frd%23%3F%2541%20%22x%22%20%27y%27%20%5C%20%21%20%24%C3%A9";
    assert_eq!(source("http://c/?t=${PW}"), format!("http://c/?t={encoded} <> <>"));
    assert_eq!(
        source("rtspsrc location=rtsp://u:${PW}@c/ ! queue"),
        format!("rtspsrc|location=rtsp://u:{encoded}@c/|!|queue")
    );
    assert_eq!(
        source("rtspsrc user-pw=${PW} ! queue"),
        r#"rtspsrc|user-pw=p@ss:w/rd#?%41 \"x\" \'y\' \\ \! $é|!|queue"#
    );
}

#[test]
fn a_pasted_line_loses_what_belongs_to_the_shell() {
    let pasted = "$ GST_DEBUG=2 /usr/bin/gst-launch-1.0 -v --gst-debug=3 videotestsrc \\\n  ! \
                  'video/x-raw(memory:NVMM), width=64' \\ ! textoverlay text=\"a b\" -e";
    let words = "videotestsrc|!|video/x-raw(memory:NVMM), width=64|!|textoverlay|text=a b";
    assert_eq!(source(pasted), words);
}

#[test]
fn a_line_from_a_forum_loses_its_curly_quotes_and_no_break_spaces() {
    let pasted = "v4l2src\u{a0}! ‘video/x-raw, width=64’ !\u{a0}textoverlay text=“a b”";
    let words = "v4l2src|!|video/x-raw, width=64|!|textoverlay|text=a b";
    assert_eq!((source(pasted), arguments(&[pasted]).remove(0).1), (words.into(), words.into()));
    assert_eq!(source("filesrc location=Bob’s ! queue"), "filesrc|location=Bob’s|!|queue");
}

#[test]
fn arguments_make_one_line_whether_quoted_or_not() {
    let expected = [("camera1".to_owned(), "v4l2src|name=a b|!|queue".to_owned())];
    assert_eq!(arguments(&["v4l2src name='a b' ! queue"]), expected);
    assert_eq!(arguments(&["v4l2src", "name=a b", "!", "queue"]), expected);
    assert_eq!(arguments(&["gst-launch-1.0", "v4l2src", "name=a b", "!", "queue"]), expected);
    assert_eq!(arguments(&["v4l2src name='a b'", "!", "queue"]), expected);
    assert_eq!(arguments(&["v4lsrc", "a=b", "!", "queue"])[0].1, "v4lsrc|a=b|!|queue");
    assert_eq!(arguments(&["videotestsrc"])[0].1, "videotestsrc");
}

#[test]
fn several_sources_are_several_cameras_with_distinct_names() {
    let folder = tempfile::tempdir().unwrap();
    let odd = folder.path().join("entrée #1 !.mp4");
    std::fs::write(&odd, "").unwrap();
    let read = arguments(&[
        odd.to_str().unwrap(),
        "a/clip.mp4",
        "b/clip.mkv",
        "rtsp://u:p@ss@gate.example:554/1",
        "rtsp://gate.example/2",
        "/dev/video2",
        "videotestsrc ! queue",
        "v4l2src ! queue",
    ]);
    let names = Vec::from_iter(read.iter().map(|(name, _)| name.as_str())).join(", ");
    assert_eq!(
        names,
        "entrée #1 !, clip, clip-2, gate.example, gate.example-2, video2, camera7, camera8"
    );
}

#[test]
fn a_derived_name_never_takes_one_that_was_given() {
    let text = "[[camera]]\nsource = 'gate.mp4'\n[[camera]]\nname = 'gate'\nsource = 'b.mp4'";
    let cameras = settings(text).cameras;
    assert_eq!([&*cameras[0].name, &*cameras[1].name], ["gate-2", "gate"]);
}

#[test]
fn a_bare_address_and_keys_that_do_not_suit_the_source_get_advice() {
    let fingerprint = format!("tls_fingerprint = '{}'", "AB:".repeat(32));
    for (source, keys, line, advice) in [
        ("192.0.2.7", "", 2, "onvif://USER:PASSWORD@192.0.2.7,"),
        ("admin:hunter2@gate.local", "", 2, "`tilewatch discover gate.local`"),
        ("192.0.2.7:554/live", "", 2, "rtsp://USER:PASSWORD@192.0.2.7:554/PATH"),
        ("csi://0?size=big", "", 2, "csi://0?size=1280x720"),
        ("rtsp://gate/1", "profile = 'sub'", 3, "onvif://"),
        ("rtsp://gate/1", &fingerprint, 3, "rtsps://"),
        ("rtsps://gate/1", "tls_fingerprint = 'ab'", 3, "64 hex digits"),
    ] {
        assert_refused(&format!("[[camera]]\nsource = '{source}'\n{keys}"), line, advice);
    }
}
