//! `--since` and `--until`, as people type them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::model::error::Error;
use crate::schema::{Invalid, values};

#[derive(Clone, Copy, Debug)]
pub enum Time {
    Exact(Timestamp),
    Local(civil::DateTime),
    Ago(Duration),
    Today(civil::Time),
    Yesterday(civil::Time),
    OfDay(civil::Time),
}

impl Time {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let (text, lower) = (text.trim(), text.trim().to_lowercase());
        let after = |day| match lower.strip_prefix(day)?.trim() {
            "" => Some(civil::Time::MIN),
            time => time_of_day(time),
        };
        // A bare number could be a year, a day or seconds.
        let age = Some(text.strip_suffix("ago").unwrap_or(text).trim());
        let age = age.filter(|age| values::number(age).is_err());
        (text.parse().ok().map(Self::Exact))
            .or_else(|| text.parse().ok().map(Self::Local))
            .or_else(|| after("today").map(Self::Today))
            .or_else(|| after("yesterday").map(Self::Yesterday))
            .or_else(|| time_of_day(text).map(Self::OfDay))
            .or_else(|| values::duration(age?, Duration::ZERO..=Duration::MAX).ok().map(Self::Ago))
            .ok_or_else(|| {
                "expected an age such as 90min or 7d, or a time such as 22:00, 'yesterday 22:00' \
                 or 2026-03-01T18:30"
                    .into()
            })
    }

    /// A time of day is the first one `after` that time, or else the last one before `now`.
    pub fn resolve(
        self,
        after: Option<SystemTime>,
        now: SystemTime,
        zone: &TimeZone,
    ) -> Result<SystemTime, Error> {
        let resolve = || {
            let local = |time| Timestamp::try_from(time).map(|it| zone.to_datetime(it));
            let (from, now_local) = (after.map(local).transpose()?, local(now)?);
            let today = now_local.date();
            let time = match (self, from) {
                (Self::Exact(time), _) => return SystemTime::try_from(time),
                (Self::Ago(age), _) => return Ok(now.checked_sub(age).unwrap_or(UNIX_EPOCH)),
                (Self::Local(time), _) => time,
                (Self::OfDay(time), Some(from)) if time > from.time() => {
                    time.to_datetime(from.date())
                }
                (Self::OfDay(time), Some(from)) => time.to_datetime(from.date().tomorrow()?),
                (Self::OfDay(time), None) if time <= now_local.time() => time.to_datetime(today),
                (Self::Today(time), _) => time.to_datetime(today),
                (Self::Yesterday(time) | Self::OfDay(time), _) => {
                    time.to_datetime(today.yesterday()?)
                }
            };
            SystemTime::try_from(zone.to_timestamp(time)?)
        };
        resolve().map_err(|error| Error::usage(format!("--since or --until: {error}")))
    }
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let (hour, rest) = text.split_once(':')?;
    format!("{:02}:{rest}", hour.parse::<u8>().ok()?).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_last_one_and_ends_a_span_at_the_next_one() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at = |text: &str| SystemTime::try_from(text.parse::<Timestamp>().unwrap()).unwrap();
        let now = at("2027-03-28T08:00+02");
        let resolve = |text, after| Time::parse(text).unwrap().resolve(after, now, &zone).unwrap();
        let evening = at("2027-03-27T22:00+01");
        assert_eq!([resolve("22:00", None), resolve("Yesterday 22:00", None)], [evening; 2]);
        assert_eq!(resolve("7:30", None), at("2027-03-28T07:30+02"));
        assert_eq!(resolve("today", None), at("2027-03-28T00:00+01"));
        assert_eq!(resolve("09:00", Some(evening)), at("2027-03-28T09:00+02"));
        assert_eq!(resolve("23:00", Some(evening)), at("2027-03-27T23:00+01"));
        assert_eq!(resolve("2h ago", None), at("2027-03-28T06:00+02"));
        assert!(["22", "25:00", "yesterday night"].iter().all(|it| Time::parse(it).is_err()));
    }
}
