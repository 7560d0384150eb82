//! A node's folder, with its config, its journal, and cameras that look at a lamp.

use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, Running, Signal, matching};

const RULE: &str = r#"
    zones.door = [[0, 0], [1, 0], [1, 1], [0, 1]]
    [[camera.rule]]
    name = "lamp"
    kind = "range"
    zone = "door"
    range = "200..255"
    above = 0.5
    hold = 0
    release = 0
"#;

/// A camera whose rule `lamp` starts or ends an event with every frame.
pub fn blinker(name: &str, fps: u32, frames: Option<u32>) -> String {
    let pace = frames.map_or("is-live=true".to_owned(), |frames| format!("num-buffers={frames}"));
    format!(
        "[[camera]]\nname = {name:?}\nhealth = false\nsource = 'videotestsrc {pace} pattern=blink \
         ! video/x-raw,format=GRAY8,width=32,height=32,framerate={fps}/1'{RULE}"
    )
}

/// A file that gives this many records, a multiple of 200, in few frames.
pub fn flood(records: u32) -> String {
    let (_, rule) = RULE.split_at(RULE.find("[[camera.rule]]").unwrap());
    let more: String = (1..100).map(|n| rule.replace("lamp", &format!("lamp{n}"))).collect();
    blinker("file", 10, Some(records / 100)) + &more
}

/// Sends the file `lamp` as a frame 20 times a second, and hangs up when it is gone.
fn serve(lamp: PathBuf) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut viewer in listener.incoming().flatten() {
            let lamp = lamp.clone();
            thread::spawn(move || {
                while fs::read(&lamp).and_then(|frame| viewer.write_all(&frame)).is_ok() {
                    thread::sleep(Duration::from_millis(50));
                }
            });
        }
    });
    port
}

pub struct Site {
    folder: TempDir,
    port: u16,
}

impl Site {
    /// The folder has the lamp, switched off.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let site = Self { port: serve(folder.path().join("lamp")), folder };
        site.light(false);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A live camera whose rule `lamp`, in the zone `door`, follows the lamp.
    pub fn camera(&self, name: &str) -> String {
        format!(
            "[[camera]]\nname = {name:?}\nhealth = false\nsource = 'tcpclientsrc \
             host=127.0.0.1 port={} ! rawvideoparse format=gray8 width=64 height=64 framerate=20/1'{RULE}",
            self.port
        )
    }

    pub fn light(&self, on: bool) {
        self.show(|_, _| if on { 255 } else { 0 });
    }

    /// Sets the cameras' picture.
    pub fn show(&self, level: impl Fn(usize, usize) -> u8) {
        let pixels: Vec<_> = (0..64 * 64).map(|index| level(index % 64, index / 64)).collect();
        fs::write(self.path("next"), pixels).unwrap();
        fs::rename(self.path("next"), self.path("lamp")).unwrap();
    }

    /// The cameras fail until the lamp is next switched.
    pub fn unplug(&self) {
        fs::remove_file(self.path("lamp")).unwrap();
    }

    /// Switches the lamp of a node with one camera, and gives the record of that.
    #[track_caller]
    pub fn switch(&self, node: &Running, on: bool) -> Value {
        let pattern = json!({ "rule": "lamp", "state": if on { "start" } else { "end" } });
        let before = matching(&node.records(), &pattern).len();
        self.light(on);
        node.wait_for(before + 1, pattern)
    }

    /// One event's start and end.
    #[track_caller]
    pub fn flash(&self, node: &Running) -> [Value; 2] {
        [self.switch(node, true), self.switch(node, false)]
    }

    /// The node is called `barn`, unless the first part says otherwise.
    pub fn configure(&self, parts: &[&str]) -> Command {
        let node = if parts[0].starts_with("node") { "" } else { "node = 'barn'\n" };
        fs::write(self.path("node.toml"), format!("{node}{}\n", parts.join("\n"))).unwrap();
        let mut command = support::tilewatch(["run", "--backend", "cpu"]);
        command.arg(self.path("node.toml")).env("NO_PROXY", "*");
        command
    }

    /// Returns when a camera is online.
    #[track_caller]
    pub fn start(&self, parts: &[&str]) -> Running {
        let node = Running::start(&mut self.configure(parts));
        node.wait_for(1, json!({ "type": "camera", "state": "online" }));
        node
    }

    #[track_caller]
    pub fn reload(&self, node: &Running, parts: &[&str]) {
        let reloaded = json!({ "reason": "reloaded" });
        let before = matching(&node.records(), &reloaded).len();
        self.configure(parts);
        node.signal(Signal::HUP);
        node.wait_for(before + 1, reloaded);
    }

    pub const JOURNAL: &str = "[journal]\ndir = 'journal'\nsnapshots = false";

    #[track_caller]
    pub fn journalled(&self) -> Vec<Value> {
        let dir = self.path("journal");
        support::run(["events", "--format", "jsonl", dir.to_str().unwrap()]).succeeded().records()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("journal/journal.db")).unwrap()
    }
}
