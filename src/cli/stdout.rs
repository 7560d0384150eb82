//! Keeps standard output for ourselves.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use crate::model::error::Error;

/// Gives the real standard output, and sends whatever else is printed there to standard error.
/// NVIDIA's camera and decoder libraries print, and so can the elements of a pasted line.
pub fn take() -> Result<File, Error> {
    let take = || -> io::Result<File> {
        let real = io::stdout().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        Ok(real.into())
    };
    take().map_err(|error| Error::failed(format!("standard output: {error}")))
}
