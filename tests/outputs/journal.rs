//! The journal's promises: commit first, formats that last, and retention.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::rig::{Endpoint, Site, events, flood, wait_until, without_repeats};
use crate::support::{self, Running, matching};

/// Written by the first release, which was killed with an event open. Never make it anew.
pub fn version_1() -> Site {
    let site = Site::new();
    fs::create_dir(site.path("journal")).unwrap();
    fs::write(site.path("journal/journal.db"), include_bytes!("journal-v1.db")).unwrap();
    site
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|it| it.is_file()).map(|it| (it.clone(), fs::read(it).unwrap())).collect()
}

#[test]
fn a_record_is_committed_before_it_is_sent_and_standard_output_does_not_wait() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let (seen, was_stored) = mpsc::channel();
    let path = site.path("journal/journal.db");
    endpoint.inspect(move |body| {
        let database = rusqlite::Connection::open(&path).unwrap();
        let mut rows = database.prepare("SELECT json FROM records").unwrap();
        let mut rows = rows.query_map([], |row| row.get::<_, String>(0)).unwrap();
        let _ = seen.send(rows.any(|json| json.unwrap().parse::<Value>().unwrap() == *body));
    });
    let node = site.start(&[&site.camera("gate"), Site::JOURNAL, &endpoint.config("pager")]);
    endpoint.wait_for(&site.flash(&node)[1]);
    assert_eq!(was_stored.try_iter().collect::<Vec<_>>(), [true; 3]);

    let blocker = site.database();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    let start = site.switch(&node, true);
    assert!(!site.journalled().contains(&start));
    drop(blocker);
    wait_until("the start is stored", || site.journalled().contains(&start));
}

#[test]
fn a_journal_of_version_1_is_read_and_carried_on() {
    let (site, endpoint) = (version_1(), Endpoint::answering(&[200]));
    let before = files(&site.path("journal"));
    let stored = site.journalled();
    assert!(files(&site.path("journal")) == before, "reading writes nothing");
    let lamp = matching(&stored, &json!({ "camera": "gate", "rule": "lamp" }));
    let states: Vec<_> = lamp.iter().map(|event| &event["state"]).collect();
    assert_eq!(states, ["start", "end", "start", "end", "start"]);

    // Its webhook had been sent the first event, `yard` was disarmed, and `wall` has a view.
    let (gate, yard) = (site.camera("gate"), site.camera("yard"));
    let journal = format!("{}\nmax_age = '36500d'", Site::JOURNAL);
    let node = site.start(&[&gate, &yard, &journal, &endpoint.config("pager")]);
    node.wait_for(2, json!({ "type": "camera", "state": "online" }));
    let crash = node.wait_for(1, json!({ "reason": "crash" }));
    assert_eq!(crash["id"], lamp[4]["id"]);
    site.light(true);
    endpoint.wait_for(&node.wait_for(1, json!({ "camera": "gate", "state": "start" })));
    assert_eq!(events(&endpoint.accepted())[..4], [&lamp[2..], &[crash]].concat());
    let finished = node.terminate().succeeded();
    assert!(finished.matching(json!({ "camera": "yard", "type": "event" })).is_empty());
    assert_eq!(site.journalled()[..stored.len()], stored);
}

/// Blocks of many greys, `shift` pixels to the left.
fn wall(shift: usize) -> impl Fn(usize, usize) -> u8 {
    move |x, y| fastrand::Rng::with_seed(((x + shift) / 4 * 100 + y / 4) as u64).u8(50..190)
}

#[test]
fn the_reference_view_outlasts_the_process() {
    let site = Site::new();
    let camera = site.camera("wall").replace("health = false", "size = '256x256'");
    site.show(wall(0));
    let node = site.start(&[&camera, Site::JOURNAL]);
    let views = "SELECT count(view) FROM cameras";
    wait_until("a view is stored", || {
        site.database().query_row(views, [], |row| row.get(0)) == Ok(1)
    });
    drop(node);

    site.show(wall(9));
    site.start(&[&camera, Site::JOURNAL]).wait_for(1, json!({ "kind": "moved", "state": "start" }));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let site = version_1();
    site.database().pragma_update(None, "user_version", 99).unwrap();
    let before = files(&site.path("journal"));
    let run = Running::start(&mut site.configure(&[&site.camera("gate"), Site::JOURNAL])).finish();
    for refused in [run, support::run(["events".into(), site.path("journal")])] {
        assert_eq!((refused.status, refused.stdout.as_str()), (Some(1), ""));
        assert!(refused.stderr.contains("its format is version 99"), "{}", refused.stderr);
    }
    assert!(files(&site.path("journal")) == before);
}

#[test]
fn a_second_process_may_not_write_the_same_journal() {
    let site = Site::new();
    let config = [&site.camera("gate"), Site::JOURNAL];
    let _first = site.start(&config);
    let second = Running::start(&mut site.configure(&config)).finish();
    assert_eq!(second.status, Some(1));
    assert!(second.stderr.contains("another tilewatch is writing"), "{}", second.stderr);
}

#[test]
fn a_damaged_database_is_set_aside_and_a_deleted_one_is_made_again() {
    let site = version_1();
    fs::write(site.path("journal/journal.db"), [7; 8192]).unwrap();
    let node = site.start(&[&site.camera("gate"), Site::JOURNAL]);
    node.wait_for(1, json!({ "reason": "journal_damaged" }));
    assert!(files(&site.path("journal")).values().any(|bytes| *bytes == [7; 8192]));
    let count = "SELECT count(*) FROM records";
    wait_until("a new journal", || site.path("journal/journal.db-wal").exists());
    wait_until("its records", || site.database().query_row(count, [], |row| row.get(0)) == Ok(2));

    fs::remove_dir_all(site.path("journal")).unwrap();
    node.wait_for(2, json!({ "reason": "journal_damaged" }));
    let event = site.flash(&node);
    node.terminate().succeeded();
    assert_eq!(events(&site.journalled()), event);
}

#[test]
fn a_deleted_log_is_noticed_and_its_records_are_saved() {
    let site = Site::new();
    let node = site.start(&[&site.camera("gate"), Site::JOURNAL]);
    let mut all = site.flash(&node).to_vec();
    wait_until("they are stored", || events(&site.journalled()) == all);
    fs::remove_file(site.path("journal/journal.db-wal")).unwrap();
    all.extend(site.flash(&node));
    node.wait_for(1, json!({ "reason": "journal_damaged" }));
    wait_until("nothing is lost", || events(&site.journalled()) == all);
}

#[test]
fn an_event_that_ends_while_a_reload_has_taken_its_journal_away_ends_once() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let rest = site.camera("gate") + &endpoint.config("pager");
    let node = site.start(&[&rest, Site::JOURNAL]);
    let mut all = Vec::new();
    for meanwhile in ["", "[journal]\ndir = 'other'"] {
        all.push(site.switch(&node, true));
        endpoint.wait_for(all.last().unwrap());
        site.reload(&node, &[&rest, meanwhile]);
        all.push(site.switch(&node, false));
        endpoint.wait_for(all.last().unwrap());
        wait_until("the journal with the start has the end", || events(&site.journalled()) == all);
        site.reload(&node, &[&rest, Site::JOURNAL]);
    }
    all.extend(site.flash(&node));
    assert_eq!(events(&node.terminate().succeeded().records()), all);
    assert_eq!(events(&site.journalled()), all);
    assert_eq!(events(&without_repeats(&endpoint.accepted())), all);
}

#[test]
fn a_record_names_a_snapshot_that_is_whole_when_it_arrives() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let ((seen, was_whole), dir) = (mpsc::channel(), site.path("journal"));
    endpoint.inspect(move |body| {
        let jpeg = body["snapshot"].as_str().map(|name| fs::read(dir.join(name)));
        let _ = jpeg.map(|it| seen.send(it.is_ok_and(|jpeg| jpeg.ends_with(b"\xff\xd9"))));
    });
    let journal = "[journal]\ndir = 'journal'";
    let node = site.start(&[&site.camera("gate"), journal, &endpoint.config("pager")]);
    endpoint.wait_for(&site.flash(&node)[1]);
    assert_eq!(was_whole.try_iter().collect::<Vec<_>>(), [true; 2]);
}

#[test]
fn a_record_that_has_waited_names_no_snapshot_that_went_meanwhile() {
    let (site, dead, endpoint) =
        (Site::new(), Endpoint::answering(&[503]), Endpoint::answering(&[200]));
    let rest = site.camera("gate") + "[journal]\ndir = 'journal'";
    let node = site.start(&[&rest, &dead.config("pager")]);
    let (mut gone, kept) = (site.flash(&node), site.flash(&node));
    fs::remove_file(site.path("journal").join(gone[0]["snapshot"].as_str().unwrap())).unwrap();
    site.reload(&node, &[&rest, &endpoint.config("pager")]);
    endpoint.wait_for(&kept[1]);
    gone.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("snapshot"));
    assert_eq!(events(&endpoint.accepted()), [gone, kept].concat());
}

#[test]
fn a_missing_parent_folder_is_reported_and_waited_for() {
    let site = Site::new();
    let node = site.start(&[&site.camera("gate"), "[journal]\ndir = 'usb/journal'"]);
    let failure = node.wait_for(1, json!({ "reason": "journal_failed" }));
    assert!(failure["detail"].as_str().unwrap().contains("usb is missing"), "{failure}");
    assert!(site.flash(&node)[0]["snapshot"].is_null() && !site.path("usb").exists());

    fs::create_dir(site.path("usb")).unwrap();
    node.wait_for(1, json!({ "reason": "journal_recovered" }));
    assert!(site.flash(&node)[0]["snapshot"].is_string());
}

/// Leaves a clip of `kilobytes` that is `hours` old, as the first release named them.
fn released_clip(site: &Site, kilobytes: u64, hours: u64) -> PathBuf {
    let path = site.path(&format!("journal/clips/20260301T081530Z.gate.motion.{hours:08x}.mp4"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::create(&path).unwrap();
    file.set_len(kilobytes * 1000).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    path
}

#[test]
fn age_takes_old_records_and_files_and_what_was_undelivered_is_counted() {
    let (site, dead) = (Site::new(), Endpoint::answering(&[503]));
    let journal = "[journal]\ndir = 'journal'\nmax_age = '2h'";
    let config = [&site.camera("gate"), journal, &dead.config("dead")];
    let node = site.start(&config);
    let (old, young) = (site.flash(&node), site.flash(&node));
    node.terminate().succeeded();
    let age = "UPDATE records SET stored = stored - 3 * 3600000 WHERE sequence <= 3;
               UPDATE evidence SET stored = stored - 3 * 3600000 WHERE sequence = 1";
    site.database().execute_batch(age).unwrap();

    let node = site.start(&config);
    let lost = node.wait_for(1, json!({ "reason": "records_lost" }));
    assert!(lost.to_string().contains("webhook:dead: 3 records given up"), "{lost}");
    assert_eq!(events(&site.journalled()), young);
    let snapshot = |event: &Value| site.path("journal").join(event["snapshot"].as_str().unwrap());
    assert!(!snapshot(&old[0]).exists() && snapshot(&young[0]).exists());
}

#[test]
fn size_takes_the_oldest_files_and_records_until_the_folder_fits() {
    let site = Site::new();
    let clips = [1, 2, 3, 4].map(|hours| released_clip(&site, 100, hours));
    let mut command = site.configure(&[&flood(3000), Site::JOURNAL]);
    let printed = events(&Running::start(&mut command).finish().succeeded().records());

    let _node = site.start(&[&site.camera("gate"), Site::JOURNAL, "max_size = '500kB'"]);
    let bytes = |folder| -> u64 {
        let entries = fs::read_dir(site.path(folder)).unwrap().flatten();
        entries.flat_map(|it| it.metadata()).filter(|it| it.is_file()).map(|it| it.len()).sum()
    };
    wait_until("it fits", || bytes("journal") + bytes("journal/clips") <= 500_000);
    assert_eq!(clips.map(|path| path.exists()), [true, true, false, false]);
    let left = events(&site.journalled());
    assert!(left.len() > 200 && printed.ends_with(&left), "{} are left", left.len());
}
