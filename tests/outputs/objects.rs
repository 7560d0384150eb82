//! Counts and presence on the broker, and totals that outlast a restart.

use serde_json::json;

use crate::rig::{Broker, Site};
use crate::support::detector::{self, walker};
use crate::support::{self, Running, matching};

const RULES: &str = "live = true\nlines.gate = [[0.5, 0], [0.5, 1]]
    [[camera.rule]]\nname = 'gate'\nkind = 'crossing'\nline = 'gate'
    [[camera.rule]]\nname = 'people'\nkind = 'object'\nlabels = 'person'";

fn yard(site: &Site) -> String {
    detector::table(&site.path(""), &detector::model(false))
        + &detector::camera(&site.path(""), 5, walker)
        + RULES
}

#[test]
fn counts_and_presence_reach_home_assistant_and_the_broker_keeps_the_totals() {
    let (site, broker) = (Site::new(), Broker::start());
    let (heard, yard) = (broker.subscribe(), yard(&site));
    for total in ["1", "2"] {
        site.start(&[&yard, &broker.config()]).finish().succeeded();
        heard.wait_for("tilewatch/barn/yard/rule/gate/out", total);
    }
    assert_eq!(heard.on("tilewatch/barn/yard/rule/gate/out"), ["0", "1", "1", "2"]);
    assert!(heard.on("tilewatch/barn/yard/rule/people/value").contains(&"1".to_owned()));

    let (entities, retained) = (heard.records("homeassistant/+/+/+/config"), broker.retained());
    for (name, key, value) in [
        ("people", "device_class", "occupancy"),
        ("people count", "state_class", "measurement"),
        ("gate in", "state_class", "total_increasing"),
    ] {
        let entity = &matching(&entities, &json!({ "name": name }))[0];
        assert_eq!(entity[key], value);
        assert!(retained.contains_key(entity["state_topic"].as_str().unwrap()), "{entity}");
    }
}

#[test]
fn the_journal_keeps_the_totals_and_finds_events_by_label() {
    let site = Site::new();
    let yard = yard(&site).replace("live = true", "");
    for _ in 0..2 {
        Running::start(&mut site.configure(&[&yard, Site::JOURNAL])).finish().succeeded();
    }
    let stored = site.database().query_row("SELECT crossings FROM cameras", [], |row| row.get(0));
    assert_eq!(stored, Ok(r#"{"gate":[0,2]}"#.to_owned()));
    let dir = site.path("journal");
    let table = |label| {
        support::run(["events", dir.to_str().unwrap(), "--label", label]).succeeded().stdout
    };
    assert_eq!(table("motion").matches("went out at gate").count(), 4);
    assert_eq!((table("Person").lines().count(), table("cat").lines().count()), (5, 1));
}
