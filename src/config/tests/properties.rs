//! What holds for any input to the parsers.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::capture::settings::Source;
use crate::config::from_arguments;
use crate::model::secret::Secret;
use crate::schema::values;

const YARD: &str = include_str!("../../../pipelines/yard.toml");
const THERMAL: &str = include_str!("../../../pipelines/thermal.toml");
/// Text that is dense in the characters that mean something to a parser.
const TRICKY: &str = r#"([a-c0-9:/@?#%&=!$\{\}\[\]"'\\ .,é°-]|\$\{PW\}|rtsp://|\.\.){0,16}"#;

fn source_of(typed: &str, password: &str) -> Result<Settings, Error> {
    let text = format!("[[camera]]\nsource = {}", toml::Value::from(typed));
    with(&text, &Overrides::default(), password)
}

fn login(settings: &Settings) -> (&str, Option<&str>) {
    match &settings.cameras[0].capture.source {
        Source::Url { url, password, .. } => (url.expose(), password.as_ref().map(Secret::expose)),
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_password_comes_through_a_variable_unchanged(password in "[ -~é€]{1,24}") {
        let settings = source_of("rtsp://viewer:${PW}@gate.example/1", &password).unwrap();
        prop_assert_eq!(login(&settings), ("rtsp://gate.example/1", Some(&*password)));
        prop_assert_eq!(redacted(&format!("pw={password}"), &settings), "pw=***");
    }

    #[test]
    fn any_typed_password_is_found_whole_or_refused(password in "[a-c0-9:/@?#&=!. ]{1,12}") {
        match source_of(&format!("rtsp://viewer:{password}@10.0.0.7/1"), "") {
            Ok(read) => prop_assert_eq!(login(&read), ("rtsp://10.0.0.7/1", Some(&*password))),
            Err(error) => prop_assert!(error.to_string().contains("%40"), "{}", error),
        }
    }

    #[test]
    fn no_value_of_a_variable_adds_a_word_to_a_launch_line(password in "[ -~]{0,24}") {
        let settings = source_of("rtspsrc user-pw=x${PW} ! queue", &password).unwrap();
        let source = &settings.cameras[0].capture.source;
        prop_assert!(matches!(source, Source::Launch(words) if words.len() == 4));
    }

    #[test]
    fn any_source_is_read_or_refused_with_its_place(typed in TRICKY, password in TRICKY) {
        if let Err(error) = source_of(&typed, &password) {
            prop_assert!(error.to_string().starts_with("/etc/site/yard.toml:2: "), "{}", error);
        }
    }

    #[test]
    fn any_arguments_give_distinct_names_or_a_usage_error(words in prop::collection::vec(TRICKY, 1..5)) {
        let words = Vec::from_iter(words.into_iter().map(Into::into));
        match from_arguments(&words, &Overrides::default(), &|name| name == "a") {
            Ok(loaded) => {
                let cameras = loaded.settings.cameras;
                let names: std::collections::HashSet<_> = cameras.iter().map(|it| &it.name).collect();
                prop_assert!(!cameras.is_empty() && names.len() == cameras.len());
            }
            Err(error) => prop_assert_eq!(error.exit_status(), 2),
        }
    }

    #[test]
    fn a_config_with_any_slip_is_read_or_refused_with_a_line(
        sample in prop::sample::select(&[YARD, THERMAL][..]),
        at in any::<prop::sample::Index>(),
        removed in 0..4usize,
        inserted in TRICKY,
    ) {
        let lines = sample.lines().filter(|line| !line.starts_with('#'));
        let text = Vec::from_iter(lines).join("\n").replace("GATE_PASSWORD", "PW");
        let mut text: Vec<char> = text.chars().collect();
        let at = at.index(text.len() - removed);
        text.splice(at..at + removed, inserted.chars());
        if let Err(error) = with(&String::from_iter(text), &Overrides::default(), "hunter2") {
            let message = error.to_string();
            let line = message.strip_prefix("/etc/site/yard.toml:").and_then(|it| it.split_once(": "));
            prop_assert!(line.is_some_and(|(line, _)| line.parse::<usize>().is_ok()), "{}", message);
            prop_assert!(!message.contains("hunter2"));
        }
    }

    #[test]
    fn times_ranges_and_shares_are_read_as_they_were_written(
        millis in 0..10_000_000u64,
        ends in any::<[u16; 2]>(),
        percent in 0..=100u8,
    ) {
        let time = Duration::from_millis(millis);
        for text in [format!("{millis}ms"), format!("{}", time.as_secs_f64())] {
            prop_assert_eq!(values::duration(&text, Duration::ZERO..=values::DAY), Ok(time));
        }
        let [low, high] = ends;
        prop_assert_eq!(values::levels(&format!("{low}..{high}")).ok(), (low <= high).then_some(low..=high));
        prop_assert_eq!(values::share(&format!("{percent}%")), Ok(f64::from(percent) / 100.0));
    }
}
