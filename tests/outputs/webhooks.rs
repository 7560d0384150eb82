//! What is posted, what is tried again, and what is given up.

use serde_json::json;

use crate::rig::{Broker, Certificates, Endpoint, Site, blinker, events, flood, wait_until};
use crate::support::{Running, matching};

#[test]
fn records_are_posted_as_json_with_the_headers_and_no_token_is_shown() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[Endpoint::HANG_UP, 204]));
    let webhook = endpoint.config("pager").replace("/hook", "/hook/s3cret-path?key=s3cret-key");
    let headers = "headers = { Authorization = 'Bearer ${TOKEN}' }";
    let mut command = site.configure(&[&site.camera("gate"), &webhook, headers]);
    let node = Running::start(command.env("TOKEN", "s3cret-token").env("RUST_LOG", "trace"));
    endpoint.wait_for(&site.flash(&node)[1]);

    let finished = node.terminate().succeeded();
    assert_eq!(events(&endpoint.accepted()), events(&finished.records()));
    for request in endpoint.requests() {
        assert_eq!(request.line, "POST /hook/s3cret-path?key=s3cret-key HTTP/1.1");
        let names = ["authorization", "content-type", "tilewatch-node"];
        let values = names.map(|name| request.headers[name].as_str());
        assert_eq!(values, ["Bearer s3cret-token", "application/json", "barn"]);
    }
    assert_eq!(finished.matching(json!({ "reason": "destination_failed" })).len(), 1);
    assert!(!format!("{finished:?}").contains("s3cret"), "{finished:?}");
}

#[test]
fn passing_trouble_is_retried_and_any_other_4xx_is_skipped_and_counted() {
    let retried = [Endpoint::SILENCE, Endpoint::HANG_UP, 302, 401, 403, 408, 429, 500, 503];
    let skipped = [400, 404, 410, 413, 422];
    let statuses = retried.iter().chain(&skipped);
    let endpoints: Vec<_> = statuses.map(|&it| (it, Endpoint::answering(&[it, 200]))).collect();
    let webhooks = endpoints.iter().map(|(status, endpoint)| {
        let timeout = if *status == Endpoint::SILENCE { 1 } else { 100 };
        format!("{}\ntimeout = {timeout}\n", endpoint.config(&status.to_string()))
    });
    let site = Site::new();
    let node = site.start(&[&site.camera("gate"), Site::JOURNAL, &webhooks.collect::<String>()]);
    let event = site.flash(&node);
    endpoints.iter().for_each(|(_, endpoint)| endpoint.wait_for(&event[1]));

    let finished = node.terminate().succeeded();
    let refusals = finished.matching(json!({ "reason": "records_refused" }));
    let journalled = site.journalled();
    for (status, endpoint) in &endpoints {
        let is_skipped = skipped.contains(status);
        let accepted = crate::rig::without_repeats(&endpoint.accepted());
        assert_eq!(accepted, journalled[usize::from(is_skipped)..], "after {status}");
        assert!(endpoint.requests().iter().all(|request| request.line.starts_with("POST /hook ")));
        if *status == 429 {
            let requests = endpoint.requests();
            assert!((requests[1].at - requests[0].at).as_secs() >= 1, "Retry-After is followed");
        }
        let words = format!("webhook:{status}: 1 record skipped, because it answers {status}");
        assert_eq!(refusals.iter().any(|it| it.to_string().contains(&words)), is_skipped);
    }
}

#[test]
fn a_dead_endpoint_holds_up_no_other_destination_and_catches_up_after_a_restart() {
    let (site, broker) = (Site::new(), Broker::start());
    let (dead, alive) = (Endpoint::answering(&[Endpoint::SILENCE]), Endpoint::answering(&[200]));
    let (heard, camera, mqtt) = (broker.subscribe(), site.camera("gate"), broker.config());
    let webhooks = format!("{}\ntimeout = '5min'\n{}", dead.config("dead"), alive.config("alive"));
    let node = site.start(&[&camera, Site::JOURNAL, &mqtt, &webhooks]);
    let event = site.flash(&node);
    alive.wait_for(&event[1]);
    heard.wait_for_event(&event[1]);
    node.terminate().succeeded();
    assert_eq!(dead.requests().len(), 1);

    dead.answer(&[200]);
    let new = Endpoint::answering(&[200]);
    let node = site.start(&[&camera, Site::JOURNAL, &mqtt, &webhooks, &new.config("new")]);
    let later = site.flash(&node);
    [&dead, &alive, &new].iter().for_each(|endpoint| endpoint.wait_for(&later[1]));
    assert_eq!(dead.accepted(), site.journalled());
    assert_eq!(alive.accepted(), site.journalled(), "an orderly restart repeats nothing");
    assert_eq!(events(&new.accepted()), later, "a new destination is not sent the past");
}

#[test]
fn a_reload_that_mends_the_url_delivers_what_was_waiting() {
    let site = Site::new();
    let (wrong, right) = (Endpoint::answering(&[503]), Endpoint::answering(&[200]));
    let node = site.start(&[&site.camera("gate"), &wrong.config("pager")]);
    let event = site.flash(&node);
    site.reload(&node, &[&site.camera("gate"), &right.config("pager")]);
    right.wait_for(&event[1]);
    assert_eq!(events(&right.accepted()), event);
}

#[test]
fn unnamed_webhooks_keep_their_own_cursors_from_format_1_and_when_one_is_removed() {
    let site = Site::new();
    let (first, second) = (Endpoint::answering(&[200]), Endpoint::answering(&[503]));
    let (camera, journal) = (site.camera("gate"), Site::JOURNAL);
    // These are the names that format 1 has for two unnamed webhooks on this host.
    let released = [first.config("127.0.0.1"), second.config("127.0.0.1-2")];
    let node = site.start(&[&camera, journal, &released[0], &released[1]]);
    first.wait_for(&site.flash(&node)[1]);
    node.terminate().succeeded();

    let unnamed = [&first, &second].map(|it| format!("[[webhook]]\nurl = '{}'", it.url));
    let node = site.start(&[&camera, journal, &unnamed[0], &unnamed[1]]);
    first.wait_for(&site.flash(&node)[1]);
    assert_eq!(first.accepted(), site.journalled());
    site.reload(&node, &[&camera, journal, &unnamed[1]]);
    second.answer(&[200]);
    second.wait_for(&site.flash(&node)[1]);
    assert_eq!(second.accepted(), site.journalled());
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let (site, certificates, other) = (Site::new(), Certificates::new(), Certificates::new());
    let (trusted, stranger) = (Endpoint::secure(&certificates), Endpoint::secure(&other));
    let ca_file = certificates.ca_file();
    let (good, bad) = (trusted.config("good"), stranger.config("bad"));
    let node = site.start(&[&site.camera("gate"), &good, &ca_file, &bad, &ca_file]);
    trusted.wait_for(&site.switch(&node, true));
    let notice = node.wait_for(1, json!({ "reason": "destination_failed" })).to_string();
    assert!(notice.contains("webhook:bad") && notice.contains("certificate"), "{notice}");
    assert!(stranger.requests().is_empty());
}

#[test]
fn a_run_on_a_file_waits_for_an_endpoint_that_stumbles() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[503, 503, 200]));
    let mut command = site.configure(&[&blinker("gate", 10, Some(20)), &endpoint.config("pager")]);
    let printed = events(&Running::start(&mut command).finish().succeeded().records());
    assert_eq!((printed.len(), &printed), (20, &events(&endpoint.accepted())));
}

#[test]
fn without_a_journal_the_queue_is_bounded_and_all_that_is_given_up_is_counted() {
    let (site, dead) = (Site::new(), Endpoint::answering(&[503]));
    let file = flood(10_400);
    let node = site.start(&[&file, &site.camera("gate"), &dead.config("dead")]);
    let ended = json!({ "reason": "end_of_stream" });
    node.wait_for_log("given up, because");
    wait_until("the file's end", || matching(&node.records(), &ended).len() == 100);

    let finished = node.terminate().succeeded();
    let notices = finished.matching(json!({ "reason": "records_lost" }));
    let count = |cause: &str| -> usize {
        let details = notices.iter().map(|notice| notice["detail"].as_str().unwrap());
        let counts =
            details.filter(|it| it.contains(cause)).map(|it| it.split(' ').nth(1).unwrap());
        counts.map(|count| count.parse::<usize>().unwrap()).sum()
    };
    assert_eq!([count("the queue's limit"), count("at exit")], [401, 10_000], "{notices:?}");
}
