//! `message`: a Jinja template, and the names that it can use.

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use minijinja::{Environment, UndefinedBehavior, Value};

use super::policy::{Message, timestamp};
use super::trial::sample;
use super::wording::Text;
use crate::model::record::{Direction, EndReason, Event, EventState, Record};
use crate::schema::{Invalid, names};

const LONGEST: usize = 4096;
/// Steps of the template engine. It ends a loop that would hold up the alert.
const FUEL: u64 = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    source: String,
    /// It says itself how many messages were held back.
    pub counts_held_back: bool,
}

impl Template {
    /// Finds bad syntax, unknown names in any branch, and what fails on the samples.
    pub fn parse(source: String) -> Result<Self, Invalid> {
        if source.trim().is_empty() || source.len() > LONGEST {
            return Err(format!("expected a template of 1 to {LONGEST} bytes").into());
        }
        let (text, zone, engine) = (Text::default(), TimeZone::UTC, engine());
        let (samples, linked) = (samples(), Text { link: Some("link".into()), ..text.clone() });
        let known = Vec::from_iter(variables(&samples[0], &text, &zone).into_iter().map(|it| it.0));
        let used = engine.template_from_str(&source).map_err(explain)?.undeclared_variables(false);
        let is_known =
            |name: &str| known.contains(&name) || engine.globals().any(|it| it.0 == name);
        if let Some(unknown) = used.iter().filter(|name| !is_known(name)).min() {
            let (name, hint) = (names::quoted(unknown), names::suggest(unknown, &known));
            return Err(format!("unknown name {name}; {hint}").into());
        }
        let template =
            Self { source: source.clone(), counts_held_back: used.contains("held_back") };
        for (sample, text) in samples.iter().zip([&text, &text, &linked, &linked]) {
            template.render(sample, text, &zone)?;
        }
        Ok(template)
    }

    pub fn render(
        &self,
        message: &Message,
        text: &Text,
        zone: &TimeZone,
    ) -> Result<String, Invalid> {
        let variables = Value::from_pairs(variables(message, text, zone));
        engine().render_str(&self.source, variables).map_err(explain)
    }
}

/// A start and an end without the optional fields, and then both with all of them.
fn samples() -> [Message; 4] {
    let (bare, word) = (sample("camera", "rule"), Some("word".to_owned()));
    let full = Event {
        zone: word.clone(),
        label: word.clone(),
        line: word.clone(),
        unit: word,
        track: Some(1),
        score: Some(0.5),
        direction: Some(Direction::In),
        reason: Some(EndReason::Released),
        ..bare.clone()
    };
    let end = |start: &Event| Event { state: EventState::End, ..start.clone() };
    [(end(&bare), 0), (bare, 0), (end(&full), 2), (full, 2)].map(|(event, held_back)| Message {
        held_back,
        lasted: Some(Duration::from_secs(held_back)),
        ..Message::new(Record::Event(event), SystemTime::UNIX_EPOCH)
    })
}

fn engine<'a>() -> Environment<'a> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    engine
}

fn explain(error: minijinja::Error) -> Invalid {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("{}{detail}", error.kind()).into()
}

/// Each name always has a value of one type, so that what passes `check` works for every event.
fn variables(message: &Message, text: &Text, zone: &TimeZone) -> Vec<(&'static str, Value)> {
    let Some(event) = message.event() else { return Vec::new() };
    let word = |word: Option<&str>| Value::from(word.unwrap_or_default());
    let time = zone.to_datetime(timestamp(message.time));
    vec![
        ("node", word(Some(&text.title))),
        ("camera", word(Some(&event.camera))),
        ("rule", word(Some(&event.rule))),
        ("kind", word(Some(event.kind.as_str()))),
        ("zone", word(event.zone.as_deref())),
        ("state", word(Some(event.state.as_str()))),
        ("reason", word(event.reason.map(|reason| reason.as_str()))),
        ("label", word(event.label.as_deref().or(Some(&event.rule)))),
        ("line", word(event.line.as_deref())),
        ("direction", word(event.direction.map(|direction| direction.as_str()))),
        ("track", event.track.unwrap_or_default().into()),
        ("score", event.score.unwrap_or_default().into()),
        ("value", event.value.into()),
        ("threshold", event.threshold.into()),
        ("peak", event.peak.into()),
        ("unit", word(event.unit.as_deref())),
        ("time", time.strftime("%T").to_string().into()),
        ("date", time.strftime("%F").to_string().into()),
        ("duration", message.lasted.unwrap_or_default().as_secs().into()),
        ("held_back", message.held_back.into()),
        ("id", word(Some(&event.id))),
        ("link", word(text.link.as_deref())),
    ]
}
