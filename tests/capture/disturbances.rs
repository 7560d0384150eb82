//! What happens to a stream must not look like something that happens in the scene.

use serde_json::json;

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::{Camera, Codec, Options, Scene};

#[test]
fn a_new_size_and_jumps_of_time_raise_no_event() {
    let mut cameras = each([Codec::H264, Codec::H265, Codec::Mjpeg], |codec| {
        (format!("{codec:?}"), Camera::with(Options { codec, ..Options::default() }))
    });
    let config: String = cameras.iter().map(|(name, it)| camera(name, &it.url(), "")).collect();
    let folder = Folder::new();
    let mut command = folder.watch(&config);
    folder.preload("wall_clock", &mut command);
    let run = Running::start(&mut command);
    each(&mut cameras, |(name, camera)| {
        await_frames(&run, name, 5);
        camera.resize(320, 176);
        run.wait_for(10, json!({"camera": name, "width": 320, "height": 176}));
        for seconds in [3600, -7200] {
            camera.jump(seconds);
            await_frames(&run, name, 10);
        }
    });
    folder.write("switch", "");
    each(&cameras, |(name, _)| await_frames(&run, name, 10));
    let records = run.terminate().succeeded().records();
    for (name, _) in &cameras {
        assert_no_event_and_no_step_back(&records, name);
        assert_eq!(column(&of(&records, name, "camera"), "state"), ["online"]);
        let tiles = of(&records, name, "tiles");
        let time =
            |at: usize| humantime::parse_rfc3339(tiles[at]["time"].as_str().unwrap()).unwrap();
        assert!(time(tiles.len() - 1).duration_since(time(0)).unwrap().as_secs() >= 24 * 3600);
        assert!(numbers(&tiles, "pts").last() < Some(&600.0), "media time does not jump along");
    }
}

#[test]
fn lost_packets_let_no_damaged_picture_through_and_are_reported_as_lasting() {
    let cases = [
        (Codec::H264, ""),
        (Codec::H264, "transport = 'udp'"),
        (Codec::H265, ""),
        (Codec::Mjpeg, ""),
    ];
    let mut cameras = each(cases.into_iter().enumerate(), |(index, (codec, keys))| {
        (format!("{codec:?} {index}"), keys, Camera::with(Options { codec, ..Options::default() }))
    });
    // The counts of this range differ with any damage.
    let rules = "[[camera.rule]]\nkind = 'motion'\n\
                 [[camera.rule]]\nkind = 'range'\nrange = '0..110'\nabove = 0.99";
    let table = |(name, keys, it): &(String, &str, Camera)| {
        camera(name, &it.url(), &format!("{keys}\n{rules}"))
    };
    let folder = Folder::new();
    let run = Running::start(&mut folder.watch(&cameras.iter().map(table).collect::<String>()));
    each(&mut cameras, |(name, _, camera)| {
        let pictures = || {
            column(
                &crate::support::matching(
                    &run.records(),
                    &json!({"camera": name, "type": "tiles", "rule": "range"}),
                ),
                "counts",
            )
        };
        // Two records a frame, and a little more than the clip's 20 frames.
        await_frames(&run, name, 50);
        camera.lose_packets(0.05);
        run.wait_for(1, json!({"camera": name, "type": "loss", "lasting": true}));
        camera.resume();
        await_frames(&run, name, 10);
        // A picture of the clip comes again each time round, and a damaged one never does.
        let all_came_again = || {
            let pictures = pictures();
            pictures
                .iter()
                .all(|one| pictures.iter().filter(|other| *other == one).count() > 1)
                .then_some(())
        };
        assert!(crate::support::poll(all_came_again).is_some(), "{name}");
    });
    let records = run.terminate().succeeded().records();
    for (name, ..) in &cameras {
        assert_eq!(of(&records, name, "event"), [] as [serde_json::Value; 0]);
        assert_eq!(column(&of(&records, name, "camera"), "state"), ["online"]);
        let losses = of(&records, name, "loss");
        assert!(
            losses[0]["lasting"] == false && numbers(&losses, "packets")[0] > 0.0,
            "{losses:?}"
        );
    }
}

#[test]
fn a_camera_that_freezes_or_is_turned_during_an_outage_is_noticed() {
    let (mut frozen, mut turned) = (Camera::start(), Camera::start());
    let config = camera("frozen", &frozen.url(), "health = { frozen = true }")
        + &camera("turned", &turned.url(), "");
    let folder = Folder::new();
    let run = Running::start(&mut folder.watch(&config));
    await_frames(&run, "frozen", 10);
    frozen.freeze();
    await_frames(&run, "turned", 50);
    turned.kill();
    turned.show(Scene::Turned);
    turned.restart();
    run.wait_for(1, json!({"camera": "turned", "kind": "moved", "state": "start"}));
    run.wait_for(1, json!({"camera": "frozen", "kind": "frozen", "state": "start"}));
    let starts = run.terminate().succeeded().matching(json!({"state": "start"}));
    assert_eq!(starts.len(), 2, "{starts:?}");
}
