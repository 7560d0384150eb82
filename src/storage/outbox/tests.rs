//! The outbox at its limits, and as the journal comes and goes.

use super::*;
use crate::model::record::Notice;

fn push(outbox: &mut Outbox, count: usize) {
    let notice = Notice { camera: None, time: None, reason: "test".into(), detail: String::new() };
    (0..count).for_each(|_| outbox.push(Record::Notice(notice.clone())));
}

/// With the destinations `quick` and `dead`, and unless `state` is `Off` an empty journal.
fn outbox(state: JournalState) -> Outbox {
    let mut outbox = Outbox::default();
    outbox.join("quick", Notify::default());
    outbox.join("dead", Notify::default());
    outbox.set_journal(state);
    if state != JournalState::Off {
        outbox.attach(JournalOffsets {
            dir: PathBuf::new(),
            pruned: 0,
            last: 0,
            cursors: Cursors::new(),
        });
    }
    outbox
}

fn commit(outbox: &mut Outbox) {
    let batch = outbox.waiting();
    outbox.committed(&batch, outbox.offsets().unwrap().last + batch.len() as i64);
}

fn lost(outbox: &mut Outbox) -> [u64; 2] {
    ["quick", "dead"].map(|name| outbox.destination(name).unwrap().lost)
}

#[test]
fn overflow_takes_the_oldest_and_counts_against_those_that_lacked_them() {
    for (state, unjournalled) in [(JournalState::Off, 0), (JournalState::Failing, 7)] {
        let mut outbox = outbox(state);
        push(&mut outbox, 10);
        outbox.confirm("quick", Offset::Queue(10));
        push(&mut outbox, QUEUE_LIMIT - 3);

        assert_eq!(outbox.waiting().len(), QUEUE_LIMIT);
        assert_eq!(outbox.queued_for("dead").next().unwrap().number, 8);
        assert_eq!((lost(&mut outbox), outbox.unjournalled()), ([0, 7], unjournalled));
    }
}

#[test]
fn without_a_journal_a_record_is_kept_until_all_have_it() {
    let mut outbox = outbox(JournalState::Off);
    push(&mut outbox, 3);
    outbox.confirm("quick", Offset::Queue(3));
    outbox.confirm("dead", Offset::Queue(1));
    assert_eq!(outbox.waiting().len(), 2);
    assert_eq!(outbox.leave("dead"), 2);
    assert!(outbox.waiting().is_empty() && outbox.is_delivered());
}

#[test]
fn what_was_delivered_while_the_journal_failed_is_not_delivered_again() {
    let mut outbox = outbox(JournalState::Failing);
    push(&mut outbox, 5);
    outbox.confirm("quick", Offset::Queue(4));
    commit(&mut outbox);
    assert_eq!([outbox.rows_for("quick"), outbox.rows_for("dead")], [Some(5..=5), Some(1..=5)]);
}

#[test]
fn retention_counts_only_rows_that_were_still_due() {
    let mut outbox = outbox(JournalState::Writing);
    push(&mut outbox, 5);
    commit(&mut outbox);
    outbox.confirm("quick", Offset::Row { generation: 0, row: 4 });
    outbox.pruned(3);
    outbox.pruned(3);
    assert_eq!((lost(&mut outbox), outbox.rows_for("dead")), ([0, 3], Some(4..=5)));
}

#[test]
fn a_late_confirmation_does_not_move_the_cursor_of_the_next_journal() {
    let mut outbox = outbox(JournalState::Writing);
    let empty = outbox.offsets().unwrap().clone();
    outbox.detach();
    outbox.attach(empty);
    push(&mut outbox, 2);
    commit(&mut outbox);
    outbox.confirm("quick", Offset::Row { generation: 0, row: 2 });
    assert_eq!(outbox.undelivered("quick"), 2);
}

#[test]
fn a_journal_is_stalled_only_by_records_that_it_has_had_time_for() {
    let mut outbox = outbox(JournalState::Off);
    push(&mut outbox, 1);
    std::thread::sleep(Duration::from_millis(1));
    let switched_on = Instant::now();
    outbox.set_journal(JournalState::Writing);
    assert!(!outbox.is_stalled(switched_on + STALL));
    assert!(outbox.is_stalled(Instant::now() + 2 * STALL));
}

#[test]
fn an_end_that_overflow_takes_is_kept_for_the_journal_that_has_its_start() {
    let event = |state: &str| {
        let fields = serde_json::json!({
            "type": "event", "camera": "gate", "id": "a", "rule": "motion", "kind": "motion",
            "state": state, "frame": 0, "pts": 0, "value": 0, "threshold": 0, "peak": 0, "boxes": [],
        });
        serde_json::from_value(fields).unwrap()
    };
    let (mut outbox, dir) = (outbox(JournalState::Failing), Path::new(""));
    outbox.push(event("start"));
    commit(&mut outbox);
    outbox.push(event("end"));
    push(&mut outbox, QUEUE_LIMIT);
    let ends = outbox.late_ends(dir, false);
    assert!(ends.len() == 1 && outbox.is_open("a"));
    outbox.late_ends_stored(dir, &ends);
    assert!(!outbox.awaits_ends(dir));
}

#[test]
fn a_cursor_of_format_1_is_never_handed_to_a_webhook_that_is_further_behind() {
    let renamed = |renames: &[(&str, &str)]| {
        let mut cursors = Cursors::from([("host".into(), 9), ("host-2".into(), 3)]);
        let renames = renames.iter().map(|&(old, new)| (old.to_owned(), new.to_owned()));
        rename(&mut cursors, &Vec::from_iter(renames));
        Vec::from_iter(cursors)
    };
    assert_eq!(renamed(&[("host", "a"), ("host-2", "b")]), [("a".into(), 9), ("b".into(), 3)]);
    assert_eq!(renamed(&[("host", "b")]), [("b".into(), 3)]);
}
