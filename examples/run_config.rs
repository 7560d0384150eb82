//! Runs a config through the library, prints its events, and stops once the first has ended.
//!
//! ```sh
//! cargo run --release --example run_config -- pipelines/demo.toml
//! ```

use std::process::ExitCode;

use tilewatch::record::EventState;
use tilewatch::{Config, Error, Record, Stop};

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: run_config CONFIG");
        return ExitCode::from(2);
    };
    match Config::load(path).and_then(|config| watch(&config)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            error.exit_status().into()
        }
    }
}

fn watch(config: &Config) -> Result<(), Error> {
    let stop = Stop::new();
    config.run(&stop, |record| match record {
        Record::Event(event) => {
            let state = event.state.as_str();
            println!("{:7.2} s  {}: {} {state}s", event.pts, event.camera, event.rule);
            if event.state == EventState::End {
                stop.stop();
            }
        }
        Record::Summary(summary) => println!("{}: {} frames", summary.camera, summary.frames),
        _ => {}
    })
}
