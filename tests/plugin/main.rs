//! The plugin's library file in gst-launch and in Python, and `run --annotate`, which draws the same.

mod annotate;
mod hosts;
mod records;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use support::plugin::host;
use support::{Finished, Running};
use tempfile::TempDir;

/// It fires while a tile is white.
const LAMP: &str = "[[camera]]\nname = 'yard'\nsource = 'lamp.mp4'\nhealth = false\n\
    rule = [{ name = 'lamp', kind = 'range', range = '200..', above = 0.01, hold = 0, release = 0 }]\n";

/// The working folder of a test's programs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `lamp.toml`, and `lamp.mp4`: 40 grey frames, of which 10 to 19 have a white square.
    fn with_lamp() -> Self {
        let folder = Self::new();
        folder.write("lamp.toml", LAMP);
        folder.ffmpeg(
            "-f lavfi -i color=0x404040:s=320x240:r=10:d=4,drawbox=64:48:64:64:white:fill:enable='between(n,10,19)' \
             -preset ultrafast -g 5 lamp.mp4",
        );
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn start(&self, mut command: std::process::Command, words: &str) -> Running {
        Running::start(command.args(words.split_whitespace()).current_dir(self.0.path()))
    }

    fn ffmpeg(&self, words: &str) {
        let words = format!("-nostdin -v error -y {words}");
        self.start(std::process::Command::new("ffmpeg"), &words).finish().succeeded();
    }

    fn run(&self, words: &str) -> Finished {
        self.start(support::tilewatch(["run"]), words).finish()
    }

    fn launch(&self, line: &str) -> Finished {
        self.start(host("gst-launch-1.0"), line).finish()
    }

    /// The records of the element in `line` that has `location=records.jsonl`.
    fn records_of(&self, line: &str) -> Vec<Value> {
        self.launch(line).succeeded();
        let lines = fs::read_to_string(self.path("records.jsonl")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The size of a video, and its frames in RGB.
    fn frames(&self, name: &str) -> ((usize, usize), Vec<Vec<u8>>) {
        self.ffmpeg(&format!(
            "-i {name} -frames:v 1 first.ppm -vsync passthrough -f rawvideo -pix_fmt rgb24 all.rgb"
        ));
        let header =
            String::from_utf8_lossy(&fs::read(self.path("first.ppm")).unwrap()[..20]).into_owned();
        let [width, height] =
            [1, 2].map(|at| header.split_whitespace().nth(at).unwrap().parse::<usize>().unwrap());
        let all = fs::read(self.path("all.rgb")).unwrap();
        ((width, height), all.chunks(3 * width * height).map(<[u8]>::to_vec).collect())
    }

    /// The numbers of the frames that have the overlay's green on the left edge of the lamp.
    fn boxed_frames(&self, name: &str) -> Vec<usize> {
        let ((width, _), frames) = self.frames(name);
        let is_green = |frame: &[u8]| {
            let pixel = &frame[3 * (80 * width + 64)..];
            pixel[1] > pixel[0].max(pixel[2]).saturating_add(60)
        };
        (0..frames.len()).filter(|&at| is_green(&frames[at])).collect()
    }
}
