//! Saving drafts into config files of many shapes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::draft::Side;
use super::*;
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

    fn camera(&self, index: usize) -> Arc<crate::capture::settings::CameraConfig> {
        let text = config::read_text(&self.path).unwrap();
        config::parse(&text, &self.path).unwrap().cameras[index].clone()
    }

    fn edit(&self, index: usize, change: impl FnOnce(&mut Draft)) -> Result<String, Unsaved> {
        let camera = self.camera(index);
        let (mut draft, _) = open(Some(&self.path), &camera);
        let revision = draft.revision();
        change(&mut draft);
        save(Some(&self.path), &camera, &revision, &draft)
    }
}

fn triangle(name: &str) -> Shape {
    Shape { name: name.into(), corners: vec![[0.0, 0.0], [0.5, 0.0], [0.25, 1.0]] }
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
    assert!(matches!(with_edit("[[camera"), Err(Unsaved::ReadOnly { .. })));
    assert_eq!(file.text(), "[[camera");
    assert!(!file::replace(&file.path, YARD, "").unwrap());
}

#[test]
fn a_read_only_file_gives_toml_that_means_the_same() {
    let file = File::new(YARD);
    fs::set_permissions(&file.path, Permissions::from_mode(0o444)).unwrap();
    let Err(Unsaved::ReadOnly { toml, .. }) = file.edit(0, |_| {}) else { panic!("it was saved") };
    let pasted = File::new(&format!("[[camera]]\nsource = \"csi://0\"\n{toml}"));
    assert_eq!(Draft::of(&pasted.camera(0)), Draft::of(&file.camera(0)));
    assert!(!toml.contains("rtsp"));
}

#[test]
fn a_bad_draft_names_its_rule_and_changes_nothing() {
    let file = File::new(YARD);
    let refusal = file.edit(0, |draft| draft.rules[1].zone = Some("pond".into()));
    let Err(Unsaved::Invalid(why)) = refusal else { panic!("{refusal:?}") };
    assert!(why.starts_with("rule \"motion\": ") && why.contains("no such zone"), "{why}");
    assert!(file.edit(0, |draft| draft.zones.push(triangle("drive"))).is_err());
    assert_eq!(file.text(), YARD);
}

const SHAPES: [&str; 5] = [
    YARD,
    "[camera]\nsource = 'csi://0'\nzones.a = '0,0,1,0,1,1'\n[camera.rule]\nkind = 'motion'",
    "camera = [{ source = 'csi://0', zones = { a = '0,0,1,0,1,1' } }]",
    "[[camera]]\nsource = 'csi://0'\nrule = []\n[http]\nlisten = 1\n[camera.zones]",
    "[[camera]]\nsource = 'csi://0'\nrule = { kind = 'range', hue = '10..20' }",
];

fn change(draft: &mut Draft, step: usize, (what, which): (u8, usize)) {
    let rule = which % draft.rules.len().max(1);
    match (what, draft.rules.get_mut(rule)) {
        (0, _) => draft.zones.insert(0, triangle(&format!("zone {step}"))),
        (1, _) => draft.masks.push(triangle(&format!("é.{step}"))),
        (2, _) => {
            let kind = [Kind::Motion, Kind::Range, Kind::Level][which % 3];
            draft
                .rules
                .insert(rule, Rule { name: format!("{step}"), ..Rule::starting_point(kind) });
        }
        (3, Some(_)) => _ = draft.rules.remove(rule),
        (4, Some(rule)) => rule.name = format!("renamed {step}"),
        (5, Some(rule)) => (rule.limit, rule.threshold) = (Side::Below, 0.125),
        (6, Some(rule)) => {
            rule.keys.retain(|key, _| key != "hue" && key != "saturation");
            rule.hold = Some(0.1);
        }
        (7, Some(rule)) => rule.zone = draft.zones.first().map(|zone| zone.name.clone()),
        _ => draft.rules.reverse(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn any_edits_of_any_shape_of_file_are_read_back_as_drafted(
        (shape, camera) in (0..=SHAPES.len()).prop_map(|n| (n % SHAPES.len(), n / SHAPES.len())),
        changes in prop::collection::vec((0..9u8, 0..6usize), 1..6),
    ) {
        let file = File::new(SHAPES[shape]);
        let mut rules = Vec::new();
        let saved = file.edit(camera, |draft| {
            changes.iter().enumerate().for_each(|(step, &it)| change(draft, step, it));
            rules.clone_from(&draft.rules);
        });
        let found = Draft::of(&file.camera(camera));
        prop_assert_eq!(saved, Ok(found.revision()));
        prop_assert_eq!(found.rules, rules);
    }
}
