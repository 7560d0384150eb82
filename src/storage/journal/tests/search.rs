//! Filters give the right rows, and read few others.

use std::time::UNIX_EPOCH;

use rusqlite::StatementStatus;

use super::*;
use crate::storage::journal::query::{NEWEST, OLDEST, START_AND_END};
use crate::storage::journal::search::{Search, Wanted};
use crate::storage::journal::{Filter, Listing};

const ROWS: u64 = 25_000;

/// A start each second. Row 7 is of a rare camera and rule, and row 9 is dated far ahead.
fn filled() -> Folder {
    let mut folder = Folder::new(1 << 30);
    folder.open();
    let fill = format!(
        "WITH RECURSIVE rows(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows WHERE n < {ROWS})
         INSERT INTO records (time, type, camera, rule, event, state, json)
         SELECT iif(n = 9, 9e9, n) * 1000, 'event', iif(n = 7, 'attic', 'gate'),
             iif(n = 7, 'smoke', 'motion'), n, 'start', n FROM rows"
    );
    folder.database().connection.execute(&fill, []).unwrap();
    folder
}

fn filter(camera: &str, rule: &str, since: u64, until: u64) -> Filter {
    let text = |text: &str| Some(text.to_owned()).filter(|it| !it.is_empty());
    let time = |second| (second > 0).then(|| UNIX_EPOCH + Duration::from_secs(second));
    let (camera, rule, since, until) = (text(camera), text(rule), time(since), time(until));
    Filter { camera, rule, since, until, limit: usize::MAX, ..Filter::default() }
}

#[test]
fn every_filter_uses_its_index() {
    let folder = filled();
    let connection = &folder.database().connection;
    for (filter, kind, index) in [
        (filter("", "", ROWS - 5, 0), None, "records_by_time"),
        (filter("gate", "motion", 0, 5), Some("event"), "records_by_time"),
        (filter("attic", "", 1, 0), Some("event"), "records_by_camera"),
        (filter("gate", "smoke", 0, 0), Some("event"), "records_by_rule"),
        (filter("gate", "", 0, 0), Some("notice"), "records_by_type"),
        (filter("", "", 10, 12_000), None, "INTEGER PRIMARY KEY (rowid>? AND rowid<?)"),
    ] {
        let search = Search::plan(
            connection,
            crate::storage::journal::schema::VERSION,
            &filter,
            Wanted::Records(kind),
        )
        .unwrap();
        for query in [search.sql("json", OLDEST), search.sql(START_AND_END, NEWEST)] {
            let mut plan = connection.prepare(&format!("EXPLAIN QUERY PLAN {query}")).unwrap();
            let plan = plan.query_map(search.parameters(10), |row| row.get(3)).unwrap();
            let plan: Vec<String> = plan.map(Result::unwrap).collect();
            assert!(plan[0].contains(index), "{filter:?}: {plan:?}");
            assert!(!plan.iter().any(|step| step.starts_with("SCAN")), "{filter:?}: {plan:?}");

            let mut statement = connection.prepare(&query).unwrap();
            statement.query_map(search.parameters(10), |_| Ok(())).unwrap().for_each(drop);
            let steps = statement.get_status(StatementStatus::VmStep);
            assert!(steps < 1000, "{filter:?}: {steps} steps");
        }
    }
}

#[test]
fn a_range_of_times_is_listed_in_the_order_of_the_rows_across_a_wrong_date() {
    let folder = filled();
    let list = |filter| {
        let mut listing = Listing::open(&folder.settings.dir, filter, None).unwrap();
        let pages = std::iter::repeat_with(|| listing.next_page().unwrap());
        let entries = pages.take_while(|page| !page.is_empty()).flatten();
        Vec::from_iter(entries.map(|entry| entry.json.parse::<u64>().unwrap()))
    };
    for since in [ROWS - 2500, 11_000] {
        assert_eq!(
            list(filter("gate", "", since, 0)),
            Vec::from_iter([9].into_iter().chain(since..=ROWS))
        );
    }
    assert_eq!(list(filter("", "", 10, 12_000)), Vec::from_iter(10..12_000));
    assert_eq!(list(Filter { limit: 2, ..filter("", "", 0, 12_000) }), [11_998, 11_999]);
    assert_eq!(list(Filter { limit: 2, ..filter("gate", "", 1, 0) }), [ROWS - 1, ROWS]);
}
