//! Drawing zones and changing rules on the page.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{HALVES, LAMP, Node, camera};
use crate::support::matching;

pub const NEW_RULE: &str = ".editor .gauge:last-child";
/// Lies on the black half.
const DARK_ZONE: &str =
    "[camera.zones]\nporch = [[0.6, 0.2], [0.9, 0.2], [0.9, 0.8], [0.6, 0.8]]\n";

pub fn editor(node: &Node, camera: &str) -> Page {
    let page = Page::open(&node.url(&format!("#/camera?name={camera}")));
    page.wait_for("[data-live] img");
    page.click("Edit");
    page.wait_for(".editor");
    page
}

pub fn save(page: &Page) {
    page.click("Save");
    page.wait_for_text("Saved and applied.");
}

/// The corners of a zone in the file, in hundredths.
fn corners(node: &Node, zone: &str) -> Vec<[i64; 2]> {
    let config: toml::Value = toml::from_str(&node.config()).unwrap();
    let corners: Vec<[f64; 2]> = config["camera"][0]["zones"][zone].clone().try_into().unwrap();
    corners.iter().map(|corner| corner.map(|share| (share * 100.0).round() as i64)).collect()
}

#[test]
fn a_drawn_zone_is_saved_to_the_file_and_raises_an_event_without_a_restart() {
    let kept = "# Mind the cat.\nnode = 'barn-${PASSWORD}'  # stays a variable\n";
    let node = Node::start(&format!("{kept}{}", camera("gate", "rule = []")));
    let page = editor(&node, "gate");

    page.click("Add a zone");
    for corner in [[0.1, 0.2], [0.4, 0.2], [0.3, 0.8], [0.1, 0.2]] {
        page.click_at(page.point(".sketch", corner));
    }
    page.fill(".editor", "Name of the zone", "front door");
    page.drag(page.point(".sketch", [0.3, 0.8]), page.point(".sketch", [0.2, 0.9]));
    page.click("Add a range rule");
    page.fill(NEW_RULE, "Threshold (% of the zone)", "90");
    save(&page);

    assert_eq!(corners(&node, "front door"), [[10, 20], [40, 20], [20, 90]]);
    assert!(node.config().starts_with(kept));
    let event = node.process.wait_for(1, json!({ "state": "start", "zone": "front door" }));
    assert_eq!((&event["value"], &event["threshold"]), (&json!(1.0), &json!(0.9)));
    page.wait_for(".heading .chip.firing");
    page.wait_for(".recent .events li");
    assert_eq!(matching(&node.process.records(), &json!({ "type": "camera" })).len(), 1);
}

#[test]
fn unsaved_changes_show_their_effect_and_raise_no_event() {
    let node =
        Node::start(&camera("gate", &format!("{LAMP}zone = 'porch'\nrelease = 0\n{DARK_ZONE}")));
    let before = node.config();
    let page = editor(&node, "gate");
    let shows = |phase: &str, value: &str| {
        let gauge = format!("document.querySelector('.editor [data-phase={phase}] .value')");
        page.wait(&format!("{gauge}.textContent.startsWith('{value}\u{202f}')"));
    };
    shows("quiet", "0");
    page.drag(page.point(".sketch", [0.75, 0.5]), page.point(".sketch", [0.25, 0.5]));
    shows("firing", "100");

    page.click("Add a mask");
    for corner in [[0.05, 0.05], [0.45, 0.05], [0.45, 0.95], [0.05, 0.95]] {
        page.click_at(page.point(".sketch", corner));
    }
    page.click("Finish");
    page.wait_for_text("watches no pixel");
    page.click("Remove the mask");
    shows("firing", "100");

    page.click("Cancel");
    page.click("Discard");
    page.wait_for(".panel:not(.editor) [data-phase=quiet]");
    assert_eq!(node.config(), before);
    assert!(matching(&node.process.records(), &json!({ "type": "event" })).is_empty());
}

#[test]
fn a_threshold_is_dragged_on_its_plot() {
    let node = Node::start(&camera("gate", &format!("{LAMP}release = 0")));
    let page = editor(&node, "gate");
    page.wait_for(".editor [data-phase=firing]");
    page.wait("!document.querySelector('.editor .axis').textContent.includes('no values')");
    page.drag(page.point("[role=slider]", [0.5, 0.5]), page.point(".editor .area", [0.1, 0.0]));
    page.wait_for(".editor [data-phase=quiet]");
    save(&page);
    node.process.wait_for(1, json!({ "state": "end" }));
    let rules = node.get("/api/rules?camera=gate").json();
    assert!(rules["draft"]["rules"][0]["threshold"].as_f64().unwrap() > 0.5);
}

#[test]
fn a_zone_is_made_shaped_and_saved_by_keyboard_alone() {
    let node = Node::start(&camera("gate", ""));
    let page = Page::open(&node.url(""));
    page.wait_for("[data-live] img");
    let press = |keys: &str| keys.split(' ').for_each(|key| page.press(key));
    press("Tab Tab Tab Tab Tab Tab Tab Enter");
    page.tab_to("Edit");
    press("Enter");
    page.tab_to("Add a zone");
    // A rectangle, moved as a whole; then its first corner moved, one added and one removed.
    press("Enter Enter ArrowLeft ArrowLeft Enter ArrowUp ArrowUp Tab Enter ArrowUp Tab Tab Delete");
    page.tab_to("Save");
    press("Enter");
    page.wait_for_text("Saved and applied.");
    assert_eq!(corners(&node, "zone"), [[28, 28], [48, 28], [68, 70], [28, 70]]);
}

#[test]
fn a_bad_value_is_explained_and_an_edit_made_meanwhile_is_not_overwritten() {
    let node = Node::start(&camera("gate", LAMP));
    let page = editor(&node, "gate");
    page.click("Settings");
    page.fill(NEW_RULE, "Brightness (0 to 255) to", "100");
    page.wait_for_text("upside down");
    page.fill(NEW_RULE, "Brightness (0 to 255) to", "250");

    node.edit_config("0.25", "0.3");
    let edited = node.config();
    page.click("Save");
    page.wait_for_text("changed in the config file meanwhile");
    assert_eq!(node.config(), edited);
}

#[test]
fn a_save_that_a_fault_elsewhere_in_the_file_keeps_from_running_says_so() {
    let node = Node::start(&camera("gate", LAMP));
    let page = editor(&node, "gate");
    page.click("Add a level rule");
    node.edit_config("[http]", "[[camera]]\nsource = 'videotestsrc ! nosuchelement'\n[http]");
    page.click("Save");
    page.wait_for_text("Saved, but not applied: ");
    page.wait_for_text("nosuchelement");
}

#[test]
fn without_a_writable_file_the_page_shows_the_toml_to_paste() {
    let with_file = Node::start(&camera("camera1", ""));
    fs::set_permissions(with_file.config_path(), Permissions::from_mode(0o444)).unwrap();
    let without = Node::run(TempDir::new().unwrap(), &[HALVES, "--http", "127.0.0.1:0"]);
    let mask = "[camera.masks]\nmask = [[0.3, 0.3], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]]\n";
    let source = Vec::from_iter(HALVES.split_whitespace());
    let whole = format!(
        "[[camera]]\nname = \"camera1\"\nsource = \"{}\"\n\n{mask}",
        shell_words::join(source)
    );
    for (node, reason, toml) in
        [(with_file, "cannot be written", mask), (without, "no config file", &whole)]
    {
        let page = editor(&node, "camera1");
        page.wait_for_text(reason);
        page.click("Add a mask");
        page.click("Use a rectangle");
        page.click("Show TOML");
        assert_eq!(page.wait("document.querySelector('dialog textarea').value"), toml);
    }
}
