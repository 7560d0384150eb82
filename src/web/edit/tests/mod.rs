//! Saving drafts into config files of many shapes.

mod properties;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;

use super::draft::{Id, Side};
use super::*;
use crate::config;
use crate::model::record::Kind;

/// Cargo sets the variable for every test.
const YARD: &str = r#"# The yard.
[[camera]]
name = "gate"   # by the road
source = "rtsp://viewer:${CARGO_PKG_NAME}@gate.example/1"

[camera.zones]
# Where cars stop.
drive = "0.1,0.5,0.6,0.5,0.7,1"  # from Frigate

# Cars at night.
[[camera.rule]]
name = "${CARGO_PKG_NAME} lights"
kind = "RANGE"
zone = "drive"
range = "200.."
above = "5%"  # tuned in May
# hold = "2s"

# Anything else.
[[camera.rule]]
kind = "motion"

[[camera]]
name = "oven"
source = "/dev/video0"
thermal = { scale = 0.01, offset = -273.15 }
rule = [
  # The fire.
  { name = "hot", kind = "level", statistic = "max", above = "176F" },
  { kind = "range", range = "140..248 °F" },
]

[http]
listen = "127.0.0.1:8790"
"#;

struct File {
    _folder: TempDir,
    path: PathBuf,
}

impl File {
    fn new(text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("yard.toml");
        fs::write(&path, text).unwrap();
        Self { _folder: folder, path }
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn settings(&self) -> Settings {
        config::parse(&config::read_text(&self.path).unwrap(), &self.path).unwrap()
    }

    fn camera(&self, index: usize) -> Arc<CameraConfig> {
        self.settings().cameras[index].clone()
    }

    /// Gives the new revision. The node runs what the file held before `change`.
    fn edit(&self, index: usize, change: impl FnOnce(&mut Draft)) -> Result<String, Unsaved> {
        let (running, camera) = (self.settings(), self.camera(index));
        let Editable { mut draft, revision, .. } = open(&running, &camera);
        change(&mut draft);
        save(&running, &camera, &revision, draft).map(|saved| saved.revision)
    }

    fn pasted(&self, change: impl FnOnce(&mut Draft)) -> String {
        fs::set_permissions(&self.path, Permissions::from_mode(0o444)).unwrap();
        let Err(Unsaved::ReadOnly { toml, .. }) = self.edit(0, change) else {
            panic!("it was saved")
        };
        toml.unwrap()
    }
}

fn triangle(name: &str) -> Shape {
    Shape { id: Id::New, name: name.into(), corners: vec![[0.0, 0.0], [0.5, 0.0], [0.25, 1.0]] }
}

#[test]
fn only_the_changed_value_is_rewritten() {
    let file = File::new(YARD);
    file.edit(0, |draft| draft.rules[0].threshold = 0.25).unwrap();
    file.edit(1, |draft| draft.rules[0].threshold = 180.0).unwrap();
    assert_eq!(file.text(), YARD.replace(r#""5%""#, "0.25").replace("176F", "180 °F"));
}

#[test]
fn a_new_name_or_side_keeps_the_place_and_the_comments() {
    let file = File::new(YARD);
    let change = |draft: &mut Draft| {
        draft.zones[0].name = "way".into();
        draft.rules[0].zone = Some("way".into());
        draft.rules[0].limit = Side::Below;
    };
    file.edit(0, change).unwrap();
    assert_eq!(file.text(), YARD.replace("drive", "way").replacen("above", "below", 1));
}

#[test]
fn a_removed_rule_takes_only_its_own_comment() {
    let file = File::new(YARD);
    file.edit(0, |draft| draft.rules.truncate(1)).unwrap();
    let rule = "# Anything else.\n[[camera.rule]]\nkind = \"motion\"\n\n";
    assert_eq!(file.text(), YARD.replace(rule, ""));
}

#[test]
fn a_first_rule_keeps_the_default_one_and_the_last_removal_leaves_none() {
    let file = File::new("[[camera]]\nsource = \"csi://0\"\n");
    file.edit(0, |draft| draft.rules.push(Rule::starting_point(Kind::Level))).unwrap();
    let kinds: Vec<_> = file.camera(0).rules.iter().map(|rule| rule.measure.kind()).collect();
    assert_eq!(kinds, [Kind::Motion, Kind::Level]);
    file.edit(0, |draft| draft.rules.clear()).unwrap();
    assert_eq!(file.text(), "[[camera]]\nsource = \"csi://0\"\nrule = []\n");
}

#[test]
fn text_from_the_page_never_becomes_a_variable_or_a_key() {
    for name in ["${HOME}", "$${HOME}", "$", "a\"b'c\\", "\"] source = \"x"] {
        let file = File::new(YARD);
        let change = |draft: &mut Draft| {
            draft.zones.push(triangle(name));
            draft.rules[1].name = name.into();
            draft.rules[1].zone = Some(name.into());
        };
        file.edit(0, change).unwrap();
        let camera = file.camera(0);
        assert_eq!([&camera.rules[1].name, &camera.zones[1].name], [name, name]);
    }
}

#[test]
fn line_endings_the_byte_order_mark_the_mode_and_links_are_kept() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let real = File::new(&windows(YARD));
    fs::set_permissions(&real.path, Permissions::from_mode(0o640)).unwrap();
    let link = File::new("");
    fs::remove_file(&link.path).unwrap();
    symlink(&real.path, &link.path).unwrap();

    link.edit(0, |draft| draft.rules[0].threshold = 0.25).unwrap();
    assert_eq!(real.text(), windows(&YARD.replace(r#""5%""#, "0.25")));
    assert_eq!(fs::metadata(&real.path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.path.is_symlink());
    assert_eq!(fs::read_dir(real.path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn an_edit_made_meanwhile_is_kept_or_stops_the_save() {
    let file = File::new(YARD);
    let with_edit = |text: &str| {
        file.edit(0, |draft| {
            fs::write(&file.path, text).unwrap();
            draft.masks.push(triangle("clock"));
        })
    };
    let same_camera = YARD.replace("5%", "7%");
    assert_eq!(with_edit(&same_camera), Err(Unsaved::Conflict));
    assert_eq!(file.text(), same_camera);

    with_edit(&same_camera.replace("176F", "150F")).unwrap();
    assert!(file.text().contains("150F") && file.text().contains("clock = "));

    fs::write(&file.path, YARD).unwrap();
    let unsaved = with_edit("[[camera");
    assert!(matches!(unsaved, Err(Unsaved::Invalid(it)) if it.error.ends_with("and save again")));
    assert_eq!(file.text(), "[[camera");
    assert!(!file::replace(&file.path, YARD, "").unwrap());
}

#[test]
fn a_read_only_file_gives_toml_that_means_the_same() {
    let file = File::new(YARD);
    let toml = file.pasted(|_| {});
    let pasted = File::new(&format!("[[camera]]\nsource = \"csi://0\"\n{toml}"));
    assert_eq!(Draft::of(&pasted.camera(0)), Draft::of(&file.camera(0)));
    assert!(!toml.contains("rtsp"));
    assert!(toml.contains("${CARGO_PKG_NAME} lights") && toml.contains("# tuned in May"), "{toml}");

    let own = "[[camera]]\nsource = 'csi://0'\n[camera.health]\nfrozen = true\n";
    let toml =
        File::new(own).pasted(|draft| (draft.rules, draft.masks) = (vec![], vec![triangle("a")]));
    let pasted = File::new(&format!("{own}{toml}")).camera(0);
    assert_eq!((pasted.rules.len(), pasted.masks.len()), (0, 1));
}

#[test]
fn the_advice_for_pasting_names_a_filter_that_must_follow() {
    let read = |rule: &str| {
        let camera = format!(
            "[[camera]]\nsource = 'csi://0'\nrule = {{ name = '{rule}', kind = 'motion' }}"
        );
        let file = File::new(&format!(
            "{camera}\n[[alert]]\nname = 'bell'\ncommand = ['true']\nrules = ['{rule}']"
        ));
        ConfigFile::read(Some(&file.path)).unwrap()
    };
    assert_eq!(filters::advice(&read("a"), &read("a")), "");
    assert!(filters::advice(&read("a"), &read("b")).ends_with("alert bell `rules = [\"b\"]`."));
}

#[test]
fn a_bad_draft_names_its_rule_and_changes_nothing() {
    let file = File::new(YARD);
    let refusal = file.edit(0, |draft| draft.rules[1].zone = Some("pond".into()));
    let Err(Unsaved::Invalid(Refused { error: why, .. })) = refusal else { panic!("{refusal:?}") };
    assert!(why.starts_with("rule \"motion\": ") && why.contains("no such zone"), "{why}");
    assert!(file.edit(0, |draft| draft.zones.push(triangle("drive"))).is_err());
    assert_eq!(file.text(), YARD);
}

#[test]
fn a_refusal_names_the_drafts_field_and_not_the_files_key() {
    let refusal = File::new(YARD).edit(0, |draft| draft.rules[0].threshold = 1.0);
    let Err(Unsaved::Invalid(refused)) = refusal else { panic!("{refusal:?}") };
    assert_eq!((refused.rule, refused.field.as_deref()), (Some(0), Some("threshold")));
    assert_eq!(refused.cause, "no share is above 1, so the rule could never fire");
}

#[test]
fn without_a_config_a_whole_one_is_offered_that_shows_no_password() {
    let sources = ["rtsp://viewer:sesame@gate.example/1", "videotestsrc ! video/x-raw,width=64"];
    let running = config::from_arguments(&sources.map(Into::into), &Default::default(), &|_| true);
    let running = running.unwrap().settings;
    let Editable { mut draft, revision, .. } = open(&running, &running.cameras[0]);
    draft.masks.push(triangle("clock"));
    let unsaved = save(&running, &running.cameras[0], &revision, draft).err();
    let Some(Unsaved::ReadOnly { toml: Some(toml), .. }) = unsaved else { panic!("{unsaved:?}") };
    let pasted = File::new(&toml.replace("${CAMERA_PASSWORD}", "sesame")).settings();
    assert!(!toml.contains("sesame"));
    assert_eq!(pasted.cameras[0].capture.source, running.cameras[0].capture.source);
    assert_eq!((pasted.cameras[0].masks.len(), &pasted.cameras[1]), (1, &running.cameras[1]));
}

#[test]
fn a_rule_and_a_zone_that_change_in_name_and_value_at_once_keep_their_text() {
    let file = File::new(YARD);
    let change = |draft: &mut Draft| {
        (draft.zones[0].name, draft.zones[0].corners[0][0]) = ("way".into(), 0.2);
        draft.rules[0].zone = Some("way".into());
        draft.rules[0].threshold = 0.25;
        (draft.rules[1].name, draft.rules[1].release) = ("visit".into(), Some(9.0));
    };
    file.edit(0, change).unwrap();
    let expected =
        YARD.replace("drive", "way").replace("\"0.1,", "\"0.2,").replace(r#""5%""#, "0.25");
    let keys = "\"motion\"\nname = \"visit\"\nrelease = \"9s\"";
    assert_eq!(file.text(), expected.replace("\"motion\"", keys));
}

#[test]
fn a_new_rule_inherits_nothing_from_a_removed_one_of_its_name() {
    let file = File::new(YARD);
    file.edit(0, |draft| draft.rules[1] = Rule::starting_point(Kind::Motion)).unwrap();
    let expected =
        YARD.replace("# Anything else.\n[[camera.rule]]", "[[camera.rule]]\nname = \"motion\"");
    assert_eq!(file.text(), expected);
}

#[test]
fn a_motion_rules_usual_hold_can_be_written_and_taken_back() {
    let file = File::new(YARD);
    file.edit(0, |draft| draft.rules[1].hold = Some(0.5)).unwrap();
    assert_eq!(file.text(), YARD.replace("\"motion\"", "\"motion\"\nhold = \"0.5s\""));
    file.edit(0, |draft| draft.rules[1].hold = None).unwrap();
    assert_eq!(file.text(), YARD);
}

#[test]
fn a_range_keeps_its_unit_and_its_open_end_and_a_bare_number_is_in_the_cameras_degrees() {
    for (typed, changed) in
        [("55 °C..", "60 °C.."), ("140..248 °F", "60..248 °F"), ("55.. °C", "60..°C")]
    {
        let file = File::new(&YARD.replace("140..248 °F", typed));
        file.edit(1, |draft| draft.rules[1].keys["range"][0] = 60.0.into()).unwrap();
        assert_eq!(file.text(), YARD.replace("140..248 °F", changed));
    }
    let file = File::new(YARD);
    file.edit(1, |draft| {
        draft.rules.push(Rule { threshold: 80.0, ..Rule::starting_point(Kind::Level) })
    })
    .unwrap();
    assert!(file.text().contains("above = \"80 °F\""), "{}", file.text());
}

#[test]
fn a_draft_never_lands_on_another_camera_that_has_taken_its_default_name() {
    let [one, other] = ["csi://0", "csi://1"].map(|it| format!("[[camera]]\nsource = '{it}'\n"));
    let masks =
        |file: &File| Vec::from_iter(file.settings().cameras.iter().map(|it| it.masks.len()));
    for (above, expected) in [(&other, [0, 1]), (&one, [0, 0])] {
        let file = File::new(&one);
        let saved = file.edit(0, |draft| {
            fs::write(&file.path, format!("{above}{one}")).unwrap();
            draft.masks.push(triangle("clock"));
        });
        assert_eq!((saved.is_ok(), masks(&file)), (above == &other, expected.into()));

        // The same after a reload, when the name has passed to the other camera.
        let file = File::new(&one);
        let Editable { mut draft, revision, .. } = open(&file.settings(), &file.camera(0));
        fs::write(&file.path, format!("{above}{one}")).unwrap();
        draft.masks.push(triangle("clock"));
        assert_eq!(
            save(&file.settings(), &file.camera(0), &revision, draft).err(),
            Some(Unsaved::Conflict)
        );
    }
}

#[test]
fn a_save_that_is_sent_again_is_no_conflict() {
    let file = File::new(YARD);
    let Editable { mut draft, revision, .. } = open(&file.settings(), &file.camera(0));
    draft.zones.insert(0, triangle("pond"));
    let send = || {
        save(&file.settings(), &file.camera(0), &revision, draft.clone())
            .map(|it| (it.revision, file.text()))
    };
    assert_eq!(Ok(send().unwrap()), send());
}

#[test]
fn an_alerts_filter_follows_a_renamed_rule_and_is_never_emptied() {
    let text = format!("{YARD}[[alert]]\ncommand = ['true']\nrules = ['Hot', 'motion'] # mine\n");
    let file = File::new(&text);
    file.edit(1, |draft| draft.rules[0].name = "fire".into()).unwrap();
    file.edit(0, |draft| draft.rules.truncate(1)).unwrap();
    assert!(file.text().ends_with("rules = [\"fire\"] # mine\n"), "{}", file.text());
    let refusal = file.edit(1, |draft| draft.rules.clear());
    assert!(
        matches!(&refusal, Err(Unsaved::Invalid(it)) if it.error.contains("only for fire")),
        "{refusal:?}"
    );
}
