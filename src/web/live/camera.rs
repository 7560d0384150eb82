//! One camera as the page shows it: its state, its rate, its open events and its last picture.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::demand::Demand;
use super::history::History;
use super::notices::Notices;
use crate::model::camera::CameraSettings;
use crate::model::measurement::Layout;
use crate::model::observation::Observation;
use crate::model::record::{Camera, CameraState, Event, EventState, Loss, Record};
use crate::web::edit::Rule;

const RATE_WINDOW: Duration = Duration::from_secs(2);
/// A link that has reported no loss for this long is shown as sound.
const LOSS_SHOWN: Duration = Duration::from_secs(30);

pub struct CameraView {
    pub settings: Arc<CameraSettings>,
    pub history: History,
    /// The last picture and its serial number, kept only while somebody watches.
    pub latest: Option<(u64, Arc<Observation>)>,
    demand: Demand,
    link: Link,
    layout: Option<Arc<Layout>>,
    open: Vec<Event>,
    loss: Option<(Instant, Loss)>,
    notices: Notices,
}

enum Link {
    Connecting,
    Online(Rate),
    Offline(Camera),
    /// A file has been read to its end.
    Ended,
}

impl CameraView {
    pub fn new(settings: Arc<CameraSettings>) -> Self {
        Self {
            settings,
            history: History::default(),
            demand: Demand::default(),
            latest: None,
            link: Link::Connecting,
            layout: None,
            open: Vec::new(),
            loss: None,
            notices: Notices::default(),
        }
    }

    pub fn reconfigured(mut self, settings: &Arc<CameraSettings>) -> Self {
        if self.settings != *settings {
            self.notices = Notices::default();
        }
        if self.settings.capture != settings.capture {
            self.go(Link::Connecting);
        }
        Self { settings: settings.clone(), ..self }
    }

    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Event(event) if event.state == EventState::Start => {
                self.open.push(event.clone());
            }
            Record::Event(event) => self.open.retain(|open| open.id != event.id),
            Record::Camera(camera) if camera.state == CameraState::Offline => {
                self.go(Link::Offline(camera.clone()));
            }
            Record::Loss(loss) => self.loss = Some((Instant::now(), loss.clone())),
            Record::Notice(notice) => self.notices.add(notice),
            _ => {}
        }
    }

    pub fn end(&mut self) {
        if !matches!(self.link, Link::Offline(_)) {
            self.go(Link::Ended);
        }
    }

    /// Returns whether somebody waits for this observation's picture.
    pub fn observe(&mut self, observation: &Observation, now: Instant, second: u32) -> bool {
        match &mut self.link {
            Link::Online(rate) => rate.count(now),
            link => *link = Link::Online(Rate::new(now)),
        }
        let layout = &observation.layout;
        if !self.layout.as_ref().is_some_and(|known| Arc::ptr_eq(known, layout))
            && let Some(before) = self.layout.replace(layout.clone())
        {
            self.history.forget_changed(&before.camera, &layout.camera);
        }
        self.history.add(second, &observation.readings);

        if self.demand.is_over(now) {
            self.latest = None;
        }
        let wanted = observation.picture.is_some() && self.wants_picture(now);
        if wanted {
            self.demand.served(now);
        }
        wanted
    }

    /// Notes that somebody wants a picture every `interval`.
    pub fn ask(&mut self, interval: Duration, now: Instant) {
        if self.demand.is_over(now) {
            self.latest = None;
        }
        self.demand.ask(interval, now);
    }

    /// Whether a picture is due by the time of the next frame.
    pub fn wants_picture(&self, now: Instant) -> bool {
        let Link::Online(rate) = &self.link else { return false };
        self.demand.is_due(now, rate.gap)
    }

    pub fn status(&self, armed: bool, now: Instant) -> Value {
        let (state, offline, fps) = match &self.link {
            Link::Connecting => ("connecting", None, 0.0),
            Link::Online(rate) => ("online", None, rate.per_second(now)),
            Link::Offline(record) => ("offline", Some(record), 0.0),
            Link::Ended => ("ended", None, 0.0),
        };
        let loss = self.loss.as_ref().filter(|(when, _)| now - *when < LOSS_SHOWN);
        let camera = &self.settings;
        let rules: Vec<_> = camera.rules.iter().map(|it| Rule::of(it, camera.thermal)).collect();
        let checks: Vec<_> = camera.health.kinds.iter().map(|it| camera.check_name(*it)).collect();
        json!({
            "name": self.settings.name,
            "state": state,
            "offline": offline,
            "fps": (fps * 100.0).round() / 100.0,
            "size": self.layout.as_ref().map(|it| [it.source.width, it.source.height]),
            "armed": armed,
            "rules": rules,
            "health": checks,
            "events": self.open,
            "loss": loss.map(|(_, loss)| loss),
            "notices": self.notices,
        })
    }

    /// A camera that delivers nothing has no picture, so it can never pass for a still one.
    fn go(&mut self, link: Link) {
        self.link = link;
        self.latest = None;
    }
}

/// Frames a second, over the last few seconds.
struct Rate {
    window: Instant,
    frames: u32,
    last: Instant,
    /// The mean time between frames. Zero until the second frame.
    gap: Duration,
    settled: bool,
}

impl Rate {
    fn new(now: Instant) -> Self {
        Self { window: now, frames: 0, last: now, gap: Duration::ZERO, settled: false }
    }

    fn count(&mut self, now: Instant) {
        self.frames += 1;
        self.last = now;
        let elapsed = now - self.window;
        if elapsed >= RATE_WINDOW || !self.settled {
            self.gap = elapsed / self.frames;
        }
        if elapsed >= RATE_WINDOW {
            (self.window, self.frames, self.settled) = (now, 0, true);
        }
    }

    fn per_second(&self, now: Instant) -> f64 {
        let silent = now - self.last > self.gap * 2 + RATE_WINDOW;
        if silent || self.gap.is_zero() { 0.0 } else { self.gap.as_secs_f64().recip() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_follows_the_frames_and_falls_to_zero_in_silence() {
        let start = Instant::now();
        let at = |milliseconds: u64| start + Duration::from_millis(milliseconds);
        let mut rate = Rate::new(start);
        (1..=40).for_each(|frame| rate.count(at(frame * 100)));
        assert_eq!(rate.per_second(at(4_050)), 10.0);
        (1..=8).for_each(|frame| rate.count(at(4_000 + frame * 500)));
        assert_eq!(rate.per_second(at(8_100)), 2.0);
        assert_eq!(rate.per_second(at(12_000)), 0.0);
    }
}
