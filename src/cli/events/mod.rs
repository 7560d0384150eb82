//! `tilewatch events`: lists and filters the journal.

mod sheet;
mod table;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use self::table::Table;
use crate::config;
use crate::model::error::Error;
use crate::schema::{Invalid, values};
use crate::storage::journal::{Entry, FILE_NAME, Filter, Listing};

const EXAMPLES: &str = "\
Examples:
  tilewatch events --since 2h
  tilewatch events yard.toml --camera gate --rule headlights --limit 20
  tilewatch events /mnt/card/journal --since 2026-03-01 --until 2026-04-01 --format csv

A TIME is an age (90min, 2h, 7d), a local date or time (2026-03-01, '2026-03-01 18:30'), or a time \
with its offset (2026-03-01T18:30:00Z).";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The journal's folder, or a .toml config that names it
    #[arg(default_value = "/var/lib/tilewatch")]
    journal: PathBuf,

    /// Only this camera's records
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,

    /// Only this rule's events
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,

    /// Only the events of objects with this label
    #[arg(long, value_name = "WORD")]
    label: Option<String>,

    /// Only records of this type
    #[arg(long = "type", value_name = "event|camera|loss|notice", value_parser = record_type)]
    record_type: Option<&'static str>,

    /// From this time on
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,

    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<SystemTime>,

    /// Only the newest so many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,

    /// How to write them
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Columns for people, in local time
    Table,
    /// The records as `run` wrote them
    #[value(alias = "json")]
    Jsonl,
    /// For a spreadsheet
    Csv,
}

pub fn run(arguments: Arguments) -> Result<(), Error> {
    let Arguments { journal, camera, rule, label, record_type, since, until, limit, format } =
        arguments;
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        return Err(Error::usage("--since is later than --until"));
    }
    let limit = limit.unwrap_or(usize::MAX);
    let label = label.map(|it| it.trim().to_lowercase());
    let filter = Filter { camera, rule, label, since, until, before: None, limit };
    let mut listing = Listing::open(&folder(&journal)?, filter, record_type)?;

    let (mut out, mut table) = (BufWriter::new(io::stdout().lock()), Table::default());
    let mut write = |page: &[Entry], is_first: bool| {
        match format {
            Format::Table => table.write(&mut out, page, is_first),
            Format::Jsonl => page.iter().try_for_each(|entry| writeln!(out, "{}", entry.json)),
            Format::Csv => out.write_all(&sheet::rows(page, is_first)?),
        }?;
        out.flush()
    };
    let mut is_first = true;
    loop {
        let page = listing.next_page()?;
        match write(&page, std::mem::take(&mut is_first)) {
            Ok(()) if page.is_empty() => return Ok(()),
            Ok(()) => {}
            // A reader that has had enough, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            Err(error) => return Err(Error::failed(format!("standard output: {error}"))),
        }
    }
}

fn folder(given: &Path) -> Result<PathBuf, Error> {
    if config::is_config(given) {
        let none = || Error::usage(format!("{}: this config has no [journal]", given.display()));
        return config::journal_dir(given)?.ok_or_else(none);
    }
    let is_database = given.ends_with(FILE_NAME) && given.is_file();
    Ok(if is_database { given.with_file_name(".") } else { given.to_owned() })
}

fn record_type(text: &str) -> Result<&'static str, Invalid> {
    values::choice(text, &["event", "camera", "loss", "notice"].map(|word| (word, word)))
}

fn time(text: &str) -> Result<SystemTime, Invalid> {
    let text = text.trim();
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    if let Ok(time) = text.parse::<Timestamp>().or_else(|_| local().map(|it| it.timestamp())) {
        return SystemTime::try_from(time).map_err(|error| error.to_string()).map_err(Into::into);
    }
    // A bare number could be a year, a day or seconds.
    let age = text.strip_suffix("ago").unwrap_or(text).trim();
    match values::duration(age, Duration::ZERO..=Duration::MAX) {
        Ok(parsed) if values::number(age).is_err() => {
            Ok(SystemTime::now().checked_sub(parsed).unwrap_or(UNIX_EPOCH))
        }
        _ => Err("expected an age such as 90min or 7d, or a time such as 2026-03-01T18:30".into()),
    }
}
