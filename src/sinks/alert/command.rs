//! Runs an alert's command: without a shell, without the node's secrets, and for a limited time.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::policy::Message;
use super::request::shortened;
use super::wording::Text;
use crate::model::error::Error;
use crate::model::redaction::redact_library;
use crate::model::secret::Secret;
use crate::schema::{Invalid, Node, values};
use crate::sinks::filter::kind_of;
use crate::storage::journal::to_json;

/// All other variables stay behind, since any of them may hold a password.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// The fields of the record that become variables. Those that it lacks are empty.
const FIELDS: [&str; 13] = [
    "type",
    "state",
    "camera",
    "rule",
    "zone",
    "label",
    "line",
    "direction",
    "value",
    "unit",
    "reason",
    "id",
    "time",
];
const POLL: Duration = Duration::from_millis(5);
/// So much of the end of its standard error is read.
const TAIL_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    path: PathBuf,
    arguments: Vec<Secret>,
    /// The config's, in which it runs.
    folder: PathBuf,
    /// The values of the variables in its arguments.
    pub secrets: Vec<Secret>,
}

/// What becomes of a run that is not over yet.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Wait,
    Kill,
    /// The node exits, and the command finishes by itself.
    Leave,
}

/// A run that did not fail.
#[derive(PartialEq)]
pub enum Run {
    Done,
    Left,
}

/// The picture for `TILEWATCH_SNAPSHOT`.
pub enum Snapshot<'a> {
    File(&'a Path),
    Jpeg(&'a [u8]),
}

impl Program {
    pub fn read(field: &Node) -> Result<Self, Invalid> {
        let words = field.items().into_iter().map(|item| item.template());
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let Some(program) = words.first().map(|it| it.plain()).filter(|it| !it.trim().is_empty())
        else {
            let cause =
                r#"expected a list such as ["/usr/local/bin/relay", "3"]; no shell reads it"#;
            return Err(field.error(cause));
        };
        let folder =
            std::path::absolute(field.context.folder.join(".")).map_err(|it| field.error(it))?;
        let path = if program.contains('/') { folder.join(&program) } else { program.into() };
        let arguments = words[1..].iter().map(|word| Secret::new(word.plain())).collect();
        let secrets = words[1..].iter().flat_map(|it| it.values_in(&it.skeleton)).map(Secret::new);
        Ok(Self { path, arguments, folder, secrets: secrets.collect() })
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.path.to_str().into_iter().chain(self.arguments.iter().map(Secret::expose))
    }

    /// Its first word, since a whole command line that was typed as one may hold a password.
    fn name(&self) -> String {
        let path = self.path.to_string_lossy();
        if self.path.exists() { &path } else { path.split(' ').next().unwrap_or_default() }
            .to_owned()
    }

    pub fn describe(&self) -> String {
        let is_missing = self.path.is_absolute() && !self.path.exists();
        format!("{}{}", self.name(), if is_missing { " (which is missing)" } else { "" })
    }

    /// Runs it to its end, its `timeout`, or the end of the caller's `patience`.
    pub fn run(
        &self,
        (message, text): (&Message, &Text),
        snapshot: Option<Snapshot>,
        timeout: Duration,
        mut patience: impl FnMut() -> Patience,
    ) -> Result<Run, Error> {
        let failed = |what: String| Error::failed(format!("{} {what}", self.name()));
        // A full disk costs the command its picture, but must not keep it from running.
        let copy =
            if let Some(Snapshot::Jpeg(jpeg)) = snapshot { temporary(jpeg).ok() } else { None };
        let picture =
            if let Some(Snapshot::File(path)) = snapshot { Some(path) } else { copy.as_deref() };
        // A pipe would kill a command that writes to it after the node has gone.
        let errors = tempfile::tempfile().ok();
        let mut child = self.spawn(message, text, picture, errors.as_ref()).map_err(|error| {
            let is_line = self.path.to_string_lossy().contains(' ') && !self.path.exists();
            let hint = if is_line { "; each argument is an item of the list" } else { "" };
            failed(format!("cannot be started: {error}{hint}"))
        })?;
        let began = Instant::now();
        let ending = loop {
            match (child.try_wait().map_err(|it| failed(format!("was lost: {it}")))?, patience()) {
                (Some(status), _) if status.success() => return Ok(Run::Done),
                (Some(status), _) => break format!("failed with {status}"),
                (None, Patience::Leave) => return Ok(Run::Left),
                (None, Patience::Wait) if began.elapsed() < timeout => thread::sleep(POLL),
                (None, patience) => {
                    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                    // One that hangs in a driver outlives even that.
                    thread::spawn(move || child.wait());
                    break match patience {
                        Patience::Wait => {
                            format!(
                                "was killed at its timeout of {}",
                                humantime::format_duration(timeout)
                            )
                        }
                        _ => "was killed, so that its end could run before the exit".to_owned(),
                    };
                }
            }
        };
        let complaint = errors.and_then(|file| tail(&file).ok()).unwrap_or_default();
        let last = complaint.lines().rfind(|line| !line.trim().is_empty()).map(|line| {
            let line = redact_library(line.trim()).replace(char::is_control, " ");
            format!(": {}", shortened(&line, 200, |_| 1))
        });
        Err(failed(ending + &last.unwrap_or_default()))
    }

    fn spawn(
        &self,
        message: &Message,
        text: &Text,
        picture: Option<&Path>,
        errors: Option<&File>,
    ) -> io::Result<Child> {
        let json = to_json(&message.record);
        let record: Value = serde_json::from_str(&json)?;
        let field =
            |name: &str| Some(&record[name]).filter(|it| !it.is_null()).map(values::text_of);
        let variables = FIELDS.into_iter().map(|name| (name, field(name))).chain([
            ("kind", kind_of(&message.record).map(str::to_owned)),
            ("node", Some(text.title.clone())),
            ("message", Some(shortened(&text.body, 1 << 14, char::len_utf8))),
            ("link", text.link.clone()),
            ("held_back", Some(message.held_back.to_string())),
        ]);
        let variables = variables.map(|(name, value)| {
            (
                format!("TILEWATCH_{}", name.to_uppercase()),
                value.unwrap_or_default().replace('\0', " "),
            )
        });
        let mut child = Command::new(&self.path)
            .args(self.arguments.iter().map(Secret::expose))
            .current_dir(&self.folder)
            .env_clear()
            .envs(INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .envs(variables)
            .env("TILEWATCH_SNAPSHOT", picture.unwrap_or(Path::new("")))
            // A timeout then ends its children too, and Ctrl-C does not cut it short.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(errors.map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from))
            .spawn()?;
        let mut input = child.stdin.take().expect("it is piped");
        // It need not read its input.
        thread::spawn(move || input.write_all((json + "\n").as_bytes()));
        Ok(child)
    }
}

fn tail(file: &File) -> io::Result<String> {
    let (mut bytes, length) = ([0; TAIL_BYTES], file.metadata()?.len());
    let count = file.read_at(&mut bytes, length.saturating_sub(TAIL_BYTES as u64))?;
    Ok(String::from_utf8_lossy(&bytes[..count]).into_owned())
}

fn temporary(jpeg: &[u8]) -> io::Result<tempfile::TempPath> {
    let mut file = tempfile::Builder::new().prefix("tilewatch-").suffix(".jpg").tempfile()?;
    file.write_all(jpeg)?;
    Ok(file.into_temp_path())
}
