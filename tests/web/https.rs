//! The page over HTTPS, and what a browser gets before it has signed in.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{JOURNAL, LAMP, Node, PASSWORD, camera};
use crate::rig::Certificates;
use crate::support::{free_port, run};

/// The status of `/livez` for a client that trusts only the certificates in `pem`.
fn status_trusting(node: &Node, pem: &std::path::Path) -> Option<u16> {
    let root = ureq::tls::Certificate::from_pem(&fs::read(pem).unwrap()).unwrap();
    #[expect(deprecated, reason = "it is the provider that the program uses")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let tls = tls.root_certs([root].into()).build();
    let agent = ureq::Agent::config_builder().proxy(None).tls_config(tls).build().new_agent();
    Some(agent.get(format!("https://{}/livez", node.host)).call().ok()?.status().as_u16())
}

#[test]
fn a_self_signed_certificate_is_kept_and_plain_http_leads_to_https() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let path = folder.path().join("node.toml").display().to_string();
    run(["init", &path, "--listen", &format!("0.0.0.0:{port}")]).succeeded();
    let config = fs::read_to_string(&path).unwrap().replace("0.0.0.0", "127.0.0.1");
    fs::write(&path, config + &camera("gate", "")).unwrap();
    let kept = folder.path().join("node.secrets");
    let Node { process, folder, .. } = Node::run(folder, &[&path]);
    let first = fs::read(kept.join("https-certificate.pem")).unwrap();
    process.terminate().succeeded();

    let node = Node::run(folder, &[&path]);
    assert_eq!(fs::read(kept.join("https-certificate.pem")).unwrap(), first);
    assert_eq!(status_trusting(&node, &kept.join("https-certificate.pem")), Some(200));
    for file in fs::read_dir(&kept).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert!(
        node.get("/files/a.jpg")
            .head
            .contains(&format!("location: https://{}/files/a.jpg", node.host))
    );
    assert_eq!((node.get("/livez").status, node.ask("POST /login", &[], "").status), (200, 400));
    run(["disarm", &path]).succeeded();
    node.process.wait_for(1, json!({ "reason": "disarmed" }));
}

#[test]
fn a_given_certificate_is_checked_served_and_renewed_by_a_reload() {
    let (old, new) = (Certificates::new(), Certificates::new());
    let keys = format!(
        "certificate_file = {:?}\nkey_file = {:?}",
        old.path("server.pem"),
        old.path("server.key")
    );
    let mut node = Node::with_http("", &keys);
    assert_eq!(status_trusting(&node, &old.path("ca.pem")), Some(200));
    fs::copy(new.path("server.pem"), old.path("server.pem")).unwrap();
    node.reload();
    node.process.wait_for_log("the key is not the certificate's");
    fs::copy(new.path("server.key"), old.path("server.key")).unwrap();
    node.reload();
    node.find_address(2);
    assert_eq!(
        [&old, &new].map(|it| status_trusting(&node, &it.path("ca.pem"))),
        [None, Some(200)]
    );
}

#[test]
fn signing_in_keeps_the_link_and_signing_out_ends_the_access() {
    let node =
        Node::with_http(&(camera("gate", LAMP) + JOURNAL), "token = '${PASSWORD}'\ntls = true");
    let start = node.process.wait_for(1, json!({ "state": "start" }));
    let url = |rest: &str| format!("https://{}/{rest}", node.host);
    let page = Page::open("about:blank");
    page.call("Security.setIgnoreCertificateErrors", json!({ "ignore": true }));
    let sign_in = |token: &str| {
        page.fill("body", "Token", token);
        page.click("Sign in");
    };
    page.go(&url(&format!("#/events?id={}", start["id"].as_str().unwrap())));
    sign_in("guess");
    page.wait_for_text("That token is wrong.");
    sign_in(&format!(" {PASSWORD}\u{a0}"));
    page.wait_for("dialog img");
    assert_eq!(page.call("Network.getCookies", json!({}))["cookies"][0]["secure"], true);
    page.eval("history.back()");
    page.wait("!document.querySelector('dialog') && document.querySelector('.events li') !== null");
    page.click("Sign out");
    page.wait_for("[name=token]");

    let snapshot = url(&format!("files/{}", start["snapshot"].as_str().unwrap()));
    page.go(&snapshot);
    sign_in(PASSWORD);
    page.wait("document.contentType === 'image/jpeg'");
    assert_eq!(page.eval("location.href"), snapshot);
}

#[test]
fn a_browser_gets_no_json_and_no_word_of_a_wrong_token_that_it_has_not_typed() {
    let node = Node::with_http(&camera("<b>", ""), "token = '${PASSWORD}'");
    let browser = ["Accept: text/html,*/*", "Upgrade-Insecure-Requests: 1"];
    let stale = format!("Cookie: tilewatch-{}=old", node.host.rsplit(':').next().unwrap());
    for path in ["/", "/files/clips/a.mp4"] {
        let text = node.ask(&format!("GET {path}"), &[browser[0], browser[1], &stale], "").text();
        assert!(text.contains("Sign in") && !text.contains("is wrong"), "{text}");
    }
    let bearer = format!("Authorization: Bearer {PASSWORD}");
    for path in [
        "/nothing",
        "/files/a.jpg",
        "/api/status",
        "/api/records",
        "/api/arm",
        "/healthz",
        "/livez",
    ] {
        let answer = node.ask(&format!("GET {path}"), &[browser[0], browser[1], &bearer], "");
        assert!(answer.head.contains("text/html") && !answer.text().contains("<b>"), "{path}");
    }
    assert!(node.ask("GET /healthz", &browser[..1], "").json()["healthy"].is_boolean());
    let away = node.ask("POST /login", &[], &format!("token={PASSWORD}&next=//other.example"));
    assert!(away.head.contains("location: .///other.example"), "{}", away.head);
}
