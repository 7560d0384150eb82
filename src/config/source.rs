//! Tells files, devices, URLs and launch lines apart, and finds the secrets in them.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use crate::analyzer::settings::{AnalysisSize, SizeKey};
use crate::capture::settings::{CaptureSettings, Sensor, Source};
use crate::model::secret::{Secret, is_secret_name};
use crate::schema::address::{self, Address};
use crate::schema::template::{MARK, Template};
use crate::schema::{Invalid, limits, names};

const EMPTY: &str = "it is empty; give a file, a URL, a device or a launch line";

/// Reads the `source` of a camera whose config lies in `folder`. No error repeats it.
pub fn read(template: &Template, folder: &Path) -> Result<CaptureSettings, Invalid> {
    let text = template.open_leading(template.skeleton.trim());
    if text.is_empty() {
        return Err(EMPTY.into());
    }
    let path = folder.join(template.fill(&text, str::to_owned, str::to_owned));
    if path.exists() {
        Ok(from_path(path))
    } else if address::split_scheme(&text).is_some() {
        from_url(&text, template)
    } else if text.contains('!') || is_one_element(&text) {
        from_words(split(&text)?, template)
    } else {
        refuse_bare_address(&template.fill(&text, str::to_owned, str::to_owned))?;
        from_missing_path(path)
    }
}

/// A name and properties, such as `v4l2src device=/dev/video0`.
fn is_one_element(text: &str) -> bool {
    let Ok(words) = split(text) else { return false };
    let words = without_program(words);
    let is_name = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    words.split_first().is_some_and(|(name, properties)| {
        is_name(name)
            && (name.contains("src") || !properties.is_empty())
            && properties.iter().all(|word| word.contains('='))
    })
}

pub fn from_path(path: PathBuf) -> CaptureSettings {
    // By name, because a camera that is unplugged at the start has no device file yet.
    let is_device = path
        .to_str()
        .is_some_and(|text| text.starts_with("/dev/video") || text.starts_with("/dev/v4l/"))
        || path.canonicalize().is_ok_and(|real| real.to_string_lossy().starts_with("/dev/video"));
    CaptureSettings::new(if is_device { Source::Device(path) } else { Source::File(path) })
}

/// A file that is missing fails on its own later, and that message shows its path.
pub fn from_missing_path(path: PathBuf) -> Result<CaptureSettings, Invalid> {
    let text = path.to_string_lossy();
    if text.trim().is_empty() {
        return Err(EMPTY.into());
    }
    let follows = |first, second| text.split_once(first).is_some_and(|(_, it)| it.contains(second));
    match text.contains(":/") || follows(':', '@') || follows('?', '=') {
        true => Err("no such file, and not a URL either: one starts as rtsp:// does".into()),
        false => Ok(from_path(path)),
    }
}

pub fn from_url(text: &str, template: &Template) -> Result<CaptureSettings, Invalid> {
    let address = Address::parse(text, template)?;
    let source = match address.scheme.as_str() {
        "file" => {
            let path = address.url()?.to_file_path();
            return Ok(from_path(path.map_err(|()| "a file URL starts with file:///")?));
        }
        "csi" => return Ok(CaptureSettings::new(Source::Csi(sensor(&address)?))),
        _ => {
            address.url()?;
            if address.scheme.starts_with("rtsp") || address.scheme == "onvif" {
                address.host()?;
            }
            let url = Secret::new(address.without_credentials());
            Source::Url { url, user: address.user, password: address.password }
        }
    };
    Ok(CaptureSettings { secrets: address.secrets, ..CaptureSettings::new(source) })
}

fn sensor(address: &Address) -> Result<Sensor, Invalid> {
    let number = address.host().ok().and_then(|number| number.parse().ok());
    let number = number.ok_or("expected a sensor's number, as in csi://0")?;
    let mut sensor = Sensor { number, ..Sensor::default() };
    for (key, value) in address.url()?.query_pairs() {
        match (&*key, SizeKey::parse(&value), value.parse()) {
            ("size", Ok(AnalysisSize::Exact(size)), _) => sensor.size = Some(size),
            ("rate" | "fps", _, Ok(rate @ 1..=1000)) => sensor.rate = Some(rate),
            _ => {
                return Err(
                    "expected a size and a whole rate, as in csi://0?size=1280x720&rate=60".into(),
                );
            }
        }
    }
    Ok(sensor)
}

/// Whether this is a camera's address without a scheme, and so no file's name.
pub fn is_bare_address(text: &str) -> bool {
    refuse_bare_address(text).is_err()
}

/// Says what to do with a camera's address, which would otherwise be a missing file.
pub fn refuse_bare_address(text: &str) -> Result<(), Invalid> {
    const LOCAL_DOMAINS: [&str; 5] = [".local", ".lan", ".home", ".internal", ".home.arpa"];
    let location = text.trim().rsplit('@').next().unwrap_or_default();
    let authority = location.split(['/', '?']).next().unwrap_or_default();
    let (name, port) = authority.rsplit_once(':').unwrap_or((authority, ""));
    let is_name =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let is_local = LOCAL_DOMAINS.iter().any(|domain| name.ends_with(domain));
    // A name after a login may be a piece of the password, and is not shown unless it has a domain.
    let has_port = port.parse::<u16>().is_ok() && (name.contains('.') || name == "localhost");
    let host = match authority.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        Ok(IpAddr::V4(_)) => authority.to_owned(),
        _ if authority.parse::<SocketAddr>().is_ok() => authority.to_owned(),
        _ if is_name && (has_port || is_local && port.is_empty()) => authority.to_owned(),
        _ => return Ok(()),
    };
    let url = match port == "554" || location.trim_end_matches('/') != authority {
        true => format!("rtsp://USER:PASSWORD@{host}/PATH"),
        false => format!("onvif://USER:PASSWORD@{host}"),
    };
    Err(format!(
        "no such file; for the camera at this address write {url}, or let \
         `tilewatch discover {host}` find its streams"
    )
    .into())
}

/// Undoes quotes, backslashes and line continuations as a shell does.
pub fn split(line: &str) -> Result<Vec<String>, Invalid> {
    shell_words::split(&as_typed(line)).map_err(|error| format!("bad launch line: {error}").into())
}

/// Undoes what forums and word processors do to a command. A lone ’ is an apostrophe, and stays.
fn as_typed(line: &str) -> String {
    let mut line = names::plain_spaces(line).replace("\r\n", "\n");
    for (curly, straight) in [(['‘', '’'], "'"), (['“', '”'], "\"")] {
        if line.contains(curly[0]) {
            line = line.replace(curly, straight);
        }
    }
    line
}

pub fn is_gst_launch(word: &str) -> bool {
    matches!(word.rsplit('/').next(), Some("gst-launch-1.0" | "gst-launch"))
}

/// Drops `gst-launch-1.0`, what stands before it and its options.
fn without_program(words: Vec<String>) -> Vec<String> {
    let start = words.iter().position(|word| is_gst_launch(word)).map_or(0, |at| at + 1);
    let is_option = |word: &str| {
        word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic)
    };
    // A continuation that was pasted on one line leaves a space at the start of the next word.
    let words = words[start..].iter().map(|word| word.trim_start());
    words.filter(|word| !word.is_empty() && !is_option(word)).map(str::to_owned).collect()
}

pub fn from_words(words: Vec<String>, template: &Template) -> Result<CaptureSettings, Invalid> {
    let mut secrets = Vec::new();
    let words: Vec<Secret> = (without_program(words).iter())
        .map(|word| fill_word(word, template, &mut secrets).map(Secret::new))
        .collect::<Result<_, _>>()?;
    if words.is_empty() {
        return Err("the launch line has no elements".into());
    }
    Ok(CaptureSettings { secrets, ..CaptureSettings::new(Source::Launch(words)) })
}

fn fill_word(
    word: &str,
    template: &Template,
    secrets: &mut Vec<Secret>,
) -> Result<String, Invalid> {
    let start = match address::split_scheme(word) {
        Some(_) => 0,
        None => word.find('=').map_or(0, |at| at + 1),
    };
    let (property, value) = word.split_at(start);
    let filled_property = template.fill(property, str::to_owned, escape);
    // Quotes that the shell left are GStreamer's own.
    let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
    let opened = template.open_leading(bare);
    if address::split_scheme(&opened).is_some()
        && (bare.contains(MARK) || bare.contains(['@', '=', '?']))
    {
        let address = Address::parse(&opened, template)?;
        secrets.extend_from_slice(&address.secrets);
        return Ok(format!("{filled_property}{}", escape(&address.with_credentials())));
    }
    let value = if bare.contains(MARK) { bare } else { value };
    let filled = template.fill(value, str::to_owned, escape);
    if is_secret_name(property.trim_end_matches('=')) {
        secrets.extend(address::spellings(&template.fill(bare, str::to_owned, str::to_owned)));
        secrets.push(Secret::new(&filled));
    }
    Ok(filled_property + &filled)
}

/// Keeps a value whole in GStreamer's parser, which escapes the spaces in a word by itself.
fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for character in value.chars() {
        if "\\\"'!\t\r\n".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A name for the unnamed camera at `index`.
pub fn default_name(source: &Source, index: usize) -> String {
    let natural = match source {
        Source::File(path) | Source::Device(path) => {
            path.file_stem().map(|stem| stem.to_string_lossy().into_owned())
        }
        Source::Url { url, .. } => url::Url::parse(url.expose())
            .ok()
            .and_then(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned())),
        Source::Csi(_) | Source::Launch(_) => None,
    };
    let shortened =
        natural.map(|name| name.chars().take(limits::NAME_CHARACTERS).collect::<String>());
    let base = shortened.and_then(|text| names::name(&text).ok());
    base.unwrap_or_else(|| format!("camera{}", index + 1))
}
