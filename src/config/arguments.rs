//! Makes cameras of the sources on the command line.

use std::ffi::OsString;
use std::net::Ipv6Addr;
use std::path::Path;

use super::settings::Loaded;
use super::{Overrides, source};
use crate::capture::settings::{CameraConfig, CaptureSettings};
use crate::model::error::Error;
use crate::schema::names::UniqueNames;
use crate::schema::template::Template;
use crate::schema::{Invalid, address, limits};

pub fn is_config(argument: &Path) -> bool {
    argument.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && (argument.exists() || !argument.to_string_lossy().contains(['!', '=', ':']))
}

/// `is_element` says whether GStreamer has an element of a name.
pub fn from_arguments(
    arguments: &[OsString],
    overrides: &Overrides,
    is_element: &dyn Fn(&str) -> bool,
) -> Result<Loaded, Error> {
    let sources = group(arguments, is_element);
    if sources.len() > limits::CAMERAS {
        let (count, limit) = (sources.len(), limits::CAMERAS);
        return Err(Error::usage(format!("there are {count} sources, and the limit is {limit}")));
    }
    let mut names = UniqueNames::default();
    let mut loaded = Loaded { settings: super::settings::empty(), places: Default::default() };
    for (index, source) in sources.iter().enumerate() {
        // By number, because the source itself may hold a password.
        let capture = source
            .read()
            .map_err(|cause| Error::usage(format!("source {}: {cause}", index + 1)))?;
        let name = names.unique(&source::default_name(&capture.source, index));
        loaded.settings.cameras.push(CameraConfig::new(name, capture).into());
    }
    overrides.apply(&mut loaded)?;
    Ok(loaded)
}

/// A camera's address, with or without a scheme and a login.
pub fn from_address(text: &str) -> Result<CaptureSettings, Error> {
    let url = match text.trim() {
        text if address::split_scheme(text).is_some() => text.to_owned(),
        text if text.parse::<Ipv6Addr>().is_ok() => format!("onvif://[{text}]"),
        text => format!("onvif://{text}"),
    };
    source::from_url(&url, &Template::literal(""))
        .map_err(|cause| Error::usage(format!("the address: {cause}")))
}

enum Argument<'a> {
    Existing(&'a Path),
    Missing(&'a Path),
    Url(&'a str),
    /// A launch line, whole or in the pieces that the shell made of it.
    Line(Vec<&'a str>),
}

fn group<'a>(arguments: &'a [OsString], is_element: &dyn Fn(&str) -> bool) -> Vec<Argument<'a>> {
    let opens_line = |text: &str| {
        let first = text.split(|c: char| c.is_whitespace() || c == '!').find(|w| !w.is_empty());
        first.is_some_and(|word| source::is_gst_launch(word) || is_element(word))
    };
    let is_link = |index: usize| arguments.get(index).is_some_and(|argument| argument == "!");
    let mut sources = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let (path, text) = (Path::new(argument), argument.to_str().unwrap_or_default());
        let is_linked = is_link(index + 1) || index > 0 && is_link(index - 1);
        if !is_linked && path.exists() && !source::is_gst_launch(text) {
            sources.push(Argument::Existing(path));
        } else if !is_linked && address::split_scheme(text.trim()).is_some() {
            sources.push(Argument::Url(text.trim()));
        } else if let Some(Argument::Line(pieces)) = sources.last_mut()
            && (is_linked || !is_whole(pieces) || !(is_whole(&[text]) && opens_line(text)))
        {
            pieces.push(text);
        } else if text.contains('!') || opens_line(text) || leads_to_link(&arguments[index + 1..]) {
            sources.push(Argument::Line(vec![text]));
        } else {
            sources.push(Argument::Missing(path));
        }
    }
    sources
}

/// Whether this is a line in one pair of quotes. Two of those are two cameras.
fn is_whole(pieces: &[&str]) -> bool {
    matches!(pieces, [line] if line.trim().contains(char::is_whitespace) && !line.trim().ends_with('!'))
}

/// Whether only properties stand before the next `!`, as they do after a misspelt element.
fn leads_to_link(following: &[OsString]) -> bool {
    let mut words = following.iter().map(|word| word.to_string_lossy());
    words.find(|word| !word.contains('=')).is_some_and(|word| word == "!")
}

impl Argument<'_> {
    fn read(&self) -> Result<CaptureSettings, Invalid> {
        let no_variables = Template::literal("");
        match self {
            Self::Existing(path) => Ok(source::from_path(path.into())),
            Self::Missing(path) => {
                source::refuse_bare_address(&path.to_string_lossy())?;
                source::from_missing_path(path.into())
            }
            Self::Url(url) => source::from_url(url, &no_variables),
            Self::Line(pieces) => {
                let mut words = Vec::new();
                for (index, &piece) in pieces.iter().enumerate() {
                    // The shell has already unquoted the words of a line that came in pieces.
                    match index == 0 || piece.contains(" ! ") && !is_assignment(piece) {
                        true => words.extend(source::split(piece)?),
                        false => words.push(piece.to_owned()),
                    }
                }
                source::from_words(words, &no_variables)
            }
        }
    }
}

fn is_assignment(piece: &str) -> bool {
    piece.split_once('=').is_some_and(|(name, _)| !name.contains([' ', '/']))
}
