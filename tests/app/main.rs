//! The program and the library as users meet them: commands, signals, reloads and shipped configs.

mod check;
mod library;
mod pipelines;
mod process;
mod reader;
mod reload;
mod run;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use support::{Finished, Running, tilewatch};
use tempfile::TempDir;

/// A small white picture, ten times a second.
const LIVE_WHITE: &str =
    "videotestsrc is-live=true pattern=white ! video/x-raw,width=64,height=48,framerate=10/1";

/// A camera whose rule `lit` fires at once and stays open.
fn lit_camera(name: &str, source: &str) -> String {
    format!(
        "[[camera]]\nname = '{name}'\nsource = '{source}'\nhealth = false\n\
         [[camera.rule]]\nname = 'lit'\nkind = 'range'\nrange = '200..255'\nhold = 0\n"
    )
}

fn event(camera: &str, state: &str) -> Value {
    json!({"type": "event", "camera": camera, "state": state})
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn run_in_256_mib(arguments: &[&str]) -> Finished {
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -v 262144; exec "$@""#, "sh", env!("CARGO_BIN_EXE_tilewatch")]);
    // Otherwise each thread may reserve 64 MiB of addresses, whichever gets there first.
    capped.env("MALLOC_ARENA_MAX", "1");
    Running::start(capped.args(arguments)).finish()
}

/// A folder with a config in it.
struct Site {
    folder: TempDir,
    config: PathBuf,
}

impl Site {
    fn new(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let site = Self { config: folder.path().join("site.toml"), folder };
        site.write(config);
        site
    }

    fn write(&self, config: &str) {
        fs::write(&self.config, config).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Four seconds at ten frames a second: black, but white from 1 s to 2 s.
    fn flash(&self, name: &str) -> PathBuf {
        let scene =
            "color=black:s=160x120:r=10:d=4,drawbox=c=white:t=fill:enable='between(n,10,19)'";
        let path = self.path(name);
        support::ffmpeg(["-f", "lavfi", "-i", scene, "-preset", "ultrafast", text(&path)]);
        path
    }

    fn start(&self, flags: &[&str]) -> Running {
        Running::start(tilewatch(["run", text(&self.config)]).args(flags))
    }
}
