//! Finds the plugin that `cargo test` has built.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// A folder with nothing but the plugin, and beside it a registry that lists it.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = env::current_exe().unwrap().with_file_name("libgsttilewatch.so");
    assert!(built.exists(), "the plugin is built by `cargo test --test plugin`");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin/lib");
    fs::create_dir_all(&folder).unwrap();
    let lock = fs::File::create(folder.with_file_name("lock")).unwrap();
    lock.lock().unwrap();
    let link = folder.join("libgsttilewatch.so");
    if fs::read_link(&link).ok().as_ref() != Some(&built) {
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(built, link).unwrap();
    }
    let found = with_plugin("gst-inspect-1.0", &folder).arg("tilewatch").output().unwrap();
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    folder
});

/// A program that finds the plugin. It fails on any warning of GLib's.
pub fn host(program: impl AsRef<Path>) -> Command {
    let mut command = with_plugin(program, &FOLDER);
    command.env("G_DEBUG", "fatal-warnings");
    command
}

fn with_plugin(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env("GST_PLUGIN_PATH", folder).env("GST_REGISTRY", folder.with_file_name("registry"));
    command
}
