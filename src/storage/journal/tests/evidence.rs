//! What retention deletes, and what it leaves.

use std::fs::File;
use std::time::{SystemTime, UNIX_EPOCH};

use super::*;
use crate::model::evidence::FileStatus;
use crate::storage::journal::{Fault, Forecast};

fn open(max_bytes: u64) -> Folder {
    let mut folder = Folder::new(max_bytes);
    folder.open();
    folder
}

#[test]
fn only_files_that_the_journal_wrote_are_deleted_and_none_is_overwritten() {
    let folder = open(1 << 30);
    let names = ["clips/a.mp4", "clips/2025/b.mp4", "snapshots/a.jpg", "snapshots/b.part"];
    let mut theirs = names.map(|name| folder.put(name, b"theirs")).to_vec();
    let ours = [folder.clip("a", 99, false), folder.snapshot("a", 6), folder.snapshot("b", 6)];
    assert!(ours[0].ends_with("a.run2.mp4") && ours[1].ends_with("a.run2.jpg"));
    assert_eq!(folder.snapshot("a", 6), ours[1], "the same picture keeps its name");
    folder.snapshot("edited", 100);
    theirs.push(folder.put("snapshots/edited.jpg", b"theirs"));

    folder.prune_after(29 * DAY);
    assert!(ours.iter().all(|path| path.exists()));
    folder.prune_after(2 * DAY);
    assert!(!ours.iter().any(|path| path.exists()));
    assert!(theirs.iter().all(|path| fs::read(path).unwrap() == b"theirs"));
    assert_eq!(folder.shared.storage.file_bytes(&folder.database()).unwrap(), 0);
}

#[test]
fn wrong_dates_neither_hasten_nor_stop_anything() {
    let folder = open(1 << 30);
    let store = |id: &str, time: &str, modified| {
        folder.record(&[record(start(id, time))]);
        let path = folder.snapshot(id, 10);
        File::open(&path).unwrap().set_modified(modified).unwrap();
        path
    };
    let old = store("old", "2099-01-01T00:00:00Z", SystemTime::now() + 9999 * DAY);
    folder.prune_after(20 * DAY);
    let young = store("young", "2021-01-01T00:00:00Z", UNIX_EPOCH);
    folder.prune_after(20 * DAY);
    assert_eq!((old.exists(), young.exists(), folder.count("records")), (false, true, 1));
}

#[test]
fn age_adds_up_over_restarts() {
    let mut folder = open(1 << 30);
    let snapshot = folder.snapshot("a", 10);
    for days in [8, 16, 24, 32] {
        folder.prune_after(8 * DAY);
        assert_eq!(snapshot.exists(), days < 30);
        folder.record(&[]);
        folder.database().connection.execute("UPDATE retention SET boot = 'other'", []).unwrap();
        folder.open();
    }
}

#[test]
fn an_endless_event_takes_half_of_the_room_and_keeps_its_beginning_and_its_present() {
    let folder = open(4_000_000);
    let mut others = Vec::from_iter((0..10).map(|n| folder.clip(&format!("{n}"), 100_000, false)));
    others.push(folder.clip("covered", 100_000, false));
    let later =
        Vec::from_iter((2..60).map(|n| folder.clip(&format!("covered.part{n}"), 100_000, true)));
    folder.prune_after(DAY);
    let kept = Vec::from_iter(later.iter().map(|path| path.exists()));
    assert!(others.iter().all(|path| path.exists()));
    assert!(kept.is_sorted() && (20..30).contains(&kept.iter().filter(|it| **it).count()));

    // Once they are the smaller half, age decides again.
    (0..20).for_each(|n| _ = folder.clip(&format!("new{n}"), 100_000, false));
    assert!(!others[0].exists() && later.last().unwrap().exists());
}

#[test]
fn what_a_crash_left_is_counted_or_cleared_and_its_end_names_all_clips() {
    let mut folder = open(1 << 30);
    let header = [&16_u32.to_be_bytes()[..], b"ftypmp42...."].concat();
    for name in ["clips/a.mp4", "clips/a.part2.mp4", "clips/a.part3.mp4", "snapshots/b.jpg"] {
        folder.database().list(name, "gate", false).unwrap();
    }
    let kept = ["clips/a.mp4", "clips/a.part2.mp4"].map(|name| folder.put(name, &mp4(5000)));
    let unusable = [folder.put("clips/a.part3.mp4", &header), folder.put("snapshots/b.part", b"x")];
    let mut event = start("a", "2026-03-01T08:15:30Z");
    event["clip"] = "clips/a.mp4".into();
    folder.record(&[record(event)]);

    folder.open();
    folder.prune_after(DAY);
    assert!(kept.iter().all(|path| path.exists()) && !unusable.iter().any(|path| path.exists()));
    assert_eq!(folder.shared.storage.file_bytes(&folder.database()).unwrap(), 10_000);
    let ends = folder.database().missing_ends().unwrap();
    assert_eq!(ends[0].clips, ["clips/a.mp4", "clips/a.part2.mp4"]);
}

#[test]
fn an_open_clip_is_not_deleted_and_one_without_frames_does_not_stay() {
    let folder = open(1 << 30);
    let clip = folder.store().create("gate", "a", false).unwrap();
    folder.prune_after(99 * DAY);
    assert!(folder.path("clips/a.mp4").exists());
    assert!(!clip.close() && !folder.path("clips/a.mp4").exists());
    assert_eq!(folder.count("evidence"), 0);
}

#[test]
fn the_end_of_a_long_event_does_not_name_what_retention_has_deleted() {
    let (folder, (status, reporter)) = (open(1 << 30), FileStatus::pending());
    folder.snapshot("a", 10);
    reporter.stored("snapshots/a.jpg".into());
    folder.store().watch("snapshots/a.jpg", reporter);
    folder.prune_after(29 * DAY);
    assert!(status.name().is_some());
    folder.prune_after(2 * DAY);
    assert_eq!(status.name(), None);
}

#[test]
fn no_parent_folder_is_made() {
    let mut settings = Folder::new(1 << 30).settings;
    assert!(matches!(Database::open(&settings), Err(Fault::NoParent(_))));
    assert!(Forecast::of(&settings, None, 1).unwrap_err().to_string().contains("is missing"));
    settings.dir.pop();
    assert!(!settings.dir.exists());
}

#[test]
fn the_forecast_is_assumed_until_there_is_a_history_and_then_measured() {
    let folder = open(10_000_000);
    let forecast = || Forecast::of(&folder.settings, None, 2).unwrap().to_string();
    assert_eq!(
        forecast(),
        "max_size 10 MB lasts about 33 days at 300 kB a day, assuming 100 events a day for each \
         camera; max_age of 30 days comes first"
    );
    // Also when retention has begun to delete.
    for days in [4, 10] {
        for day in 0..days {
            folder.clip(&format!("{days}-{day}"), 2_000_000, false);
            folder.prune_after(DAY);
        }
        folder.record(&[]);
        assert!(
            forecast().contains("lasts about 5 days at 2 MB a day, as measured"),
            "{}",
            forecast()
        );
    }
    let settings = JournalSettings { max_bytes: 1 << 60, ..folder.settings.clone() };
    assert!(Forecast::of(&settings, None, 2).unwrap().to_string().starts_with("the disk's room"));
}
