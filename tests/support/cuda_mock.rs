//! Builds the CUDA mock of `tests/cuda_mock`, and puts it in front of a program.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, iter};

/// The folder of the mock's `libcuda.so`. Its cuFFT is in `cufft` below that.
///
/// With `CUDA_MOCK_SANITIZE` set it has ASan and UBSan, whose library must then be preloaded.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let sanitize = env::var_os("CUDA_MOCK_SANITIZE").is_some();
    let test = env::current_exe().unwrap();
    let profile = test.ancestors().nth(2).expect("tests are built in PROFILE/deps");
    let folder = profile.join(if sanitize { "cuda-mock-sanitized" } else { "cuda-mock" });
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let mut make = Command::new("make");
    make.args(["--silent", "--jobs=2"]).arg(format!("OUT={}", folder.display()));
    make.args(sanitize.then_some("SANITIZE=1")).env_remove("LD_PRELOAD").env_remove("MAKEFLAGS");
    let built = make.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cuda_mock"));
    assert!(built.status().expect("make is installed").success(), "the CUDA mock does not build");
    folder
});

/// Makes `command` find the mock in place of NVIDIA's driver. `options`, such as
/// `"integrated,fail_launch=3"`, are listed in `tests/cuda_mock/driver.h`.
pub fn install<'a>(command: &'a mut Command, options: &str) -> &'a mut Command {
    let inherited = env::var_os("LD_LIBRARY_PATH");
    let cufft = if options.contains("no_cufft") { "no-cufft" } else { "cufft" };
    let folders = iter::once(FOLDER.clone()).chain([FOLDER.join(cufft)]);
    let path = env::join_paths(folders.chain(inherited.iter().flat_map(env::split_paths)));
    command.env("LD_LIBRARY_PATH", path.unwrap()).env("CUDA_MOCK", options)
}
