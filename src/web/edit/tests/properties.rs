//! Random edits of config files of many shapes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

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

fn rule_text(at: usize, is_inline: bool) -> String {
    let keys = [
        &format!("name = 'r{at}'"),
        "kind = 'motion'",
        "hold = '${CARGO_PKG_VERSION_MAJOR}'",
        "release = '4000ms'",
    ];
    match is_inline {
        true => format!("  # About rule {at}.\n  {{ {} }}, # Beside rule {at}.\n", keys.join(", ")),
        false => format!(
            "# About rule {at}.\n[[camera.rule]] # Beside rule {at}.\n{}\n# report = 5 # Off in rule {at}.\n",
            keys.join("\n")
        ),
    }
}

fn zone_text(at: usize) -> String {
    format!(
        "# About zone {at}.\nz{at} = [\n  [0.00, 0], # A corner of zone {at}.\n  [1, 0],\n  [1, 1],\n]\n"
    )
}

fn commented(is_inline: bool) -> String {
    let rules = Vec::from_iter((0..3).map(|at| rule_text(at, is_inline)));
    let zones =
        format!("[camera.zones]\n# --- Zones ---\n{}", String::from_iter((0..3).map(zone_text)));
    let body = match is_inline {
        true => format!("rule = [\n# --- Rules ---\n{}]\n# fps = 5\n\n{zones}", rules.concat()),
        false => format!("# fps = 5\n\n{zones}\n# --- Rules ---\n{}", rules.join("\n")),
    };
    format!("[[camera]]\nsource = 'csi://0'\n{body}\n# The page.\n[http]\n")
}

/// New things take the names of removed ones, and names are swapped, where that is possible.
fn edit_commented(draft: &mut Draft, step: usize, (what, which): (u8, usize)) {
    let free = |prefix: &str, taken: Vec<&String>| {
        (0..).map(|number| format!("{prefix}{number}")).find(|name| !taken.contains(&name)).unwrap()
    };
    let rule_name = free("r", draft.rules.iter().map(|it| &it.name).collect());
    let zone_name = free("z", draft.zones.iter().map(|it| &it.name).collect());
    match (what, draft.rules.get_mut(which), draft.zones.get_mut(which)) {
        (0, Some(rule), _) => (rule.name, rule.release) = (rule_name, Some(9.0)),
        (1, Some(rule), _) => rule.hold = Some(8.0),
        (2, Some(_), _) => _ = draft.rules.remove(which),
        (3, ..) => draft.rules.push(Rule { name: rule_name, ..Rule::starting_point(Kind::Motion) }),
        (4, ..) => draft.rules.reverse(),
        (5, _, Some(zone)) if zone.id != Id::New => {
            (zone.name, zone.corners[0][0]) = (zone_name, 0.5)
        }
        (6, _, Some(zone)) => zone.name = zone_name,
        (7, _, Some(_)) => _ = draft.zones.remove(which),
        (8, ..) => draft.zones.push(triangle(&zone_name)),
        _ => draft.masks.push(triangle(&format!("m{step}"))),
    }
}

/// The comments that name `owner` stand in its `expected` text, and nowhere else.
#[track_caller]
fn assert_owns(text: &str, owner: &str, expected: Option<String>) {
    let expected = expected.unwrap_or_default();
    assert!(text.contains(&expected), "no\n{expected}in\n{text}");
    assert_eq!(text.matches(owner).count(), expected.matches(owner).count(), "{owner} in\n{text}");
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
        let found = open(&file.settings(), &file.camera(camera));
        prop_assert_eq!(saved, Ok(found.revision));
        let drafted = Draft { rules, ..Draft::default() }.with_units(&found.camera).rules;
        prop_assert!(found.draft.rules.iter().map(Rule::spelled).eq(drafted.iter().map(Rule::spelled)));
    }

    #[test]
    fn random_edits_change_only_their_own_values_and_every_comment_stays_with_its_owner(
        is_inline in any::<bool>(),
        edits in prop::collection::vec((0..10u8, 0..4usize), 1..8),
    ) {
        let (file, mut after) = (File::new(&commented(is_inline)), Draft::default());
        let before = open(&file.settings(), &file.camera(0)).draft;
        let saved = file.edit(0, |draft| {
            edits.iter().enumerate().for_each(|(step, &it)| edit_commented(draft, step, it));
            after = draft.clone();
        });
        prop_assert!(saved.is_ok(), "{saved:?}");
        let text = file.text();
        for kept in ["# fps = 5\n", "# --- Zones ---\n", "# --- Rules ---\n", "# The page.\n[http]"] {
            prop_assert_eq!(text.matches(kept).count(), 1, "{} in\n{}", kept, text);
        }
        let own_keys = text.split("[camera.").next().unwrap();
        prop_assert!(own_keys.contains("# fps = 5"), "{text}");
        for (at, old) in before.rules.iter().enumerate() {
            let expected = after.rules.iter().find(|rule| rule.id == old.id).map(|rule| {
                let mut expected = rule_text(at, is_inline);
                for (was, is) in [
                    (format!("'{}'", old.name), (rule.name != old.name).then(|| format!("\"{}\"", rule.name))),
                    ("'4000ms'".into(), (rule.release != old.release).then(|| "\"9s\"".into())),
                    ("'${CARGO_PKG_VERSION_MAJOR}'".into(), (rule.hold != old.hold).then(|| "\"8s\"".into())),
                ] {
                    expected = is.map_or(expected.clone(), |is| expected.replace(&was, &is));
                }
                expected
            });
            assert_owns(&text, &format!("rule {at}"), expected);
        }
        for (at, old) in before.zones.iter().enumerate() {
            let expected = after.zones.iter().find(|zone| zone.id == old.id).map(|zone| {
                let moved = if zone.corners[0] == old.corners[0] { "0.00" } else { "0.5" };
                zone_text(at).replace(&old.name, &zone.name).replace("0.00", moved)
            });
            assert_owns(&text, &format!("zone {at}"), expected);
        }
    }
}
