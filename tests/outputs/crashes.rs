//! SIGKILL at random moments, in a flood of events.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{Broker, Endpoint, Site, blinker, events, wait_until, without_repeats};
use crate::support::{Running, matching};

/// Reads a copy, so that it is the program that has to recover the original.
fn stored_after_kill(site: &Site) -> Vec<Value> {
    let copy = tempfile::tempdir().unwrap();
    for name in ["journal.db", "journal.db-wal", "journal.db-journal"] {
        let _ = std::fs::copy(site.path("journal").join(name), copy.path().join(name));
    }
    let database = rusqlite::Connection::open(copy.path().join("journal.db")).unwrap();
    assert_eq!(
        database.query_row("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
    let Ok(mut rows) = database.prepare("SELECT json FROM records ORDER BY sequence") else {
        return Vec::new();
    };
    let rows = rows.query_map([], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|json| json.unwrap().parse().unwrap()).collect()
}

fn survives(kills: usize) {
    let (site, broker, endpoint) = (Site::new(), Broker::start(), Endpoint::answering(&[200]));
    let (heard, mut random) = (broker.subscribe(), fastrand::Rng::with_seed(8));
    let outputs = format!("{}\n{}\n{}", Site::JOURNAL, broker.config(), endpoint.config("pager"));
    let cameras = blinker("a", 50, None) + &blinker("b", 37, None) + &site.camera("lit");
    site.light(true);
    let mut stored = Vec::new();
    for kill in 0..kills {
        let node = Running::start(&mut site.configure(&[&cameras, &outputs]));
        // Every fourth kill hits the start-up, with its recovery.
        if kill % 4 != 0 {
            node.wait_for(1, json!({ "camera": "lit", "state": "start" }));
        }
        thread::sleep(Duration::from_millis(random.u64(..if kill % 4 == 0 { 120 } else { 400 })));
        drop(node);
        let now = stored_after_kill(&site);
        assert!(now.starts_with(&stored), "kill {kill} lost records");
        stored = now;
    }

    site.light(false);
    let node = site.start(&[&site.camera("lit"), &outputs]);
    let last = &site.flash(&node)[1];
    endpoint.wait_for(last);
    heard.wait_for_event(last);
    let journalled = site.journalled();
    assert!(journalled.starts_with(&stored));
    wait_until("the webhook has it all", || without_repeats(&endpoint.accepted()) == journalled);
    let published = heard.records("tilewatch/barn/+/event");
    assert_eq!(without_repeats(&published), events(&journalled));

    let mut by_id = HashMap::<_, Vec<_>>::new();
    for event in events(&journalled) {
        by_id.entry(event["id"].to_string()).or_default().push(event["state"].clone());
    }
    assert!(by_id.values().all(|states| *states == ["start", "end"]));
    let crashes = matching(&journalled, &json!({ "reason": "crash" })).len();
    assert!(crashes > 0, "no kill met an open event");
    let (events, repeats) = (by_id.len(), published.len() - 2 * by_id.len());
    println!(
        "{kills} kills: {events} events, {crashes} ended as `crash`, {repeats} repeats on MQTT"
    );
}

#[test]
fn no_journalled_event_is_lost_to_a_few_kills() {
    survives(6);
}

#[test]
#[ignore = "is long; tests/long/kills runs it"]
fn no_journalled_event_is_lost_to_100_kills() {
    survives(100);
}
