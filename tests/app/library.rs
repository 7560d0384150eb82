//! The Rust API.

use tilewatch::record::EndReason;
use tilewatch::{Config, Record, Stop};

use super::*;

#[test]
fn a_stop_from_the_callback_ends_the_open_event_and_gives_the_summary() {
    let config: Config = lit_camera("gate", LIVE_WHITE).parse().unwrap();
    let (stop, mut records) = (Stop::new(), Vec::new());
    let ran = config.run(&stop, |record| {
        if matches!(record, Record::Event(_)) {
            stop.stop();
        }
        records.push(record.clone());
    });
    ran.unwrap();
    let [.., Record::Event(start), Record::Event(end), Record::Summary(summary)] = &records[..]
    else {
        panic!("{records:?}");
    };
    assert_eq!((&end.id, end.reason), (&start.id, Some(EndReason::Shutdown)));
    assert!(summary.frames > 0);
}

#[test]
fn a_handle_that_was_used_before_the_run_still_stops_it() {
    let (stop, mut summaries) = (Stop::new(), 0);
    stop.clone().stop();
    let config: Config = lit_camera("gate", LIVE_WHITE).parse().unwrap();
    config
        .run(&stop, |record| summaries += u32::from(matches!(record, Record::Summary(_))))
        .unwrap();
    assert_eq!(summaries, 1);
}

#[test]
fn a_file_that_fails_is_the_error_once_the_others_are_done() {
    let site = Site::new("[[camera]]\nsource = 'missing.mp4'\n[[camera]]\nsource = 'clip.mp4'");
    site.flash("clip.mp4");
    let mut frames = 0;
    let ran = Config::load(&site.config).unwrap().run(&Stop::new(), |record| {
        if let Record::Summary(summary) = record {
            frames += summary.frames;
        }
    });
    let error = ran.unwrap_err();
    assert!(error.to_string().contains("missing.mp4"), "{error}");
    assert_eq!((error.exit_status(), frames), (1, 40));
}
