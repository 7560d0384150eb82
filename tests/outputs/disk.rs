//! Disks that are full, read-only or gone.

use std::io::Write;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::rig::{Broker, Endpoint, Site, events};
use crate::support::{self, Running};

/// A small file system over a site's journal, which only processes started by [`Self::enter`] see.
struct Disk<'a> {
    site: &'a Site,
    holder: Running,
}

impl<'a> Disk<'a> {
    fn mount(site: &'a Site) -> Option<Self> {
        std::fs::create_dir(site.path("journal")).unwrap();
        let unshare = |then: &str| {
            let script = format!("mount -t tmpfs -o size=2m tmpfs journal && {then}");
            let mut command = Command::new("unshare");
            command.args(["-rm", "sh", "-c", &script]).current_dir(site.path(""));
            Running::start(&mut command)
        };
        if unshare("true").finish().status != Some(0) {
            // Past the test harness, which would hide it.
            let notice =
                b"SKIPPED: a test of a real disk, since `unshare` may not mount one here\n";
            std::io::stderr().write_all(notice).unwrap();
            return None;
        }
        let holder = unshare("echo mounted >&2 && exec sleep 600");
        holder.wait_for_log("mounted");
        Some(Self { site, holder })
    }

    fn enter(&self, inner: &Command) -> Running {
        let mut command = Command::new("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.holder.id().to_string()]);
        command.arg(inner.get_program()).args(inner.get_args()).env("NO_PROXY", "*");
        Running::start(&mut command)
    }

    /// `$0` is the journal's folder.
    fn shell(&self, script: &str) {
        let folder = self.site.path("journal");
        self.enter(Command::new("sh").args(["-c", script]).arg(folder)).finish().succeeded();
    }

    fn journalled(&self) -> Vec<Value> {
        let mut command = support::tilewatch(["events", "--format", "jsonl"]);
        self.enter(command.arg(self.site.path("journal"))).finish().succeeded().records()
    }
}

#[test]
fn a_full_disk_is_reported_delivery_goes_on_and_the_journal_catches_up() {
    let (site, broker, endpoint) = (Site::new(), Broker::start(), Endpoint::answering(&[200]));
    let Some(disk) = Disk::mount(&site) else { return };
    let (heard, journal) = (broker.subscribe(), Site::JOURNAL);
    let config = [&site.camera("gate"), journal, &broker.config(), &endpoint.config("pager")];
    let node = disk.enter(&site.configure(&config));
    endpoint.wait_for(&site.flash(&node)[1]);

    disk.shell("! cat /dev/zero >$0/ballast");
    let during = site.flash(&node);
    endpoint.wait_for(&during[1]);
    heard.wait_for_event(&during[1]);
    let failure = node.wait_for(1, json!({ "reason": "journal_failed" }));
    assert!(failure["detail"].as_str().unwrap().contains("disk is full"), "{failure}");
    endpoint.wait_for(&failure);
    let unhealthy = r#"{"healthy":false,"problems":[{"reason":"journal_failed"}]}"#;
    heard.wait_for("tilewatch/barn/health", unhealthy);
    assert!(!disk.journalled().contains(&during[1]));

    disk.shell("rm $0/ballast");
    node.wait_for(1, json!({ "reason": "journal_recovered" }));
    site.flash(&node);
    let printed = events(&node.terminate().succeeded().records());
    assert_eq!(events(&disk.journalled()), printed);
    assert_eq!(events(&endpoint.accepted()), printed);
}

const WITH_SNAPSHOTS: &str = "[journal]\ndir = 'journal'";

#[test]
fn a_full_disk_gives_up_the_oldest_evidence_for_the_new_and_for_the_journal() {
    let site = Site::new();
    let Some(disk) = Disk::mount(&site) else { return };
    let clip = "$0/clips/20260301T081530Z.gate.motion.0000000";
    // It is too full even to make the database.
    disk.shell(&format!(
        "mkdir $0/clips && for n in 1 2 3 4 5 6; do head -c 250000 /dev/zero >{clip}$n.mp4; done \
         && ! cat /dev/zero >$0/clips/theirs.mp4"
    ));
    let node = disk.enter(&site.configure(&[&site.camera("gate"), WITH_SNAPSHOTS]));
    node.wait_for(1, json!({ "state": "online" }));
    let event = site.flash(&node);
    let snapshot = event[0]["snapshot"].as_str().unwrap();
    disk.shell(&format!(
        "test -s $0/{snapshot} -a ! -e {clip}1.mp4 -a -s {clip}6.mp4 -a -s $0/clips/theirs.mp4"
    ));
    let finished = node.terminate().succeeded();
    assert!(finished.matching(json!({ "type": "notice" })).is_empty(), "{}", finished.stderr);
    assert_eq!(events(&disk.journalled()), event);
}

#[test]
fn nothing_is_written_under_the_mount_point_of_a_disk_that_has_gone() {
    let site = Site::new();
    let Some(disk) = Disk::mount(&site) else { return };
    let node = disk.enter(&site.configure(&[&site.camera("gate"), WITH_SNAPSHOTS]));
    node.wait_for(1, json!({ "state": "online" }));
    let mut all = site.flash(&node).to_vec();
    disk.shell("mkdir $0.aside && mount --bind $0 $0.aside && umount -l $0");
    let failure = node.wait_for(1, json!({ "reason": "journal_failed" }));
    assert!(failure["detail"].as_str().unwrap().contains("no longer mounted"), "{failure}");
    all.extend(site.flash(&node));
    assert_eq!(site.path("journal").read_dir().unwrap().count(), 0);

    disk.shell("mount --bind $0.aside $0");
    node.wait_for(1, json!({ "reason": "journal_recovered" }));
    node.terminate().succeeded();
    assert_eq!(events(&disk.journalled()), all);
}

#[test]
fn a_disk_that_is_read_only_at_the_start_stops_nothing() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let Some(disk) = Disk::mount(&site) else { return };
    let command = site.configure(&[&site.camera("gate"), Site::JOURNAL, &endpoint.config("pager")]);
    let node = disk.enter(&command);
    let mut all = site.flash(&node).to_vec();
    node.terminate().succeeded();

    disk.shell("mount -o remount,bind,ro $0");
    let node = disk.enter(&command);
    node.wait_for(1, json!({ "reason": "journal_failed" }));
    all.extend(site.flash(&node));
    endpoint.wait_for(&all[3]);
    assert_eq!(events(&disk.journalled()), all[..2]);

    disk.shell("mount -o remount,bind,rw $0");
    node.wait_for(1, json!({ "reason": "journal_recovered" }));
    node.terminate().succeeded();
    assert_eq!(events(&disk.journalled()), all);
    assert_eq!(events(&endpoint.accepted()), all);
}

#[test]
fn what_a_failing_journal_never_took_is_reported_at_exit() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let node = site.start(&[&site.camera("gate"), Site::JOURNAL, &endpoint.config("pager")]);
    let before = site.flash(&node);
    endpoint.wait_for(&before[1]);
    let no_growth = Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) };
    prlimit(Pid::from_raw(node.id().try_into().unwrap()), Resource::Fsize, no_growth).unwrap();
    endpoint.wait_for(&site.flash(&node)[1]);

    let finished = node.terminate().succeeded();
    let lost = finished.matching(json!({ "reason": "records_lost" }));
    assert_eq!(lost[0]["detail"], "journal: 3 records given up at exit");
    assert_eq!(events(&site.journalled()), before);
}
