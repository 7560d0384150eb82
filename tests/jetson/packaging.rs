//! What must hold of the package's files on every JetPack. `tests/long/package` installs them.

use crate::board::{Board, assert_says};
use crate::support::Running;

const UNIT: &str = include_str!("../../cross/debian/tilewatch.service");

/// Directives that systemd 237 has, and that hide nothing which the GPU or the cameras need.
/// Check a new one against that version's `systemd.directives` before adding it.
const ALLOWED: &str = "After CacheDirectory CapabilityBoundingSet Description Documentation Environment \
    EnvironmentFile ExecReload ExecStart Group KillMode LimitNOFILE LockPersonality NoNewPrivileges \
    ProtectControlGroups ProtectHome ProtectKernelModules ProtectKernelTunables ProtectSystem \
    ReadWritePaths Restart RestartPreventExitStatus RestartSec RestrictAddressFamilies \
    RestrictNamespaces RestrictRealtime StartLimitIntervalSec StateDirectory StateDirectoryMode \
    SupplementaryGroups SystemCallArchitectures SystemCallErrorNumber SystemCallFilter TimeoutStartSec \
    TimeoutStopSec Type UMask User WantedBy WatchdogSec WorkingDirectory";

#[test]
fn the_unit_suits_jetpack_4_and_hides_no_device() {
    for (directive, _) in
        UNIT.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
    {
        assert!(ALLOWED.split(' ').any(|allowed| allowed == directive), "{directive}");
    }
}

#[test]
fn the_packaged_config_has_no_cameras_and_the_board_examples_are_valid() {
    let board = Board::new();
    let check = |path: &str| {
        let mut command =
            board.command(&["check", &format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))]);
        Running::start(command.env("CAMERA_PASSWORD", "a-password")).finish().succeeded().stderr
    };
    assert_says(&check("cross/debian/tilewatch.toml"), "It has no cameras");
    for name in ["csi", "usb", "rtsp", "record"] {
        assert_says(&check(&format!("pipelines/{name}.toml")), ": live,");
    }
}
