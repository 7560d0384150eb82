//! `tilewatch generate`: the man pages and shell completions for packages.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::model::error::Error;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write to
    dir: PathBuf,
}

pub fn run(Arguments { dir }: Arguments) -> Result<(), Error> {
    write(&dir).map_err(|error| Error::failed(format!("{}: {error}", dir.display())))
}

fn write(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir.join("man"))?;
    clap_mangen::generate_to(Cli::command(), dir.join("man"))?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "tilewatch", dir)?;
    }
    Ok(())
}
