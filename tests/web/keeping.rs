//! The editor keeps the user's work, and tries it truthfully.

use serde_json::json;

use crate::browser::Page;
use crate::editing::{NEW_RULE, editor, save};
use crate::node::{LAMP, Node, camera};
use crate::support::free_port;

fn draw_mask(page: &Page) {
    page.click("Add a mask");
    page.click("Use a rectangle");
}

#[test]
fn an_unclosed_shape_cancel_and_a_taken_name_each_keep_the_draft() {
    let node = Node::start(&camera("gate", "zones.porch = '0,0,0.2,0,0,0.2'"));
    let page = editor(&node, "gate");
    page.click("Add a zone");
    for corner in [[0.5, 0.2], [0.8, 0.2], [0.7, 0.8]] {
        page.click_at(page.point(".sketch", corner));
    }
    page.click("Cancel");
    page.click("Keep editing");
    page.click("Save");
    page.click("Close it and save");
    page.wait_for_text("Saved and applied.");

    page.click("Edit");
    page.fill(".shapes li:last-child", "Name of the zone", "porch");
    page.wait_for_text("Another zone is called porch.");
    page.fill(".shapes li:last-child", "Name of the zone", " ");
    page.wait_for_text("A zone needs a name.");
    page.fill(".shapes li:last-child", "Name of the zone", "drive");
    page.click_within(".shapes li:last-child", "Watch for motion");
    page.fill(NEW_RULE, "Threshold (% of the zone)", "150");
    page.wait_for_text("Threshold (% of the zone): expected a number from 0 to 100");
    page.fill(NEW_RULE, "Threshold (% of the zone)", "0.05");
    page.tab_to("Threshold");
    page.press("ArrowDown");
    page.fill(NEW_RULE, "Hold (seconds)", "0.5");
    page.click("Save");
    page.wait("!document.querySelector('.editor')");
    let config: toml::Value = toml::from_str(&node.config()).unwrap();
    let rule = json!({ "name": "drive motion", "kind": "motion", "zone": "drive", "above": 0.000455, "hold": "0.5s" });
    assert_eq!(json!(config["camera"][0]["rule"]), json!([rule]));
}

#[test]
fn a_draft_outlasts_a_rename_a_conflict_and_a_lost_answer() {
    let node = Node::start(&camera("gate", LAMP));
    let page = editor(&node, "gate");
    draw_mask(&page);
    node.edit_config("\"gate\"", "\"door\"");
    node.reload();
    page.click("Keep my changes");
    page.wait("document.querySelector('h1').textContent === 'door'");
    node.edit_config("0.25", "0.3");
    page.click("Save");
    page.click("Keep both");
    page.wait_for_text("above 30\u{202f}%");

    page.lose_next_answer();
    page.click("Save");
    page.wait_for_text("Saved and applied.");
    assert_eq!(page.eval("window.wasBlocked"), true, "nothing can be edited during a save");
    assert!(node.config().contains("above = 0.3\n") && node.config().contains("mask = "));
}

#[test]
fn a_colour_rule_finds_a_red_lamp_and_a_phone_keeps_the_picture_in_view() {
    let red = camera("gate", "rule = []")
        .replace("pattern=white", "pattern=red")
        .replace(" ! videobox right=-80", "");
    let node = Node::start(&red);
    let page = editor(&node, "gate");
    page.resize(360, 640);
    page.click("Add a range rule");
    page.click_at(page.point("[data-key=colour] input", [0.5, 0.5]));
    page.wait("document.querySelector('.editor .value').textContent.startsWith('100')");

    page.click("Add a zone");
    for corner in [[0.1, 0.1], [0.45, 0.5], [0.99, 0.9]] {
        page.click_at(page.point(".sketch", corner));
        page.wait_for_text("Brightness ");
        page.wait("document.querySelector('.probe output').textContent !== ''");
        assert_eq!(page.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    }
    page.click("Finish");
    page.eval("scrollTo(0, 1e5)");
    assert_eq!(
        page.eval("document.querySelector('.surface').getBoundingClientRect().top >= 0"),
        true
    );
}

#[test]
fn a_thermal_camera_that_is_offline_takes_degrees() {
    let thermal = "thermal = { scale = 0.01, offset = -273.15 }\nrule = []";
    let source = format!("rtsp://127.0.0.1:{}/none", free_port());
    let node = Node::start(&format!("[[camera]]\nname = 'oven'\nsource = '{source}'\n{thermal}"));
    let page = Page::open(&node.url("#/camera?name=oven"));
    // Both move the button down.
    page.wait_for_text("Events may be missed");
    page.wait_for_text("refuses connections");
    page.click("Edit");
    page.click("Add a level rule");
    page.fill(NEW_RULE, "Threshold (°C)", "90");
    page.fill(NEW_RULE, "Hysteresis (°C)", "5");
    page.choose("Unit", "°F");
    save(&page);
    assert!(node.config().contains("above = \"194 °F\"\nhysteresis = 9\n"), "{}", node.config());
}

#[test]
fn the_preview_sees_someone_who_was_there_before_it_began() {
    let folder = tempfile::TempDir::new().unwrap();
    let video = folder.path().join("yard.mkv").display().to_string();
    let scene = "color=gray:s=160x128:r=10:d=100[a];color=white:s=48x48:r=10:d=100[b];\
                 [a][b]overlay=x='min((t-1.5)*60-48,64)':y=32";
    crate::support::ffmpeg(["-f", "lavfi", "-i", scene, "-preset", "ultrafast", &video]);
    let node = Node::start(&format!(
        "[[camera]]\nname = 'yard'\nsource = '{video}'\nlive = true\nhealth = false"
    ));
    node.wait("/api/frames?camera=yard&fps=5", |it| {
        (it["frames"][0]["pts"].as_f64()? > 4.5).then_some(())
    });
    let mut draft = node.get("/api/rules?camera=yard").json()["draft"].take();
    let reading = |draft: &serde_json::Value| {
        let answer = node.submit("POST /api/trial?camera=yard", draft).json();
        answer["frames"][0]["analysis"]["readings"][0].clone()
    };
    assert_eq!(reading(&draft)["phase"], "firing");
    draft["zones"] = json!([{ "name": "middle", "corners": [[0.4, 0.25], [0.7, 0.25], [0.7, 0.625], [0.4, 0.625]] }]);
    draft["rules"][0]["zone"] = "middle".into();
    assert!(reading(&draft)["value"].as_f64() > Some(0.8), "{}", reading(&draft));
}

#[test]
fn a_new_rule_keeps_its_hold_through_another_kind_and_its_zone_through_a_rename_in_the_file() {
    let node = Node::start(&camera("gate", "zones.porch = '0,0,0.2,0,0,0.2'\nrule = []"));
    let page = editor(&node, "gate");
    page.click("Watch for motion");
    page.fill(NEW_RULE, "Hold (seconds)", "7");
    page.choose("Kind", "Range");
    node.edit_config("zones.porch", "zones.step");
    page.click("Save");
    page.click("Keep both");
    page.wait("document.querySelector('.shapes input').value === 'step'");
    save(&page);
    let config: toml::Value = toml::from_str(&node.config()).unwrap();
    let rule = json!(config["camera"][0]["rule"][0]);
    assert_eq!(json!([rule["kind"], rule["zone"], rule["hold"]]), json!(["range", "step", "7s"]));
}
