//! Single values as people type them, for keys and flags alike. An error gives only the cause.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::names;
use crate::model::camera::{AnalysisSize, MAX_PIXELS, MAX_SIDE};
use crate::model::geometry::Size;
use crate::model::settings::BackendChoice;

pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// One of several words, in any letter case.
pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
        Some(&(_, value)) => Ok(value),
        None => Err(names::suggest(text, &Vec::from_iter(choices.iter().map(|(word, _)| word)))),
    }
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

pub fn backend(text: &str) -> Result<BackendChoice, String> {
    use BackendChoice::{Auto, Cpu, Cuda};
    choice(text, &[("auto", Auto), ("cuda", Cuda), ("cpu", Cpu)])
}

pub fn number(text: &str) -> Result<f64, String> {
    match text.trim().replace('−', "-").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ if text.contains(',') => Err("expected a number with a decimal point, no comma".into()),
        _ => Err("expected a number".into()),
    }
}

pub fn within(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let outside = || format!("expected a number from {} to {}", range.start(), range.end());
    Some(number(text)?).filter(|number| range.contains(number)).ok_or_else(outside)
}

/// From 0 to 1, or a percentage.
pub fn share(text: &str) -> Result<f64, String> {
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

pub fn fps(text: &str) -> Result<f64, String> {
    within(text, 0.001..=1000.0)
}

pub fn tile(text: &str) -> Result<u32, String> {
    let side = within(text, 4.0..=128.0).ok().filter(|side| side % 2.0 == 0.0);
    side.map(|side| side as u32).ok_or_else(|| "expected an even number from 4 to 128".into())
}

pub fn size(text: &str) -> Result<AnalysisSize, String> {
    if text.trim().eq_ignore_ascii_case("source") {
        return Ok(AnalysisSize::Source);
    }
    let side = |text: &str| text.trim().parse::<u64>().ok().filter(|&side| side > 0);
    let (width, height) = (text.split_once(['x', 'X', '×']))
        .and_then(|(width, height)| side(width).zip(side(height)))
        .ok_or("expected a width and a height such as 640x360, or `source`")?;
    if width.max(height) > u64::from(MAX_SIDE) || width * height > MAX_PIXELS as u64 {
        return Err(format!("the limit is {MAX_SIDE} a side and {MAX_PIXELS} pixels in all"));
    }
    Ok(AnalysisSize::Exact(Size::new(width as u32, height as u32)))
}

/// Seconds, or a time with its unit.
pub fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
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
        return Err(format!("expected a time from {least} to {most}"));
    }
    Ok(duration)
}

/// Bytes, or a size with its unit.
pub fn bytes(text: &str) -> Result<u64, String> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text[digits.len()..].to_ascii_lowercase();
    let prefix = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = prefix.strip_suffix('i').map_or((prefix, 1000f64), |p| (p, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let power = power.ok_or("expected a size such as \"500MB\" or \"2GiB\"")?;
    match number(digits)? * base.powi(power as i32) {
        bytes if bytes < 1e5 => Err("expected at least 100kB, with the unit: \"500MB\"".into()),
        bytes => Ok(bytes as u64),
    }
}

/// The two ends of `LO..HI`, either of which may be empty.
pub fn ends<'a>(text: &'a str, example: &str) -> Result<(&'a str, &'a str), String> {
    let ends = text.split_once("..=").or_else(|| text.split_once(".."));
    let ends = ends.filter(|(_, high)| !high.starts_with('.'));
    let (low, high) = ends.ok_or_else(|| format!("expected LO..HI, such as {example}"))?;
    Ok((low.trim(), high.trim()))
}

/// Reads both ends with `parse`, and takes an empty one from `whole`.
pub fn range<T: PartialOrd + Copy>(
    (low, high): (&str, &str),
    whole: RangeInclusive<T>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<RangeInclusive<T>, String> {
    let low = if low.is_empty() { *whole.start() } else { parse(low)? };
    let high = if high.is_empty() { *whole.end() } else { parse(high)? };
    match low <= high {
        true => Ok(low..=high),
        false => Err("the range is upside down; put the lower end first".into()),
    }
}

/// Levels, or the counts of 16-bit video.
pub fn levels(text: &str) -> Result<RangeInclusive<u16>, String> {
    range(ends(text, "200..255")?, 0..=u16::MAX, |end| {
        let cause = "expected whole numbers from 0 to 255, or to 65535 for 16-bit video";
        end.parse().map_err(|_| cause.into())
    })
}

/// An address and a port. A port alone is on loopback.
pub fn listen(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim().to_ascii_lowercase();
    let text = text.strip_prefix("http://").unwrap_or(&text).trim_end_matches('/');
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let loopback = port.parse().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let cause = "expected an IP address and a port, such as 127.0.0.1:8790";
    loopback.or_else(|_| text.parse()).map_err(|_| cause.into())
}
