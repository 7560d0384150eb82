//! `tilewatch init`: writes a config from which the page can set up the rest.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::logging;
use crate::config::{self, secrets};
use crate::model::error::Error;
use crate::schema::values;

#[derive(clap::Args)]
pub struct Arguments {
    /// The config to write, or its folder. An existing file is never replaced
    #[arg(default_value = "tilewatch.toml")]
    config: PathBuf,

    /// Where the page listens. Beyond loopback, as at 0.0.0.0:8790, it gets HTTPS and a token
    #[arg(long, alias = "http", value_name = "ADDRESS", default_value = "127.0.0.1:8790", value_parser = values::listen)]
    listen: SocketAddr,
}

pub fn run(Arguments { config: path, listen }: Arguments) -> Result<(), Error> {
    let path = if path.is_dir() { path.join("tilewatch.toml") } else { path };
    let name = shell_words::quote(&path.to_string_lossy()).into_owned();
    if !config::is_config(&path) {
        return Err(Error::usage(format!("{name}: a config's name ends in .toml")));
    }
    let mut file = File::create_new(&path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::usage(format!(
            "{name} exists already, and is left as it is; run it, or choose another name"
        )),
        _ => Error::failed(format!("{name}: {error}")),
    })?;
    let token_file = fill(&mut file, &path, listen).map_err(|error| {
        let _ = std::fs::remove_file(&path);
        Error::failed(format!("{name}: {error}"))
    })?;
    let host = match listen.ip().is_unspecified() {
        true => format!("{}:{}", gethostname::gethostname().display(), listen.port()),
        false => listen.to_string(),
    };
    let open = match token_file {
        Some(file) => format!(
            "Open https://{host}/, accept its certificate, and sign in with the token in {}.",
            path.with_file_name(file).display()
        ),
        None => format!("Open http://{host}/."),
    };
    logging::say(&format!(
        "Wrote {name}.\n1. Start the node: tilewatch run {name}\n2. {open}\n3. Add a camera there."
    ));
    Ok(())
}

/// Gives the token's file, if there is one.
fn fill(file: &mut File, path: &Path, listen: SocketAddr) -> std::io::Result<Option<String>> {
    let is_open = !listen.ip().to_canonical().is_loopback();
    let token_file =
        is_open.then(|| secrets::store(path, "http-token", &secrets::random())).transpose()?;
    let access = token_file
        .as_deref()
        .map(|file| format!("tls = true\ntoken_file = {}\n", toml::Value::from(file)));
    let access = access.unwrap_or_default();
    write!(
        file,
        "# Add cameras and alerts on the page, or here. The page keeps what you write.\n\
         # After a change by hand, send the node SIGHUP, or start it again.\n\n\
         [http]\nlisten = \"{listen}\"\n{access}\n\
         [journal]\ndir = \"journal\"  # keeps events and their snapshots\n"
    )?;
    file.sync_all().map(|()| token_file)
}
