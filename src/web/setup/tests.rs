//! Forms, saved into config files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::capture::settings::Source;
use crate::model::secret::Secret;

/// Cargo sets the variable for every test.
const YARD: &str = r#"# The yard.

# By the road.
[[camera]]
name = "gate"  # short
source = "rtsp://viewer:${CARGO_PKG_NAME}@gate.example/1"
# fps = 5

[[camera]]
source = "videotestsrc"

[[camera]]
source = "videotestsrc pattern=ball"

[[alert]]
command = ["relay", "sesame"]
cameras = ["gate", "camera3"]
"#;

struct Site(TempDir);

impl Site {
    fn new(text: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::write(site.path(), text).unwrap();
        site
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("yard.toml")
    }

    fn file(&self) -> ConfigFile {
        ConfigFile::read(Some(&self.path())).unwrap()
    }

    fn with_entry<T>(
        &self,
        section: Section,
        name: Option<&str>,
        act: impl FnOnce(Entry) -> T,
    ) -> T {
        let file = self.file();
        let names = section.names(&file);
        let index = names.iter().position(|it| !section.is_list() || Some(it.as_str()) == name);
        act(Entry { file: &file, section, index })
    }

    fn save(&self, section: Section, name: Option<&str>, values: Value) -> Result<String, Unsaved> {
        let form = Form { revision: None, values: serde_json::from_value(values).unwrap() };
        self.with_entry(section, name, |entry| entry.save(&form, |_| Ok(())))
    }

    #[track_caller]
    fn refusal(&self, section: Section, name: Option<&str>, values: Value) -> Refused {
        let before = self.file().text;
        let Err(Unsaved::Invalid(refused)) = self.save(section, name, values.clone()) else {
            panic!("{values} was taken");
        };
        assert_eq!(self.file().text, before);
        refused
    }

    fn secret_files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(secrets::folder(&self.path())).into_iter().flatten();
        files.map(|entry| entry.unwrap().path()).collect()
    }

    fn login(&self, index: usize) -> (String, Option<String>, Option<Secret>) {
        let source = self.file().settings.cameras[index].capture.source.clone();
        let Source::Url { url, user, password } = source else { panic!("{source:?}") };
        (url.expose().to_owned(), user, password)
    }
}

#[test]
fn every_secret_goes_to_a_private_file_and_is_never_shown() {
    const SECRET: &str = "s3same-${HOME}";
    let site = Site::new("");
    for (section, values) in [
        (Section::Camera, json!({ "source": "192.0.2.7", "user": "viewer", "password": SECRET })),
        (Section::Camera, json!({ "source": "rtsp://viewer:s3same%2F@192.0.2.8/1?channel=2" })),
        (Section::Camera, json!({ "source": "http://192.0.2.9/video?user=a&pwd=s3same" })),
        (Section::Mqtt, json!({ "url": "broker.example", "user": "node", "password": SECRET })),
        (Section::Alert, json!({ "ntfy": "https://ntfy.example/s3same", "token": SECRET })),
        (Section::Alert, json!({ "telegram": "https://t.example/bot1:s3same", "chat_id": 7 })),
    ] {
        site.save(section, None, values).unwrap();
    }
    let file = site.file();
    assert!(!file.text.contains("s3same") && !show(Some(&file)).to_string().contains("s3same"));
    assert_eq!(
        site.login(0),
        ("onvif://192.0.2.7".into(), Some("viewer".into()), Some(Secret::new(SECRET)))
    );
    assert_eq!(site.login(1).2, Some(Secret::new("s3same/")));
    assert!(file.text.contains("rtsp://192.0.2.8/1?channel=2"));
    assert_eq!(site.login(2).0, "http://192.0.2.9/video?user=a&pwd=s3same");
    assert_eq!(file.settings.cameras[2].capture.live, Some(true));
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(Vec::from_iter(site.secret_files().iter().map(mode)), [0o600; 7]);

    site.save(Section::Mqtt, None, json!({ "password": "other" })).unwrap();
    site.with_entry(Section::Alert, Some("ntfy"), |entry| entry.remove()).unwrap();
    assert_eq!(site.secret_files().len(), 5);
}

#[test]
fn no_form_sets_a_launch_line_a_path_or_a_command() {
    let site = Site::new(YARD);
    for source in [
        "videotestsrc",
        "v4l2src ! fakesink",
        "/dev/video0",
        "yard.toml",
        "file:///a",
        "${HOME}",
        "rtspsrc location=rtsp://a",
    ] {
        let refused = site.refusal(Section::Camera, Some("gate"), json!({ "source": source }));
        assert_eq!(refused.field.as_deref(), Some("source"), "{source}");
    }
    for (section, keys) in [
        (Section::Camera, "password_file ca_file rule"),
        (Section::Alert, "command token_file ca_file"),
        (Section::Mqtt, "password_file ca_file"),
        (Section::Journal, "dir"),
        (Section::Http, "listen token tls key_file"),
        (Section::Node, "objects node"),
    ] {
        for key in keys.split(' ') {
            assert!(
                site.refusal(section, None, json!({ key: "x" })).error.contains("no key"),
                "{key}"
            );
        }
    }
    assert!(!show(Some(&site.file())).to_string().contains("sesame"));
    site.save(Section::Journal, None, json!({ "clips": true })).unwrap();
    assert_eq!(site.file().settings.outputs.journal.unwrap().dir, site.0.path().join("journal"));
}

#[test]
fn typed_text_is_never_a_variable() {
    let site = Site::new("");
    let values = json!({ "name": "${HOME}", "source": "rtsp://a.example/${HOME}", "user": "${file:yard.toml}" });
    assert_eq!(site.save(Section::Camera, None, values).unwrap(), "${HOME}");
    assert_eq!(
        site.login(0),
        ("rtsp://a.example/${HOME}".into(), Some("${file:yard.toml}".into()), None)
    );
    site.save(
        Section::Camera,
        Some("${HOME}"),
        json!({ "source": "rtsp://a.example/?key=${HOME}" }),
    )
    .unwrap();
    assert_eq!(site.login(0).0, "rtsp://a.example/?key=${HOME}");
}

#[test]
fn a_saved_secret_goes_to_no_other_host_port_or_scheme() {
    let mqtt = "[mqtt]\nurl = 'mqtts://a.example'\nuser = 'u'\npassword = 'p'\n";
    let site =
        Site::new(&format!("{YARD}[[alert]]\nntfy = 'https://a.example/t'\ntoken = 't'\n{mqtt}"));
    for (section, name, values, field) in [
        (Section::Camera, "gate", json!({ "source": "rtsp://other.example/1" }), "password"),
        (
            Section::Camera,
            "gate",
            json!({ "source": "rtsp://viewer@gate.example:8554/1" }),
            "password",
        ),
        (Section::Mqtt, "", json!({ "url": "mqtt://a.example:8883" }), "password"),
        (Section::Alert, "ntfy", json!({ "ntfy": "https://b.example/t", "token": "" }), "token"),
    ] {
        assert_eq!(site.refusal(section, Some(name), values).field.as_deref(), Some(field));
    }
    site.save(Section::Camera, Some("gate"), json!({ "source": "rtsp://gate.example:554/2" }))
        .unwrap();
    assert!(site.file().text.contains("rtsp://viewer:${CARGO_PKG_NAME}@gate.example:554/2"));
    site.save(
        Section::Camera,
        Some("gate"),
        json!({ "source": "rtsp://b.example/1", "password": "new" }),
    )
    .unwrap();
    assert_eq!(
        site.login(0),
        ("rtsp://b.example/1".into(), Some("viewer".into()), Some(Secret::new("new")))
    );
    site.save(
        Section::Camera,
        Some("gate"),
        json!({ "source": "rtsp://c.example/1", "password": null }),
    )
    .unwrap();
    assert_eq!((site.login(0).2, site.secret_files().len()), (None, 0));
}

#[test]
fn a_form_that_is_sent_back_as_it_was_shown_changes_nothing() {
    let site = Site::new(&format!(
        "{YARD}[[alert]]\nslack = 'https://a.example/hook'\ncooldown = '${{CARGO_PKG_VERSION_MAJOR}}'\n"
    ));
    let before = site.file();
    for section in [Section::Camera, Section::Alert] {
        for name in section.names(&before) {
            let values = site.with_entry(section, Some(&name), |entry| entry.values());
            site.save(section, Some(&name), values.into()).unwrap();
        }
    }
    assert_eq!(site.file().text, before.text);
}

#[test]
fn filters_and_default_names_outlast_a_rename_and_a_removal() {
    let site = Site::new(YARD);
    site.with_entry(Section::Camera, Some("camera2"), |entry| entry.remove()).unwrap();
    site.save(Section::Camera, Some("gate"), json!({ "name": "door" })).unwrap();
    let expected = YARD
        .replace("\"gate\"", "\"door\"")
        .replace("[[camera]]\nsource = \"videotestsrc\"\n\n", "");
    assert_eq!(site.file().text, expected.replace("ball\"\n", "ball\"\nname = \"camera3\"\n"));
    assert_eq!(
        site.refusal(Section::Camera, Some("door"), json!({ "name": "camera3" })).field.unwrap(),
        "name"
    );

    site.with_entry(Section::Camera, Some("door"), |entry| entry.remove()).unwrap();
    assert!(site.file().text.starts_with("# The yard.\n\n[[camera]]\nsource = \"videotestsrc pat"));
    let last = site.with_entry(Section::Camera, Some("camera3"), |entry| entry.remove());
    assert!(matches!(last, Err(Unsaved::Invalid(it)) if it.error.contains("only for camera3")));
}

#[test]
fn a_rename_names_only_the_cameras_whose_default_names_depend_on_it() {
    let cameras = ["a.example/1", "192.0.2.1/1", "a.example/2"];
    let text = cameras.map(|it| format!("[[camera]]\nsource = 'rtsp://{it}'\n")).concat();
    let site = Site::new(&text);
    site.save(Section::Camera, Some("a.example"), json!({ "name": "gate" })).unwrap();
    let named = text.replace("example/1'\n", "example/1'\nname = \"gate\"\n");
    assert_eq!(site.file().text, named + "name = \"a.example-2\"\n");
}

#[test]
fn the_variables_of_a_url_outlast_a_change_to_another_part_of_it() {
    const NAME: &str = "${CARGO_PKG_NAME}";
    let camera = |keys: &str| format!("[[camera]]\nname = 'a'\n{}\n", keys.replace('%', NAME));
    for (before, values, after) in [
        ("u:%@%:81/1", json!({ "source": "rtsp://tilewatch:81/2" }), "u:%@%:81/2\""),
        ("u:%@%/1", json!({ "password": null }), "%/1\"\nuser = \"u\""),
        ("%/1", json!({ "source": "rtsp://tilewatch/2" }), "%/2\""),
        ("u:%@%/1", json!({ "user": "v" }), "%/1\"\nuser = \"v\"\npassword = \"%\""),
        ("h/%/main", json!({ "source": "rtsp://h/tilewatch/sub" }), "h/%/sub\""),
        ("%:81/1/%", json!({ "source": "rtsp://tilewatch:8081/1/tilewatch" }), "%:8081/1/%\""),
    ] {
        let site = Site::new(&camera(&format!("source = \"rtsp://{before}\"")));
        site.save(Section::Camera, Some("a"), values).unwrap();
        assert_eq!(site.file().text, camera(&format!("source = \"rtsp://{after}")));
        assert!(site.secret_files().is_empty());
    }
}

#[test]
fn a_variable_that_cannot_be_split_is_not_replaced_and_a_message_keeps_only_its_own() {
    let site = Site::new("");
    fs::write(site.0.path().join("url"), "rtsp://u:p@a.example/1").unwrap();
    let alert = "[[alert]]\nntfy = 'https://a.example/t'\nmessage = '${CARGO_PKG_NAME} $${HOME}'";
    fs::write(site.path(), format!("[[camera]]\nsource = '${{file:url}}'\n{alert}")).unwrap();
    let refused = site.refusal(Section::Camera, Some("a.example"), json!({ "user": "v" }));
    assert!(refused.error.contains("one variable"));
    let path = json!({ "source": "rtsp://a.example/2" });
    let refused = site.refusal(Section::Camera, Some("a.example"), path);
    assert!(refused.field.unwrap() == "password" && site.secret_files().is_empty());
    let message = json!({ "message": "${CARGO_PKG_NAME} ${HOME} ${PATH}" });
    site.save(Section::Alert, Some("ntfy"), message).unwrap();
    assert!(site.file().text.ends_with("\"${CARGO_PKG_NAME} $${HOME} $${PATH}\""));
}

#[test]
fn a_journal_in_a_folder_of_the_users_stays_as_a_comment() {
    for (dir, left) in
        [("journal", ""), ("/disk", "\n# Turned off on the page:\n# [journal]\n# dir = '/disk'\n")]
    {
        let site = Site::new(&format!("node = 'a'\n\n[journal]\ndir = '{dir}'\n"));
        site.with_entry(Section::Journal, None, |entry| entry.remove()).unwrap();
        assert_eq!(site.file().text, format!("node = 'a'\n{left}"));
    }
}

#[test]
fn a_journal_that_is_turned_off_and_on_keeps_its_limits() {
    let site = Site::new("[journal]\ndir = 'journal'\nmax_age = '365d' # law\nmax_size = '50GB'\n");
    let off_and_on = |values| {
        site.with_entry(Section::Journal, None, |entry| entry.remove()).unwrap();
        site.save(Section::Journal, None, values).unwrap();
        site.file().typed["journal"].clone()
    };
    let limits = json!({ "dir": "journal", "max_age": "365d", "max_size": "60GB" });
    assert_eq!(off_and_on(json!({ "max_age": "", "max_size": "60GB" })), limits);
    assert_eq!(off_and_on(json!({})), limits);
    site.save(Section::Journal, None, json!({ "max_age": null, "max_size": null })).unwrap();
    assert_eq!(off_and_on(json!({})), json!({ "dir": "journal" }));
    assert!(site.file().text.contains("# law"));
}

#[test]
fn an_http_camera_stays_live_and_a_brokers_fault_has_its_field() {
    let site =
        Site::new("[[camera]]\nname = 'a'\nsource = 'http://a.example/1.jpg'\nlive = true\n");
    site.save(Section::Camera, Some("a"), json!({ "live": null })).unwrap();
    assert_eq!(site.file().settings.cameras[0].capture.live, Some(true));
    let values = json!({ "url": "broker.example", "password": "p" });
    assert_eq!(site.refusal(Section::Mqtt, None, values).field.as_deref(), Some("url"));
}

#[test]
fn an_entry_that_has_changed_in_the_file_is_a_conflict() {
    let site = Site::new(YARD);
    let revision = site.with_entry(Section::Camera, Some("camera2"), |entry| entry.revision());
    let is_found =
        || Entry::find(&site.file(), Section::Camera, Some("camera2"), Some(&revision)).is_ok();
    fs::write(site.path(), YARD.replace("# fps", "fps")).unwrap();
    assert!(is_found());
    fs::write(site.path(), YARD.replace("# fps = 5", "[[camera]]\nsource = 'csi://0'")).unwrap();
    assert!(!is_found());
}

#[test]
fn a_form_that_would_keep_the_node_from_starting_is_not_saved() {
    let site = Site::new(YARD);
    let form = Form { revision: None, values: Map::from_iter([("tile".to_owned(), json!(4))]) };
    let validate: Validator = |loaded| match loaded.settings.cameras[0].tile {
        4 => Err(Error::usage("it needs too much memory")),
        _ => Ok(()),
    };
    assert!(
        site.with_entry(Section::Camera, Some("gate"), |entry| entry.save(&form, validate))
            .is_err()
    );
    assert_eq!(site.file().text, YARD);
}
