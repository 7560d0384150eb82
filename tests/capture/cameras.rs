//! Cameras of each kind come online, and go offline for a reason that is told.

use std::net::TcpListener;

use serde_json::json;

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::{Camera, Codec, KEYFRAME_INTERVAL, Options, Scene};

const UDP: &str = "transport = 'udp'";

#[test]
fn every_codec_and_transport_shows_a_visit_with_or_without_sound() {
    let cases = [
        ("h264", Codec::H264, false, ""),
        ("h264 sound udp", Codec::H264, true, UDP),
        ("h265 sound", Codec::H265, true, ""),
        ("mjpeg sound", Codec::Mjpeg, true, ""),
        ("http", Codec::HttpMjpeg, false, ""),
    ];
    let cameras = each(cases, |(name, codec, sound, keys)| {
        (name, keys, Camera::with(Options { codec, sound, ..Options::default() }))
    });
    let config: String =
        cameras.iter().map(|(name, keys, it)| camera(name, &it.url(), keys)).collect();
    let folder = Folder::new();
    let run = Running::start(&mut folder.watch(&config));
    each(cameras, |(name, _, mut camera)| {
        let online = await_state(&run, name, 1, "online");
        assert!(online["detail"].as_str().unwrap().contains("160x120"), "{online}");
        await_frames(&run, name, 15);
        assert_no_event_and_no_step_back(&run.records(), name);
        camera.show(Scene::Visit);
        let start = run.wait_for(1, json!({"camera": name, "kind": "motion", "state": "start"}));
        camera.kill();
        run.wait_for(1, json!({"id": start["id"], "state": "end", "reason": "offline"}));
    });
    run.terminate().succeeded();
}

#[test]
fn one_outage_is_one_offline_and_one_online_and_troubles_no_other_camera() {
    type Change = fn(&mut Camera);
    let stall: (Change, Change) = (Camera::stall, Camera::resume);
    let hang: (Change, Change) = (|camera| camera.hang(), |camera| camera.wake());
    let close: (Change, Change) = (Camera::drop_clients, |_| ());
    let kill: (Change, Change) = (Camera::kill, Camera::restart);
    let cases = [
        ("stall", Codec::H264, "", stall, "stalled"),
        ("hang", Codec::H264, "", hang, "stalled"),
        ("drop", Codec::H264, "", close, "disconnected"),
        ("kill", Codec::H264, "", kill, "disconnected"),
        ("udp hang", Codec::H264, UDP, hang, "stalled"),
        // It depends on which of the dying server's sockets is found closed first.
        ("udp kill", Codec::H264, UDP, kill, "refused or disconnected"),
        ("http stall", Codec::HttpMjpeg, "", stall, "stalled"),
        ("http kill", Codec::HttpMjpeg, "", kill, "disconnected"),
    ];
    let witness = Camera::start();
    let cameras = each(cases, |(name, codec, keys, fault, reason)| {
        let options = Options { codec, sound: name == "stall", ..Options::default() };
        (name, keys, Camera::with(options), fault, reason)
    });
    let table = |name, source: &Camera, keys| {
        camera(name, &source.url(), &format!("{keys}\nfirst_frame_timeout = 100"))
    };
    let mut config = table("witness", &witness, "");
    config.extend(cameras.iter().map(|(name, keys, it, ..)| table(name, it, keys)));
    let folder = Folder::new();
    let run = Running::start(&mut folder.watch(&config));
    let _alive = each(cameras, |(name, _, mut camera, (fail, mend), reason)| {
        await_frames(&run, name, 5);
        fail(&mut camera);
        let offline = await_state(&run, name, 1, "offline");
        assert!(reason.split(" or ").any(|reason| offline["reason"] == reason), "{offline}");
        mend(&mut camera);
        await_state(&run, name, 2, "online");
        await_frames(&run, name, 10);
        camera
    });
    let records = run.terminate().succeeded().records();
    for (name, ..) in cases {
        assert_eq!(column(&of(&records, name, "camera"), "state"), ["online", "offline", "online"]);
        assert_no_event_and_no_step_back(&records, name);
    }
    assert_eq!(column(&of(&records, "witness", "camera"), "state"), ["online"]);
}

#[test]
fn the_only_camera_is_reported_once_and_retried_when_it_is_absent_at_the_start() {
    let (folder, mut camera) = (Folder::new(), Camera::absent(Options::default()));
    let run = Running::start(folder.command(&[&camera.url()]).env("RUST_LOG", "debug"));
    run.wait_for_log("still offline");
    camera.restart();
    run.wait_for(1, json!({"state": "online"}));
    let states = run.terminate().succeeded().matching(json!({"type": "camera"}));
    assert_eq!(column(&states, "reason"), ["refused", "connected"]);
}

#[test]
fn each_cause_has_its_own_reason() {
    let login = Some(("viewer".to_owned(), "right".to_owned()));
    let kinds = [(Codec::H264, false), (Codec::H265, true), (Codec::HttpMjpeg, false)];
    let cameras = each(kinds, |(codec, digest)| {
        Camera::with(Options { codec, digest, login: login.clone(), ..Options::default() })
    });
    let [basic, digest, http] = [0, 1, 2].map(|index| cameras[index].url());
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let mute = mute.local_addr().unwrap();
    let (right, wrong) =
        ("user = 'viewer'\npassword = 'right'", "user = 'viewer'\npassword = 'guess'");
    let cases = [
        (basic.clone(), wrong, "wrong_password"),
        (basic.clone(), "", "wrong_password"),
        (digest.clone(), wrong, "wrong_password"),
        (http.clone(), wrong, "wrong_password"),
        (basic.replace("/cam", "/other"), right, "wrong_path"),
        (http.replace("/cam", "/other"), right, "wrong_path"),
        (digest, right, "no_decoder"),
        (format!("rtsp://{mute}/cam"), "first_frame_timeout = '1s'", "no_frames"),
        (format!("http://{mute}/cam"), "first_frame_timeout = '1s'", "no_frames"),
    ];
    let numbered = || cases.iter().enumerate().map(|(index, case)| (format!("case{index}"), case));
    let config: String =
        numbered().map(|(name, (url, keys, _))| camera(&name, url, keys)).collect();
    let folder = Folder::new();
    let no_h265 = "avdec_h265:NONE,libde265dec:NONE";
    let run = Running::start(folder.watch(&config).env("GST_PLUGIN_FEATURE_RANK", no_h265));
    for (name, (.., reason)) in numbered() {
        let offline = await_state(&run, &name, 1, "offline");
        assert_eq!(offline["reason"], *reason, "{offline}");
    }
    run.terminate().succeeded();
}

#[test]
fn a_device_that_is_unplugged_comes_back_when_it_is_plugged_in_again() {
    let folder = Folder::new();
    let mut command = folder.watch(&camera("usb", "/dev/video-mock", ""));
    folder.preload("v4l2", &mut command);
    let run = Running::start(&mut command);
    for round in 1..=2 {
        await_state(&run, "usb", round, "offline");
        folder.write("switch", "");
        await_frames(&run, "usb", 3);
        std::fs::remove_file(folder.path("switch")).unwrap();
    }
    await_state(&run, "usb", 3, "offline");
    let reasons = column(&of(&run.terminate().succeeded().records(), "usb", "camera"), "reason");
    assert_eq!(reasons, ["no_device", "connected", "no_device", "connected", "no_device"]);
}

#[test]
fn skipped_frames_are_numbered_and_are_not_silence() {
    let (folder, source) = (Folder::new(), Camera::start());
    let config = camera("keyframes", &source.url(), "decode = 'keyframes'")
        + &camera("rare", &source.url(), "fps = 0.25\nstall_timeout = '3s'");
    let run = Running::start(&mut folder.watch(&config));
    run.wait_for(2, json!({"camera": "rare", "type": "tiles"}));
    let records = run.terminate().succeeded().records();
    assert_eq!(column(&of(&records, "rare", "camera"), "state"), ["online"]);
    assert!(numbers(&of(&records, "rare", "tiles"), "pts")[1] >= 3.999);
    let frames = numbers(&of(&records, "keyframes", "tiles"), "frame");
    assert!(
        frames.len() > 1 && frames.iter().all(|frame| frame % f64::from(KEYFRAME_INTERVAL) == 0.0)
    );
}

#[test]
fn frames_that_analysis_cannot_keep_up_with_are_dropped_and_counted() {
    let flood =
        "videotestsrc is-live=1 num-buffers=300 ! video/x-raw,width=16,height=16,framerate=9000/1";
    let run = Folder::new().run(&[
        flood,
        "--size",
        "1000x1000",
        "--range",
        "1..255",
        "--tile",
        "128",
        "--tiles",
    ]);
    let records = run.succeeded().records();
    let summary = of(&records, "camera1", "summary");
    let (analysed, dropped) = (numbers(&summary, "frames")[0], numbers(&summary, "dropped")[0]);
    assert!(dropped > 0.0 && analysed + dropped == 300.0, "{summary:?}");
    assert_eq!(
        of(&records, "camera1", "tiles").last().unwrap()["frame"],
        299,
        "the newest frame wins"
    );
}
