//! Records as CSV that a spreadsheet neither runs nor reinterprets.

use std::io;

use serde_json::Value;

use crate::storage::journal::Entry;

/// Those after `time`, each a field of the records. New ones go at the end.
pub const COLUMNS: &[&str] = &[
    "type",
    "camera",
    "rule",
    "kind",
    "zone",
    "state",
    "reason",
    "value",
    "threshold",
    "peak",
    "unit",
    "frame",
    "pts",
    "id",
    "snapshot",
    "clip",
    "boxes",
    "detail",
    "file",
    "clip_offset",
    "clips",
    "label",
    "track",
    "score",
    "line",
    "direction",
    "minimum",
    "mean",
    "maximum",
    "in",
    "out",
    "seconds",
    "covered",
    "frames",
];
/// Those for `value` records alone.
pub const VALUES: &[&str] = &[
    "camera", "rule", "kind", "zone", "minimum", "mean", "maximum", "unit", "in", "out", "seconds",
    "covered", "frames", "pts", "file",
];
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn rows(page: &[Entry], columns: &[&str], with_header: bool) -> io::Result<Vec<u8>> {
    let mut sheet = csv::Writer::from_writer(Vec::new());
    if with_header {
        sheet.write_record(["time"].iter().chain(columns))?;
    }
    for entry in page {
        let record = entry.fields();
        let cells = columns.iter().map(|column| match &record[column] {
            Value::Null => String::new(),
            Value::String(text) => as_text(text),
            other => other.to_string(),
        });
        sheet.write_record([format!("{:.3}", entry.time)].into_iter().chain(cells))?;
    }
    sheet.into_inner().map_err(|error| error.into_error())
}

/// Puts an apostrophe before what would be taken for a formula, a number or a date.
pub fn as_text(text: &str) -> String {
    let is_figure = |c: char| c.is_ascii_digit() || "-/:,% ".contains(c);
    let is_number = text.contains(|c: char| c.is_ascii_digit())
        && (text.parse::<f64>().is_ok() || text.chars().all(is_figure));
    if is_number {
        return format!("'{text}");
    }
    // In many locales a spreadsheet starts a new cell at a semicolon, too.
    let cells = text.split_inclusive([';', '\t', '\r', '\n']).map(|cell| {
        let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        format!("{}{cell}", if start.starts_with(FORMULA_SIGNS) { "'" } else { "" })
    });
    cells.collect()
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn formulas_numbers_and_dates_are_marked_as_text() {
        for text in ["=1+1", "+a", "-a", "@a", " =a", "\"=a", "＝a", "007", "1e5", "1-2", "3/4"] {
            assert_eq!(as_text(text), format!("'{text}"));
        }
        assert_eq!(as_text("a;=b\t@c"), "a;'=b\t'@c");
    }

    #[test]
    fn ordinary_names_stay_as_they_are() {
        for text in ["", "gate", "gate-2", "2nd floor", "192.0.2.7", "a=b; c", "nan", "entrée"] {
            assert_eq!(as_text(text), text);
        }
    }
}
