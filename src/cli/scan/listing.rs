//! A scan's events as a table, CSV or JSON Lines.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use crate::cli::events::sheet::as_text;
use crate::cli::events::table::{amount, printable};
use crate::model::evidence::FileStatus;
use crate::scan::files::Recording;
use crate::scan::{Outputs, Row};

const HEADER: [&str; 7] = ["FILE", "START", "END", "RULE", "LABEL", "PEAK", "TIME"];
const COLUMNS: [&str; 8] = ["file", "start", "end", "rule", "label", "peak", "time", "direction"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Jsonl,
}

pub struct Listing {
    output: File,
    format: Format,
    /// Each adds a column with a file's path.
    snapshots: Option<PathBuf>,
    cuts: Option<PathBuf>,
    has_header: bool,
    /// Those of the table only ever widen.
    widths: [usize; HEADER.len()],
}

impl Listing {
    pub fn new(output: File, format: Format, outputs: &Outputs, files: &[Recording]) -> Self {
        let (snapshots, cuts) = (outputs.snapshots.clone(), outputs.cuts.clone());
        let longest = files.iter().map(|it| it.path.to_string_lossy().chars().count()).max();
        let widths = [longest.unwrap_or(0), 8, 8, "scene_change".len(), 7, 7, 0];
        Self { output, format, snapshots, cuts, has_header: false, widths }
    }

    pub fn write(&mut self, file: &Path, rows: &[Row], bar: &ProgressBar) -> io::Result<()> {
        let fields = rows.iter().map(|row| self.fields(file, row));
        let text = match self.format {
            Format::Table => self.table(file, rows),
            Format::Jsonl => {
                fields.map(|it| format!("{}\n", Value::Object(it))).collect::<String>().into()
            }
            Format::Csv => self.sheet(fields.collect())?,
        };
        if text.is_empty() { Ok(()) } else { bar.suspend(|| self.output.write_all(&text)) }
    }

    fn fields(&self, file: &Path, row: &Row) -> Map<String, Value> {
        let (event, time) = (&row.end, row.time.and_then(|it| Timestamp::try_from(it).ok()));
        let values = [
            json!(file.to_string_lossy()),
            json!(row.start),
            json!(event.pts),
            json!(event.rule),
            json!(event.label),
            json!(event.peak),
            json!(time.map(|time| format!("{time:.3}"))),
            json!(event.direction),
        ];
        let files = self.folders().zip([&row.snapshot, &row.cut]).filter_map(|(column, status)| {
            let (column, folder) = column?;
            let path = status.as_ref().and_then(FileStatus::name).map(|name| folder.join(name));
            Some((column, json!(path.as_deref().map(Path::to_string_lossy))))
        });
        COLUMNS.into_iter().zip(values).chain(files).map(|(key, it)| (key.into(), it)).collect()
    }

    fn folders(&self) -> impl Iterator<Item = Option<(&'static str, &PathBuf)>> {
        [("snapshot", &self.snapshots), ("cut", &self.cuts)]
            .into_iter()
            .map(|(column, folder)| Some((column, folder.as_ref()?)))
    }

    fn sheet(&mut self, rows: Vec<Map<String, Value>>) -> io::Result<Vec<u8>> {
        let mut sheet = csv::Writer::from_writer(Vec::new());
        if !std::mem::replace(&mut self.has_header, true) {
            let files = self.folders().flatten().map(|(column, _)| column);
            sheet.write_record(COLUMNS.into_iter().chain(files))?;
        }
        for row in rows {
            sheet.write_record(row.values().map(|value| match value {
                Value::Null => String::new(),
                Value::String(text) => as_text(text),
                number => number.to_string(),
            }))?;
        }
        sheet.into_inner().map_err(|error| error.into_error())
    }

    fn table(&mut self, file: &Path, rows: &[Row]) -> Vec<u8> {
        let cells = |row: &Row| {
            let event = json!(row.end);
            let label = ["label", "direction"].map(|key| event[key].as_str().unwrap_or_default());
            let time = row.time.and_then(|it| Timestamp::try_from(it).ok());
            let time =
                time.map(|it| TimeZone::system().to_datetime(it).strftime("%F %T").to_string());
            [
                file.to_string_lossy().into_owned(),
                format!("{:.3}", row.start),
                format!("{:.3}", row.end.pts),
                row.end.rule.clone(),
                label.join(" ").trim().to_owned(),
                amount(&event, "peak"),
                time.unwrap_or_default(),
            ]
            .map(|cell| printable(&cell))
        };
        let is_first = !rows.is_empty() && !std::mem::replace(&mut self.has_header, true);
        let header = is_first.then(|| HEADER.map(str::to_owned));
        let lines = Vec::from_iter(header.into_iter().chain(rows.iter().map(cells)));
        for line in &lines {
            for (width, cell) in self.widths.iter_mut().zip(line) {
                *width = cell.chars().count().max(*width);
            }
        }
        let padded = |line: &[String; 7]| {
            let cells = line.iter().zip(self.widths).map(|(cell, to)| format!("{cell:to$}  "));
            cells.collect::<String>().trim_end().to_owned() + "\n"
        };
        lines.iter().map(padded).collect::<String>().into()
    }
}
