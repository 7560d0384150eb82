//! Runs the program on a board of mocks, and tells what they saw.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Finished, Running, cuda_mock};

pub const FRAMES: usize = 24;

/// The built mocks, a registry that lists them, and a clip.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jetson");
    fs::create_dir_all(&folder).unwrap();
    let lock = fs::File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let mut make = Command::new("make");
    make.args(["--silent", "-C", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jetson/mocks")]);
    make.arg(format!("OUT={}", folder.display())).env_remove("MAKEFLAGS");
    make.arg(format!("CUDA={}", cuda_mock::FOLDER.display()));
    assert!(make.status().unwrap().success(), "the mocks do not build");

    let mut inspect = Command::new("gst-inspect-1.0");
    inspect.arg("nvvidconv").env("GST_REGISTRY", folder.join("registry"));
    inspect
        .env("GST_PLUGIN_PATH", folder.join("plugins"))
        .env("LD_LIBRARY_PATH", folder.join("lib"));
    assert!(inspect.output().unwrap().status.success(), "the mocks do not load");
    if !folder.join("clip.mp4").exists() {
        encode(&folder.join("new.mp4"), "libx264 -pix_fmt yuv420p");
        fs::rename(folder.join("new.mp4"), folder.join("clip.mp4")).unwrap();
    }
    folder
});

/// What the clip gives with no Jetson and no GPU.
pub static EXPECTED: LazyLock<Vec<Value>> = LazyLock::new(|| in_software(&clip()));

/// H.264 in which every frame differs, at a width that leaves padding in each row.
pub fn clip() -> String {
    FOLDER.join("clip.mp4").display().to_string()
}

pub fn encode(path: &Path, codec: &str) {
    let input =
        format!("-f lavfi -i testsrc2=s=162x122:r=10,hue=H=3*t -frames:v {FRAMES} -c:v {codec}");
    support::ffmpeg(input.split(' ').chain(path.to_str()));
}

pub fn in_software(source: &str) -> Vec<Value> {
    let board = Board::new();
    let config = board.config(source, "decoder = 'software'");
    let records = tiles(&support::run(["run", &config, "--backend", "cpu"]).succeeded());
    assert_eq!(records.len(), 2 * FRAMES);
    records
}

pub fn tiles(finished: &Finished) -> Vec<Value> {
    finished.matching(serde_json::json!({"type": "tiles"}))
}

/// A JetPack 5 board, unless told otherwise.
pub struct Board {
    pub folder: TempDir,
    /// How the mocks misbehave. Their sources call `quirk` with each name.
    pub quirk: &'static str,
    /// Options of the CUDA mock.
    pub cuda: &'static str,
    /// The folder of the mocks' `libcuda.so.1`.
    pub driver: &'static str,
    pub plugins: &'static str,
}

impl Board {
    pub fn new() -> Self {
        Self::with("")
    }

    pub fn with(quirk: &'static str) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            quirk,
            cuda: "integrated",
            driver: "egl",
            plugins: "plugins",
        }
    }

    /// One camera, with rules that read every pixel of luma and of chroma.
    pub fn config(&self, source: &str, keys: &str) -> String {
        let text = format!(
            "tiles = true\n\
             [[camera]]\nname = 'gate'\nsource = '{source}'\nsize = 'source'\nhealth = false\n{keys}\n\
             [[camera.rule]]\nname = 'light'\nkind = 'range'\nrange = '100..255'\n\
             [[camera.rule]]\nname = 'red'\nkind = 'range'\nhue = '300..60'\nsaturation = '0.3..1'\n"
        );
        let path = self.folder.path().join("config.toml");
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.on_board(support::tilewatch(arguments))
    }

    /// Another program, which also finds the plugin.
    pub fn host(&self, program: &str) -> Command {
        let mut command = self.on_board(Command::new(program));
        let plugins = [FOLDER.join(self.plugins), support::plugin::FOLDER.clone()];
        command.env("GST_PLUGIN_PATH", env::join_paths(plugins).unwrap());
        command.current_dir(self.folder.path());
        command
    }

    fn on_board(&self, mut command: Command) -> Command {
        // A copy, since other plugins would make GStreamer write the shared one anew.
        let registry = self.folder.path().join("registry");
        if !registry.exists() {
            fs::copy(FOLDER.join("registry"), &registry).unwrap();
        }
        let libraries = [cuda_mock::FOLDER.clone(), FOLDER.join(self.driver), FOLDER.join("lib")];
        command
            .env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap())
            .env("CUDA_MOCK", self.cuda)
            .env("GST_PLUGIN_PATH", FOLDER.join(self.plugins))
            .env("GST_REGISTRY", registry)
            .env("JETSON_MOCK_QUIRK", self.quirk)
            .env("JETSON_MOCK_LOG", self.folder.path().join("log"))
            .env_remove("DISPLAY");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        Running::start(&mut self.command(arguments)).finish()
    }

    pub fn start(&self, source: &str, keys: &str) -> Running {
        Running::start(&mut self.command(&["run", &self.config(source, keys)]))
    }

    pub fn analyse(&self, source: &str, keys: &str) -> Finished {
        self.start(source, keys).finish().succeeded()
    }

    /// The numbers that the mocks logged with `what`.
    pub fn saw(&self, what: &str) -> Vec<u32> {
        self.log()
            .into_iter()
            .filter(|(logged, _)| logged == what)
            .map(|(_, number)| number)
            .collect()
    }

    /// What happened to each surface that was ever mapped, in order.
    pub fn lives(&self) -> Vec<String> {
        let steps = ["allocate", "map", "register", "unregister", "unmap", "destroy"];
        let mut lives = BTreeMap::<u32, Vec<String>>::new();
        for (what, surface) in self.log().into_iter().filter(|(what, _)| steps.contains(&&**what)) {
            lives.entry(surface).or_default().push(what);
        }
        lives.into_values().map(|life| life.join(" ")).filter(|life| life.contains("map")).collect()
    }

    fn log(&self) -> Vec<(String, u32)> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let entries = log.lines().map(|line| line.split_once(' ').unwrap());
        entries.map(|(what, number)| (what.to_owned(), number.parse().unwrap())).collect()
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in\n{text}");
}
