//! What becomes of frames that wait, and of the messages between them.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::analyzer::WhenFull;
use crate::analyzer::engine::mailbox::{Mailboxes, WAITING_FRAMES};
use crate::analyzer::engine::plan::{Plan, Shape};
use crate::analyzer::engine::slot::{self, Counters, Purpose, Work};
use crate::analyzer::engine::staging::Pixels;
use crate::analyzer::engine::{Engine, Outcomes, Route};
use crate::analyzer::frame::{Frame, Memory};
use crate::analyzer::outcome::Outcome;
use crate::analyzer::settings::CameraSettings;
use crate::diagnostics::parity::{self, TestVideo};
use crate::model::measurement::CameraId;
use crate::model::record::EndReason;
use crate::ops::cuda::mock;

fn frame(camera: &TestVideo, number: u64) -> Frame {
    let memory = Memory::Host(Box::new(camera.frames[0].clone()));
    Frame { stamp: parity::stamp(number), format: camera.format, memory }
}

fn post_live(boxes: &Mailboxes, id: CameraId, camera: &TestVideo, number: u64) {
    let Frame { stamp, format, memory } = frame(camera, number);
    let admission = boxes.admit(id, Shape::of(&format), WhenFull::DropOldest, true).unwrap();
    let work = Work {
        purpose: Purpose::Analyse,
        stamp,
        when_full: WhenFull::DropOldest,
        plan: Arc::new(Plan::new(camera.settings.clone(), Shape::of(&format))),
        pixels: Pixels { format, planes: 1, memory },
        show: false,
        inspect: false,
        is_look: false,
        full_frame: None,
        rules: Vec::new(),
        picture: None,
    };
    boxes.post_frame(id, &admission, work).unwrap();
}

fn take(boxes: &Mailboxes) -> Vec<(CameraId, u64)> {
    let mut batch = Vec::new();
    assert!(boxes.take(&mut batch));
    slot::frames(&mut batch).map(|(id, work)| (id, work.stamp.frame)).collect()
}

#[test]
fn a_flooding_camera_loses_its_oldest_frames_and_gets_one_place_in_a_batch() {
    let (boxes, camera) = (Mailboxes::default(), &parity::cameras(1, 1, 1, 16)[0]);
    let counters: [Arc<Counters>; 2] = Default::default();
    let [fast, slow] =
        counters.clone().map(|counters| boxes.open(camera.settings.clone(), counters, None));
    (0..10).for_each(|number| post_live(&boxes, fast, camera, number));
    post_live(&boxes, slow, camera, 0);

    assert_eq!(take(&boxes), [(fast, 8), (slow, 0)]);
    assert_eq!(take(&boxes), [(fast, 9)]);
    assert_eq!(counters.map(|counters| counters.totals().dropped), [10 - WAITING_FRAMES as u64, 0]);
}

#[test]
fn a_burst_of_live_frames_is_taken_whole() {
    let (boxes, camera) = (Mailboxes::default(), &parity::cameras(1, 1, 1, 16)[0]);
    let id = boxes.open(camera.settings.clone(), Arc::default(), None);
    let mut taken = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..10 {
                boxes.wait_out_burst(id, Duration::from_secs(60));
                post_live(&boxes, id, camera, number);
            }
        });
        while taken.last() != Some(&9) {
            thread::sleep(Duration::from_millis(2));
            taken.extend(take(&boxes).into_iter().map(|(_, number)| number));
        }
    });
    assert_eq!(taken, Vec::from_iter(0..10));
}

#[test]
fn under_overload_a_camera_waits_once_and_again_only_after_catching_up() {
    let (boxes, camera) = (Mailboxes::default(), &parity::cameras(1, 1, 1, 16)[0]);
    let id = boxes.open(camera.settings.clone(), Arc::default(), None);
    let patience = Duration::from_millis(50);
    for _ in 0..2 {
        for number in 0..WAITING_FRAMES as u64 {
            boxes.wait_out_burst(id, patience);
            post_live(&boxes, id, camera, number);
        }
        let started = Instant::now();
        (0..1000).for_each(|_| boxes.wait_out_burst(id, patience));
        assert!((patience..1000 * patience).contains(&started.elapsed()));
        (0..WAITING_FRAMES).for_each(|_| drop(take(&boxes)));
    }
}

#[test]
fn cameras_beyond_a_full_batch_come_first_in_the_next() {
    let (boxes, camera) = (Mailboxes::default(), &parity::cameras(1, 1, 1, 16)[0]);
    let ids: Vec<_> =
        (0..70).map(|_| boxes.open(camera.settings.clone(), Arc::default(), None)).collect();
    for (number, &id) in (0..2).flat_map(|number| ids.iter().map(move |id| (number, id))) {
        post_live(&boxes, id, camera, number);
    }
    let taken: Vec<_> = (0..3).flat_map(|_| take(&boxes)).collect();
    let expected = (0..2).flat_map(|number| ids.iter().map(move |&id| (id, number)));
    assert_eq!(taken, expected.collect::<Vec<_>>());
}

/// One word for each outcome, up to the camera's last.
fn story(outcomes: &Outcomes) -> String {
    let mut words = Vec::new();
    for (_, outcome) in outcomes.iter().flatten() {
        words.push(match outcome {
            Outcome::Began(layout) => format!("tile{}", layout.grid.tile),
            Outcome::Measured(measurement) => measurement.stamp.frame.to_string(),
            Outcome::Ended(reason) => format!("{reason:?}"),
            Outcome::Reported(_) => "record".to_owned(),
            Outcome::Closed => break,
        });
    }
    words.join(" ")
}

#[test]
fn changes_take_effect_in_order_with_the_frames_on_both_back_ends() {
    let cameras = parity::cameras(3, 2, 1, 32);
    let with_tile = |tile| Arc::new(CameraSettings { tile, ..(*cameras[0].settings).clone() });
    for started in [Engine::on_cpu(), Engine::on_gpu(Route::Upload, mock::gpu("delay=3000"))] {
        let (engine, outcomes) = started.unwrap();
        let sender = engine.add_camera(with_tile(4), None);
        let told = thread::scope(|scope| {
            let told = scope.spawn(|| story(&outcomes));
            let push = |camera: usize, number| {
                sender.push(frame(&cameras[camera], number), WhenFull::Wait).unwrap()
            };
            push(0, 0);
            push(0, 1);
            sender.reconfigure(with_tile(8));
            push(0, 2);
            sender.end_run(EndReason::Offline);
            push(0, 3);
            push(1, 4);
            sender.close(EndReason::EndOfStream);
            told.join().unwrap()
        });
        assert_eq!(told, "tile4 0 1 tile8 2 Offline tile8 3 StreamChanged tile8 4 EndOfStream");
        assert!(sender.push(frame(&cameras[0], 5), WhenFull::Wait).is_err());
        engine.finish().unwrap();
    }
}

#[test]
fn a_held_file_waits_until_it_is_let_go_or_closed() {
    let camera = &parity::cameras(1, 1, 1, 16)[0];
    let (engine, _outcomes) = Engine::on_cpu().unwrap();
    let [closed, released] = [(); 2].map(|()| engine.add_camera(camera.settings.clone(), None));
    engine.hold_files(true);
    thread::scope(|scope| {
        let [refused, passed] = [&closed, &released]
            .map(|sender| scope.spawn(|| sender.push(frame(camera, 0), WhenFull::Wait)));
        thread::sleep(Duration::from_millis(50));
        assert!(!refused.is_finished() && !passed.is_finished());
        closed.close(EndReason::Shutdown);
        assert!(refused.join().unwrap().is_err());
        engine.hold_files(false);
        assert!(passed.join().unwrap().is_ok());
    });
}
