//! Records, retained state and availability on a broker that comes and goes.

use rumqttc::QoS;
use serde_json::json;

use crate::rig::{Broker, Certificates, Site, blinker, events, wait_until, without_repeats};
use crate::support::camera::Camera;
use crate::support::{self, Running, Signal};

const NODE: &str = "tilewatch/barn/availability";
const CAMERA: &str = "tilewatch/barn/gate/availability";
const EVENTS: &str = "tilewatch/barn/gate/event";
const RULE: &str = "tilewatch/barn/gate/rule/lamp/state";
const VALUE: &str = "tilewatch/barn/gate/rule/lamp/value";
const ZONE: &str = "tilewatch/barn/gate/zone/door/state";
const ARMED: &str = "tilewatch/barn/gate/armed";
const ARM: &str = "tilewatch/barn/gate/armed/set";

#[test]
fn events_are_the_records_of_standard_output_and_states_are_retained() {
    let (site, broker) = (Site::new(), Broker::start());
    let heard = broker.subscribe();
    let node = site.start(&[&site.camera("gate"), &broker.config()]);
    heard.wait_for(RULE, "OFF");
    site.switch(&node, true);
    heard.wait_for(VALUE, "1.0");
    let retained = broker.retained();
    let states = [NODE, CAMERA, RULE, ZONE].map(|topic| retained[topic].as_str());
    assert_eq!(states, ["online", "online", "ON", "ON"]);
    assert!(!retained.contains_key(EVENTS));

    let finished = node.terminate().succeeded();
    heard.wait_for(NODE, "offline");
    heard.wait_for(CAMERA, "offline");
    let printed = finished.stdout.lines().filter(|line| line.contains(r#""type":"event""#));
    assert_eq!(heard.on(EVENTS), printed.collect::<Vec<_>>());
    assert_eq!(heard.records(EVENTS)[1]["reason"], "shutdown");
    assert_eq!(heard.records("tilewatch/barn/gate/camera")[0]["state"], "online");
    assert!(heard.messages().iter().all(|message| message.qos == QoS::AtLeastOnce));
}

#[test]
fn a_dead_camera_is_unavailable_and_never_quiet() {
    let (site, broker) = (Site::new(), Broker::start());
    let heard = broker.subscribe();
    site.light(true);
    let _node = site.start(&[&site.camera("gate"), &broker.config()]);
    heard.wait_for(RULE, "ON");
    let before = heard.on(RULE).len();
    site.unplug();
    for (topic, payload) in [(CAMERA, "offline"), (RULE, "None"), (ZONE, "None"), (VALUE, "null")] {
        heard.wait_for(topic, payload);
    }
    assert_eq!(heard.on(RULE)[before..], ["None"]);
    assert_eq!(broker.retained()[NODE], "online");

    site.light(false);
    heard.wait_for(CAMERA, "online");
    heard.wait_for(RULE, "OFF");
}

#[test]
fn a_file_that_has_ended_is_unavailable_and_no_problem() {
    let (site, broker) = (Site::new(), Broker::start());
    let heard = broker.subscribe();
    let node = site.start(&[&site.camera("gate"), &blinker("file", 10, Some(2)), &broker.config()]);
    node.wait_for(1, json!({ "reason": "end_of_stream" }));
    heard.wait_for("tilewatch/barn/health", r#"{"healthy":true,"problems":[]}"#);
    heard.wait_for("tilewatch/barn/file/availability", "offline");
}

#[test]
fn a_link_that_keeps_losing_packets_is_not_quiet_either() {
    let (site, broker, mut camera) = (Site::new(), Broker::start(), Camera::start());
    let heard = broker.subscribe();
    let config = format!("[[camera]]\nname = 'gate'\nsource = '{}'", camera.url());
    let _node = site.start(&[&config, &broker.config()]);
    heard.wait_for("tilewatch/barn/gate/rule/motion/state", "OFF");
    camera.lose_packets(0.1);
    wait_until("a record of the loss", || !heard.on("tilewatch/barn/gate/loss").is_empty());
    heard.wait_for("tilewatch/barn/gate/rule/motion/state", "None");
    let problems = r#"{"healthy":false,"problems":[{"reason":"lasting_loss","camera":"gate"}]}"#;
    heard.wait_for("tilewatch/barn/health", problems);
}

#[test]
fn two_nodes_share_a_broker_and_the_last_will_names_the_one_that_died() {
    let broker = Broker::start();
    let heard = broker.subscribe();
    let [(barn, barn_node), (shed, shed_node)] = ["barn", "shed"].map(|name| {
        let site = Site::new();
        let node = format!("node = '{name}'");
        let node = site.start(&[&node, &site.camera("gate"), Site::JOURNAL, &broker.config()]);
        (site, node)
    });
    for (name, site, node) in [("barn", &barn, &barn_node), ("shed", &shed, &shed_node)] {
        let event = site.flash(node);
        heard.wait_for_event(&event[1]);
        assert_eq!(heard.records(&format!("tilewatch/{name}/gate/event")), event);
        assert!(event[0]["id"].as_str().unwrap().starts_with(name));
        assert_eq!(broker.log().matches(&format!(" as tilewatch-{name} ")).count(), 1);
        heard.wait_for(&format!("tilewatch/{name}/availability"), "online");
    }
    let entities = heard.records("homeassistant/+/+/+/config");
    let ids: Vec<_> = entities.iter().map(|entity| entity["unique_id"].clone()).collect();
    assert_eq!((ids.len(), without_repeats(&ids).len()), (12, 12));

    shed_node.signal(Signal::KILL);
    heard.wait_for("tilewatch/shed/availability", "offline");
    let retained = broker.retained();
    assert_eq!([&retained[NODE], &retained["tilewatch/shed/availability"]], ["online", "offline"]);
}

#[test]
fn a_broker_that_is_absent_at_the_start_and_then_restarted_gets_everything_in_order() {
    for journal in [Site::JOURNAL, ""] {
        let (site, mut broker) = (Site::new(), Broker::absent());
        let node = site.start(&[&site.camera("gate"), journal, &broker.config()]);
        node.wait_for(1, json!({ "reason": "destination_failed" }));
        let early = [site.flash(&node), site.flash(&node)].concat();
        let heard = broker.restart_beside(&node);
        heard.wait_for(NODE, "online");
        assert_eq!(heard.records(EVENTS), early);
        assert_eq!(heard.on(RULE), ["OFF"], "old events must not set off automations");

        // These are written to a socket, and never acknowledged.
        broker.hang();
        let unconfirmed = site.flash(&node);
        let heard = broker.restart_beside(&node);
        heard.wait_for(NODE, "online");
        assert_eq!(heard.records(EVENTS), unconfirmed);
        assert_eq!(heard.on("homeassistant/#").len(), 6);
        node.wait_for(2, json!({ "reason": "destination_recovered" }));
        assert_eq!(events(&node.terminate().succeeded().records()).len(), 6);
    }
}

#[test]
fn a_broker_that_hangs_does_not_hold_up_the_exit_and_the_next_start_delivers() {
    let (site, mut broker) = (Site::new(), Broker::start());
    let config = [&site.camera("gate"), Site::JOURNAL, &broker.config()];
    let node = site.start(&config);
    broker.subscribe().wait_for(CAMERA, "online");
    broker.hang();
    let event = site.flash(&node);
    let finished = node.terminate().succeeded();
    assert!(finished.stderr.contains("for the next start"), "{}", finished.stderr);

    broker.restart("");
    let heard = broker.subscribe();
    let _node = site.start(&config);
    heard.wait_for(NODE, "online");
    assert_eq!(heard.records(EVENTS), event);
}

#[test]
fn tls_and_a_password_work_and_each_refusal_says_why_without_the_password() {
    const PASSWORD: &str = "pä55 @/:#%word";
    let (site, certificates) = (Site::new(), Certificates::new());
    let (broker, address) = Broker::guarded(PASSWORD, &certificates);
    let heard = broker.subscribe();
    let start = |password: &str, ca_file: &str| {
        let login = format!("url = 'mqtts://{address}'\nuser = 'node'\npassword = '{password}'");
        let mut command = site.configure(&[&site.camera("gate"), "[mqtt]", &login, ca_file]);
        Running::start(command.env("RUST_LOG", "debug"))
    };
    let (trusted, other) = (certificates.ca_file(), Certificates::new());
    for (password, ca_file, cause) in [
        ("wrong-pä55", &trusted, "refuses the user or the password"),
        (PASSWORD, &other.ca_file(), "certificate"),
    ] {
        let node = start(password, ca_file);
        let notice = node.wait_for(1, json!({ "reason": "destination_failed" }));
        assert!(notice["detail"].as_str().unwrap().contains(cause), "{notice}");
        assert!(!node.stderr().contains("pä55") && !notice.to_string().contains("pä55"));
    }
    assert_eq!(heard.on("tilewatch/#"), [""; 0]);

    let node = start(PASSWORD, &trusted);
    heard.wait_for_event(&site.switch(&node, true));
    assert!(!format!("{:?}", node.terminate().succeeded()).contains("pä55"));
}

#[test]
fn check_refuses_a_ca_file_that_holds_no_certificate() {
    let (site, broker) = (Site::new(), Broker::absent());
    site.configure(&[&broker.config().replace("mqtt:", "mqtts:"), "ca_file = 'lamp'"]);
    let refused = support::run(["check".into(), site.path("node.toml")]);
    assert_eq!(refused.status, Some(2));
    assert!(refused.stderr.contains("lamp holds no PEM certificate"), "{}", refused.stderr);
}

#[test]
fn the_switch_disarms_a_camera_and_the_journal_or_else_the_broker_remembers_it() {
    for journal in [Site::JOURNAL, ""] {
        let (site, mut broker) = (Site::new(), Broker::start());
        let (heard, config) =
            (broker.subscribe(), [&site.camera("gate"), journal, &broker.config()]);
        let node = site.start(&config);
        heard.wait_for(NODE, "online");
        site.switch(&node, true);
        heard.publish(ARM, "perhaps", false);
        heard.publish(ARM, "off\n", false);
        node.wait_for(1, json!({ "state": "end", "reason": "disarmed" }));
        heard.wait_for(ARMED, "OFF");
        site.light(false);
        node.terminate().succeeded();

        if !journal.is_empty() {
            broker.restart("");
        }
        let heard = broker.subscribe();
        heard.publish(ARM, "ON", true);
        heard.wait_for(ARM, "ON");
        let before = heard.on(ARMED).len();
        let node = site.start(&config);
        wait_until("the switch is published", || heard.on(ARMED).len() > before);
        assert_eq!(heard.on(ARMED)[before..], ["OFF"], "a retained command is an old one");
        heard.publish(ARM, "ON", false);
        heard.wait_for(ARMED, "ON");
        site.flash(&node);
    }
}

#[test]
fn awkward_names_give_valid_and_distinct_topics() {
    let (site, broker) = (Site::new(), Broker::start());
    let heard = broker.subscribe();
    let names = ["a/b", "a+b", "a#b", "a b", "a_b", "aéb"];
    let cameras = names.map(|name| site.camera(name).replace("\"lamp\"", "'on/off #1'")).concat();
    site.light(true);
    let _node = site.start(&["node = 'Hof/Süd'", &cameras, &broker.config()]);
    for (name, level) in names.iter().zip(["a%2Fb", "a%2Bb", "a%23b", "a%20b", "a_b", "a%C3%A9b"]) {
        let base = format!("tilewatch/Hof%2FS%C3%BCd/{level}");
        heard.wait_for(&format!("{base}/rule/on%2Foff%20%231/state"), "ON");
        assert_eq!(heard.records(&format!("{base}/event"))[0]["camera"], *name);
    }
    heard.wait_for("tilewatch/Hof%2FS%C3%BCd/availability", "online");
    let configs = broker.retained().into_keys().filter(|topic| topic.ends_with("/config"));
    let is_plain =
        |topic: &String| topic.chars().all(|c| c.is_ascii_alphanumeric() || "_/".contains(c));
    assert_eq!(configs.filter(is_plain).count(), 1 + 5 * names.len());
}
