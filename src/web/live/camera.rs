//! One camera as the page shows it: its rate, its history and its last picture, beside its status.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::demand::Demand;
use super::history::History;
use super::notices::Notices;
use crate::analyzer::outcome::{Layout, Observation};
use crate::capture::settings::CameraConfig;
use crate::model::record::{CameraState, Event, Record};
use crate::status::{CameraStatus, Link};
use crate::web::edit::{Rule, source_id};

const RATE_WINDOW: Duration = Duration::from_secs(2);

pub struct CameraView {
    pub settings: Arc<CameraConfig>,
    pub history: History,
    /// The last picture and its serial number, kept only while somebody watches.
    pub latest: Option<(u64, Arc<Observation>)>,
    demand: Demand,
    /// `None` while no frames come.
    rate: Option<Rate>,
    layout: Option<Arc<Layout>>,
    notices: Notices,
    /// The last frame's media time, and in it each rule's value and peak.
    pts: f64,
    readings: Vec<(Arc<str>, Option<f64>, Option<f64>)>,
}

impl CameraView {
    pub fn new(settings: Arc<CameraConfig>) -> Self {
        Self {
            settings,
            history: History::default(),
            demand: Demand::default(),
            latest: None,
            rate: None,
            layout: None,
            notices: Notices::default(),
            pts: 0.0,
            readings: Vec::new(),
        }
    }

    pub fn reconfigured(mut self, settings: &Arc<CameraConfig>) -> Self {
        if self.settings != *settings {
            self.notices = Notices::default();
        }
        if self.settings.capture != settings.capture {
            self.interrupt();
        }
        Self { settings: settings.clone(), ..self }
    }

    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Camera(camera) if camera.state == CameraState::Offline => self.interrupt(),
            Record::Notice(notice) => self.notices.add(notice),
            _ => {}
        }
    }

    /// A camera that delivers nothing has no picture, so it can never pass for a still one.
    pub fn interrupt(&mut self) {
        (self.rate, self.latest) = (None, None);
    }

    /// Returns whether somebody waits for this observation's picture.
    pub fn observe(&mut self, observation: &Observation, now: Instant, second: u32) -> bool {
        match &mut self.rate {
            Some(rate) => rate.count(now),
            None => self.rate = Some(Rate::new(now)),
        }
        let layout = &observation.layout;
        if !self.layout.as_ref().is_some_and(|known| Arc::ptr_eq(known, layout))
            && let Some(before) = self.layout.replace(layout.clone())
        {
            self.history.forget_changed(&before.camera, &layout.camera);
        }
        self.history.add(second, &observation.readings);
        self.pts = observation.stamp.pts.seconds();
        self.readings.clear();
        self.readings
            .extend(observation.readings.iter().map(|it| (it.rule.clone(), it.value, it.peak)));

        if self.demand.is_over(now) {
            self.latest = None;
        }
        // A camera that finds objects is shown at its looks, which have the source's resolution.
        let is_shown =
            !layout.has_looks() || observation.tracks.as_ref().is_some_and(|it| it.look.is_some());
        let wanted = is_shown && observation.picture.is_some() && self.wants_picture(now);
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

    pub fn is_watched(&self, now: Instant) -> bool {
        !self.demand.is_over(now)
    }

    /// Whether a picture is due by the time of the next frame.
    pub fn wants_picture(&self, now: Instant) -> bool {
        self.rate.as_ref().is_some_and(|rate| self.demand.is_due(now, rate.gap))
    }

    /// What has become of an open event since its start.
    fn progress_of(&self, start: &Event) -> Value {
        let reading = self.readings.iter().find(|(rule, ..)| **rule == *start.rule);
        let (value, peak) = reading.map_or((None, None), |(_, value, peak)| (*value, *peak));
        let seconds = ((self.pts - start.pts).max(0.0) * 1e3).round() / 1e3;
        json!({ "value": value, "peak": peak.unwrap_or(start.peak), "seconds": seconds })
    }

    /// While the node `is_stalled`, nothing that it last said of a camera can be relied on.
    pub fn to_json(
        &self,
        status: &CameraStatus,
        armed: bool,
        is_stalled: bool,
        now: Instant,
    ) -> Value {
        let state = match status.link {
            _ if status.offline.is_some() => "offline",
            _ if status.has_ended => "ended",
            Link::Online
                if status.is_analysed && (is_stalled || !status.is_analysed_lately(now)) =>
            {
                "stalled"
            }
            Link::Online if status.is_analysed => "online",
            _ => "connecting",
        };
        let fps = self.rate.as_ref().map_or(0.0, |rate| rate.per_second(now));
        let camera = &self.settings;
        let rules: Vec<_> = camera.rules.iter().map(|it| Rule::of(it, camera.thermal)).collect();
        let checks: Vec<_> = camera.health.kinds.iter().map(|it| camera.check_name(*it)).collect();
        let names = camera.rules.iter().map(|rule| &rule.name);
        let inactive =
            Vec::from_iter(names.filter(|it| state == "online" && status.is_inactive(it)));
        let events = status.open.iter().map(|(_, start)| {
            let mut event = json!(start);
            event["now"] = self.progress_of(start);
            event
        });
        json!({
            "name": self.settings.name,
            "source_id": source_id(camera),
            "inactive": inactive,
            "state": state,
            "offline": status.offline,
            "fps": (fps * 100.0).round() / 100.0,
            "size": self.layout.as_ref().map(|it| [it.source.width, it.source.height]),
            "armed": armed,
            "rules": rules,
            "health": checks,
            "events": Vec::from_iter(events),
            "loss": status.loss(),
            "notices": self.notices,
        })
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
