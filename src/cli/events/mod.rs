//! `tilewatch events`: lists and filters the journal.

pub mod sheet;
pub mod table;
mod time;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;

use self::table::Table;
use self::time::Time;
use crate::config;
use crate::model::error::Error;
use crate::schema::{Invalid, names, values};
use crate::storage::journal::{self, Entry, FILE_NAME, Filter, Listing};

const EXAMPLES: &str = "\
Examples:
  tilewatch events --since 2h
  tilewatch events yard.toml --camera gate --rule headlights --limit 20
  tilewatch events /mnt/card/journal --since 2026-03-01 --until 2026-04-01 --format csv
  tilewatch events --type value --rule tank --since 'yesterday 22:00' --format csv

A TIME is an age (90min, 2h, 7d), a local date or time (2026-03-01, '2026-03-01 18:30', today, \
'yesterday 22:00'), a time with its offset (2026-03-01T18:30:00Z), or a time of day (22:00). That is \
the last such time, but with --until the first after --since.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The journal's folder, or a .toml config that names it
    #[arg(default_value = "/var/lib/tilewatch")]
    journal: PathBuf,

    /// Only this camera's records
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,

    /// Only this rule's events and values
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,

    /// Only the events of objects with this label
    #[arg(long, value_name = "WORD")]
    label: Option<String>,

    /// Only the events and values of this zone
    #[arg(long, value_name = "NAME")]
    zone: Option<String>,

    /// Only records of this type
    #[arg(long = "type", value_name = "event|value|camera|loss|notice", value_parser = record_type)]
    record_type: Option<&'static str>,

    /// From this time on
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    since: Option<Time>,

    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    until: Option<Time>,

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
    let Arguments { journal, camera, rule, zone, label, record_type, since, until, limit, format } =
        arguments;
    let (now, local) = (SystemTime::now(), TimeZone::system());
    let since = since.map(|it| it.resolve(None, now, &local)).transpose()?;
    let until = until.map(|it| it.resolve(since, now, &local)).transpose()?;
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        return Err(Error::usage("--since is later than --until"));
    }
    let limit = limit.unwrap_or(usize::MAX);
    let label = label.map(|it| it.trim().to_lowercase());
    let folder = folder(&journal)?;
    if let Some(name) = &camera {
        let known = journal::cameras(&folder)?;
        if !known.contains(name) {
            let (shown, hint) = (names::quoted(name), names::suggest(name, &known));
            return Err(Error::usage(format!(
                "--camera: this journal has never seen {shown}; {hint}"
            )));
        }
    }
    let columns = if record_type == Some("value") { sheet::VALUES } else { sheet::COLUMNS };
    let filter = Filter { camera, rule, zone, id: None, label, since, until, before: None, limit };
    let mut listing = Listing::open(&folder, filter, record_type)?;

    let (mut out, mut table) = (BufWriter::new(io::stdout().lock()), Table::default());
    let mut write = |page: &[Entry], is_first: bool| {
        match format {
            Format::Table => table.write(&mut out, page, is_first),
            Format::Jsonl => page.iter().try_for_each(|entry| writeln!(out, "{}", entry.json)),
            Format::Csv => out.write_all(&sheet::rows(page, columns, is_first)?),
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
    values::choice(text, &["event", "value", "camera", "loss", "notice"].map(|word| (word, word)))
}
