//! Config and password files as editors save them.

use std::fs;

use super::*;
use crate::capture::settings::Source;
use crate::config::{journal_dir, load};
use crate::model::secret::Secret;
use crate::schema::limits;

const TEXT: &str = "[[camera]]\nname = 'entrée'\nsource = '''\nvideotestsrc \\\n ! queue\n'''\n";

fn load_bytes(folder: &Path, bytes: impl AsRef<[u8]>) -> Result<Settings, String> {
    fs::write(folder.join("a.toml"), bytes).unwrap();
    let loaded = load(&folder.join("a.toml"), &Overrides::default());
    loaded.map(|loaded| loaded.settings).map_err(|error| error.to_string())
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let plain = load_bytes(folder.path(), TEXT).unwrap();
    let marked = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load_bytes(folder.path(), marked).unwrap(), plain);
    assert_eq!(load_bytes(folder.path(), wide).unwrap(), plain);
}

#[test]
fn another_encoding_is_refused_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let message = load_bytes(folder.path(), b"[[camera]]\nname = 'entr\xe9e'\n").unwrap_err();
    assert!(message.ends_with("a.toml:2: not UTF-8; save the file as UTF-8"), "{message}");
}

#[test]
fn a_file_past_the_limit_is_refused_without_being_read_to_its_end() {
    let folder = tempfile::tempdir().unwrap();
    assert!(load_bytes(folder.path(), "#".repeat(limits::CONFIG_BYTES)).is_ok());
    let endless = load(Path::new("/dev/zero"), &Overrides::default()).unwrap_err();
    assert!(endless.to_string().contains("larger than the limit of 1048576 bytes"));
}

#[test]
fn deep_nesting_is_an_error_and_no_overflow() {
    assert!(refusal(&format!("a = {}", "[".repeat(100_000))).starts_with(PATH));
}

#[test]
fn relative_paths_start_from_the_configs_folder() {
    let settings = settings("[[camera]]\nsource = 'clips/a b.mp4'\n[journal]\ndir = 'state'");
    assert_eq!(settings.cameras[0].capture.source, Source::File("/etc/site/clips/a b.mp4".into()));
    assert_eq!(settings.outputs.journal.unwrap().dir, Path::new("/etc/site/state"));
}

#[test]
fn a_password_file_gives_its_first_line_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pw"), format!("{AWKWARD} \r\n")).unwrap();
    let text = one_camera("user = 'viewer'\npassword_file = 'pw'");
    let capture = &load_bytes(folder.path(), text).unwrap().cameras[0].capture;
    let expected = Secret::new(format!("{AWKWARD} "));
    assert!(matches!(&capture.source, Source::Url { password: Some(it), .. } if *it == expected));
    assert!(capture.secrets.contains(&expected));
}

#[test]
fn the_journal_can_be_found_without_the_cameras_variables() {
    let folder = tempfile::tempdir().unwrap();
    let text = "[[camera]]\nsource = '${TILEWATCH_UNSET}'\n[journal]\ndir = 'state'";
    assert!(load_bytes(folder.path(), text).is_err());
    let found = journal_dir(&folder.path().join("a.toml")).unwrap();
    assert_eq!(found, Some(folder.path().join("state")));
}
