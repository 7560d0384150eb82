//! What Home Assistant is told, and when.

use std::process::Command;

use serde_json::json;

use crate::rig::{Broker, Site, Subscriber, wait_until};
use crate::support::matching;

const NODE: &str = "tilewatch/barn/availability";
const CONFIGS: &str = "homeassistant/+/+/+/config";
const WITH_SNAPSHOTS: &str = "[journal]\ndir = 'journal'";

fn wait_for_removal(broker: &Broker, word: &str) {
    let is_gone = || !broker.retained().keys().any(|topic| topic.contains(word));
    wait_until(&format!("no topic with {word}"), is_gone);
}

fn snapshots(heard: &Subscriber) -> Vec<Vec<u8>> {
    let messages = heard.messages().into_iter();
    let snapshots = messages.filter(|it| it.topic == "tilewatch/barn/gate/snapshot");
    snapshots.map(|it| it.payload.to_vec()).filter(|jpeg| !jpeg.is_empty()).collect()
}

#[test]
fn a_camera_is_a_device_whose_entities_read_topics_that_exist() {
    let (site, broker) = (Site::new(), Broker::start());
    let (heard, camera) = (broker.subscribe(), site.camera("gate").replace("health = false", ""));
    let node = site.start(&[&camera, WITH_SNAPSHOTS, &broker.config()]);
    let start = site.switch(&node, true);
    let path = site.path("journal").join(start["snapshot"].as_str().unwrap());
    let is_sent = || std::fs::read(&path).is_ok_and(|saved| snapshots(&heard).contains(&saved));
    wait_until("the snapshot is on the broker", is_sent);
    heard.wait_for("tilewatch/barn/gate/armed", "ON");

    let (entities, retained) = (heard.records(CONFIGS), broker.retained());
    let names = |pattern| -> Vec<_> {
        let mut found = matching(&entities, &pattern);
        found.sort_by_key(|entity| entity["name"].to_string());
        found.iter().map(|entity| entity["name"].as_str().unwrap().to_owned()).collect()
    };
    let lamp = &matching(&entities, &json!({ "name": "lamp" }))[0];
    assert_eq!(
        names(json!({ "device": lamp["device"] })).join(", "),
        "Armed, Blurred, Bright, Connection, Covered, Dark, Last snapshot, Moved, \
         Zone door, lamp value, lamp"
    );
    assert_eq!(names(json!({ "device_class": "tamper" })), ["Blurred", "Covered", "Moved"]);
    let needs = json!([{ "topic": NODE }, { "topic": "tilewatch/barn/gate/availability" }]);
    assert_eq!((&lamp["availability"], &lamp["availability_mode"]), (&needs, &json!("all")));
    for entity in &entities {
        let topic = entity["state_topic"].as_str().or(entity["image_topic"].as_str()).unwrap();
        assert!(retained.contains_key(topic), "{entity}");
    }
}

#[test]
fn discovery_is_repeated_when_home_assistant_starts() {
    let (site, broker) = (Site::new(), Broker::start());
    let heard = broker.subscribe();
    let names = "prefix = 'farm/cameras'\ndiscovery = 'home'";
    let _node = site.start(&[&site.camera("gate"), &broker.config(), names]);
    heard.wait_for("farm/cameras/barn/availability", "online");
    let first = heard.on("home/+/+/+/config");
    assert_eq!(first.len(), 6);
    heard.publish("home/status", "online", false);
    wait_until("a second discovery", || heard.on("home/+/+/+/config") == [&first[..]; 2].concat());
}

#[test]
fn what_leaves_the_config_leaves_the_broker_by_a_reload_or_a_restart() {
    let (site, broker) = (Site::new(), Broker::start());
    let [gate, yard, well] = ["gate", "yard", "well"].map(|name| site.camera(name));
    let heard = broker.subscribe();
    heard.publish("homeassistant/switch/other/light/config", "{}", true);
    site.light(true);
    let node = site.start(&[&gate, &yard, &well, WITH_SNAPSHOTS, &broker.config()]);
    wait_until("three snapshots", || heard.on("tilewatch/barn/+/snapshot").len() == 3);

    site.reload(&node, &[&gate, &well, WITH_SNAPSHOTS, &broker.config()]);
    wait_for_removal(&broker, "yard");
    node.terminate().succeeded();

    let renamed = gate.replace("\"lamp\"", "'torch'");
    let node = site.start(&[&renamed, WITH_SNAPSHOTS, &broker.config()]);
    wait_for_removal(&broker, "well");
    wait_for_removal(&broker, "lamp");
    assert_eq!(broker.retained().keys().filter(|topic| topic.contains("torch")).count(), 4);

    site.reload(&node, &[&renamed, WITH_SNAPSHOTS]);
    wait_for_removal(&broker, "tilewatch");
    assert_eq!(broker.retained().len(), 1, "another program's entity stays");
}

#[test]
fn a_snapshot_that_is_too_large_for_the_broker_stops_no_record() {
    let (site, mut broker) = (Site::new(), Broker::absent());
    broker.restart("max_packet_size 1500");
    let heard = broker.subscribe();
    let camera = site.camera("gate").replace("health = false", "health = false\nsize = '320x320'");
    let node = site.start(&[&camera, WITH_SNAPSHOTS, &broker.config()]);
    site.switch(&node, true);
    node.wait_for_log("left out a snapshot");
    heard.wait_for_event(&site.switch(&node, false));
    heard.wait_for(NODE, "online");
}

#[test]
#[ignore = "needs Home Assistant; tests/long/home-assistant runs it"]
fn home_assistant_itself_makes_the_devices_and_follows_them() {
    let (site, broker) = (Site::new(), Broker::start());
    // A flat picture would rightly be reported as a problem.
    site.show(|x, y| 40 + fastrand::Rng::with_seed((y / 4 * 16 + x / 4) as u64).u8(..120));
    let gate = site.camera("Porte d'entrée/#1").replace("health = false", "");
    let motion = "[[camera.rule]]\nname = 'motion'\nkind = 'motion'";
    let oven = "[[camera]]\nname = 'oven'\nhealth = false\nthermal = { scale = 0.01, offset = -273.15 }\n\
                source = 'videotestsrc is-live=true pattern=solid-color foreground-color=0xff808080 \
                ! video/x-raw,format=GRAY16_LE,width=32,height=32,framerate=5/1'\n\
                [[camera.rule]]\nname = 'heat'\nkind = 'level'\nstatistic = 'max'\nabove = '90C'";
    let node = site.start(&[&gate, motion, oven, WITH_SNAPSHOTS, &broker.config()]);

    let python = std::env::var("HOME_ASSISTANT_PYTHON").expect("tests/long/home-assistant sets it");
    let mut command = Command::new(python);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outputs/home_assistant.py"));
    command.arg(site.path("")).args([broker.port().to_string(), node.id().to_string()]);
    assert!(command.status().unwrap().success());
}
