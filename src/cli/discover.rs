//! `tilewatch discover`: lists the cameras nearby, or the streams of one.

use std::io::{self, IsTerminal, Write};

use console::Term;

use crate::capture::discover::{self, Announced, Offer, Survey};
use crate::capture::settings::{CaptureSettings, Source};
use crate::capture::{Fault, Reason};
use crate::config;
use crate::model::error::Error;
use crate::model::redaction;
use crate::model::secret::Secret;

#[derive(clap::Args)]
pub struct Arguments {
    /// The camera to ask for its streams, as in 192.0.2.7 or viewer@gate.local:8000
    address: Option<String>,

    /// The camera's user [default: asked for, or admin]
    #[arg(long, value_name = "NAME", requires = "address")]
    user: Option<String>,
}

pub fn run(Arguments { address, user }: Arguments) -> Result<(), Error> {
    let failed = |fault: Fault| Error::failed(fault.detail);
    let text = match address {
        None => list(&discover::search().map_err(failed)?),
        Some(address) => {
            let mut camera = config::from_address(&address)?;
            redaction::remember_all(&camera.secrets);
            let has_password = matches!(camera.source, Source::Url { password: Some(_), .. });
            let anonymous = with_login(&camera, None, None);
            let mut survey = if has_password { None } else { Some(discover::survey(&anonymous)) };
            survey.take_if(|it| it.as_ref().is_err_and(|it| it.reason == Reason::WrongPassword));
            camera = if survey.is_some() { anonymous } else { complete_login(&camera, user)? };
            describe(&survey.unwrap_or_else(|| discover::survey(&camera)).map_err(failed)?, &camera)
        }
    };
    writeln!(super::stdout::take()?, "{text}")
        .map_err(|error| Error::failed(format!("standard output: {error}")))
}

fn with_login(
    camera: &CaptureSettings,
    user: Option<String>,
    password: Option<Secret>,
) -> CaptureSettings {
    let Source::Url { url, .. } = camera.source.clone() else { return camera.clone() };
    CaptureSettings { source: Source::Url { url, user, password }, ..camera.clone() }
}

/// Asks for what is missing. Without a terminal, the password is the first line of standard input.
fn complete_login(
    camera: &CaptureSettings,
    given_user: Option<String>,
) -> Result<CaptureSettings, Error> {
    let Source::Url { user, password, .. } = camera.source.clone() else {
        return Ok(camera.clone());
    };
    let is_asked = io::stdin().is_terminal() && io::stderr().is_terminal() && password.is_none();
    let read_line = || io::stdin().lines().next().transpose().map(Option::unwrap_or_default);
    let ask = || -> io::Result<_> {
        let user = match given_user.or(user) {
            None if is_asked => {
                Term::stderr().write_str("User [admin]: ").and_then(|()| read_line())?
            }
            user => user.unwrap_or_default(),
        };
        let user = Some(user.trim()).filter(|user| !user.is_empty()).unwrap_or("admin").to_owned();
        let password =
            match password {
                Some(password) => password,
                None if is_asked => {
                    Term::stderr().write_str(&format!("Password of {user}: "))?;
                    Secret::new(Term::stderr().read_secure_line()?)
                }
                None => Secret::new(Some(read_line()?).filter(|it| !it.is_empty()).ok_or_else(
                    || io::Error::other("the camera wants a password; give it on standard input"),
                )?),
            };
        Ok(with_login(camera, Some(user), Some(password)))
    };
    ask().map_err(|error| Error::failed(error.to_string()))
}

fn list(cameras: &[Announced]) -> String {
    let row = |Announced { address, name, model }: &Announced| {
        let address = address.to_string();
        let labels: Vec<_> = [name, model].into_iter().filter_map(Option::as_deref).collect();
        format!("{:21}  {}\n", address.trim_end_matches(":80"), labels.join(", "))
    };
    match cameras {
        [] => "No ONVIF camera answered. If you know a camera's address, run `tilewatch discover ADDRESS`.".into(),
        _ => cameras.iter().map(row).collect::<String>() + "\nFor a camera's streams, run `tilewatch discover ADDRESS`.",
    }
}

/// All of it is TOML, so it can be appended to a config.
fn describe(survey: &Survey, camera: &CaptureSettings) -> String {
    // A lone `$` may start a variable.
    let quoted = |text: &str| toml::Value::from(text.replace('$', "$$")).to_string();
    let mut lines = vec![format!("# {}:", survey.description)];
    for Offer { profile, url, .. } in &survey.streams {
        let size = profile.size.map(|size| format!(" {size}")).unwrap_or_default();
        let rate = profile.rate.map(|rate| format!(" at {rate} fps")).unwrap_or_default();
        lines.push(format!("#   {}: {}{size}{rate}, {url}", profile.name, profile.codec));
    }
    let Offer { profile, source, .. } = &survey.streams[survey.best];
    lines.extend(["\n[[camera]]".to_owned(), format!("source = {}", quoted(source))]);
    if let Source::Url { user: Some(user), .. } = &camera.source {
        lines.push(format!("user = {}", quoted(user)));
        lines.push(
            "password = \"${CAMERA_PASSWORD}\"  # set this variable, or write the password here"
                .into(),
        );
    }
    if source.starts_with("onvif:") && survey.streams.len() > 1 {
        lines.push(format!(
            "# profile = {}  # the default at the default size",
            quoted(&profile.name)
        ));
    }
    lines.join("\n")
}
