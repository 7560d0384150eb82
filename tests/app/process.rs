//! Signals, systemd and idling.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;

use super::support::{PATIENCE, Signal, cuda_mock};
use super::*;

#[test]
fn term_and_int_end_open_events_and_give_the_summaries() {
    for signal in [Signal::TERM, Signal::INT] {
        let site = Site::new(&(lit_camera("a", LIVE_WHITE) + &lit_camera("b", LIVE_WHITE)));
        let running = site.start(&[]);
        let starts = ["a", "b"].map(|camera| running.wait_for(1, event(camera, "start")));
        running.signal(signal);
        let finished = running.finish().succeeded();
        for start in starts {
            let end = json!({"id": start["id"], "state": "end", "reason": "shutdown"});
            assert_eq!(finished.matching(end).len(), 1);
            assert_eq!(
                finished.matching(json!({"type": "summary", "camera": start["camera"]})).len(),
                1
            );
        }
    }
}

#[test]
fn term_does_not_wait_for_a_camera_that_hangs() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::new("");
    let fifo = site.path("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    site.write(
        &[
            lit_camera("good", LIVE_WHITE),
            lit_camera("mute", &format!("rtsp://{}/1", mute.local_addr().unwrap())),
            // Opening a pipe without a writer blocks for good.
            lit_camera("stuck", &format!("filesrc location={} ! decodebin", text(&fifo))),
            lit_camera("asleep", &format!("{LIVE_WHITE} ! identity sleep-time=1000000000")),
        ]
        .concat(),
    );
    let running = site.start(&[]);
    running.wait_for(1, event("good", "start"));
    let finished = running.terminate().succeeded();
    assert_eq!(finished.matching(event("good", "end")).len(), 1);
    assert_eq!(finished.matching(json!({"type": "summary"})).len(), 4);
}

#[test]
fn term_ends_a_start_that_hangs() {
    let site = Site::new("");
    let fifo = site.path("stuck.toml");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    let running = Running::start(&mut tilewatch(["run", text(&fifo)]));
    // This returns once the program has opened the other end.
    let _silent_writer = fs::File::create(&fifo).unwrap();
    assert!(running.terminate().succeeded().stderr.contains("without waiting any longer"));
}

#[test]
fn usr1_accepts_the_views_and_hup_without_a_config_changes_nothing() {
    let running = Running::start(&mut tilewatch(["run", LIVE_WHITE]));
    running.wait_for(1, json!({"type": "camera", "state": "online"}));
    running.signal(Signal::HUP);
    running.wait_for_log("nothing to reload");
    running.signal(Signal::USR1);
    running.wait_for(1, json!({"type": "notice", "camera": null, "reason": "view_accepted"}));
    running.terminate().succeeded();
}

fn next_message(systemd: &UnixDatagram) -> String {
    let mut message = [0; 256];
    let length = systemd.recv(&mut message).expect("no message for systemd");
    String::from_utf8_lossy(&message[..length]).trim().to_owned()
}

#[test]
fn a_node_without_cameras_idles_and_speaks_systemds_protocol() {
    let site = Site::new("");
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut messages = std::iter::repeat_with(|| next_message(&systemd));
    let mut command = tilewatch(["run", text(&site.config)]);
    command.env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "400000");
    let running = Running::start(&mut command);

    assert_eq!(Vec::from_iter(messages.by_ref().take(3)), ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    running.signal(Signal::TERM);
    assert_eq!(messages.find(|message| message != "WATCHDOG=1").unwrap(), "STOPPING=1");
    assert_eq!(running.finish().succeeded().stdout, "");
}

/// An idle node stops so quickly that its exit races with the message, hence the rounds.
#[test]
fn systemd_hears_of_a_stop_before_the_process_is_gone() {
    let site = Site::new("");
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut command = tilewatch(["run", text(&site.config)]);
    command.env("NOTIFY_SOCKET", site.path("notify"));
    for _ in 0..100 {
        let running = Running::start(&mut command);
        assert_eq!(next_message(&systemd), "READY=1");
        running.terminate().succeeded();
        assert_eq!(next_message(&systemd), "STOPPING=1");
    }
}

#[test]
fn a_stage_that_hangs_ends_open_events_and_the_process_with_a_message() {
    let site = Site::new(&lit_camera("gate", LIVE_WHITE));
    let mut command = tilewatch(["run", text(&site.config), "--backend", "cuda"]);
    let finished = Running::start(cuda_mock::install(&mut command, "hang_launch=12")).finish();
    assert_eq!(finished.status, Some(1), "{}", finished.stderr);
    assert!(finished.stderr.contains("error: the measure stage has hung"), "{}", finished.stderr);
    assert_eq!(finished.matching(event("gate", "end"))[0]["reason"], "shutdown");
    assert_eq!(finished.matching(json!({"type": "summary"})).len(), 1);
}
