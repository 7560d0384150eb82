//! Setting up a node on the page and through the API, without a text editor.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{LAMP, Node, camera};
use crate::rig::{Broker, Endpoint, wait_until};
use crate::support::camera::{Camera, Onvif, Options, Scene};
use crate::support::{free_port, matching, run};

const SECRET: &str = "Op3n/${HOME}@sesame";
const FORM: &str = ".setup";

fn entry(node: &Node, section: &str) -> Value {
    node.get("/api/setup").json()["sections"][section]["entries"][0].take()
}

#[test]
fn a_new_user_gets_from_init_to_an_alert_on_the_page() {
    let login = Some(("viewer".to_owned(), SECRET.to_owned()));
    let mut camera = Camera::with(Options { login, ..Options::default() });
    let onvif = Onvif::start(&camera.url(), ("viewer", SECRET), false);
    let (folder, phone) = (TempDir::new().unwrap(), Endpoint::answering(&[200]));
    let path = folder.path().join("node.toml").display().to_string();
    assert!(run(["init", &path]).succeeded().stderr.contains("http://127.0.0.1:8790/"));
    let written = fs::read_to_string(&path).unwrap();
    assert_eq!(run(["init", &path]).status, Some(2));
    let node = Node::run(folder, &[&path, "--http", "127.0.0.1:0"]);

    let page = Page::open(&node.url(""));
    page.wait_for_text("Add a camera");
    page.fill(FORM, "Address or URL", &onvif.address);
    page.fill(FORM, "User", "viewer");
    page.fill(FORM, "Password", "wrong");
    page.fill(FORM, "Name", "gate");
    page.click("Connect");
    page.wait_for_text("No picture: wrong password");
    page.fill(FORM, "Password", SECRET);
    page.click("Connect");
    page.wait("document.querySelector('.result img').naturalWidth === 160");
    assert_eq!(node.config(), written);
    page.click("Add camera");
    page.wait_for(".stage [data-live] img");

    page.click("Setup");
    page.click("Add an alert");
    page.fill(FORM, "Topic URL", &format!("{}/barn", phone.url));
    page.click("gate");
    page.click("Send a test");
    page.wait_for_text("It works");
    page.click("Add alert");
    page.click("Clips");
    page.click("Keep a video of each event");
    page.click("Test");
    page.wait_for_text("Gate gets clips.");
    page.click("Save");
    page.click("gate");
    page.fill(FORM, "Name", "door");
    page.click("Save");
    page.wait_for(".stage [data-live] img");

    camera.show(Scene::Visit);
    let event =
        node.process.wait_for(1, json!({ "camera": "door", "kind": "motion", "state": "start" }));
    assert!(event["clip"].is_string());
    wait_until("the alert comes", || phone.requests().len() > 1);
    assert!(node.config().starts_with(&written[..written.find("[journal]").unwrap()]));
    for text in [node.config(), node.get("/api/setup").text(), node.process.stderr()] {
        assert!(!text.contains("sesame"), "{text}");
    }
    assert_eq!(onvif.refused_logins(), 1);
}

/// Serves a JPEG over TLS, with a certificate of an unknown authority.
fn secure_camera() -> String {
    let made = rcgen::generate_simple_self_signed(["camera".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[expect(deprecated, reason = "it is the provider that the program uses")]
    let provider = rustls::crypto::ring::default_provider().into();
    let config = rustls::ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
    let mut answer = b"HTTP/1.0 200 OK\r\n\r\n".to_vec();
    let encoder = jpeg_encoder::Encoder::new(&mut answer, 80);
    encoder.encode(&[128; 64 * 48], 64, 48, jpeg_encoder::ColorType::Luma).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/still", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut tls = rustls::StreamOwned::new(server, client);
            BufReader::new(&mut tls).lines().map_while(Result::ok).find(String::is_empty);
            let _ = tls.write_all(&answer);
            tls.conn.send_close_notify();
            let _ = tls.flush();
        }
    });
    url
}

#[test]
fn a_certificate_is_trusted_by_its_fingerprint_and_the_last_camera_can_be_removed() {
    let node = Node::start("");
    let page = Page::open(&node.url(""));
    page.fill(FORM, "Address or URL", &secure_camera());
    page.click("Connect");
    let fingerprint = page.wait("document.querySelector('.result code').textContent");
    page.click("Trust this certificate");
    page.wait_for(".result img");
    page.lose_next_answer();
    page.click("Add camera");
    page.wait_for(".stage [data-live] img");
    assert_eq!(node.config().matches(&format!("tls_fingerprint = {fingerprint}")).count(), 1);

    page.click("Camera settings");
    page.click("Remove camera");
    page.click_within("dialog", "Remove camera");
    page.wait_for_text("There is no camera yet.");
    assert_eq!(node.config().trim(), "[http]\nlisten = '127.0.0.1:0'");
}

#[test]
fn a_source_that_a_form_can_give_does_not_end_the_page_and_a_view_follows_its_camera() {
    let source = format!("http://127.0.0.1:{}/still.jpg", free_port());
    let node =
        Node::start(&format!("[[camera]]\nname = 'gate'\nsource = '{source}'\nlive = false\n"));
    let page = Page::open(&node.url("#/camera?name=gate"));
    page.wait_for(".camera-layout");
    page.wait("document.querySelector('.heading .actions a').checkVisibility()");
    node.edit_config("'gate'", "'door'");
    node.reload();
    page.wait("document.querySelector('h1').textContent === 'door'");
}

#[test]
fn a_broker_is_tested_beside_the_nodes_own_connection() {
    let (mut broker, closed) = (Broker::absent(), free_port());
    broker.restart(&format!("listener {closed} 127.0.0.1\nallow_anonymous false"));
    let (heard, node) = (broker.subscribe(), Node::start("node = 'barn'"));
    let mut form = json!({ "values": { "url": format!("127.0.0.1:{}", broker.port()) } });
    assert_eq!(node.submit("PUT /api/setup/mqtt", &form).json()["applied"], true);
    heard.wait_for("tilewatch/barn/availability", "online");
    assert_eq!(node.submit("PUT /api/setup/mqtt", &form).status, 409);

    form = json!({ "revision": entry(&node, "mqtt")["revision"] });
    assert_eq!(node.submit("POST /api/setup/mqtt/test", &form).json()["ok"], true);
    heard.wait_for("tilewatch/barn/test", "This is a test.");
    form["values"] =
        json!({ "url": format!("127.0.0.1:{closed}"), "user": "node", "password": "wrong" });
    let refused = node.submit("POST /api/setup/mqtt/test", &form).json();
    assert!(refused["detail"].as_str().unwrap().contains("refuses the user"), "{refused}");
    assert_eq!(heard.on("tilewatch/barn/availability"), ["online"]);
}

#[test]
fn a_renamed_camera_stays_disarmed_and_its_old_events_can_be_chosen() {
    let node = Node::start(&camera("gate", LAMP));
    assert_eq!(node.submit("PUT /api/setup/journal", &json!({})).json()["applied"], true);
    node.process.wait_for(1, json!({ "state": "start" }));
    node.ask("POST /api/disarm", &[], "");
    node.wait("/api/names", |names| (names["rules"] == json!(["lamp"])).then_some(()));
    let form =
        json!({ "revision": entry(&node, "camera")["revision"], "values": { "name": "door" } });
    assert_eq!(node.submit("PUT /api/setup/camera?name=gate", &form).json()["name"], "door");
    let cameras = node.get("/api/status").json()["cameras"].take();
    assert_eq!(
        matching(cameras.as_array().unwrap(), &json!({ "name": "door", "armed": false })).len(),
        1
    );
    assert!(node.get("/api/names").json()["cameras"].as_array().unwrap().contains(&json!("gate")));
    assert!(node.folder.path().join("journal/journal.db").exists());
}
