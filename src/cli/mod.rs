//! The command line: one file per subcommand.

mod alert;
mod arm;
mod check;
mod discover;
mod events;
mod generate;
mod guard;
mod init;
mod install_runtime;
mod logging;
mod run;
mod scan;
mod stdout;
mod terminal;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use clap::{Parser, Subcommand};

use crate::analyzer::objects::detector::runtime;
use crate::diagnostics::{bench, doctor, selftest};
use crate::model::error::Error;
use crate::model::redaction;
use crate::{capture, config};

/// Watches live cameras and files for motion, objects, brightness, colour, heat and tampering
#[derive(Parser)]
#[command(name = "tilewatch", version, max_term_width = 100, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 done, or stopped by a signal; 1 a source or output \
                           failed; 2 bad usage or config; 3 the GPU failed.";

#[derive(Subcommand)]
enum Command {
    /// Write a first config, with the page and a journal
    Init(init::Arguments),
    /// Watch cameras or files, and write records as JSON Lines
    Run(run::Arguments),
    /// List the events in recordings and folders of them
    Scan(scan::Arguments),
    /// List the ONVIF cameras nearby, or the streams of the camera at an address
    Discover(discover::Arguments),
    /// Validate a config without starting a camera
    Check(check::Arguments),
    /// Send a test message through a config's alerts, and say why one fails
    Alert(alert::Arguments),
    /// Arm a running node's cameras, for good or for a time
    Arm(arm::Arguments),
    /// Disarm a running node's cameras, so that they raise only health events
    Disarm(arm::Arguments),
    /// List the journal's records as a table, JSON Lines or CSV
    Events(events::Arguments),
    /// Write the JSON Schema of a config, for editors
    Schema,
    /// Report what this machine has and lacks, and try a source or the cameras of a config
    Doctor(doctor::Arguments),
    /// Prove the pixel operations on this machine's CPU and GPU
    Selftest(selftest::Arguments),
    /// Measure this machine's speed, and how many cameras it can carry
    Bench(bench::Arguments),
    /// Download ONNX Runtime for the CPU, which object rules need
    InstallRuntime(install_runtime::Arguments),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Generate(generate::Arguments),
}

/// The `tilewatch` program.
pub fn main() -> ExitCode {
    runtime::disable_telemetry();
    let arguments = without_gst_launch_options(std::env::args_os());
    let command = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli.command,
        Err(error) => return refuse(&error, &arguments),
    };
    logging::init();
    capture::MASKS_LIBRARY_LOGS.store(true, Ordering::Relaxed);
    arguments.iter().filter_map(password_in).for_each(redaction::remember);
    let status = execute(command).unwrap_or_else(|error| {
        logging::report(&error);
        error.exit_status()
    });
    log::logger().flush();
    // Pipelines may still be stopping, and the exit handlers of NVIDIA's libraries crash under them.
    let _ = std::io::stdout().flush();
    signal_hook::low_level::exit(status.into())
}

/// Gives the exit status, which is not 0 if a failure has been reported already.
fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::Run(arguments) => return run::run(arguments),
        Command::Scan(arguments) => return scan::run(arguments),
        Command::Bench(arguments) => bench::run(arguments, stdout::take()?)?,
        Command::Init(arguments) => init::run(arguments)?,
        Command::Alert(arguments) => alert::run(arguments)?,
        Command::Arm(arguments) => arm::run(arguments, true)?,
        Command::Disarm(arguments) => arm::run(arguments, false)?,
        Command::Check(arguments) => check::run(arguments)?,
        Command::Discover(arguments) => discover::run(arguments)?,
        Command::Events(arguments) => events::run(arguments)?,
        Command::Doctor(arguments) => doctor::run(arguments, stdout::take()?)?,
        Command::Selftest(arguments) => return selftest::run(arguments, stdout::take()?),
        Command::Schema => writeln!(stdout::take()?, "{:#}", *config::SCHEMA)
            .map_err(|error| Error::failed(format!("standard output: {error}")))?,
        Command::InstallRuntime(arguments) => install_runtime::run(arguments)?,
        Command::Generate(arguments) => generate::run(arguments)?,
    }
    Ok(0)
}

/// A command that was pasted without quotes brings options such as `-v` and `-e` along.
fn without_gst_launch_options(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    const LONG: [&str; 6] =
        ["--gst-", "--verbose", "--eos-on-shutdown", "--quiet", "--messages", "--tags"];
    let mut is_pasted = false;
    let is_kept = |argument: &OsString| {
        let word = argument.to_string_lossy();
        is_pasted |= config::is_gst_launch(&word);
        let messages = word.strip_prefix('-').filter(|messages| !messages.is_empty());
        let is_short =
            messages.is_some_and(|it| it.chars().all(|letter| "vetqmcf".contains(letter)));
        !(is_pasted && (is_short || LONG.iter().any(|option| word.starts_with(option))))
    };
    arguments.filter(is_kept).collect()
}

/// A URL that was given where a file belongs would come back in the message about that file.
fn password_in(argument: &OsString) -> Option<&str> {
    let (login, _) = argument.to_str()?.split_once("://")?.1.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

/// clap repeats an argument that it cannot place, and that may be a URL with its password.
fn refuse(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    let plain = error.to_string();
    let arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    let masked = arguments.fold(plain.clone(), |text, argument| {
        let value = argument.strip_prefix("--").and_then(|flag| Some(flag.split_once('=')?.1));
        match value.unwrap_or(&argument) {
            risky if risky.contains(['@', '=']) || risky.contains("://") => {
                text.replace(risky, "***")
            }
            _ => text,
        }
    });
    if masked == plain || !error.use_stderr() {
        error.exit();
    }
    eprint!("{masked}");
    ExitCode::from(2)
}
