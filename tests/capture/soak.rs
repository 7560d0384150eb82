//! Many cameras with random faults. `tests/long/soak` runs the full one.

use std::collections::{BTreeMap, HashSet};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::camera::{Camera, Codec, Onvif, Options, Scene};
use crate::support::{Running, matching, poll};

struct Plan {
    cameras: usize,
    /// After each, all cameras must come back, and the process is measured.
    rounds: usize,
    faults_per_round: usize,
    round: Duration,
    stall_timeout: &'static str,
}

#[test]
fn short() {
    soak(Plan {
        cameras: 4,
        rounds: 2,
        faults_per_round: 12,
        round: Duration::from_secs(3),
        stall_timeout: "0.5s",
    });
}

#[test]
#[ignore = "takes 20 minutes; tests/long/soak runs it"]
fn full() {
    soak(Plan {
        cameras: 16,
        rounds: 10,
        faults_per_round: 100,
        round: Duration::from_secs(120),
        stall_timeout: "5s",
    });
}

/// What the process holds while all cameras are online.
#[derive(Clone, Copy, Debug)]
struct Level {
    descriptors: usize,
    threads: usize,
    resident_mib: usize,
}

impl Level {
    fn of(run: &Running) -> Self {
        let entries =
            |folder| std::fs::read_dir(format!("/proc/{}/{folder}", run.id())).unwrap().count();
        let memory = std::fs::read_to_string(format!("/proc/{}/statm", run.id())).unwrap();
        let pages: usize = memory.split(' ').nth(1).unwrap().parse().unwrap();
        Self {
            descriptors: entries("fd"),
            threads: entries("task"),
            resident_mib: (pages * rustix::param::page_size()) >> 20,
        }
    }

    /// GLib makes some descriptors only on demand and keeps a few idle threads, and the allocator
    /// keeps some free memory.
    fn is_level_with(self, earlier: Self) -> bool {
        self.descriptors <= earlier.descriptors * 21 / 20 + 2
            && self.threads <= earlier.threads + 4
            && self.resident_mib <= earlier.resident_mib * 11 / 10 + 4
    }
}

struct Subject {
    name: String,
    camera: Camera,
    /// It is then known only by its address.
    onvif: Option<Onvif>,
    random: Rng,
    /// It always shows a visit, so that faults strike open events.
    is_busy: bool,
}

impl Subject {
    fn new(index: usize, seed: u64) -> Self {
        let codecs = [Codec::H264, Codec::H265, Codec::HttpMjpeg, Codec::H264, Codec::Mjpeg];
        let is_busy = index % 4 == 3;
        let camera = Camera::with(Options {
            codec: codecs[index % codecs.len()],
            fps: 5,
            scene: if is_busy { Scene::Visit } else { Scene::Quiet },
            sound: index % 3 == 1,
            login: (index % 2 == 1).then(|| ("viewer".to_owned(), "p@ss/word".to_owned())),
            ..Options::default()
        });
        let login = camera
            .options()
            .login
            .as_ref()
            .filter(|_| index % 4 == 1 && camera.url().starts_with("rtsp"));
        Self {
            name: format!("camera{index}"),
            onvif: login.map(|(user, password)| {
                Onvif::start(&camera.url(), (user, password), index % 8 == 5)
            }),
            camera,
            random: Rng::with_seed(seed + index as u64),
            is_busy,
        }
    }

    /// Causes one fault and its end, within `slot`.
    fn suffer(&mut self, slot: Duration) -> &'static str {
        let Self { camera, random, .. } = self;
        let mut faults = vec!["stall", "hang", "drop", "kill", "freeze", "resize"];
        faults.extend(match camera.options().codec {
            Codec::HttpMjpeg => &["bare parts"][..],
            Codec::Mjpeg => &["loss", "jump"],
            _ => &["loss", "jump", "markers", "no keyframes"],
        });
        let (fault, length) = (random.choice(faults).unwrap(), slot.mul_f64(random.f64() * 0.6));
        sleep(slot.mul_f64(random.f64() * 0.3));
        match fault {
            "stall" => camera.stall(),
            "hang" => camera.hang(),
            "drop" => camera.drop_clients(),
            "kill" => camera.kill(),
            "freeze" => camera.freeze(),
            "loss" => camera.lose_packets(0.01 + random.f64() * 0.2),
            "bare parts" => camera.omit_part_headers(),
            "markers" => camera.mark_every_packet(),
            "no keyframes" => camera.withhold_keyframes(),
            "jump" => camera.jump(random.i32(-7200..7200)),
            _ => match camera.options().size {
                (160, 120) => camera.resize(192, 112),
                _ => camera.resize(160, 120),
            },
        }
        sleep(length);
        match fault {
            "hang" => camera.wake(),
            "kill" => camera.restart(),
            _ => camera.resume(),
        }
        fault
    }
}

fn soak(plan: Plan) {
    let seed: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut subjects = each(0..plan.cameras, |index| Subject::new(index, seed * 1000));
    let table = |(index, Subject { name, camera: source, onvif, .. }): (usize, &Subject)| {
        let transport = if index % 6 == 4 || index % 6 == 3 { "udp" } else { "tcp" };
        let login = source.options().login.as_ref();
        let login =
            login.map(|(user, password)| format!("user = '{user}'\npassword = '{password}'"));
        let keys = format!("transport = '{transport}'\nstall_timeout = '{}'\n", plan.stall_timeout);
        let url =
            onvif.as_ref().map_or_else(|| source.url(), |it| format!("onvif://{}", it.address));
        camera(name, &url, &(keys + &login.unwrap_or_default()))
    };
    let folder = Folder::new();
    folder.write("soak.toml", subjects.iter().enumerate().map(table).collect::<String>());
    let program = std::env::var_os("TILEWATCH").unwrap_or(env!("CARGO_BIN_EXE_tilewatch").into());
    let (run, started) = (
        Running::start(Command::new(program).arg("run").arg(folder.path("soak.toml"))),
        Instant::now(),
    );
    await_all_online(&run, &subjects);

    let (mut faults, mut levels) = (Vec::new(), Vec::new());
    for round in 0..plan.rounds {
        let numbers = round * plan.faults_per_round..(round + 1) * plan.faults_per_round;
        let suffered = each(subjects.iter_mut().enumerate(), |(index, subject)| {
            let count = numbers.clone().filter(|number| number % plan.cameras == index).count();
            let (slot, begun) = (plan.round / count as u32, Instant::now());
            let suffer = |turn| {
                let fault = subject.suffer(slot);
                sleep((begun + slot * turn).saturating_duration_since(Instant::now()));
                fault
            };
            (1..=count as u32).map(suffer).collect::<Vec<_>>()
        });
        faults.extend(suffered.into_iter().flatten());
        await_all_online(&run, &subjects);
        levels.push(Level::of(&run));
        println!(
            "{:5} s, {:4} faults: {:?}",
            started.elapsed().as_secs(),
            faults.len(),
            levels[round]
        );
    }

    let before_the_visit = run.records();
    // Being online is not enough: each must still see.
    each(
        subjects.iter_mut().filter(|subject| !subject.is_busy),
        |Subject { name, camera, .. }| {
            let start = json!({"camera": name, "kind": "motion", "state": "start"});
            camera.show(Scene::Visit);
            run.wait_for(matching(&before_the_visit, &start).len() + 1, start);
        },
    );
    let settled = levels[plan.rounds / 5];
    let last = poll(|| Some(Level::of(&run)).filter(|level| level.is_level_with(settled)))
        .ok_or_else(|| Level::of(&run));
    let records = run.terminate().succeeded().records();
    let events = |state| matching(&records, &json!({"type": "event", "state": state}));
    println!("seed {seed}, at the end: {last:?}");
    println!("faults: {:?}", tally(faults));
    println!("offline: {:?}", tally(reasons(&matching(&records, &json!({"state": "offline"})))));
    println!("events ended by: {:?}", tally(reasons(&events("end"))));

    for Subject { name, is_busy, .. } in &subjects {
        let mut false_events = of(&before_the_visit, name, "event");
        false_events.retain(|event| !(*is_busy && event["kind"] == "motion"));
        assert_eq!(false_events, [] as [Value; 0]);
        let states = column(&of(&records, name, "camera"), "state");
        assert!(states.windows(2).all(|pair| pair[0] != pair[1]), "{name}: {states:?}");
    }
    let ids = |state| tally(events(state).iter().map(|event| event["id"].to_string()));
    assert_eq!(ids("start"), ids("end"));
    assert_eq!(ids("start").into_values().collect::<HashSet<_>>(), HashSet::from([1]));
    assert!(last.is_ok(), "{last:?} is not level with {settled:?}");
}

#[track_caller]
fn await_all_online(run: &Running, subjects: &[Subject]) {
    let all_online = || {
        sleep(Duration::from_millis(200));
        let records = run.records();
        let is_online = |it: &Subject| {
            of(&records, &it.name, "camera").pop().is_some_and(|last| last["state"] == "online")
        };
        subjects.iter().all(is_online).then_some(())
    };
    assert!(poll(all_online).is_some(), "a camera stays offline\n{}", run.stderr());
}

fn reasons(records: &[Value]) -> impl Iterator<Item = &str> {
    records.iter().map(|record| record["reason"].as_str().unwrap())
}

fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
