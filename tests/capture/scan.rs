//! `tilewatch scan` on folders as recorders leave them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::rig::Folder;

const H264: &str = "-c:v libx264 -preset veryfast -g 10";

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_folder_gives_its_events_in_order_and_names_the_file_that_fails() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("dvr/night")).unwrap();
    let dated = "-metadata creation_time=2026-03-01T08:15:30Z";
    folder.film_visits(
        8.0,
        &[(2.0, 4.0)],
        &format!("{H264} {dated} dvr/10.mp4 {H264} -f mpegts dvr/9.rec"),
    );
    folder.film_visits(3.0, &[], &format!("{H264} dvr/quiet.mkv"));
    fs::copy(folder.path("dvr/9.rec"), folder.path("dvr/night/=ch1_20260302220000.TS")).unwrap();
    for (name, content) in [
        ("dvr/notes.txt", "hello"),
        ("dvr/app.ts", "let a;"),
        ("dvr/5.MP4", "no video"),
        ("dvr/._9.mp4", ""),
    ] {
        folder.write(name, content);
    }
    std::os::unix::fs::symlink("..", folder.path("dvr/night/up")).unwrap();

    let scan = folder.scan("dvr --format jsonl");
    let rows = scan.records();
    assert_eq!(scan.status, Some(1));
    let files = json!(["dvr/9.rec", "dvr/10.mp4", "dvr/night/=ch1_20260302220000.TS"]);
    assert_eq!(column(&rows, "file"), files, "{scan:?}");
    let (start, end) = (rows[0]["start"].as_f64().unwrap(), rows[0]["end"].as_f64().unwrap());
    assert!((2.0..2.6).contains(&start) && (7.0..7.3).contains(&end), "{}", rows[0]);
    let times = ["2026-03-01T08:15:3", "2026-03-02T22:00:0"].map(|it| format!("{it}{start:.3}Z"));
    assert_eq!(column(&rows, "time"), json!([null, times[0], times[1]]));
    for said in ["error: dvr/5.MP4: ", "3 events in 3 of 5 files", "1 failed; 2 passed over"] {
        assert!(scan.stderr.contains(said), "{}", scan.stderr);
    }
    assert_eq!(folder.scan("dvr --format jsonl").stdout, scan.stdout);

    let table = folder.scan("dvr/10.mp4 dvr/notes.txt").succeeded().stdout;
    assert!(table.starts_with("FILE ") && table.contains("2026-03-01 08:15:32"), "{table}");
    fs::copy(folder.path("dvr/9.rec"), folder.path("=1,2.ts")).unwrap();
    let sheet = folder.scan("=1,2.ts --format csv").succeeded().stdout;
    assert!(
        sheet.starts_with("file,start,end,rule,label,peak,time,direction\n\"'=1,2.ts\",2."),
        "{sheet}"
    );
    let missing = folder.scan("gone");
    assert!(missing.status == Some(1) && missing.stderr.contains("gone: No such"), "{missing:?}");
}

#[test]
fn somebody_in_the_first_second_is_found_once() {
    let folder = Folder::new();
    folder.film_visits(2.0, &[(0.0, 0.8)], &format!("{H264} short.mp4"));
    folder.film_visits(9.0, &[(0.0, 0.8)], &format!("{H264} long.mp4"));
    assert_eq!(folder.run(&["short.mp4"]).matching(json!({ "type": "event" })).len(), 0);
    let rules =
        "rule = [{ kind = 'motion' }, { kind = 'range', range = '240..', above = 0.01, hold = 0 }]";
    folder.write("yard.toml", format!("[[camera]]\nsource = 'rtsp://192.0.2.7'\n{rules}"));
    for decode in ["all", "on_change"] {
        let arguments =
            format!("short.mp4 long.mp4 --format jsonl --config yard.toml --decode {decode}");
        let rows = folder.scan(&format!("{arguments} --cut {decode}")).succeeded().records();
        assert_eq!(column(&rows, "rule"), json!(["range", "motion", "range", "motion"]));
        assert!(rows.iter().all(|row| row["start"].as_f64().unwrap() < 0.6), "{rows:?}");
        assert_eq!(folder.path(decode).read_dir().unwrap().count(), 4);
    }
}

#[test]
fn each_event_gets_a_cut_and_a_snapshot_that_replace_nothing_and_the_heatmap_shows_where() {
    let folder = Folder::new();
    folder.film_visits(
        24.0,
        &[(6.0, 8.0), (16.0, 18.0)],
        &format!("{H264} yard.mkv -c:v ffv1 raw.avi"),
    );
    let arguments = "yard.mkv --format jsonl --cut visits --snapshots pictures --heatmap heat.png";
    let rows = folder.scan(arguments).succeeded().records();
    let path = |row: &Value, key: &str| folder.path(row[key].as_str().unwrap());
    let hashes = |file| {
        let mut command = Command::new("ffmpeg");
        command.args(["-v", "error", "-i"]).arg(file).args(["-vsync", "0", "-f", "framemd5", "-"]);
        let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
        let frames = text.lines().filter(|line| !line.starts_with('#'));
        Vec::from_iter(frames.map(|line| line.rsplit(' ').next().unwrap().to_owned()))
    };
    let source = hashes(folder.path("yard.mkv"));
    assert_eq!(rows.len(), 2);
    for (row, visit) in rows.iter().zip([60..80, 160..180]) {
        let cut = hashes(path(row, "cut"));
        assert!(cut.windows(20).any(|it| *it == source[visit.clone()]) && cut.len() < 110);
        assert!(image::open(path(row, "snapshot")).is_ok());
    }
    let heat = image::open(folder.path("heat.png")).unwrap().into_rgb8();
    let is_grey = |y| heat[(heat.width() / 2, y)].0.windows(2).all(|it| it[0] == it[1]);
    assert_eq!([20, heat.height() / 2].map(is_grey), [true, false]);

    fs::write(path(&rows[0], "cut"), "mine").unwrap();
    let again = folder.scan(arguments).succeeded().records();
    assert_eq!(fs::read(path(&rows[0], "cut")).unwrap(), b"mine");
    assert!(!hashes(path(&again[0], "cut")).is_empty());

    let around = folder.scan("visits yard.mkv --format jsonl --cut visits").succeeded();
    assert_eq!(column(&around.records(), "file"), json!(["yard.mkv", "yard.mkv"]));

    let uncut = folder.scan("raw.avi --format jsonl --cut visits");
    assert!(
        uncut.status == Some(1) && uncut.stderr.contains("raw.avi: it cannot be cut"),
        "{uncut:?}"
    );
    assert_eq!(uncut.records().len(), 2);
    assert_eq!(folder.scan("yard.mkv --heatmap yard.mkv").status, Some(2));
}
