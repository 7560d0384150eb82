//! Getting the runtime and the model, and what is said when either is wrong.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::TempDir;

use crate::support::detector::{self, walker};
use crate::support::{Finished, Running, tilewatch};

const CAMERA: &str = "[[camera]]\nsource = 'videotestsrc num-buffers=2'\n[[camera.rule]]\nkind = 'object'\nlabels = ";

/// A home folder with nothing installed, and a web server that stands for all others.
struct Home {
    folder: TempDir,
    server: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Home {
    /// The server answers every request with `body`, as the hub would.
    fn serving(body: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                seen.lock().unwrap().push(head[0].clone());
                let headers =
                    format!("x-repo-commit: c0ffee\r\netag: e1\r\ncontent-length: {}", body.len());
                let body = if head[0].starts_with("HEAD") { &[][..] } else { &body };
                let _ = write!(client, "HTTP/1.0 200 OK\r\n{headers}\r\n\r\n")
                    .and_then(|()| client.write_all(body));
            }
        });
        Self { folder: TempDir::new().unwrap(), server, requests }
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        let mut command = tilewatch(arguments);
        command.env_clear().env("HOME", self.folder.path()).current_dir(&self.folder);
        // So that GStreamer need not scan its plugins for each new home.
        command.env("GST_REGISTRY", concat!(env!("CARGO_TARGET_TMPDIR"), "/registry.bin"));
        Running::start(
            command.env("TILEWATCH_MIRROR", &self.server).env("HF_ENDPOINT", &self.server),
        )
        .finish()
    }

    fn with(&self, command: &str, config: &str) -> Finished {
        fs::write(self.folder.path().join("node.toml"), config).unwrap();
        self.run(&[command, "node.toml"])
    }

    #[track_caller]
    fn refuses(&self, config: &str, cause: &str) {
        let check = self.with("check", config);
        assert!(check.status == Some(2) && check.stderr.contains(cause), "{config}\n{check:?}");
    }

    fn requests(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[test]
fn one_command_installs_the_runtime_with_its_licence() {
    let home = Home::serving(fs::read(&*detector::WHEEL).unwrap());
    let config = format!("{CAMERA}'person'");
    home.refuses(&config, "run `tilewatch install-runtime`");
    home.run(&["install-runtime"]).succeeded();
    let installed = home.folder.path().join(".local/share/tilewatch/onnxruntime");
    assert!(fs::read_to_string(installed.join("LICENSE")).unwrap().starts_with("MIT License"));

    assert!(
        home.with("check", &config).succeeded().stderr.contains("yolox-nano: not downloaded yet")
    );
    home.refuses(&format!("{CAMERA}'persn'"), "did you mean `person`?");
    home.with("run", "[[camera]]\nsource = 'videotestsrc num-buffers=2'").succeeded();
    assert_eq!(home.requests(), 1);

    // What the server has is not the makers' model.
    let run = home.with("run", &config);
    assert!(run.status == Some(1) && run.stderr.contains("its SHA-256 is not c789161e"), "{run:?}");
    assert_eq!(home.requests.lock().unwrap()[1], "GET /yolox_nano.onnx HTTP/1.1");
    assert!(!home.folder.path().join(".cache/tilewatch/models/yolox_nano.onnx").exists());
}

#[test]
fn a_model_of_the_hub_is_downloaded_once_and_not_by_check() {
    let home = Home::serving(detector::model(false));
    let objects = format!(
        "[objects]\nmodel = 'hf:acme/squares/onnx/m.onnx'\nruntime = {:?}\nlabels = ['person', 'car']\n",
        detector::runtime()
    );
    let config = format!("{objects}{CAMERA}'car'");
    home.with("check", &config).succeeded();
    assert_eq!(home.requests(), 0);
    let report = home.with("doctor", &config).stdout;
    assert!(report.contains("(DETR-style, 128x128) on the CPU: "), "{report}");
    let requests = home.requests();
    assert!(
        home.requests.lock().unwrap()[1].starts_with("GET /acme/squares/resolve/main/onnx/m.onnx")
    );
    home.with("run", &config).succeeded();
    home.refuses(
        &format!("{objects}sha256 = '{}'\n{CAMERA}'car'", "0".repeat(64)),
        "damaged or another model",
    );
    assert_eq!(home.requests(), requests);
}

#[test]
fn check_names_what_is_wrong_with_a_model_a_runtime_or_a_label() {
    let (home, good) = (Home::serving(Vec::new()), detector::model(false));
    let config = |model: &[u8], labels: &str| {
        format!("{}{CAMERA}{labels}", detector::table(home.folder.path(), model))
    };
    home.with("check", &config(&good, "['Person', 'vehicle']")).succeeded();
    home.refuses(&config(&good, "['animal']"), "rule object: the model has no label `animal`");
    home.refuses(&config(&good[..good.len() / 2], "'car'"), "cut off or damaged");
    home.refuses(&config(b"", "'car'"), "this is no ONNX model");
    home.refuses(&config(&detector::filter_model(), "'car'"), "no object detector");
    let usual = config(&good, "'car'");
    home.refuses(&usual.replace("labels = ['person', 'car']", ""), "it has 2 classes, not COCO's");
    home.refuses(&usual.replace("model.onnx", "gone.onnx"), "gone.onnx: cannot read the model");
    home.refuses(&usual.replace("libonnxruntime.so", "version"), "is no usable ONNX Runtime");
}

#[test]
fn check_warns_of_too_few_frames_to_track() {
    let home = Home::serving(Vec::new());
    for (fps, is_warned) in [(1, true), (5, false)] {
        let config = format!(
            "[[camera]]\nsource = 'rtsp://127.0.0.1:9'\nfps = {fps}\nlines.gate = [[0.5, 0], [0.5, 1]]\n\
             rule = [{{ kind = 'crossing', line = 'gate' }}]"
        );
        let warnings = home.with("check", &config).succeeded().stderr;
        assert_eq!(warnings.contains("with `fps` below 5"), is_warned, "{warnings}");
    }
}

#[test]
fn a_flag_needs_no_config() {
    let folder = TempDir::new().unwrap();
    let objects = detector::table(folder.path(), &detector::model(false));
    fs::write(
        folder.path().join("node.toml"),
        objects + &detector::camera(folder.path(), 3, walker),
    )
    .unwrap();
    let run = |arguments: &[&str]| {
        let mut command =
            tilewatch(["run", "--objects", "Person, vehicle"].iter().chain(arguments));
        Running::start(command.current_dir(&folder).env("ORT_DYLIB_PATH", detector::runtime()))
            .finish()
    };
    let events = run(&["node.toml"]).succeeded().matching(json!({ "state": "start" }));
    assert_eq!(Vec::from_iter(events.iter().map(|it| &it["label"])), ["person"]);
    // Only a config can name the classes of this model.
    assert!(run(&["scene.y4m", "--model", "model.onnx"]).stderr.contains("it has 2 classes"));
}
