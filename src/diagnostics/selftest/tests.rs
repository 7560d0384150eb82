//! The scenarios by name, on the CPU and on the CUDA mock.

use super::{Subject, scenarios};
use crate::model::error::Error;
use crate::ops::cuda::mock;
use crate::ops::{Device, Size};

type Scenario = fn(&Subject) -> Result<(), Error>;

fn on_the_mock(scenario: Scenario) {
    for seed in 1..=3 {
        let device = Device::on(mock::gpu(&format!("seed={seed},delay=2000")));
        scenario(&Subject { device, quick: true }).unwrap();
    }
}

fn on_both(scenario: Scenario, quick: bool) {
    scenario(&Subject { device: Device::cpu(), quick }).unwrap();
    on_the_mock(scenario);
}

#[test]
fn scenario_1_sixteen_threads_count_tiles_one_by_one_and_in_one_call() {
    on_both(scenarios::tile_counts, false);
}

#[test]
fn scenario_2_extremes_are_right_in_contexts_made_anew() {
    on_the_mock(scenarios::new_contexts);
}

#[test]
fn the_mock_counts_a_leak_in_a_new_context_and_not_the_memory_of_another_test() {
    let subject = mock::gpu("");
    let before = subject.free_memory().unwrap();
    let take = |device: Device| device.stream().unwrap().plane::<u8>(Size::new(1024, 64)).unwrap();
    let _other = std::thread::spawn(move || take(Device::on(mock::gpu("")))).join().unwrap();
    assert_eq!(subject.free_memory().unwrap(), before);
    let _leak = take(Device::cuda_private().unwrap());
    assert!(subject.free_memory().unwrap() <= before - 1024 * 64);
}

#[test]
fn scenario_2_a_difference_is_right_straight_after_an_upload() {
    on_both(scenarios::difference_after_upload, true);
}

#[test]
fn scenario_3_threads_resize_different_images_at_once() {
    on_both(scenarios::resizes, true);
}

#[test]
fn scenario_4_mean_and_deviation_are_exact_or_accurate() {
    on_both(scenarios::mean_and_deviation, false);
}

#[test]
fn scenario_4_dropping_and_forgetting_do_not_disturb_work_in_flight() {
    on_both(scenarios::buffers_in_flight, true);
}

#[test]
fn scenario_5_sixteen_threads_make_use_and_drop_fft_plans() {
    on_both(scenarios::fft_plans, true);
}
