//! `tilewatch check`.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::support::run;
use super::*;

fn check(site: &Site) -> Finished {
    run(["check", text(&site.config)])
}

#[test]
fn it_says_what_it_understood_and_starts_no_camera_or_output() {
    let camera = TcpListener::bind("127.0.0.1:0").unwrap();
    camera.set_nonblocking(true).unwrap();
    let address = camera.local_addr().unwrap();
    let outputs = format!("[journal]\ndir = 'journal'\n[mqtt]\nurl = 'mqtt://{address}'");
    let site = Site::new(&(lit_camera("gate", &format!("rtsp://{address}/1")) + &outputs));

    let finished = check(&site).succeeded();
    assert!(finished.stderr.contains("camera gate: live"), "{}", finished.stderr);
    assert!(
        finished.stderr.contains("rule lit: in the whole picture, share in 200..255 above 0.05")
    );
    assert_eq!(finished.stdout, "");
    assert_eq!(camera.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(!site.path("journal").exists());
}

#[test]
fn it_finds_unknown_elements_and_missing_files_and_names_their_line() {
    for (source, cause) in [("videotestsrc ! nosuchelement", "nosuchelement"), ("a.mp4", "a.mp4")] {
        let finished = check(&Site::new(&lit_camera("gate", source)));
        assert_eq!(finished.status, Some(2));
        assert!(finished.stderr.contains("site.toml:3: "), "{}", finished.stderr);
        assert!(finished.stderr.contains(cause), "{}", finished.stderr);
    }
}

#[test]
fn it_says_which_sources_can_have_no_clips() {
    for (source, has_clips) in [(LIVE_WHITE, false), ("rtsp://gate.example/1", true)] {
        let site = Site::new(&(lit_camera("gate", source) + "[journal]\ndir = 'j'\nclips = true"));
        assert_eq!(check(&site).succeeded().stderr.contains("no clips"), !has_clips, "{source}");
    }
}

#[test]
fn the_largest_configs_are_refused_clearly_under_a_memory_cap() {
    let points = format!("[[camera]]\nsource = 'a.mp4'\nzones.z = [{}]", "[0,0],".repeat(170_000));
    let tables = format!("camera = [{}]", "{},".repeat(340_000));
    for config in [points, tables, "#".repeat(2 << 20)] {
        let site = Site::new(&config);
        let finished = run_in_256_mib(&["check", text(&site.config)]);
        assert_eq!(finished.status, Some(2), "{}", finished.stderr);
        assert!(finished.stderr.contains("the limit"), "{}", finished.stderr);
    }
}
