//! What the command prints and how it ends, with and without a GPU.

use crate::support::{Finished, Running, cuda_mock, run, tilewatch};

/// Runs the checks that have `only` in their name.
fn on_the_mock(options: &str, backend: &str, only: &str) -> Finished {
    let mut command = tilewatch(["selftest", "--quick", "--backend", backend, "--only", only]);
    Running::start(cuda_mock::install(&mut command, options)).finish()
}

/// The lines that start with these two words.
fn lines<'a>(finished: &'a Finished, words: [&str; 2]) -> Vec<&'a str> {
    finished.stdout.lines().filter(|line| line.split_whitespace().take(2).eq(words)).collect()
}

#[track_caller]
fn assert_all_scenarios_passed(finished: &Finished, backend: &str) {
    let passed = lines(finished, ["ok", backend]).join("\n");
    // Both halves of the second need a GPU.
    for number in (1..=5).filter(|&number| backend == "cuda" || number != 2) {
        assert!(passed.contains(&format!("scenario {number}:")), "{}", finished.stdout);
    }
    for name in ["engine, a known scene", "decoder, JPEG", "decoder, H.264"] {
        assert!(passed.contains(name), "{}", finished.stdout);
    }
    // The machine that runs this test may have a real GPU, which the mock hides.
    let status = if finished.stdout.contains("has NVIDIA hardware") { 3 } else { 0 };
    assert_eq!(finished.status, Some(status), "{}", finished.stdout);
}

#[test]
fn on_the_mock_everything_runs_on_cuda_and_nothing_is_skipped() {
    let finished = on_the_mock("", "cuda", "");
    assert_all_scenarios_passed(&finished, "cuda");
    assert!(finished.stdout.ends_with(" 0 failed, 0 skipped\n"), "{}", finished.stdout);
    assert!(lines(&finished, ["ok", "cpu"]).is_empty());
}

#[test]
fn without_a_gpu_the_cpu_passes_and_cuda_is_shown_as_skipped() {
    let finished = on_the_mock("absent", "auto", "");
    assert_all_scenarios_passed(&finished, "cpu");
    assert!(lines(&finished, ["ok", "cuda"]).is_empty());
    assert!(lines(&finished, ["skipped", "cuda"]).len() > lines(&finished, ["ok", "cpu"]).len());
}

#[test]
fn what_cannot_fail_on_the_cpu_is_skipped_there_and_skipping_all_is_no_pass() {
    for only in ["straight after an upload", "in flight"] {
        let finished = on_the_mock("absent", "cpu", only);
        assert_eq!(lines(&finished, ["skipped", "cpu"]).len(), 1, "{}", finished.stdout);
        assert_eq!(finished.status, Some(1));
    }
}

#[test]
fn a_machine_without_a_decoder_fails() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = tilewatch(["selftest", "--backend", "cpu", "--only", "decoder"]);
    command.env("GST_PLUGIN_SYSTEM_PATH_1_0", folder.path());
    let finished = Running::start(command.env("GST_REGISTRY", folder.path().join("r"))).finish();
    assert_eq!((lines(&finished, ["FAILED", "cpu"]).len(), finished.status), (1, Some(1)));
}

#[test]
fn asking_for_cuda_without_a_gpu_is_status_3() {
    let finished = on_the_mock("absent", "cuda", "");
    assert_eq!((finished.status, &*finished.stdout), (Some(3), ""));
    assert!(finished.stderr.contains("no CUDA-capable device"), "{}", finished.stderr);
}

#[test]
fn without_cufft_correlation_runs_on_the_cpu_and_says_so() {
    let finished = on_the_mock("no_cufft", "cuda", "correlate").succeeded();
    assert_eq!(lines(&finished, ["skipped", "cuda"]).len(), 2, "{}", finished.stdout);
    assert_eq!(lines(&finished, ["ok", "cpu"]).len(), 2, "{}", finished.stdout);
    assert_eq!(finished.stderr.matches("correlation runs on the CPU").count(), 1);
}

#[test]
fn a_fault_of_the_gpu_fails_the_checks_with_status_3() {
    let finished = on_the_mock("fail_launch=20", "cuda", "count");
    assert!(lines(&finished, ["FAILED", "cuda"])[0].contains("illegal memory access"));
    assert_eq!(finished.status, Some(3));
}

#[test]
fn a_gpu_that_gives_wrong_results_fails_with_status_3() {
    let finished = on_the_mock("lose_launch=1", "cuda", "count_tiles");
    assert!(lines(&finished, ["FAILED", "cuda"])[0].contains("where the reference has"));
    assert_eq!(finished.status, Some(3));
}

#[test]
#[ignore = "needs a GPU and cuFFT"]
fn on_a_real_gpu_everything_passes() {
    let finished = run(["selftest", "--backend", "cuda"]);
    assert_all_scenarios_passed(&finished, "cuda");
    assert!(finished.stdout.ends_with(" 0 failed, 0 skipped\n"), "{}", finished.stdout);
}
