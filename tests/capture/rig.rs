//! What these tests share: a folder with a config and footage, and ways to read records.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::camera::Scene;
use crate::support::{self, Finished, Running, matching};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// `arguments` are split at spaces.
    pub fn ffmpeg(&self, arguments: &str) {
        let mut command = Command::new("ffmpeg");
        command.args(["-nostdin", "-v", "error", "-y"]).args(arguments.split_whitespace());
        assert!(command.current_dir(self.0.path()).status().unwrap().success(), "{arguments}");
    }

    /// Writes the outputs of one ffmpeg command from 20 frames of a visit, 160x120 at 10 a second.
    pub fn film(&self, outputs: &str) {
        self.ffmpeg(&format!("-f lavfi -t 2 -i {} {outputs}", Scene::Visit.graph((160, 120), 10)));
    }

    /// Writes `outputs` from `seconds` of a quiet view, 160x120 at 10 frames a second. A square
    /// crosses it in each of the `visits`.
    pub fn film_visits(&self, seconds: f64, visits: &[(f64, f64)], outputs: &str) {
        let mut graph = Scene::Quiet.graph((160, 120), 10);
        for (from, to) in visits {
            graph += &format!(
                "[view];color=white:s=30x40:r=10[square];[view][square]\
                 overlay=x='(t-{from})*{}':y=40:enable='between(t,{from},{to})'",
                130.0 / (to - from)
            );
        }
        self.ffmpeg(&format!("-f lavfi -t {seconds} -i {graph} {outputs}"));
    }

    /// `tilewatch scan` in this folder. `arguments` are split at spaces.
    pub fn scan(&self, arguments: &str) -> Finished {
        let mut command = support::tilewatch(["scan", "--backend", "cpu"]);
        command.args(arguments.split(' ')).env("TZ", "UTC").current_dir(self.0.path());
        Running::start(&mut command).finish()
    }

    /// `tilewatch run` in this folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = support::tilewatch(["run", "--backend", "cpu"]);
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        Running::start(&mut self.command(arguments)).finish()
    }

    /// Runs `sources` with a `tiles` record of the bright pixels of each frame.
    pub fn count(&self, sources: &[&str]) -> Finished {
        self.run(&[&["--size", "source", "--range", "200..255", "--tiles"], sources].concat())
    }

    /// The command that runs `config`, with `tiles` records.
    pub fn watch(&self, config: &str) -> Command {
        self.write("config.toml", config);
        self.command(&["config.toml", "--tiles"])
    }

    /// Loads `mocks/NAME.c` into `command`. The file `switch` in this folder turns it on.
    pub fn preload(&self, name: &str, command: &mut Command) {
        let mocks = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/capture/mocks");
        let (source, library) = (mocks.join(name).with_extension("c"), self.path("mock.so"));
        let built =
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status();
        assert!(built.unwrap().success());
        command.env("LD_PRELOAD", library).env("SWITCH", self.path("switch"));
    }
}

/// A `[[camera]]` table.
pub fn camera(name: &str, source: &str, keys: &str) -> String {
    format!("[[camera]]\nname = {}\nsource = {}\n{keys}\n", json!(name), json!(source))
}

/// Calls `work` for all items at once, since starting a camera or waiting for one takes a while.
pub fn each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn of(records: &[Value], camera: &str, kind: &str) -> Vec<Value> {
    matching(records, &json!({"camera": camera, "type": kind}))
}

pub fn column(records: &[Value], field: &str) -> Vec<Value> {
    records.iter().map(|record| record[field].clone()).collect()
}

pub fn numbers(records: &[Value], field: &str) -> Vec<f64> {
    records.iter().map(|record| record[field].as_f64().unwrap()).collect()
}

/// Waits until `count` more frames of `camera` have been analysed.
#[track_caller]
pub fn await_frames(run: &Running, camera: &str, count: usize) {
    let seen = of(&run.records(), camera, "tiles").len();
    run.wait_for(seen + count, json!({"camera": camera, "type": "tiles"}));
}

#[track_caller]
pub fn await_state(run: &Running, camera: &str, count: usize, state: &str) -> Value {
    run.wait_for(count, json!({"camera": camera, "type": "camera", "state": state}))
}

#[track_caller]
pub fn assert_no_event_and_no_step_back(records: &[Value], camera: &str) {
    assert_eq!(of(records, camera, "event"), [] as [Value; 0]);
    let tiles = of(records, camera, "tiles");
    assert!(numbers(&tiles, "frame").is_sorted_by(|a, b| a < b), "{camera}");
    assert!(numbers(&tiles, "pts").is_sorted(), "{camera}");
}
