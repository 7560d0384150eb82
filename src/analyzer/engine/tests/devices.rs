//! On a device that delays, reorders and fails.

use crate::analyzer::engine::{Engine, Route};
use crate::diagnostics::parity::{self, FORMATS, PATHS};
use crate::diagnostics::preloaded::Place;
use crate::model::measurement::RuleMeasurement;
use crate::ops::cuda::mock;

#[test]
fn every_way_to_the_kernels_gives_each_camera_the_results_of_the_cpu_in_order() {
    for (seed, (path, route, place)) in (1..).zip(PATHS) {
        let cameras = parity::cameras(seed, FORMATS, 12, 56);
        let gpu = mock::gpu(&format!("delay=2000,seed={seed}"));
        parity::compare(&gpu, route, place, &cameras)
            .unwrap_or_else(|error| panic!("{path}: {error}"));
    }
}

#[test]
fn the_trial_cameras_give_every_kind_of_rule_something_to_find() {
    let cameras = parity::cameras(1, FORMATS, 12, 56);
    let findings = parity::run(Engine::on_cpu().unwrap(), &cameras, Place::Host).unwrap();
    for camera in &findings {
        assert!(camera.iter().map(|finding| finding.frame).eq(0..12));
        assert!(camera.iter().any(|finding| finding.health.is_some()));
    }
    for rule in 0..cameras[0].settings.rules.len() {
        let finds = findings.iter().flatten().any(|finding| match &finding.rules[rule] {
            RuleMeasurement::Motion { counts, .. }
            | RuleMeasurement::Range { counts }
            | RuleMeasurement::Colour { counts, .. } => counts.iter().any(|&count| count > 0),
            RuleMeasurement::Level(statistics) => statistics.is_some(),
            RuleMeasurement::Tracks => false,
        });
        assert!(finds, "rule {rule}");
    }
}

#[test]
fn a_fault_at_any_point_ends_the_engine_as_a_gpu_failure() {
    let cameras = parity::cameras(2, 3, 12, 24);
    let launches = (1..40).step_by(6).map(|launch| format!("fail_launch={launch}"));
    let calls = (1..260).step_by(13).map(|call| format!("fail_call={call}"));
    for options in launches.chain(calls).chain(["memory=100000".to_owned()]) {
        let engine = Engine::on_gpu(Route::Upload, mock::gpu(&options));
        let result = engine.and_then(|engine| parity::run(engine, &cameras, Place::Host));
        assert_eq!(result.expect_err(&options).exit_status(), 3, "{options}");
    }
}

#[test]
fn an_integrated_gpu_reads_frames_where_they_lie() {
    assert_eq!(Route::best_for(&mock::gpu("integrated")), Route::Mapped);
    assert_eq!(Route::best_for(&mock::gpu("")), Route::Upload);
}
