//! `during`: windows of local time, which may begin or end with the sun.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::schema::{Invalid, values};

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The start of 2026. A board without a battery starts in 1970, or when its system was built.
const EARLIEST_TRUE_TIME: i64 = 1_767_225_600;
/// Noon of 1 January 2000, from which the sun's formulas count.
const J2000: f64 = 946_728_000.0;
const EXAMPLES: &str =
    r#"expected a time such as "22:00-06:00", "Mon-Fri 08:00-17:00" or "sunset-sunrise""#;

/// In degrees north and east.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub latitude: f64,
    pub longitude: f64,
}

pub fn is_clock_set(time: Timestamp) -> bool {
    time.as_second() >= EARLIEST_TRUE_TIME
}

/// Without windows, it is always on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule(pub Vec<Window>);

impl Schedule {
    /// A clock that is not set silences nothing.
    pub fn contains(&self, time: Timestamp, zone: &TimeZone) -> bool {
        self.0.is_empty() || !is_clock_set(time) || self.0.iter().any(|it| it.contains(time, zone))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The days on which it begins, from Monday.
    days: [bool; 7],
    start: Edge,
    end: Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Edge {
    /// Seconds after midnight.
    Clock(i64),
    Sun {
        sets: bool,
        offset: i64,
        position: Position,
    },
}

impl Window {
    pub fn parse(text: &str, position: Option<Position>) -> Result<Self, Invalid> {
        let text = text.to_lowercase().replace(['–', '—', '−'], "-").replace(" to ", "-");
        let times =
            [text.find(|it: char| it.is_ascii_digit()), text.find("sunset"), text.find("sunrise")];
        let (days, times) = text.split_at(times.into_iter().flatten().min().unwrap_or(text.len()));
        let times: String = times.split_whitespace().collect();
        let days = match days.trim() {
            "" if times.is_empty() => return Err(EXAMPLES.into()),
            "" => [true; 7],
            days => parse_days(days)?,
        };
        if times.is_empty() {
            return Ok(Self { days, start: Edge::Clock(0), end: Edge::Clock(DAY) });
        }
        if times.contains("sun") && position.is_none() {
            return Err("the sun needs `latitude` and `longitude` at the top of the file".into());
        }
        // An offset has a minus too, as in `sunset-30min-sunrise`.
        let edges = times.match_indices('-').take(3).find_map(|(at, _)| {
            Edge::parse(&times[..at], position).zip(Edge::parse(&times[at + 1..], position))
        });
        match edges.ok_or(EXAMPLES)? {
            (start, end) if start == end => {
                Err("it starts and ends at the same time; a whole day is 00:00-24:00".into())
            }
            (start, end) => Ok(Self { days, start, end }),
        }
    }

    /// It compares what the clock on the wall shows, so daylight saving needs no care.
    fn contains(&self, time: Timestamp, zone: &TimeZone) -> bool {
        let now = zone.to_datetime(time);
        let holds_from = |day: Date| {
            let last_day = if self.passes_midnight() { day.tomorrow().ok()? } else { day };
            let span = self.start.on(day, zone)?..self.end.on(last_day, zone)?;
            Some(self.days[day.weekday().to_monday_zero_offset() as usize] && span.contains(&now))
        };
        // Far north, a day's sunrise can come before its midnight.
        let days = [now.date().yesterday(), Ok(now.date()), now.date().tomorrow()];
        days.into_iter().flatten().any(|day| holds_from(day) == Some(true))
    }

    /// Judged by what is meant, so that `sunset-22:00` is empty in summer, and not nearly a day.
    fn passes_midnight(&self) -> bool {
        match (self.start, self.end) {
            (Edge::Clock(start), Edge::Clock(end)) => end < start,
            (Edge::Clock(start), Edge::Sun { sets, .. }) => start >= DAY / 2 && !sets,
            (Edge::Sun { sets: true, .. }, Edge::Clock(end)) => end <= DAY / 2,
            (Edge::Sun { sets: false, .. }, Edge::Clock(end)) => end < 4 * HOUR,
            (Edge::Sun { sets, offset, .. }, Edge::Sun { sets: end_sets, offset: end, .. }) => {
                (end_sets, end) < (sets, offset)
            }
        }
    }
}

fn parse_days(text: &str) -> Result<[bool; 7], Invalid> {
    let day = |word: &str| {
        let word = word.trim_end_matches(['.', ':']);
        let found = DAYS.iter().position(|day| word.len() >= 2 && day.starts_with(word));
        found.ok_or(EXAMPLES)
    };
    let text = Vec::from_iter(text.split('-').map(str::trim)).join("-");
    let mut days = [false; 7];
    for part in text.split([',', ' ']).filter(|part| !part.is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (day(first)?, day(last)?);
        (0..=(last + 7 - first) % 7).for_each(|later| days[(first + later) % 7] = true);
    }
    if days.contains(&true) { Ok(days) } else { Err(EXAMPLES.into()) }
}

impl Edge {
    fn parse(text: &str, position: Option<Position>) -> Option<Self> {
        let Some(rest) = text.strip_prefix("sunset").or(text.strip_prefix("sunrise")) else {
            let mut parts = text.split(':').map(|part| part.parse::<u8>().ok().map(i64::from));
            let (hour, minute) = (parts.next()??, parts.next()??);
            let second = parts.next().unwrap_or(Some(0))?;
            let time = hour * HOUR + minute * 60 + second;
            let is_valid = minute < 60 && second < 60 && time <= DAY && parts.next().is_none();
            return is_valid.then_some(Self::Clock(time));
        };
        let seconds = |text: &str| {
            let range = std::time::Duration::ZERO..=values::DAY / 4;
            let has_unit = values::number(text).is_err();
            Some(values::duration(text, range).ok().filter(|_| has_unit)?.as_secs() as i64)
        };
        let offset = match rest.split_at_checked(1) {
            Some(("+", later)) => seconds(later)?,
            Some(("-", earlier)) => -seconds(earlier)?,
            _ => rest.is_empty().then_some(0)?,
        };
        Some(Self::Sun { sets: text.starts_with("sunset"), offset, position: position? })
    }

    fn on(self, day: Date, zone: &TimeZone) -> Option<DateTime> {
        match self {
            Self::Clock(time) => {
                day.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(time)).ok()
            }
            Self::Sun { sets, offset, position } => {
                let noon = zone.to_timestamp(day.at(12, 0, 0, 0)).ok()?.as_second();
                let (transit, half_day) = daylight(noon as f64, position);
                let time = if sets { transit + half_day } else { transit - half_day };
                Some(zone.to_datetime(Timestamp::from_second(time as i64 + offset).ok()?))
            }
        }
    }
}

/// The sun's transit nearest to `noon`, and half of that day's length, by the sunrise equation.
/// All are in seconds. A polar night has no length, and a polar day has all of it.
fn daylight(noon: f64, Position { latitude, longitude }: Position) -> (f64, f64) {
    let sin = |degrees: f64| degrees.to_radians().sin();
    let days = ((noon - J2000) / DAY as f64 + longitude / 360.0).round() - longitude / 360.0;
    let anomaly = 357.5291 + 0.985_600_28 * days;
    let centre = 1.9148 * sin(anomaly) + 0.02 * sin(2.0 * anomaly);
    let ecliptic = 280.4665 + 0.985_647_36 * days + centre;
    let transit = days + 0.0053 * sin(anomaly) - 0.0069 * sin(2.0 * ecliptic);
    let declination = (sin(ecliptic) * sin(23.4397)).asin();
    // Refraction and the sun's radius put its centre this far below the horizon.
    let cosine = (sin(-0.833) - sin(latitude) * declination.sin())
        / (latitude.to_radians().cos() * declination.cos());
    // The spare minute closes the gap between two polar days, whose transits drift.
    let half_day = match cosine {
        ..=-1.0 => (DAY / 2 + 60) as f64,
        _ => cosine.min(1.0).acos() / std::f64::consts::TAU * DAY as f64,
    };
    (J2000 + transit * DAY as f64, half_day)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BERLIN: Position = Position { latitude: 52.52, longitude: 13.405 };
    const TROMSO: Position = Position { latitude: 69.65, longitude: 18.96 };

    /// Whether the window holds at each of the times, in Central Europe.
    fn holds<const N: usize>(during: &str, position: Position, times: [&str; N]) -> [bool; N] {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let schedule = Schedule(vec![Window::parse(during, Some(position)).unwrap()]);
        times.map(|time| schedule.contains(time.parse().unwrap(), &zone))
    }

    #[test]
    fn a_night_follows_the_local_clock_through_both_changes() {
        let spring =
            ["2027-03-27T20:59Z", "2027-03-27T21:00Z", "2027-03-28T03:59Z", "2027-03-28T04:00Z"];
        let autumn =
            ["2027-10-30T19:59Z", "2027-10-30T20:00Z", "2027-10-31T04:59Z", "2027-10-31T05:00Z"];
        for night in [spring, autumn] {
            for spelling in ["22:00-06:00", " 22:00 – 6:00", "22:00 to 06:00:00"] {
                assert_eq!(holds(spelling, BERLIN, night), [false, true, true, false]);
            }
        }
    }

    #[test]
    fn a_window_belongs_to_the_day_on_which_it_begins() {
        // Friday and Saturday, early and late, then Monday early.
        let times =
            ["01T02", "01T23", "02T02", "02T23", "04T02"].map(|it| format!("2027-01-{it}:00+01"));
        let times = times.each_ref().map(String::as_str);
        assert_eq!(holds("Mon-Fri 22:00-06:00", BERLIN, times), [true, true, true, false, false]);
        assert_eq!(holds("Sat, Sunday", BERLIN, times), [false, false, true, true, false]);
        assert_eq!(holds("sat - mon 0:00-12:00", BERLIN, times), [false, false, true, false, true]);
    }

    #[test]
    fn the_sun_rises_and_sets_within_three_minutes_of_the_almanac() {
        // At midsummer in Berlin, it rises at 04:43 and sets at 21:33.
        let times = ["04:40", "04:46", "21:30", "21:36"].map(|it| format!("2027-06-21T{it}+02"));
        let times = times.each_ref().map(String::as_str);
        assert_eq!(holds("sunset-sunrise", BERLIN, times), [true, false, false, true]);
        assert_eq!(holds("sunrise-sunset", BERLIN, times), [false, true, true, false]);
        assert_eq!(holds("sunset-30min-sunrise+1h", BERLIN, times), [true; 4]);
        assert_eq!(holds("sunset-21:00", BERLIN, times), [false; 4]);
        assert_eq!(holds("23:00-sunrise", BERLIN, times), [true, false, false, false]);
    }

    #[test]
    fn a_polar_night_is_all_night_and_a_polar_day_has_none() {
        let times = ["2027-12-21T13:00+01", "2027-12-21T00:00+01", "2027-06-21T00:46+02"];
        assert_eq!(holds("sunset-sunrise", TROMSO, times), [true, true, false]);
        assert_eq!(holds("sunrise-sunset", TROMSO, times), [false, false, true]);
    }

    #[test]
    fn a_clock_that_is_not_set_silences_nothing() {
        let noons = ["1970-01-01T12:00Z", "2023-11-21T12:00Z", "2027-01-01T12:00Z"];
        assert_eq!(holds("22:00-06:00", BERLIN, noons), [true, true, false]);
    }

    #[test]
    fn what_is_no_window_is_refused() {
        for text in [
            "",
            "22:00",
            "25:00-06:00",
            "22:60-06:00",
            "22-6",
            "night",
            "8:00-8:00",
            "sunset+5-sunrise",
            ",",
        ] {
            assert!(Window::parse(text, Some(BERLIN)).is_err(), "{text}");
        }
        assert!(Window::parse("sunset-sunrise", None).unwrap_err().message.contains("latitude"));
    }
}
