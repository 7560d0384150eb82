//! The Prometheus metrics. They are gathered for each scrape, so they cost nothing in between,
//! and a camera that leaves the config leaves no series behind.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::{counter, gauge};
use prometheus_client::registry::Registry;

use super::cameras::{Link, Status, counters, event_sources};
use super::health::{Health, Monitor};
use crate::model::record::Kind;
use crate::storage::outbox::{JournalState, Outbox};
use crate::storage::shared::Shared;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, counter::Counter<f64, AtomicU64>>;
type Gauges = Family<Labels, gauge::Gauge<f64, AtomicU64>>;

struct Metrics(Registry);

impl Metrics {
    fn counter(&mut self, name: &str, help: &str) -> impl Fn(&Labels, f64) + use<> {
        let family = Counters::default();
        self.0.register(name, help, family.clone());
        move |labels, value| _ = family.get_or_create(labels).inc_by(value)
    }

    fn gauge(&mut self, name: &str, help: &str) -> impl Fn(&Labels, f64) + use<> {
        let family = Gauges::default();
        self.0.register(name, help, family.clone());
        move |labels, value| _ = family.get_or_create(labels).set(value)
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(key, value)| (key, value.to_owned())).into()
}

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// In Prometheus's text format.
pub fn render(monitor: &Monitor) -> String {
    let (health, shared) = (&monitor.health(), &monitor.storage);
    let status = monitor.status.lock().clone();
    let node = [("node".into(), status.node.clone().into())];
    let mut metrics = Metrics(Registry::with_prefix_and_labels("tilewatch", node.into_iter()));
    metrics.gauge("healthy", "The verdict of /healthz")(&labels([]), health.healthy.into());
    engine(&mut metrics, &status);
    cameras(&mut metrics, &status, shared);
    rules(&mut metrics, &status);
    objects(&mut metrics, &status, shared);
    delivery(
        &mut metrics,
        &shared.outbox.lock(),
        shared.journal_bytes.load(Ordering::Relaxed),
        health,
    );
    let mut text = String::new();
    prometheus_text::encode(&mut text, &metrics.0).expect("a string takes any text");
    text
}

fn engine(metrics: &mut Metrics, status: &Status) {
    let progress = &status.progress;
    let build = labels([("version", env!("CARGO_PKG_VERSION")), ("backend", progress.backend)]);
    metrics.gauge("build_info", "The version and the back end")(&build, 1.0);
    let busy = metrics.counter("stage_seconds", "Time that each stage has been busy");
    for (stage, time) in &progress.stages {
        busy(&labels([("stage", stage)]), time.as_secs_f64());
    }
    let help = "Time from a live frame's arrival to the rules' verdict";
    metrics.0.register("delay_seconds", help, status.delay.clone());
    let frames = metrics.counter("frames", "Frames analysed");
    let dropped = metrics.counter("dropped_frames", "Frames dropped because analysis was behind");
    for (camera, totals) in &progress.totals {
        let camera = labels([("camera", camera)]);
        frames(&camera, totals.frames as f64);
        dropped(&camera, totals.dropped as f64);
    }
}

fn cameras(metrics: &mut Metrics, status: &Status, shared: &Shared) {
    let online = metrics.gauge("camera_online", "Whether the camera delivers frames");
    let armed = metrics.gauge("camera_armed", "Whether the camera's rules raise events");
    let age = metrics.gauge("frame_age_seconds", "Time since the last frame that was analysed");
    let reconnects = metrics.counter("reconnects", "Returns of the camera after an outage");
    let lost = metrics.counter("lost_packets", "Packets lost on the camera's link");
    for (name, now) in &status.cameras {
        let camera = labels([("camera", name)]);
        online(&camera, (now.link == Link::Online).into());
        armed(&camera, shared.persisted.lock().get(name).armed.unwrap_or(true).into());
        if let Some(last) = now.last_frame {
            age(&camera, last.elapsed().as_secs_f64());
        }
        reconnects(&camera, now.reconnects as f64);
        lost(&camera, now.lost_packets as f64);
    }
}

fn rules(metrics: &mut Metrics, status: &Status) {
    let events = metrics.counter("events", "Events started");
    let open = metrics.gauge("event_open", "Whether the rule has an open event");
    let value = metrics.gauge("rule_value", "The rule's value in the last frame");
    for (name, now) in &status.cameras {
        for (rule, kind) in event_sources(&now.settings) {
            let which = labels([("camera", name), ("rule", &rule), ("kind", kind.as_str())]);
            events(&which, now.events.get(&rule).copied().unwrap_or(0) as f64);
            open(&which, now.is_open(&rule).into());
            if let Some(measured) = now.value(&rule) {
                value(&which, measured);
            }
        }
    }
}

fn objects(metrics: &mut Metrics, status: &Status, shared: &Shared) {
    let present = metrics.gauge("objects", "Objects that the rule has in its zone now");
    let crossings = metrics.counter("crossings", "Crossings of the rule's line, across restarts");
    for (name, now) in &status.cameras {
        for rule in now.settings.rules.iter().filter(|it| it.measure.kind() == Kind::Object) {
            if let Some(count) = now.value(&rule.name) {
                present(&labels([("camera", name), ("rule", &rule.name)]), count);
            }
        }
        for (rule, way) in counters(&now.settings) {
            let which = labels([("camera", name), ("rule", rule), ("direction", way.as_str())]);
            crossings(&which, shared.persisted.lock().total(name, rule, way) as f64);
        }
    }
    let looks = metrics.counter("looks", "Frames that the detector was shown");
    let skipped = metrics.counter("skipped_looks", "Frames that the detector was too busy for");
    let inferences = metrics.counter("inferences", "Regions that the model ran on");
    for (name, totals) in &status.progress.totals {
        if status.cameras.get(name).is_some_and(|it| it.settings.needs_model()) {
            let camera = labels([("camera", name)]);
            looks(&camera, totals.looks.done as f64);
            skipped(&camera, totals.looks.skipped as f64);
            inferences(&camera, totals.looks.inferences as f64);
        }
    }
}

fn delivery(metrics: &mut Metrics, outbox: &Outbox, journal_bytes: u64, health: &Health) {
    if outbox.journal() != JournalState::Off {
        let (none, writing) = (labels([]), outbox.journal() == JournalState::Writing);
        metrics.gauge("journal_up", "Whether the journal can be written")(&none, writing.into());
        let size = metrics.gauge("journal_bytes", "Size of the database, snapshots and clips");
        size(&none, journal_bytes as f64);
        let lost =
            metrics.counter("journal_lost_records", "Records that never reached the journal");
        lost(&none, outbox.unjournalled() as f64);
    }
    let up = metrics.gauge("destination_up", "0 while /healthz has a problem with the destination");
    let undelivered = metrics.gauge("undelivered_records", "Records that wait for the destination");
    let delivered = metrics.counter("delivered_records", "Records that the destination confirmed");
    let refused =
        metrics.counter("refused_records", "Records that the destination refused for good");
    let lost = metrics.counter("lost_records", "Records given up before the destination had them");
    for (name, destination) in outbox.destinations() {
        let which = labels([("destination", name)]);
        up(&which, health.problems.iter().all(|it| it.destination() != Some(name)).into());
        undelivered(&which, outbox.undelivered(name) as f64);
        delivered(&which, destination.delivered as f64);
        refused(&which, destination.refused as f64);
        lost(&which, destination.lost as f64);
    }
}
