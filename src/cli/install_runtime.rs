//! `tilewatch install-runtime`: gets the library that object rules need.

use std::path::PathBuf;

use super::logging;
use crate::model::error::Error;
use crate::node::objects::runtime;

#[derive(clap::Args)]
pub struct Arguments {
    /// Take it from this copy of Microsoft's wheel, and download nothing
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// Put it in this folder [default: ~/.local/share/tilewatch/onnxruntime]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

pub fn run(Arguments { from, into }: Arguments) -> Result<(), Error> {
    let library = runtime::install(from.as_deref(), into)?;
    logging::say(&format!("ONNX Runtime for the CPU is installed as {}.", library.display()));
    Ok(())
}
