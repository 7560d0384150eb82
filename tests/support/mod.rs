//! Runs the real binary for the tests.
#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod camera;
pub mod cuda_mock;
pub mod detector;
pub mod plugin;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use serde_json::Value;

/// Only there to end a test that hangs. Tests wait for states and never time anything.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn tilewatch(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewatch"));
    command.args(arguments).stdin(Stdio::null());
    command
}

/// Runs the program to its end.
pub fn run(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    Running::start(&mut tilewatch(arguments)).finish()
}

/// Runs ffmpeg, to make a test's own footage.
pub fn ffmpeg(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
    let status =
        Command::new("ffmpeg").args(["-nostdin", "-v", "error", "-y"]).args(arguments).status();
    assert!(status.expect("ffmpeg is installed").success());
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Polls until `look` finds something, or `PATIENCE` runs out.
pub fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(found) = look() {
            return Some(found);
        }
        thread::sleep(Duration::from_millis(20));
    }
    None
}

/// The records that have all the fields of `pattern`.
pub fn matching(records: &[Value], pattern: &Value) -> Vec<Value> {
    let fields = pattern.as_object().expect("a pattern is an object");
    records
        .iter()
        .filter(|record| fields.iter().all(|(key, value)| record[key] == *value))
        .cloned()
        .collect()
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    pub fn records(&self) -> Vec<Value> {
        parse(&self.stdout)
    }

    pub fn matching(&self, pattern: Value) -> Vec<Value> {
        matching(&self.records(), &pattern)
    }
}

/// A process whose output is collected while it runs. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: Arc<Mutex<String>>,
    stderr: Arc<Mutex<String>>,
    readers: Vec<JoinHandle<()>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stdout_reader) = collect(child.stdout.take().unwrap());
        let (stderr, stderr_reader) = collect(child.stderr.take().unwrap());
        Self { child, stdout, stderr, readers: vec![stdout_reader, stderr_reader] }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn records(&self) -> Vec<Value> {
        parse(&self.stdout.lock().unwrap())
    }

    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// Waits until `count` records match `pattern`, and returns the last of them.
    #[track_caller]
    pub fn wait_for(&self, count: usize, pattern: Value) -> Value {
        match poll(|| matching(&self.records(), &pattern).into_iter().nth(count - 1)) {
            Some(record) => record,
            None => panic!("no record {count} like {pattern}\n{}", self.stderr()),
        }
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let found = poll(|| self.stderr().contains(text).then_some(()));
        assert!(found.is_some(), "no {text:?} in\n{}", self.stderr());
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    pub fn terminate(self) -> Finished {
        self.signal(Signal::TERM);
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let Some(status) = poll(|| self.child.try_wait().unwrap()) else {
            panic!("the process hangs\n{}", self.stderr());
        };
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        Finished {
            status: status.code(),
            stdout: self.stdout.lock().unwrap().clone(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn collect(pipe: impl Read + Send + 'static) -> (Arc<Mutex<String>>, JoinHandle<()>) {
    let text = Arc::new(Mutex::new(String::new()));
    let shared = text.clone();
    let reader = thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            shared.lock().unwrap().extend([&*String::from_utf8_lossy(&line), "\n"]);
        }
    });
    (text, reader)
}

fn parse(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}
