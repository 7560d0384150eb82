//! Writes the tests' tiny model, a video for it and a config into the folder that it is given.

#[path = "../tests/support/detector.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod detector;

use std::path::PathBuf;
use std::{env, fs, io};

const CONFIG: &str = "lines.gate = [[0.5, 0], [0.5, 1]]
rule = [{ kind = 'crossing', line = 'gate', labels = 'person' }]
[objects]
model = 'model.onnx'
labels = ['person', 'car']
";

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).expect("usage: objects_scene FOLDER"));
    fs::write(folder.join("model.onnx"), detector::model(false))?;
    fs::write(folder.join("node.toml"), detector::camera(&folder, 4, detector::walker) + CONFIG)
}
