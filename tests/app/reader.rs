//! Readers of standard output that are slow, blocked or gone.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, kill_process};

use super::support::{Signal, matching, poll};
use super::*;

/// Each frame makes a `tiles` record of about 170 kB.
const WORDY: [&str; 5] = ["--tiles", "--size", "640x480", "--tile", "4"];

/// A run whose standard output nobody reads until the test does.
struct Unread {
    child: Child,
    log: PathBuf,
}

impl Unread {
    fn start(site: &Site, flags: &[&str], stdout: Stdio) -> Self {
        let log = site.path("log");
        let mut command = tilewatch(["run", text(&site.config)]);
        command.args(flags).stdout(stdout).stderr(File::create(&log).unwrap());
        Self { child: command.spawn().unwrap(), log }
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        assert!(poll(|| self.log().contains(text).then_some(())).is_some(), "{}", self.log());
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn reader(&mut self) -> BufReader<ChildStdout> {
        BufReader::new(self.child.stdout.take().unwrap())
    }

    fn records(&mut self) -> impl Iterator<Item = Value> + use<> {
        self.reader().lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    fn status(&mut self) -> Option<i32> {
        poll(|| self.child.try_wait().unwrap()).expect("the process ends").code()
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn white(frames: u32) -> String {
    format!("videotestsrc pattern=white num-buffers={frames} ! video/x-raw,width=64,height=48")
}

fn flooding_camera() -> String {
    lit_camera("live", &LIVE_WHITE.replace("10/1", "50/1"))
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly_even_if_no_record_follows() {
    for flags in [&["--tiles"][..], &[]] {
        let site = Site::new(&format!("[[camera]]\nsource = '{LIVE_WHITE}'\nhealth = false"));
        let mut run = Unread::start(&site, flags, Stdio::piped());
        assert_eq!(run.records().next().unwrap()["state"], "online");
        assert_eq!(run.status(), Some(0));
        assert!(!run.log().contains("error") && !run.log().contains("pipe"), "{}", run.log());
    }
}

#[test]
fn a_full_disk_behind_standard_output_gives_status_1() {
    let site = Site::new(&lit_camera("clip", &white(2)));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let mut run = Unread::start(&site, &[], full.into());
    assert_eq!(run.status(), Some(1));
    assert!(run.log().contains("error: standard output: No space left"), "{}", run.log());
}

#[test]
fn a_file_waits_for_a_blocked_reader_and_loses_nothing_while_a_live_camera_goes_on() {
    let site = Site::new(&(lit_camera("file", &white(60)) + &flooding_camera()));
    let mut run = Unread::start(&site, &WORDY, Stdio::piped());
    run.wait_for_log("records are left out");

    // This reader is too slow for the live camera. Without it, the run ends with the file.
    site.write(&lit_camera("file", &white(60)));
    run.signal(Signal::HUP);
    run.wait_for_log("reloaded");

    let seen = Vec::from_iter(run.records().map(|mut record| {
        (record["counts"], record["active"]) = (Value::Null, Value::Null);
        record
    }));
    assert_eq!(run.status(), Some(0));
    assert_eq!(matching(&seen, &json!({"reason": "stdout_dropped"})).len(), 1);
    let tiles = matching(&seen, &json!({"type": "tiles", "camera": "file"}));
    assert_eq!(Vec::from_iter(tiles.iter().map(|it| it["frame"].clone())), Vec::from_iter(0..60));
    // Had the file not paused, all of it would stand before the report of the block.
    let block = seen.iter().position(|record| record["reason"] == "stdout_blocked").unwrap();
    assert!(matching(&seen[..block], &json!({"type": "tiles", "camera": "file"})).len() < 40);
}

#[test]
fn a_blocked_reader_holds_up_neither_supervision_nor_a_reload_nor_the_exit() {
    let site = Site::new(&flooding_camera());
    let mut run = Unread::start(&site, &WORDY, Stdio::piped());
    run.wait_for_log("records are left out");

    let absent = format!("rtsp://127.0.0.1:{}/1", support::free_port());
    site.write(&(flooding_camera() + &lit_camera("absent", &absent)));
    run.signal(Signal::HUP);
    run.wait_for_log("absent");
    run.signal(Signal::TERM);
    assert_eq!(run.status(), Some(0));
    assert!(run.log().contains("records did not reach standard output"), "{}", run.log());
}

#[test]
fn a_blocked_log_holds_up_nothing() {
    let site = Site::new(&lit_camera("gate", LIVE_WHITE));
    let (_unread, mut log) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&log, true).unwrap();
    while std::io::Write::write(&mut log, b".").is_ok() {}
    rustix::io::ioctl_fionbio(&log, false).unwrap();

    let child = tilewatch(["run", text(&site.config)]).stdout(Stdio::piped()).stderr(log).spawn();
    let mut run = Unread { child: child.unwrap(), log: PathBuf::new() };
    let mut records = run.records();
    assert!(records.any(|record| record["state"] == "start"));
    run.signal(Signal::TERM);
    assert!(records.any(|record| record["type"] == "summary"));
    assert_eq!(run.status(), Some(0));
}
