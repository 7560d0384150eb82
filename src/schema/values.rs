//! Single values as people type them, for keys and flags alike. An error gives only the cause.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::names;

/// Why a key or a value was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// From the root of the tree. Empty until the value's place is known.
    pub path: Vec<Segment>,
    pub message: String,
}

impl Invalid {
    /// The message without the key and the value that it starts with, for beside a form's field.
    #[cfg(feature = "node")]
    pub fn cause(&self) -> &str {
        let rest = self.message.strip_prefix('`').and_then(|rest| rest.split_once("`: "));
        rest.map_or(&self.message, |(_, cause)| cause)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl From<&str> for Segment {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<String> for Invalid {
    fn from(message: String) -> Self {
        Self { path: Vec::new(), message }
    }
}

impl From<&str> for Invalid {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn deserialize<'de, D: Deserializer<'de>, T>(
    from: D,
    parser: impl FnOnce(&str) -> Result<T, Invalid>,
) -> Result<T, D::Error> {
    let text = names::plain_spaces(&text_of(&Value::deserialize(from)?));
    parser(text.trim()).map_err(serde::de::Error::custom)
}

pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// One of several words, in any letter case.
pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, Invalid> {
    match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
        Some(&(_, value)) => Ok(value),
        None => {
            Err(names::suggest(text, &Vec::from_iter(choices.iter().map(|(word, _)| word))).into())
        }
    }
}

pub fn switch(text: &str) -> Result<bool, Invalid> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

pub fn number(text: &str) -> Result<f64, Invalid> {
    match text.trim().replace('−', "-").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ if text.contains(',') => Err("expected a number with a decimal point, no comma".into()),
        _ => Err("expected a number".into()),
    }
}

pub fn within(text: &str, range: RangeInclusive<f64>) -> Result<f64, Invalid> {
    let outside = || format!("expected a number from {} to {}", range.start(), range.end());
    Some(number(text)?).filter(|number| range.contains(number)).ok_or_else(|| outside().into())
}

/// From 0 to 1, or a percentage.
pub fn share(text: &str) -> Result<f64, Invalid> {
    let share = match text.trim().strip_suffix('%') {
        // Moving the decimal point keeps "7%" the very same number as 0.07.
        Some(percent) => number(&format!("{}e-2", number(percent)?))?,
        None => number(text)?,
    };
    match (0.0..=1.0).contains(&share) {
        true => Ok(share),
        false => Err("expected a share from 0 to 1, or a percentage such as \"5%\"".into()),
    }
}

pub fn fps(text: &str) -> Result<f64, Invalid> {
    within(text, 0.001..=1000.0)
}

/// Seconds, or a time with its unit.
pub fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, Invalid> {
    if text.ends_with('M') && *range.end() > 28 * DAY {
        return Err("write `min` for minutes or `months`".into());
    }
    let duration = match number(text) {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    let duration = duration.ok_or("expected a time such as 5, \"1.5s\", \"500ms\" or \"2min\"")?;
    if !range.contains(&duration) {
        let [least, most] = [*range.start(), *range.end()].map(humantime::format_duration);
        return Err(format!("expected a time from {least} to {most}").into());
    }
    Ok(duration)
}

/// For how long a camera is armed or disarmed.
pub fn timer(text: &str) -> Result<Duration, Invalid> {
    duration(text, Duration::from_secs(1)..=366 * DAY)
}

/// Bytes, or a size with its unit.
#[cfg(feature = "node")]
pub fn bytes(text: &str) -> Result<u64, Invalid> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = format!("1{}", &text[digits.len()..]).parse::<bytesize::ByteSize>();
    let unit = unit.map_err(|_| "expected a size such as \"500MB\" or \"2GiB\"")?;
    match number(digits)? * unit.0 as f64 {
        ..1e5 => Err("expected at least 100kB, with the unit: \"500MB\"".into()),
        bytes => Ok(bytes as u64),
    }
}

/// The two ends of `LO..HI`, either of which may be empty.
pub fn ends<'a>(text: &'a str, example: &str) -> Result<(&'a str, &'a str), Invalid> {
    let ends = text.split_once("..=").or_else(|| text.split_once(".."));
    let ends = ends.filter(|(_, high)| !high.starts_with('.'));
    let (low, high) = ends.ok_or_else(|| format!("expected LO..HI, such as {example}"))?;
    Ok((low.trim(), high.trim()))
}

/// Reads both ends with `parse`, and takes an empty one from `whole`.
pub fn range<T: PartialOrd + Copy>(
    (low, high): (&str, &str),
    whole: RangeInclusive<T>,
    parse: impl Fn(&str) -> Result<T, Invalid>,
) -> Result<RangeInclusive<T>, Invalid> {
    let low = if low.is_empty() { *whole.start() } else { parse(low)? };
    let high = if high.is_empty() { *whole.end() } else { parse(high)? };
    match low <= high {
        true => Ok(low..=high),
        false => Err("the range is upside down; put the lower end first".into()),
    }
}

/// Levels, or the counts of 16-bit video.
pub fn levels(text: &str) -> Result<RangeInclusive<u16>, Invalid> {
    range(ends(text, "200..255")?, 0..=u16::MAX, |end| {
        let cause = "expected whole numbers from 0 to 255, or to 65535 for 16-bit video";
        end.parse().map_err(|_| cause.into())
    })
}

/// An address and a port. A port alone is on loopback.
pub fn listen(text: &str) -> Result<SocketAddr, Invalid> {
    let text = text.trim().to_ascii_lowercase();
    let text = text.strip_prefix("http://").unwrap_or(&text).trim_end_matches('/');
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let loopback = port.parse().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let cause = "expected an IP address and a port, such as 127.0.0.1:8790";
    loopback.or_else(|_| text.parse()).map_err(|_| cause.into())
}

pub fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}
