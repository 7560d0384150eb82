//! The Prometheus metrics. They are gathered for each scrape, so they cost nothing in between,
//! and a camera that leaves the config leaves no series behind.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::{counter, gauge};
use prometheus_client::registry::Registry;

use super::health::Health;
use super::{Link, Status, alarms};
use crate::storage::outbox::{JournalState, Outbox};
use crate::storage::shared::Shared;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, counter::Counter<f64, AtomicU64>>;
type Gauges = Family<Labels, gauge::Gauge<f64, AtomicU64>>;

struct Sheet(Registry);

impl Sheet {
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

pub fn gather(shared: &Shared, health: &Health) -> Registry {
    let present = shared.present.lock().clone();
    let node = [("node".into(), present.node.clone().into())];
    let mut sheet = Sheet(Registry::with_prefix_and_labels("tilewatch", node.into_iter()));
    sheet.gauge("healthy", "The verdict of /healthz")(&labels([]), health.healthy.into());
    engine(&mut sheet, &present);
    cameras(&mut sheet, &present, shared);
    rules(&mut sheet, &present);
    delivery(&mut sheet, &shared.outbox.lock(), present.journal_bytes, health);
    sheet.0
}

fn engine(sheet: &mut Sheet, present: &Status) {
    let progress = &present.progress;
    let build = labels([("version", env!("CARGO_PKG_VERSION")), ("backend", progress.backend)]);
    sheet.gauge("build_info", "The version and the back end")(&build, 1.0);
    let busy = sheet.counter("stage_seconds", "Time that each stage has been busy");
    for (stage, time) in &progress.stages {
        busy(&labels([("stage", stage)]), time.as_secs_f64());
    }
    let help = "Time from a live frame's arrival to the rules' verdict";
    sheet.0.register("delay_seconds", help, present.delay.clone());
    let frames = sheet.counter("frames", "Frames analysed");
    let dropped = sheet.counter("dropped_frames", "Frames dropped because analysis was behind");
    for (camera, totals) in &progress.totals {
        let camera = labels([("camera", camera)]);
        frames(&camera, totals.frames as f64);
        dropped(&camera, totals.dropped as f64);
    }
}

fn cameras(sheet: &mut Sheet, present: &Status, shared: &Shared) {
    let online = sheet.gauge("camera_online", "Whether the camera delivers frames");
    let armed = sheet.gauge("camera_armed", "Whether the camera's rules raise events");
    let age = sheet.gauge("frame_age_seconds", "Time since the last frame that was analysed");
    let reconnects = sheet.counter("reconnects", "Returns of the camera after an outage");
    let lost = sheet.counter("lost_packets", "Packets lost on the camera's link");
    for (name, now) in &present.cameras {
        let camera = labels([("camera", name)]);
        online(&camera, (now.link == Link::Online).into());
        armed(&camera, shared.kept.lock().get(name).armed.unwrap_or(true).into());
        if let Some(last) = now.last_frame {
            age(&camera, last.elapsed().as_secs_f64());
        }
        reconnects(&camera, now.reconnects as f64);
        lost(&camera, now.lost_packets as f64);
    }
}

fn rules(sheet: &mut Sheet, present: &Status) {
    let events = sheet.counter("events", "Events started");
    let open = sheet.gauge("event_open", "Whether the rule has an open event");
    let value = sheet.gauge("rule_value", "The rule's value in the last frame");
    for (name, now) in &present.cameras {
        for (rule, kind) in alarms(&now.settings) {
            let which = labels([("camera", name), ("rule", &rule), ("kind", kind.as_str())]);
            events(&which, now.events.get(&rule).copied().unwrap_or(0) as f64);
            open(&which, now.open.contains_key(&rule).into());
            if let Some(measured) = now.value(&rule) {
                value(&which, measured);
            }
        }
    }
}

fn delivery(sheet: &mut Sheet, outbox: &Outbox, journal_bytes: u64, health: &Health) {
    if outbox.journal() != JournalState::Off {
        let (none, writing) = (labels([]), outbox.journal() == JournalState::Writing);
        sheet.gauge("journal_up", "Whether the journal can be written")(&none, writing.into());
        let size = sheet.gauge("journal_bytes", "Size of the database, snapshots and clips");
        size(&none, journal_bytes as f64);
        let lost = sheet.counter("journal_lost_records", "Records that never reached the journal");
        lost(&none, outbox.unjournalled() as f64);
    }
    let up = sheet.gauge("destination_up", "0 while /healthz has a problem with the destination");
    let undelivered = sheet.gauge("undelivered_records", "Records that wait for the destination");
    let delivered = sheet.counter("delivered_records", "Records that the destination confirmed");
    let refused = sheet.counter("refused_records", "Records that the destination refused for good");
    let lost = sheet.counter("lost_records", "Records given up before the destination had them");
    for (name, destination) in outbox.destinations() {
        let which = labels([("destination", name)]);
        up(&which, health.problems.iter().all(|it| it.destination() != Some(name)).into());
        undelivered(&which, outbox.undelivered(name) as f64);
        delivered(&which, destination.delivered as f64);
        refused(&which, destination.refused as f64);
        lost(&which, destination.lost as f64);
    }
}
