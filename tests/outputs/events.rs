//! `tilewatch events`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::journal::version_1;
use crate::rig::{Site, blinker, events, flood};
use crate::support::{self, Finished, Running, matching};

/// In a time zone two hours ahead of UTC.
fn list(site: &Site, journal: &str, flags: &[&str]) -> Finished {
    let mut command = support::tilewatch(["events", journal].iter().chain(flags));
    Running::start(command.current_dir(site.path("")).env("TZ", "EET-2")).finish()
}

fn journal_of(site: &Site, cameras: &str) -> Vec<Value> {
    let mut command = site.configure(&[cameras, Site::JOURNAL]);
    events(&Running::start(&mut command).finish().succeeded().records())
}

#[test]
fn filters_select_by_camera_rule_type_time_and_number() {
    let site = version_1();
    let all = site.journalled();
    let select = |flags: &[&str]| {
        list(&site, "journal", &[&["--format", "jsonl"], flags].concat()).succeeded().records()
    };
    let lamp = matching(&all, &json!({ "rule": "lamp" }));
    assert_eq!(select(&["--rule", "lamp"]), lamp);
    assert_eq!(select(&["--rule", "lamp", "--limit", "2"]), lamp[3..]);
    assert_eq!(select(&["--camera", "yard"]), matching(&all, &json!({ "camera": "yard" })));
    assert_eq!(select(&["--type", "Camera"]), matching(&all, &json!({ "type": "camera" })));
    let unknown = list(&site, "journal", &["--camera", "' OR 1 --"]);
    assert!(unknown.status == Some(2) && unknown.stderr.contains("never seen"), "{unknown:?}");
    assert!(select(&["--rule", "' OR 1 --"]).is_empty() && select(&["--limit", "0"]).is_empty());

    let time = |index: usize| lamp[index]["time"].as_str().unwrap();
    assert_eq!(select(&["--since", time(1), "--until", time(3)]), lamp[1..3]);
    let utc: jiff::Timestamp = time(2).parse().unwrap();
    let local = (utc + jiff::SignedDuration::from_hours(2)).strftime("%F %T%.3f").to_string();
    assert_eq!(select(&["--since", &local]), lamp[2..]);
    assert_eq!(select(&["--since", "2020-01-01"]), all);
}

#[test]
fn a_long_journal_is_listed_whole_by_its_folder_its_file_or_its_config() {
    let site = Site::new();
    let printed = journal_of(&site, &flood(2200));
    assert_eq!(printed.len(), 2200);
    site.configure(&["[[camera]]\nsource = '${NOT_SET}'", Site::JOURNAL]);
    for journal in ["journal", "journal/journal.db", "node.toml"] {
        let listed = list(&site, journal, &["--format", "jsonl", "--since", "1h"]);
        assert_eq!(listed.succeeded().records(), printed);
    }
    assert_eq!(list(&site, "journal", &["--until", "1h"]).succeeded().stdout.lines().count(), 1);
    assert_eq!(list(&site, "journal", &[]).succeeded().stdout.lines().count(), 2201);
}

#[test]
fn the_table_is_in_local_time() {
    let table = list(&version_1(), "journal", &["--rule", "lamp", "--limit", "2"]).succeeded();
    assert_eq!(
        table.stdout,
        "TIME                 CAMERA  WHAT  STATE  DETAIL\n\
         2026-12-25 21:34:51  gate    lamp  end    released, peak 100.00%\n\
         2026-12-25 21:34:55  gate    lamp  start  100.00% in door, threshold 50.00%\n"
    );
}

#[test]
fn users_text_stays_text_in_csv() {
    let site = Site::new();
    let camera = blinker("=HYPERLINK(\"a\",\"é\")", 10, Some(2));
    journal_of(&site, &camera.replace("\"lamp\"", "'@lamp'").replace("door", "007"));
    let sheet = list(&site, "journal", &["--format", "csv"]).succeeded().stdout;
    let rows = csv::Reader::from_reader(sheet.as_bytes()).into_deserialize();
    let rows: Vec<HashMap<String, String>> = rows.map(Result::unwrap).collect();
    let cells = ["camera", "rule", "zone", "state", "value"].map(|column| &rows[0][column]);
    assert_eq!(cells, ["'=HYPERLINK(\"a\",\"é\")", "'@lamp", "'007", "start", "1.0"]);
    assert_eq!(rows.len(), 2);
    assert!(rows.iter().flat_map(HashMap::values).all(|cell| !cell.starts_with(['=', '@'])));
}

#[test]
fn mistakes_are_named() {
    let site = version_1();
    site.configure(&[&site.camera("gate")]);
    for (journal, flags, status, words) in [
        ("nowhere", &[][..], 1, "journal nowhere: there is none here"),
        ("node.toml", &[], 2, "node.toml: this config has no [journal]"),
        ("journal", &["--since", "2026"], 2, "expected an age"),
        ("journal", &["--since", "1h", "--until", "2h"], 2, "--since is later than --until"),
        ("journal", &["--type", "events"], 2, "did you mean `event`?"),
    ] {
        let refused = list(&site, journal, flags);
        assert_eq!((refused.status, refused.stdout.as_str()), (Some(status), ""));
        assert!(refused.stderr.contains(words), "{}", refused.stderr);
    }
    assert!(!site.path("nowhere").exists());
}
