//! Folders whose files the database does not list: those of format 1, and of a replaced database.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use rusqlite::Connection;

use super::*;
use crate::evidence::render;
use crate::model::geometry::Size;
use crate::model::plane::Image;
use crate::storage::journal::{FILE_NAME, database, inventory, permissions, schema};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn listed(folder: &Folder) -> Vec<String> {
    let database = folder.database();
    let next = |after| inventory::next(&database.connection, after, false).unwrap();
    std::iter::successors(next(0), |it| next(it.sequence)).map(|it| it.name).collect()
}

fn our_jpeg() -> Vec<u8> {
    render::to_jpeg(&Image { data: vec![[0; 3]], size: Size::new(1, 1) })
}

#[test]
fn format_1_hands_over_its_files_in_order_and_no_others() {
    let mut folder = Folder::new(1 << 30);
    let ours = [
        // Their records were pruned.
        "snapshots/20260301T081530Z.gate.motion.5f0c11aa.jpg",
        "snapshots/film.motion.000007.jpg",
        // In the order of their records, whatever their names and dates.
        "snapshots/z.motion.000123.jpg",
        "snapshots/19700101T000010Z.gate.motion.00000001.jpg",
    ];
    let theirs = [
        "clips/wedding.mp4",
        "clips/holiday.beach.202507.mp4",
        "clips/keep/20260301T081530Z.gate.motion.5f0c11aa.mp4",
    ];
    for name in [ours[3], ours[2], ours[0], ours[1]].into_iter().chain(theirs) {
        let bytes = if name.contains("film") { our_jpeg() } else { b"any".to_vec() };
        set_mode(&folder.put(name, &bytes), 0o644);
    }
    let connection = Connection::open(folder.path(FILE_NAME)).unwrap();
    connection.execute_batch(schema::MIGRATIONS[0]).unwrap();
    connection.pragma_update(None, "application_id", schema::APPLICATION).unwrap();
    connection.pragma_update(None, "user_version", 1).unwrap();
    for name in &ours[2..] {
        let insert =
            "INSERT INTO records (time, type, state, json) VALUES (0, 'event', 'start', ?)";
        connection.execute(insert, [json!({ "snapshot": name }).to_string()]).unwrap();
    }
    drop(connection);
    set_mode(&folder.path(FILE_NAME), 0o644);
    ["", "clips", "snapshots"].iter().for_each(|name| set_mode(&folder.path(name), 0o755));

    folder.open();
    assert_eq!(listed(&folder), ours);
    let modes = |names: &[&str]| Vec::from_iter(names.iter().map(|it| mode(&folder.path(it))));
    assert_eq!(modes(&["", "clips", "snapshots"]), [0o755, 0o755, 0o700]);
    assert_eq!(
        modes(&[FILE_NAME, "journal.db-wal", ours[0], theirs[0]]),
        [0o600, 0o600, 0o600, 0o644]
    );

    folder.prune_after(29 * DAY);
    assert_eq!((listed(&folder).len(), folder.count("records")), (4, 2));
    folder.prune_after(2 * DAY);
    assert!(!ours.iter().any(|name| folder.path(name).exists()));
    assert!(theirs.iter().all(|name| folder.path(name).exists()));
    assert_eq!(folder.count("records"), 0);
}

#[test]
fn only_files_of_our_own_are_restricted_whatever_is_linked_under_our_names() {
    let (mut folder, elsewhere) = (Folder::new(1 << 30), tempfile::tempdir().unwrap());
    let [theirs, socket] = ["theirs", "socket"].map(|name| elsewhere.path().join(name));
    fs::write(&theirs, "any").unwrap();
    let _listener = UnixListener::bind(&socket).unwrap();
    [&theirs, &socket].into_iter().for_each(|path| set_mode(path, 0o666));

    symlink(&socket, elsewhere.path().join(FILE_NAME)).unwrap();
    assert!(!permissions::restrict_database(elsewhere.path()));
    folder.put("notes.txt", b"any");
    symlink(&theirs, folder.path("journal.db.damaged-1")).unwrap();
    folder.open();
    assert_eq!([mode(&theirs), mode(&socket)], [0o666; 2]);
}

#[test]
fn a_new_database_takes_over_the_files_of_a_damaged_one() {
    let mut folder = Folder::new(1 << 30);
    folder.open();
    folder.clip("20260301T081530Z.gate.motion.5f0c11aa.part2", 99, true);
    folder.store().store_snapshot("film", "film.motion.000007.5f0c11aa", &our_jpeg()).unwrap();
    let before = listed(&folder);
    assert_eq!([mode(&folder.path("")), mode(&folder.path(&before[0]))], [0o700, 0o600]);

    database::set_aside(&folder.settings.dir).unwrap();
    folder.open();
    assert_eq!(listed(&folder), before);
}

#[test]
fn a_clip_that_grows_while_the_database_is_replaced_stays_ours() {
    let mut folder = Folder::new(1 << 30);
    folder.open();
    let stem = "20260301T081530Z.gate.motion.5f0c11aa";
    let clip = folder.store().create("gate", stem, false).unwrap();
    folder.shared.storage.database.lock().take();
    database::set_aside(&folder.settings.dir).unwrap();
    let database = Database::open(&folder.settings).unwrap();
    folder.shared.storage.list_open_files(&database).unwrap();
    *folder.shared.storage.database.lock() = Some(database);

    let path = folder.put(clip.name(), &mp4(99));
    assert!(clip.close());
    folder.prune_after(31 * DAY);
    assert!(!path.exists());
}

#[test]
fn a_first_journal_leaves_what_the_snapshots_flag_wrote() {
    let mut folder = Folder::new(1 << 30);
    folder.put("snapshots/film.motion.000007.jpg", &our_jpeg());
    folder.put("snapshots/film.motion.000007.5f0c11aa.jpg", &our_jpeg());
    folder.open();
    assert!(listed(&folder).is_empty());
}
