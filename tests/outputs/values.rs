//! `report`, from the frames to the spreadsheet.

use serde_json::json;

use crate::rig::{Site, blinker};
use crate::support::{self, Running};

#[test]
fn a_recording_gives_a_row_for_each_interval_and_its_last_part() {
    let site = Site::new();
    let config = [&*blinker("tank", 10, Some(25)), "report = '1s'", Site::JOURNAL];
    let finished = Running::start(&mut site.configure(&config)).finish().succeeded();
    let whole =
        json!({ "type": "value", "minimum": 0.0, "mean": 0.5, "maximum": 1.0, "frames": 10 });
    assert_eq!(finished.matching(whole).len(), 2);
    assert_eq!(finished.matching(json!({ "type": "value", "pts": 2.0, "covered": 0.5 })).len(), 1);

    let journal = site.path("journal");
    let sheet = |zone| {
        let flags =
            ["--type", "value", "--format", "csv", "--since", "yesterday 22:00", "--zone", zone];
        support::run(["events", journal.to_str().unwrap()].iter().chain(&flags)).succeeded().stdout
    };
    let door = sheet("door");
    let rows = Vec::from_iter(door.lines());
    assert!(
        rows.len() == 4 && rows[0].starts_with("time,camera,rule,kind,zone,minimum,mean,maximum,")
    );
    assert!(rows[2].contains(",tank,lamp,range,door,0.0,0.5,1.0,,,,1.0,1.0,10,1.0,"), "{door}");
    assert_eq!(sheet("drive").lines().count(), 1);
}

#[test]
fn a_crossing_rule_reports_its_count_in_each_direction() {
    let site = Site::new();
    let clip = site.path("belt.mkv");
    let scene = "color=0x404040:s=160x120:r=15:d=8[belt];color=white:s=24x24:r=15[box];\
                 [belt][box]overlay=x='(t-2)*60-24':y=48:shortest=1";
    support::ffmpeg([
        "-f",
        "lavfi",
        "-i",
        scene,
        "-c:v",
        "libx264",
        "-preset",
        "ultrafast",
        clip.to_str().unwrap(),
    ]);
    let camera = "[[camera]]\nsource = 'belt.mkv'\nlines.middle = [[0.5, 1], [0.5, 0]]\n\
                  [[camera.rule]]\nkind = 'crossing'\nline = 'middle'\nreport = '6s'";
    let finished = Running::start(&mut site.configure(&[camera])).finish().succeeded();
    let values = finished.matching(json!({ "type": "value", "mean": null }));
    assert_eq!(
        json!(Vec::from_iter(values.iter().map(|it| [&it["in"], &it["out"]]))),
        json!([[1, 0], [0, 0]])
    );
}

#[test]
fn live_intervals_keep_to_the_clock_and_an_outage_gives_none() {
    let site = Site::new();
    site.light(true);
    let node = site.start(&[&site.camera("tank"), "report = '1s'"]);
    node.wait_for(1, json!({ "type": "value" }));
    site.unplug();
    node.wait_for(1, json!({ "type": "camera", "state": "offline" }));
    for value in node.terminate().matching(json!({ "type": "value" })) {
        assert!(
            value["time"].as_str().unwrap().ends_with(".000Z") && value["minimum"] == 1.0,
            "{value}"
        );
    }
}
