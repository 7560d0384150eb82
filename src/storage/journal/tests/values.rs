//! `value` records: their retention, and the series for charts.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::{Folder, record, start};
use crate::model::record::Record;
use crate::storage::journal::{cameras, series};

fn value(minute: u64, mean: f64, frames: u64) -> Record {
    let time = humantime::format_rfc3339(UNIX_EPOCH + Duration::from_secs(60 * minute));
    record(json!({
        "type": "value", "camera": "tank", "time": time.to_string(), "rule": "level",
        "kind": "level", "seconds": 60, "covered": 60, "frames": frames,
        "minimum": mean - 1.0, "mean": mean, "maximum": mean + 1.0,
    }))
}

#[test]
fn values_push_out_only_older_values_and_a_camera_stays_known() {
    let mut folder = Folder::new(400_000);
    folder.open();
    let event = |id: u64| record(start(&id.to_string(), "2026-03-01T08:00:00Z"));
    folder.record(&Vec::from_iter((0..150).map(event)));
    folder.record(&Vec::from_iter((0..2000).map(|minute| value(minute, 5.0, 1))));
    folder.prune_after(Duration::ZERO);
    assert_eq!(folder.count("records WHERE type = 'event'"), 150);
    assert!((100..400).contains(&folder.count("records WHERE type = 'value'")));
    assert_eq!(folder.count("records WHERE time = 1999 * 60000"), 1);

    folder.prune_after(31 * super::DAY);
    assert_eq!((folder.count("records"), folder.count("retention WHERE value_bytes = 0")), (0, 1));
    assert_eq!(cameras(&folder.settings.dir).unwrap(), ["gate", "tank"]);
}

#[test]
fn a_series_weighs_its_means_and_leaves_gaps_out() {
    let mut folder = Folder::new(1 << 30);
    folder.open();
    folder.record(&[value(0, 10.0, 30), value(1, 50.0, 10), value(11, 7.0, 1)]);
    let points =
        series(&folder.settings.dir, ("tank", "level"), UNIX_EPOCH, Duration::from_secs(300));
    let expected = json!([
        { "step": 0, "minimum": 9.0, "mean": 20.0, "maximum": 51.0, "in": null, "out": null },
        { "step": 2, "minimum": 6.0, "mean": 7.0, "maximum": 8.0, "in": null, "out": null },
    ]);
    assert_eq!(json!(points.unwrap()), expected);
}
