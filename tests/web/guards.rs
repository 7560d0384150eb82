//! What the server refuses.

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use crate::browser::Page;
use crate::node::{JOURNAL, LAMP, Node, PASSWORD, camera, read_answer};
use crate::support::poll;

const PRIVATE: [&str; 16] = [
    "GET /",
    "GET /page/main.js",
    "GET /api/status",
    "GET /api/history?camera=gate",
    "GET /api/events",
    "GET /api/frames?camera=gate",
    "GET /api/pixel?camera=gate&x=0&y=0",
    "GET /api/rules?camera=gate",
    "GET /api/names",
    "GET /api/setup",
    "PUT /api/setup/camera",
    "DELETE /api/setup/camera?name=gate",
    "POST /api/setup/camera/test",
    "GET /files/a.jpg",
    "POST /api/accept-view?camera=gate",
    "POST /api/trial?camera=gate",
];
const TOKEN: &str = "token = '${PASSWORD}'";

fn all_refused(node: &Node, headers: &[&str], why: &str) {
    for target in PRIVATE.iter().chain(&["PUT /api/rules?camera=gate", "GET /api/records"]) {
        let answer = node.ask(target, headers, "");
        assert_eq!(answer.status, 403, "{target} with {headers:?}");
        assert!(answer.text().contains(why), "{target}: {}", answer.text());
    }
}

#[test]
fn another_sites_host_name_or_origin_is_refused_on_every_route() {
    let node = Node::start(&camera("gate", ""));
    for host in ["rebound.example", "localhost.example", "127.0.0.1.example:80"] {
        all_refused(&node, &[&format!("Host: {host}")], "host name");
        assert_eq!(node.ask("GET /metrics", &[&format!("Host: {host}")], "").status, 403);
    }
    for header in ["Origin: http://127.0.0.1:1", "Origin: null", "Sec-Fetch-Site: same-site"] {
        all_refused(&node, &[header], "other sites");
    }
    for host in ["Host: localhost:9000", "Host: [::1]:9000"] {
        assert_eq!(node.ask("GET /api/status", &[host], "").status, 200);
    }
}

#[test]
fn a_token_guards_all_but_the_status_of_healthz() {
    let node = Node::with_http(&camera("gate", ""), TOKEN);
    all_refused(&node, &[], "token");
    assert_eq!(node.ask("GET /api/status", &["Authorization: Bearer guess"], "").status, 403);
    let bearer = format!("Authorization: Bearer {PASSWORD}");
    for target in PRIVATE {
        assert_ne!(node.ask(target, &[&bearer], "").status, 403, "{target}");
    }
    assert_eq!(node.get("/metrics").status, 403);
    assert!(node.ask("GET /metrics", &[&bearer], "").text().contains("tilewatch_"));
    node.wait("/healthz", |health| (*health == json!({ "healthy": true })).then_some(()));
    assert_eq!(node.ask("GET /healthz", &[&bearer], "").json()["problems"], json!([]));
}

#[test]
fn wrong_tokens_are_slowed_on_every_route_and_over_parallel_connections() {
    let node = Node::with_http("", &format!("{TOKEN}\npublic_metrics = true"));
    let (wrong, started) = (["Authorization: Bearer guess"], Instant::now());
    let guesses = [
        node.send("GET /metrics", &wrong, ""),
        node.send("GET /healthz", &wrong, ""),
        node.send("GET /no-such-route", &wrong, ""),
        node.send("POST /login", &[], "token=guess"),
    ];
    assert_eq!(guesses.map(|guess| read_answer(guess).status), [200, 200, 403, 403]);
    assert!(started.elapsed() >= Duration::from_secs(2));
}

#[test]
fn on_every_address_only_healthz_answers_until_there_is_a_token() {
    let mut node = Node::start(&camera("gate", ""));
    let port = crate::support::free_port();
    node.edit_config("127.0.0.1:0'", &format!("0.0.0.0:{port}'\n#"));
    node.reload();
    node.process.wait_for_log("the page needs `token`");
    node.host = format!("127.0.0.1:{port}");
    all_refused(&node, &[], "set `token` under [http]");
    assert_eq!(node.ask("GET /metrics", &["Host: barn.example"], "").status, 403);
    node.wait("/healthz", |health| (health["healthy"] == true).then_some(()));

    node.edit_config("\n#", &format!("\n{TOKEN}"));
    node.reload();
    node.find_address(2);
    all_refused(&node, &[], "token");
    let bearer = format!("Authorization: Bearer {PASSWORD}");
    assert_eq!(node.ask("GET /api/status", &["Host: barn.example", &bearer], "").status, 200);
}

#[test]
fn a_new_token_ends_the_streams_that_the_old_one_opened() {
    let mut node = Node::with_http("", TOKEN);
    let old = format!("Authorization: Bearer {PASSWORD}");
    let mut stream = node.send("GET /api/records", &[&old], "");
    stream.read_exact(&mut [0; 12]).unwrap();
    node.edit_config("${PASSWORD}", "another-long-token");
    node.reload();
    stream.read_to_end(&mut Vec::new()).unwrap();
    node.find_address(2);
    assert_eq!(node.ask("GET /api/status", &[&old], "").status, 403);
    let new = "Authorization: Bearer another-long-token";
    assert_eq!(node.ask("GET /api/status", &[new], "").status, 200);
}

#[test]
fn a_browser_signs_in_with_the_token_and_scripts_cannot_read_it() {
    let node = Node::with_http(&camera("gate", ""), TOKEN);
    let page = Page::open(&node.url(""));
    page.fill("body", "Token", "guess");
    page.click("Sign in");
    page.wait_for_text("That token is wrong.");
    page.fill("body", "Token", PASSWORD);
    page.click("Sign in");
    page.wait_for("[data-live] img");
    assert_eq!(page.eval("document.cookie"), "");
}

#[test]
fn another_site_in_the_same_browser_can_neither_read_nor_change_anything() {
    let node = Node::start(&format!("{}{JOURNAL}", camera("gate", LAMP)));
    let snapshot = node.process.wait_for(1, json!({ "state": "start" }))["snapshot"].take();
    let snapshot = format!("files/{}", snapshot.as_str().unwrap());
    poll(|| (node.get(&format!("/{snapshot}")).status == 200).then_some(())).unwrap();
    let before = node.config();

    let site = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = site.local_addr().unwrap();
    thread::spawn(move || {
        for mut visitor in site.incoming().flatten() {
            let _ = visitor.read(&mut [0; 4096]);
            let _ =
                visitor.write_all(b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\nelsewhere");
        }
    });
    let page = Page::open(&format!("http://{address}/"));
    page.wait_for_text("elsewhere");
    page.call("Network.enable", json!({}));

    let rules = node.get("/api/rules?camera=gate").json();
    let edit = json!({ "revision": rules["revision"], "draft": { "zones": [], "masks": [], "rules": [] } });
    let script = format!(
        "(async (node) => {{
            const tried = (promise) => promise.then(() => 'open', () => 'closed');
            const headers = {{ 'content-type': 'application/json' }};
            const body = JSON.stringify({edit});
            await tried(fetch(node + 'api/accept-view?camera=gate', {{ method: 'POST', mode: 'no-cors' }}));
            return [
                await tried(fetch(node + 'api/status')),
                await tried(fetch(node + 'api/rules?camera=gate', {{ method: 'PUT', headers, body }})),
                await tried(Object.assign(new Image(), {{ src: node + '{snapshot}' }}).decode()),
            ];
        }})('{}')",
        node.url("")
    );
    assert_eq!(page.eval(&script), json!(["closed", "closed", "closed"]));
    assert_eq!(page.status_of("accept-view"), 403);
    assert_eq!(node.config(), before);
    assert!(node.get("/").head.contains("frame-ancestors 'none'"));
}

#[test]
fn the_api_cannot_set_a_source_a_launch_line_or_a_path() {
    let node = Node::start(&camera("gate", LAMP));
    let before = node.config();
    let rules = node.get("/api/rules?camera=gate").json();
    for (place, key) in [("", "journal"), ("/draft", "source"), ("/draft/rules/0", "dir")] {
        let mut edit = json!({ "revision": rules["revision"], "draft": rules["draft"] });
        edit.pointer_mut(place).unwrap()[key] = "filesrc location=notes.txt".into();
        let answer = node.submit("PUT /api/rules?camera=gate", &edit);
        assert_eq!(answer.status, 422);
        assert!(answer.text().contains(&format!("unknown field `{key}`")), "{}", answer.text());
    }
    assert_eq!(node.config(), before);
}

#[test]
fn no_answer_shows_a_password_even_when_a_name_asks_for_its_variable() {
    let port = crate::support::free_port();
    let source = format!("rtsp://viewer:${{PASSWORD}}@127.0.0.1:{port}/yard");
    let node = Node::start(&format!("[[camera]]\nname = 'gate'\nsource = '{source}'\n{JOURNAL}"));
    node.process.wait_for(1, json!({ "state": "offline" }));

    let mut rules = node.get("/api/rules?camera=gate").json();
    rules["draft"]["rules"][0]["name"] = "${PASSWORD}".into();
    let edit = json!({ "revision": rules["revision"], "draft": rules["draft"] });
    assert_eq!(node.submit("PUT /api/rules?camera=gate", &edit).json()["saved"], true);
    let name = "/cameras/0/rules/0/name";
    node.wait("/api/status", |status| {
        status.pointer(name).filter(|it| *it == "${PASSWORD}").cloned()
    });

    // A config that no longer parses is the likeliest way for one of its lines to be quoted.
    node.edit_config("${PASSWORD}@", &format!("{PASSWORD}'@"));
    for target in PRIVATE.iter().chain(&["GET /metrics", "GET /healthz"]) {
        let text = node.ask(target, &[], "").text();
        assert!(!text.contains(PASSWORD), "{target}: {text}");
    }
}

#[test]
fn only_snapshots_and_clips_within_the_journals_folder_are_served() {
    let node = Node::start(JOURNAL);
    let (outside, journal) = (node.folder.path(), node.folder.path().join("journal"));
    let database = poll(|| {
        let mut files = fs::read_dir(&journal).ok()?.flatten().map(|entry| entry.path());
        files.find(|file| fs::read(file).is_ok_and(|bytes| bytes.starts_with(b"SQLite")))
    });
    let database = database.unwrap();
    fs::write(journal.join("in side.mp4"), "0123456789").unwrap();
    fs::write(outside.join("private.jpg"), "private").unwrap();
    symlink(outside.join("private.jpg"), journal.join("link.jpg")).unwrap();
    symlink(&database, journal.join("database.jpg")).unwrap();

    let part = node.ask("GET /files/in%20side.mp4", &["Range: bytes=2-4"], "");
    assert_eq!((part.status, part.text().as_str()), (206, "234"));
    let absolute = outside.join("private.jpg").display().to_string();
    let database = database.file_name().unwrap().to_str().unwrap();
    for path in [
        "../private.jpg",
        "%2e%2e%2fprivate.jpg",
        &absolute,
        "link.jpg",
        "database.jpg",
        database,
        ".",
    ] {
        assert_eq!(node.get(&format!("/files/{path}")).status, 404, "{path}");
    }
    assert_eq!(node.get("/page/..%2fmod.rs").status, 404);
}

#[test]
fn no_value_in_a_draft_upsets_the_node() {
    let rules =
        format!("{LAMP}[[camera.rule]]\nkind = 'motion'\n[camera.masks]\nm = '0,0,1,0,1,1'");
    let node = Node::start(&camera("gate", &rules));
    let draft = node.get("/api/rules?camera=gate").json()["draft"].take();
    let places = "/masks/0/name /masks/0/corners /masks/0/corners/0/0 /rules/0/name /rules/0/kind \
        /rules/0/threshold /rules/0/range/1 /rules/0/hold /rules/1/absorb /rules/1/sensitivity";
    let values =
        [json!(-1), json!(1e308), json!(5e-324), json!(""), json!("moved"), json!([]), json!(null)];
    for (place, value) in
        places.split(' ').flat_map(|place| values.iter().map(move |it| (place, it)))
    {
        let mut draft = draft.clone();
        *draft.pointer_mut(place).unwrap() = value.clone();
        let answer = node.submit("POST /api/trial?camera=gate&fps=15", &draft);
        assert!(matches!(answer.status, 200 | 400 | 422), "{place} = {value}: {}", answer.text());
    }
    node.process.terminate().succeeded();
}

#[test]
fn oversized_requests_are_refused() {
    let node = Node::start(&camera("gate", ""));
    let large = json!({ "revision": "x".repeat(257 << 10) });
    assert_eq!(node.submit("PUT /api/rules?camera=gate", &large).status, 413);
    assert_eq!(node.ask("GET /", &[&format!("Cookie: {}", "x".repeat(70 << 10))], "").status, 431);
}

#[test]
fn silent_clients_give_way_to_new_ones_and_are_dropped_in_the_end() {
    let node = Node::start("");
    let streams: Vec<_> = (0..32).map(|_| node.send("GET /api/records", &[], "")).collect();
    for mut stream in &streams {
        stream.read_exact(&mut [0; 12]).unwrap();
    }
    assert_eq!(node.get("/api/records").status, 503);
    assert_eq!(node.get("/api/status").status, 200);

    let silent: Vec<_> = (0..150).map(|_| node.connect()).collect();
    assert_eq!(node.get("/healthz").status, 200);
    assert_eq!(node.get("/api/records").status, 503, "no stream has given way");
    for mut client in &silent {
        client.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(node.get("/api/status").status, 200);
}
