//! `/metrics` and `/healthz` tell the truth.

use std::collections::HashMap;
use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{Broker, Endpoint, Site, wait_until};
use crate::support::{Running, free_port};

struct Listener(u16);

impl Listener {
    fn config(&self) -> String {
        format!("[http]\nlisten = {}", self.0)
    }

    fn get(&self, path: &str) -> (u16, String) {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let request = config.build().new_agent().get(format!("http://127.0.0.1:{}{path}", self.0));
        let mut response = request.call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// By their names without `tilewatch_`, and their labels without the node.
    fn series(&self) -> HashMap<String, f64> {
        let text = self.get("/metrics").1;
        let samples = text.lines().filter_map(|line| line.strip_prefix("tilewatch_"));
        let samples = samples.map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert!(series.contains(r#"{node="barn""#), "{line}");
            let series = series.replace(r#"{node="barn"}"#, "").replace(r#"node="barn","#, "");
            (series, value.parse().unwrap())
        });
        samples.collect()
    }

    #[track_caller]
    fn wait_for(&self, series: &str, value: f64) {
        wait_until(&format!("{series} is {value}"), || self.series().get(series) == Some(&value));
    }

    #[track_caller]
    fn wait_for_problems(&self, problems: Value) {
        let healthy = problems == json!([]);
        let wanted = json!({ "healthy": healthy, "problems": problems });
        wait_until(&wanted.to_string(), || {
            let (status, body) = self.get("/healthz");
            status == if healthy { 200 } else { 503 } && body.parse::<Value>().unwrap() == wanted
        });
        self.wait_for("healthy", f64::from(healthy));
    }
}

#[test]
fn the_metrics_and_the_verdict_follow_cameras_events_and_destinations() {
    let (site, endpoint, http) = (Site::new(), Endpoint::answering(&[200]), Listener(free_port()));
    let outputs = format!("{}\n{}\n{}", Site::JOURNAL, endpoint.config("pager"), http.config());
    let node = site.start(&[&site.camera("gate"), &outputs]);
    let (gate, pager) = (r#"{camera="gate"}"#, r#"{destination="webhook:pager"}"#);
    http.wait_for(&format!("delivered_records_total{pager}"), 1.0);
    http.wait_for_problems(json!([]));

    endpoint.answer(&[503]);
    site.flash(&node);
    http.wait_for(r#"events_total{camera="gate",rule="lamp",kind="range"}"#, 1.0);
    http.wait_for(&format!("undelivered_records{pager}"), 2.0);
    http.wait_for_problems(
        json!([{ "reason": "destination_failed", "destination": "webhook:pager" }]),
    );
    endpoint.answer(&[200]);
    http.wait_for(&format!("undelivered_records{pager}"), 0.0);

    site.unplug();
    http.wait_for_problems(json!([{ "reason": "camera_offline", "camera": "gate" }]));
    http.wait_for(&format!("camera_online{gate}"), 0.0);
    let frames = format!("frames_total{gate}");
    wait_until("frames are counted", || {
        let series = http.series();
        series[&frames] >= 2.0 && series[&frames] == series["delay_seconds_count"]
    });
    let series = http.series();
    assert!(series[r#"stage_seconds_total{stage="measure"}"#] > 0.0);
    assert!(series.contains_key(&format!("dropped_frames_total{gate}")));
    site.light(false);
    http.wait_for(&format!("reconnects_total{gate}"), 1.0);
    http.wait_for_problems(json!([]));

    site.reload(&node, &[&site.camera(r#"say "\n""#), &outputs]);
    http.wait_for(r#"camera_online{camera="say \"\\n\""}"#, 1.0);
    wait_until("no series is left", || !http.series().keys().any(|it| it.contains("gate")));
}

#[test]
fn a_webhook_that_refuses_is_unhealthy_until_it_is_mended_even_if_nothing_else_happens() {
    let (site, endpoint, http) = (Site::new(), Endpoint::answering(&[404]), Listener(free_port()));
    let _node = site.start(&[&site.camera("gate"), &endpoint.config("pager"), &http.config()]);
    let refuses = json!({ "reason": "destination_refuses", "destination": "webhook:pager" });
    http.wait_for_problems(json!([refuses]));
    http.wait_for(r#"destination_up{destination="webhook:pager"}"#, 0.0);
    endpoint.answer(&[200]);
    http.wait_for_problems(json!([]));
}

#[test]
fn an_inactive_rule_is_unhealthy_until_a_reload_mends_it() {
    let (site, http) = (Site::new(), Listener(free_port()));
    let camera = site.camera("gate");
    let node = site.start(&[&camera.replace("200..255", "300..400"), &http.config()]);
    http.wait_for_problems(
        json!([{ "reason": "rule_inactive", "camera": "gate", "rule": "lamp" }]),
    );
    site.reload(&node, &[&camera, &http.config()]);
    http.wait_for_problems(json!([]));
}

#[test]
#[ignore = "needs promtool; tests/long/prometheus runs it"]
fn promtool_accepts_the_metrics_and_the_alert_rules_of_the_manual() {
    let (site, broker, http) = (Site::new(), Broker::start(), Listener(free_port()));
    let camera = site.camera(r#"Süd "1" \"#);
    let node = site.start(&[&camera, Site::JOURNAL, &broker.config(), &http.config()]);
    site.flash(&node);
    http.wait_for_problems(json!([]));
    let metrics = http.get("/metrics").1;
    fs::write(site.path("metrics"), &metrics).unwrap();
    let alerts = include_str!("../../docs/alerts.yml");
    fs::write(site.path("alerts.yml"), alerts).unwrap();
    fs::write(site.path("cases.yml"), include_str!("alert-cases.yml")).unwrap();

    for words in ["check metrics", "check rules alerts.yml", "test rules cases.yml"] {
        let mut command = Command::new("promtool");
        command.args(words.split(' ')).stdin(File::open(site.path("metrics")).unwrap());
        let finished = Running::start(command.current_dir(site.path(""))).finish();
        assert_eq!(finished.status, Some(0), "{words}: {}{}", finished.stdout, finished.stderr);
    }
    let words = alerts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("tilewatch_")) {
        assert!(
            metrics.contains(&format!(" {name} ")) || metrics.contains(&format!("\n{name}{{")),
            "{name}"
        );
    }
}
