//! The test message of `tilewatch alert`.

use std::time::SystemTime;

use jiff::tz::TimeZone;
use jpeg_encoder::{ColorType, Encoder};
use serde_json::json;

use super::command::{Patience, Snapshot};
use super::policy::{Message, Policy};
use super::service::{Connection, Outcome};
use super::settings::{AlertSettings, Destination};
use super::wording;
use crate::model::error::Error;
use crate::model::record::{EndReason, Event, EventState, Record};

const SIZE: (u16, u16) = (320, 180);

/// The start of an event that never was.
pub fn sample(camera: &str, rule: &str) -> Event {
    let event = json!({
        "camera": camera, "id": "test", "rule": rule, "kind": "motion", "state": "start",
        "frame": 0, "pts": 0, "value": 0.5, "threshold": 0.25, "peak": 0.5, "boxes": [],
    });
    serde_json::from_value(event).expect("it has every field")
}

/// Colour bars.
fn test_picture() -> Vec<u8> {
    let (width, height) = (usize::from(SIZE.0), usize::from(SIZE.1));
    let pixel =
        |at: usize| [2, 4, 1].map(|bit| if (at % width * 8 / width) & bit == 0 { 200 } else { 30 });
    let (pixels, mut jpeg) = (Vec::from_iter((0..width * height).flat_map(pixel)), Vec::new());
    let encoded = Encoder::new(&mut jpeg, 80).encode(&pixels, SIZE.0, SIZE.1, ColorType::Rgb);
    encoded.expect("the size fits the pixels");
    jpeg
}

impl AlertSettings {
    /// Sends a test message, whatever the filters and the schedule, and says how that went. A
    /// command runs for each state in `on`, so that a relay is left off.
    pub fn send_test(&self, node: &str, camera: &str) -> Result<String, Error> {
        let camera = self.filter.cameras.first().map_or(camera, String::as_str);
        let (now, jpeg) = (SystemTime::now(), test_picture());
        let policy =
            Policy { settings: self.clone(), memory: Default::default(), zone: TimeZone::system() };
        let states = [(self.on_start, EventState::Start), (self.on_end, EventState::End)];
        let mut messages = states.into_iter().filter(|(is_on, _)| *is_on).map(|(_, state)| {
            let reason = (state == EventState::End).then_some(EndReason::Released);
            let event = Event { time: Some(now), state, reason, ..sample(camera, "test") };
            let message = Message::new(Record::Event(event), now);
            let mut text = wording::message(&policy, &message, node);
            text.body = format!("This is a test of the alert {}.\n{}", self.name, text.body);
            text.link.clone_from(&self.page);
            (message, text)
        });
        match &self.destination {
            Destination::Service(endpoint) => {
                let (_, text) = messages.next().expect("`on` is never empty");
                let outcome = Connection::default().send(self, endpoint, &text, Some(&jpeg));
                match outcome.map_err(|error| Error::failed(error.cause))? {
                    Outcome::Sent => Ok(format!("sent to {}", endpoint.describe())),
                    Outcome::SentWithoutPicture(cause) => {
                        Ok(format!("sent without its picture: {cause}"))
                    }
                    Outcome::Refused(cause) => Err(Error::failed(cause)),
                }
            }
            Destination::Command(program) => {
                let runs = Vec::from_iter(messages.map(|(message, text)| {
                    let snapshot = Some(Snapshot::Jpeg(&jpeg));
                    program
                        .run((&message, &text), snapshot, self.timeout, || Patience::Wait)
                        .map(drop)
                }));
                runs.into_iter()
                    .collect::<Result<(), _>>()
                    .map(|()| format!("ran {}", program.describe()))
            }
        }
    }
}
