//! The database's format, its migrations, and the two ways to open it.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::permissions::create_private_file;
use super::{Fault, file};

/// "TILE", in the file's header.
pub const APPLICATION: i32 = 0x5449_4c45;

/// Step `n` leads from version `n` to `n + 1`. Steps are only ever added.
pub const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE records (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        time INTEGER NOT NULL,
        type TEXT NOT NULL,
        camera TEXT,
        rule TEXT,
        event TEXT,
        state TEXT,
        json TEXT NOT NULL
    );
    CREATE INDEX records_by_event ON records (event) WHERE event IS NOT NULL;
    CREATE TABLE open_events (event TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE cursors (destination TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE cameras (camera TEXT PRIMARY KEY, armed INTEGER, view BLOB);
",
    "
    -- `stored` is a reading of the age clock, which starts with this step.
    ALTER TABLE records ADD stored INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX records_by_time ON records (time);
    CREATE INDEX records_by_type ON records (type);
    CREATE INDEX records_by_camera ON records (camera) WHERE camera IS NOT NULL;
    CREATE INDEX records_by_rule ON records (rule) WHERE rule IS NOT NULL;

    CREATE TABLE evidence (
        sequence INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        camera TEXT,
        stored INTEGER NOT NULL,
        bytes INTEGER,
        continuation INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX evidence_incomplete ON evidence (sequence) WHERE bytes IS NULL;
    CREATE INDEX evidence_continuations ON evidence (sequence) WHERE continuation;

    CREATE TABLE retention (
        clock INTEGER NOT NULL,
        boot TEXT,
        uptime INTEGER NOT NULL,
        wall INTEGER NOT NULL,
        evidence_bytes INTEGER NOT NULL,
        continuation_bytes INTEGER NOT NULL,
        has_adopted INTEGER NOT NULL
    );
    INSERT INTO retention VALUES (0, NULL, 0, 0, 0, 0, 0);
    CREATE TRIGGER evidence_adopted AFTER INSERT ON evidence WHEN new.bytes IS NOT NULL BEGIN
        UPDATE retention SET evidence_bytes = evidence_bytes + max(new.bytes, 4096),
            continuation_bytes = continuation_bytes + max(new.bytes, 4096) * new.continuation;
    END;
    CREATE TRIGGER evidence_completed AFTER UPDATE OF bytes ON evidence WHEN old.bytes IS NULL BEGIN
        UPDATE retention SET evidence_bytes = evidence_bytes + max(new.bytes, 4096),
            continuation_bytes = continuation_bytes + max(new.bytes, 4096) * new.continuation;
    END;
    CREATE TRIGGER evidence_deleted AFTER DELETE ON evidence WHEN old.bytes IS NOT NULL BEGIN
        UPDATE retention SET evidence_bytes = evidence_bytes - max(old.bytes, 4096),
            continuation_bytes = continuation_bytes - max(old.bytes, 4096) * old.continuation;
    END;
",
    "
    ALTER TABLE records ADD label TEXT;
    CREATE INDEX records_by_label ON records (label) WHERE label IS NOT NULL;
    -- JSON: by rule, how many have crossed in and out.
    ALTER TABLE cameras ADD crossings TEXT;
",
    "
    -- JSON: when the camera is switched back.
    ALTER TABLE cameras ADD timer TEXT;
    CREATE TABLE memories (destination TEXT PRIMARY KEY, json TEXT NOT NULL);
    -- A camera stays known after retention has taken its records.
    CREATE TRIGGER camera_seen AFTER INSERT ON records WHEN new.camera IS NOT NULL BEGIN
        INSERT OR IGNORE INTO cameras (camera) VALUES (new.camera);
    END;

    -- A row's other columns and its indexes take about 150 bytes.
    ALTER TABLE retention ADD value_bytes INTEGER NOT NULL DEFAULT 0;
    CREATE TRIGGER value_added AFTER INSERT ON records WHEN new.type = 'value' BEGIN
        UPDATE retention SET value_bytes = value_bytes + length(new.json) + 150;
    END;
    CREATE TRIGGER value_deleted AFTER DELETE ON records WHEN old.type = 'value' BEGIN
        UPDATE retention SET value_bytes = value_bytes - length(old.json) - 150;
    END;
",
];

pub const VERSION: i64 = MIGRATIONS.len() as i64;

/// Creates the database or brings it up to date. One that is not ours to use is left untouched.
pub fn open_to_write(dir: &Path) -> Result<Connection, Fault> {
    // Merely opening it to write would put files beside it.
    if let Err(fault) = open_to_read(dir)
        && fault.is_refusal()
    {
        return Err(fault);
    }
    // SQLite gives the files beside the database the same mode.
    if create_private_file(&file(dir, "")).is_ok() {
        log::info!("journal {}: there was none, so a new one starts", dir.display());
    }
    // An absolute path is never taken for a URI.
    let mut connection = Connection::open(std::path::absolute(file(dir, ""))?)?;
    // The files beside the database stay, so that it can be read, and opened, on a full disk.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    let found = version(&connection)?;
    if found == 0 {
        connection.pragma_update(None, "auto_vacuum", "incremental")?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = wal;
         PRAGMA synchronous = full;
         PRAGMA temp_store = memory;
         PRAGMA wal_autocheckpoint = 128;
         PRAGMA journal_size_limit = 1048576;",
    )?;
    if (1..VERSION).contains(&found) {
        log::info!("journal {}: upgrading its format, which can take minutes", dir.display());
    }
    migrate(&mut connection, found, MIGRATIONS)?;
    Ok(connection)
}

/// With its format's version. `None` if nothing has been journalled here yet.
pub fn open_to_read(dir: &Path) -> Result<Option<(Connection, i64)>, Fault> {
    let path = std::path::absolute(file(dir, ""))?;
    if !path.try_exists()? {
        return Ok(None);
    }
    let mut uri = url::Url::from_file_path(&path).expect("the path is absolute");
    // With no log beside it nobody is writing, and SQLite need not create one to read.
    if !file(dir, "-wal").try_exists()? {
        uri.set_query(Some("immutable=1"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri.as_str(), flags)?;
    let version = version(&connection)?;
    Ok((version > 0).then_some((connection, version)))
}

/// 0 for an empty database.
fn version(connection: &Connection) -> Result<i64, Fault> {
    let (application, version, tables): (i32, i64, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match (application, version, tables) {
        (_, newer, _) if newer > VERSION => Err(Fault::Newer(newer)),
        (APPLICATION, 1.., _) | (0, 0, 0) => Ok(version),
        _ => Err(Fault::Foreign),
    }
}

/// Each step and its version number are one transaction.
fn migrate(connection: &mut Connection, from: i64, steps: &[&str]) -> Result<(), Fault> {
    for (step, version) in steps.iter().zip(1_i64..).skip_while(|(_, to)| *to <= from) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn migrations_keep_the_data_and_one_that_fails_changes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let mut connection = open_to_write(dir.path()).unwrap();
        connection.execute("INSERT INTO cursors VALUES ('mqtt', 7)", []).unwrap();
        let later = ["ALTER TABLE cursors ADD note DEFAULT 'new'", "DROP TABLE cursors; nonsense"];

        assert!(migrate(&mut connection, VERSION, &[MIGRATIONS, &later].concat()).is_err());

        let row =
            connection.query_row("SELECT sequence, note FROM cursors", [], |it| it.try_into());
        assert_eq!(row, Ok((7, "new".to_owned())));
        assert!(matches!(version(&connection), Err(Fault::Newer(found)) if found == VERSION + 1));
    }

    #[test]
    fn another_programs_database_is_refused_untouched() {
        let dir = tempfile::tempdir().unwrap();
        let path = file(dir.path(), "");
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
        let before = std::fs::read(&path).unwrap();

        assert!(matches!(open_to_write(dir.path()), Err(Fault::Foreign)));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[test]
    fn a_copy_of_the_database_alone_is_read_without_writing_beside_it() {
        let dir = tempfile::Builder::new().prefix("50% sure? #é ").tempdir().unwrap();
        let connection = open_to_write(dir.path()).unwrap();
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).unwrap();
        drop(connection);

        assert!(open_to_read(dir.path()).unwrap().is_some());
        assert_eq!(dir.path().read_dir().unwrap().count(), 1);
    }
}
