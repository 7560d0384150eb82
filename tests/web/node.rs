//! A running tilewatch with a config of its own, and plain HTTP requests to it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PATIENCE, Running, Signal, poll, tilewatch};

/// White on the left and black on the right.
pub const HALVES: &str = "videotestsrc is-live=true pattern=white \
    ! video/x-raw,format=I420,width=80,height=120,framerate=10/1 ! videobox right=-80";
pub const JOURNAL: &str = "[journal]\ndir = 'journal'\n";
/// Fires on `HALVES`.
pub const LAMP: &str =
    "[[camera.rule]]\nname = 'lamp'\nkind = 'range'\nrange = '200..255'\nabove = 0.25\nhold = 0\n";
/// What `${PASSWORD}` stands for.
pub const PASSWORD: &str = "correct-horse-77";

/// A camera that shows `HALVES`, with `more` keys or tables.
pub fn camera(name: &str, more: &str) -> String {
    let name = Value::from(name);
    format!("[[camera]]\nname = {name}\nsource = '{HALVES}'\nhealth = false\n{more}\n")
}

pub struct Node {
    pub process: Running,
    pub folder: TempDir,
    pub host: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }
}

impl Node {
    /// The config ends with `[http]`, on a port that the system picks.
    pub fn start(config: &str) -> Self {
        Self::with_http(config, "")
    }

    pub fn with_http(config: &str, http: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("node.toml");
        fs::write(&path, format!("{config}\n[http]\nlisten = '127.0.0.1:0'\n{http}\n")).unwrap();
        Self::run(folder, &[path.to_str().unwrap()])
    }

    pub fn run(folder: TempDir, arguments: &[&str]) -> Self {
        let mut command = tilewatch(["run", "--backend", "cpu"].iter().chain(arguments));
        // The trace tells when a camera with health checks has its reference view.
        command.env("RUST_LOG", "warn,tilewatch=info,tilewatch::engine::collector=trace");
        let process = Running::start(command.env("PASSWORD", PASSWORD));
        let mut node = Self { process, folder, host: String::new() };
        node.find_address(1);
        node
    }

    /// Takes the address from the `count`th line of the log that gives one.
    pub fn find_address(&mut self, count: usize) {
        let host = poll(|| {
            let log = self.process.stderr();
            Some(log.split("the page is at ").nth(count)?.split('/').nth(2)?.to_owned())
        });
        self.host = host.unwrap_or_else(|| panic!("no address in\n{}", self.process.stderr()));
    }

    pub fn url(&self, rest: &str) -> String {
        format!("http://{}/{rest}", self.host)
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("node.toml")
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.config_path()).unwrap()
    }

    /// Edits the file as a person would, without telling the process.
    pub fn edit_config(&self, from: &str, to: &str) {
        let config = self.config();
        assert!(config.contains(from), "no {from:?} in\n{config}");
        fs::write(self.config_path(), config.replace(from, to)).unwrap();
    }

    pub fn reload(&self) {
        self.process.signal(Signal::HUP);
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends `target` as it is, which no HTTP library would. HTTP/1.0 keeps answers unchunked.
    pub fn send(&self, target: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut head = format!("{target} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        let host = format!("Host: {}", self.host);
        let has_host = headers.iter().any(|header| header.starts_with("Host:"));
        for header in headers.iter().copied().chain((!has_host).then_some(host.as_str())) {
            head += &format!("{header}\r\n");
        }
        let mut stream = self.connect();
        // The server may answer and hang up before it has been told everything.
        let _ = stream.write_all(format!("{head}\r\n{body}").as_bytes());
        stream
    }

    pub fn ask(&self, target: &str, headers: &[&str], body: &str) -> Answer {
        read_answer(self.send(target, headers, body))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask(&format!("GET {path}"), &[], "")
    }

    pub fn submit(&self, target: &str, body: &Value) -> Answer {
        self.ask(target, &["Content-Type: application/json"], &body.to_string())
    }

    /// Asks for `path` until `pick` finds something in its JSON.
    #[track_caller]
    pub fn wait<T>(&self, path: &str, pick: impl Fn(&Value) -> Option<T>) -> T {
        let Some(found) = poll(|| pick(&self.get(path).json())) else {
            panic!("{path} stays at {}\n{}", self.get(path).text(), self.process.stderr());
        };
        found
    }
}

pub fn read_answer(mut stream: TcpStream) -> Answer {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("an answer comes");
    let head = String::from_utf8_lossy(&bytes[..end]).to_lowercase();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Answer { status, head, body: bytes.split_off(end + 4) }
}
