//! Decides what an alert tells: filters, the schedule, cooldowns and trouble. It has no clock and
//! does no I/O.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::schedule::is_clock_set;
use super::settings::AlertSettings;
use super::wording;
use crate::model::record::{Camera, CameraState, EndReason, Event, EventState, Kind, Record};
use crate::schema::values::DAY;
use crate::sinks::filter::{HEALTH, NOTICES, kind_of};

/// More waiting messages than these become one summary: after an outage, and at any time.
const MOST_DELAYED: usize = 3;
const MOST_WAITING: usize = 50;
/// After an outage this long, even two do.
const LONG_OUTAGE: Duration = Duration::from_secs(600);

/// One thing to tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub record: Record,
    pub time: SystemTime,
    /// For an end or a return, the time since the start or the loss.
    pub lasted: Option<Duration>,
    /// How many like it the cooldown kept back before it.
    pub held_back: u64,
}

impl Message {
    pub fn new(record: Record, time: SystemTime) -> Self {
        Self { record, time, lasted: None, held_back: 0 }
    }

    pub fn event(&self) -> Option<&Event> {
        if let Record::Event(event) = &self.record { Some(event) } else { None }
    }

    pub fn is(&self, state: EventState) -> bool {
        self.event().is_some_and(|event| event.state == state)
    }
}

/// Messages that waited too long to be sent one by one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// By headline.
    pub lines: BTreeMap<String, Line>,
    /// The newest start, for its picture.
    pub newest: Option<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub count: u64,
    pub first: SystemTime,
    pub last: SystemTime,
}

/// All that an alert knows. The journal keeps it from one start to the next.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// It goes before those that wait.
    pub summary: Option<Summary>,
    pub waiting: VecDeque<Message>,
    /// The events that have passed the filter, by id.
    open: BTreeMap<String, OpenEvent>,
    /// By camera and rule.
    cooldowns: BTreeMap<String, Cooldown>,
    /// When each trouble of the last day was told.
    troubles: BTreeMap<String, SystemTime>,
    /// By camera.
    outages: BTreeMap<String, Outage>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct OpenEvent {
    start: Event,
    time: SystemTime,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Progress {
    /// It waits for the schedule, or as trouble for the day to pass.
    Deferred,
    /// The cooldown kept it back. It is told after all if it outlasts that.
    Held,
    /// Its start was told, so its end is too, whatever has changed since.
    OwesEnd,
    /// Only its end is wanted, and the cooldown decides then.
    AwaitsEnd,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Cooldown {
    told: SystemTime,
    held_back: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Outage {
    record: Camera,
    since: SystemTime,
    is_told: bool,
}

/// What the node itself says of now. Remembered events and outages may be those of an earlier run.
pub trait Present {
    fn is_open(&self, event: &Event) -> bool;

    /// `None` for a camera that has left the config.
    fn is_offline(&self, camera: &str) -> Option<bool>;
}

pub struct Policy {
    pub settings: AlertSettings,
    pub memory: Memory,
    pub zone: TimeZone,
}

impl Policy {
    /// Takes a record of `time`. Says whether it would have been told, had it not been stale.
    pub fn note(&mut self, record: &Record, time: SystemTime, is_stale: bool) -> bool {
        match record {
            Record::Event(end) if end.state == EventState::End => self.end(end, time, is_stale),
            Record::Camera(news) if news.state == CameraState::Online => self.come_back(news, time),
            _ if !self.wants(record) => {}
            Record::Camera(news) => {
                let outage = Outage { record: news.clone(), since: time, is_told: false };
                let outage = self.memory.outages.entry(news.camera.clone()).or_insert(outage);
                outage.record.detail.clone_from(&news.detail);
            }
            _ if is_stale => return is_trouble(record) || self.is_scheduled(time),
            Record::Event(start) => {
                let open = OpenEvent { start: start.clone(), time, progress: Progress::Deferred };
                self.begin(open, time);
            }
            _ => _ = self.tell_trouble(Message::new(record.clone(), time), time),
        }
        false
    }

    /// Tells what time alone has made due. All records so far must have been noted.
    pub fn tick(&mut self, now: SystemTime, present: &impl Present) {
        let is_due = |_: &String, open: &mut OpenEvent| {
            matches!(open.progress, Progress::Deferred | Progress::Held)
                && present.is_open(&open.start)
        };
        for (id, open) in Vec::from_iter(self.memory.open.extract_if(.., is_due)) {
            let record = Record::Event(open.start.clone());
            if open.progress == Progress::Held
                && let Some(last) = self.memory.cooldowns.get_mut(&subject(&record))
            {
                if is_within(last.told, now, self.settings.cooldown) {
                    self.memory.open.insert(id, open);
                    continue;
                }
                last.held_back = last.held_back.saturating_sub(1);
            }
            if self.wants(&record) {
                self.begin(open, now);
            }
        }
        let mut outages = std::mem::take(&mut self.memory.outages);
        outages.retain(|camera, _| present.is_offline(camera).is_some());
        for (camera, outage) in outages.iter_mut().filter(|(_, outage)| !outage.is_told) {
            // A clock that has been set meanwhile says nothing of how long it has been.
            if outage.since > now || is_set(outage.since) != is_set(now) {
                outage.since = now;
            }
            let message = Message::new(Record::Camera(outage.record.clone()), outage.since);
            outage.is_told = !is_within(outage.since, now, self.settings.offline_after)
                && present.is_offline(camera) == Some(true)
                && self.wants(&message.record)
                && self.tell_trouble(message, now);
        }
        self.memory.outages = outages;
        self.memory.troubles.retain(|_, told| is_within(*told, now, DAY));
    }

    pub fn open_events(&self) -> impl Iterator<Item = &Event> {
        self.memory.open.values().map(|open| &open.start)
    }

    /// Ends the events that `is_lost` picks, whose own ends will not come.
    pub fn abandon(
        &mut self,
        reason: EndReason,
        now: SystemTime,
        is_lost: impl Fn(&Event) -> bool,
    ) {
        for start in Vec::from_iter(self.open_events().filter(|it| is_lost(it)).cloned()) {
            let (time, state) = (start.time.map(|_| now), EventState::End);
            self.end(&Event { time, state, reason: Some(reason), ..start }, now, true);
        }
    }

    /// Makes one summary of the waiting messages, if they would be a flood.
    pub fn condense(&mut self, now: SystemTime, after_outage: bool) {
        let Memory { summary, waiting, .. } = &mut self.memory;
        let is_long = waiting.get(1).is_some() && !is_within(waiting[0].time, now, LONG_OUTAGE);
        let is_flood = waiting.len() > MOST_WAITING
            || after_outage && (summary.is_some() || is_long || waiting.len() > MOST_DELAYED);
        if !is_flood || self.settings.is_command() {
            return;
        }
        let summary = summary.get_or_insert_default();
        for message in waiting.drain(..) {
            let new = Line { count: 0, first: message.time, last: message.time };
            let line = summary.lines.entry(wording::headline(&message.record)).or_insert(new);
            (line.count, line.last) = (line.count + 1 + message.held_back, message.time);
            if message.is(EventState::Start) {
                summary.newest = message.event().cloned();
            }
        }
    }

    fn wants(&self, record: &Record) -> bool {
        let filter = &self.settings.filter;
        match is_trouble(record) {
            true if self.settings.is_command() && filter.kinds.is_empty() => false,
            true => filter.passes_trouble(record),
            false => {
                // A lamp or the switch to night mode is a scene change, and worth nobody's sleep.
                let is_named = !filter.kinds.is_empty() || !filter.rules.is_empty();
                matches!(record, Record::Event(it) if is_named || it.kind != Kind::SceneChange)
                    && filter.passes(record)
            }
        }
    }

    fn is_scheduled(&self, time: SystemTime) -> bool {
        self.settings.schedule.contains(timestamp(time), &self.zone)
    }

    /// Tells an event's start if it is due at `now`, and remembers it while there is more to tell.
    fn begin(&mut self, open: OpenEvent, now: SystemTime) {
        let message = Message::new(Record::Event(open.start.clone()), open.time);
        let told = self.settings.on_end.then_some(Progress::OwesEnd);
        let progress = if is_trouble(&message.record) {
            if self.tell_trouble(message, now) { told } else { Some(Progress::Deferred) }
        } else if !self.is_scheduled(now) {
            Some(Progress::Deferred)
        } else if !self.settings.on_start {
            Some(Progress::AwaitsEnd)
        } else {
            if self.tell_event(message, now) { told } else { Some(Progress::Held) }
        };
        if let Some(progress) = progress {
            self.memory.open.insert(open.start.id.clone(), OpenEvent { progress, ..open });
        }
    }

    fn end(&mut self, end: &Event, time: SystemTime, is_stale: bool) {
        // The schedule may have begun while records were not read. A crash's end has no true time.
        let is_late = |open: &OpenEvent| open.progress == Progress::Deferred;
        if self.memory.open.get(&end.id).is_some_and(is_late)
            && !(is_stale || end.reason == Some(EndReason::Crash) || HEALTH.contains(&end.kind))
            && let Some(open) = self.memory.open.remove(&end.id)
        {
            self.begin(open, time);
        }
        let Some(open) = self.memory.open.remove(&end.id) else { return };
        let lasted = Duration::try_from_secs_f64(end.pts - open.start.pts).ok();
        let lasted = lasted.filter(|_| end.frame > open.start.frame);
        let message = Message { lasted, ..Message::new(Record::Event(end.clone()), time) };
        match open.progress {
            Progress::OwesEnd => self.memory.waiting.push_back(message),
            Progress::AwaitsEnd if !is_stale => _ = self.tell_event(message, time),
            Progress::AwaitsEnd | Progress::Deferred | Progress::Held => {}
        }
    }

    fn come_back(&mut self, news: &Camera, time: SystemTime) {
        if let Some(outage) = self.memory.outages.remove(&news.camera).filter(|it| it.is_told) {
            let lasted = time.duration_since(outage.since).ok();
            let lasted = lasted.filter(|_| is_set(outage.since) == is_set(time));
            let message = Message::new(Record::Camera(news.clone()), time);
            self.memory.waiting.push_back(Message { lasted, ..message });
        }
    }

    /// False if the cooldown holds it back.
    fn tell_event(&mut self, mut message: Message, now: SystemTime) -> bool {
        if !self.settings.cooldown.is_zero() {
            let (key, cooldowns) = (subject(&message.record), &mut self.memory.cooldowns);
            if let Some(last) = cooldowns.get_mut(&key)
                && is_within(last.told, now, self.settings.cooldown)
            {
                last.held_back += 1;
                return false;
            }
            let last = cooldowns.insert(key, Cooldown { told: now, held_back: 0 });
            message.held_back = last.map_or(0, |last| last.held_back);
        }
        self.memory.waiting.push_back(message);
        true
    }

    /// False if the same was told within a day.
    fn tell_trouble(&mut self, message: Message, now: SystemTime) -> bool {
        let key = subject(&message.record);
        let is_news = self.memory.troubles.get(&key).is_none_or(|it| !is_within(*it, now, DAY));
        if is_news {
            self.memory.troubles.insert(key, now);
            self.memory.waiting.push_back(message);
        }
        is_news
    }
}

pub fn is_trouble(record: &Record) -> bool {
    match record {
        Record::Event(event) => HEALTH.contains(&event.kind),
        Record::Camera(_) => true,
        Record::Notice(notice) => NOTICES.contains(&notice.reason.as_str()),
        _ => false,
    }
}

/// What makes two records the same news. No name holds a line break.
fn subject(record: &Record) -> String {
    let what = match record {
        Record::Event(event) => &event.rule,
        Record::Notice(notice) if notice.reason == "rule_inactive" => &notice.detail,
        _ => kind_of(record).unwrap_or_default(),
    };
    format!("{}\n{what}", record.camera().unwrap_or_default())
}

/// False once the clock has gone back past `since`, which must silence nothing.
fn is_within(since: SystemTime, now: SystemTime, span: Duration) -> bool {
    // Records have the time of their frame, so one can be a moment older than a tick.
    let passed = now.duration_since(since).or_else(|early| match early.duration().as_secs() {
        ..15 => Ok(Duration::ZERO),
        _ => Err(early),
    });
    passed.is_ok_and(|passed| passed < span)
}

pub fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or_default()
}

fn is_set(time: SystemTime) -> bool {
    is_clock_set(timestamp(time))
}
