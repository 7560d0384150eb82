//! An alert's thread: it reads records, lets the policy decide, and sends what is due.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::tz::TimeZone;

use super::command::{Patience, Program, Run, Snapshot};
use super::policy::{Memory, Message, Policy, Present};
use super::service::{Connection, Endpoint, Outcome};
use super::settings::{AlertSettings, Destination};
use super::wording;
use crate::model::record::{EndReason, Event, EventState};
use crate::schema::read_limited;
use crate::sinks::consumer::Consumer;
use crate::sinks::sink::RetryableError;
use crate::status::{Link, Monitor};
use crate::storage::worker::StopMode;

/// How late a schedule's start, or an outage, may be noticed.
const TICK: Duration = Duration::from_secs(1);
const BATCH: usize = 256;
/// A command is not run for a start that is older.
const STALE: Duration = Duration::from_secs(60);
/// How often remembered events are compared with those that are open.
const AUDIT: Duration = Duration::from_secs(10);
/// How long a start waits for the journal to store that it is owed an end.
const SAVING: Duration = Duration::from_millis(300);
/// At exit there is about a second. Starts get this much of it, and ends twice as much.
const EXIT_GRACE: Duration = Duration::from_millis(300);
const LARGEST_PICTURE: usize = 10_000_000;

impl Present for Monitor {
    fn is_open(&self, event: &Event) -> bool {
        let status = self.status.lock();
        let camera = status.cameras.get(&event.camera);
        camera.is_some_and(|camera| camera.open.iter().any(|(_, open)| open.id == event.id))
    }

    fn is_offline(&self, camera: &str) -> Option<bool> {
        self.status.lock().cameras.get(camera).map(|camera| camera.link == Link::Offline)
    }
}

pub struct Runner {
    consumer: Arc<Consumer>,
    policy: Policy,
    connection: Connection,
    /// The waiting messages have sat through a failure or a restart.
    is_delayed: bool,
    has_warned_of_pictures: bool,
    is_skipping: bool,
    /// The remembered events that the last audit did not find open.
    missing: HashSet<String>,
    next_audit: Instant,
    exit_began: Option<Instant>,
    /// The ends whose commands were still running at exit.
    unfinished: Vec<Message>,
}

impl Runner {
    pub fn new(settings: AlertSettings, consumer: Arc<Consumer>) -> Self {
        let stored = consumer.recall().and_then(|json| serde_json::from_str(&json).ok());
        let mut memory: Memory = stored.unwrap_or_default();
        if settings.is_command() {
            memory.summary = None;
            memory.waiting.retain(|message| message.is(EventState::End));
        }
        consumer.presume_working();
        Self {
            is_delayed: memory.summary.is_some() || !memory.waiting.is_empty(),
            policy: Policy { settings, memory, zone: TimeZone::system() },
            consumer,
            connection: Connection::default(),
            has_warned_of_pictures: false,
            is_skipping: false,
            missing: HashSet::new(),
            next_audit: Instant::now() + AUDIT,
            exit_began: None,
            unfinished: Vec::new(),
        }
    }

    pub fn run(&mut self) -> Result<(), RetryableError> {
        match self.policy.settings.destination.clone() {
            Destination::Service(endpoint) => {
                self.serve(&endpoint).inspect_err(|_| self.is_delayed = true)?;
            }
            Destination::Command(program) => self.run_commands(&program),
        }
        Ok(())
    }

    fn serve(&mut self, endpoint: &Endpoint) -> Result<(), RetryableError> {
        while !self.consumer.should_stop() {
            // All of a backlog is read first, since it may be one for a summary.
            while self.read(BATCH) == BATCH && !self.consumer.should_stop() {}
            self.tick();
            let pause =
                self.connection.not_before.map(|it| it.saturating_duration_since(Instant::now()));
            match pause.filter(|it| !it.is_zero() && self.consumer.control.mode() == StopMode::Run)
            {
                _ if self.consumer.should_stop() => {}
                _ if self.waiting() == 0 => self.consumer.control.wake.wait(TICK),
                Some(pause) => self.consumer.control.wake.wait(pause.min(TICK)),
                None => self.send(endpoint)?,
            }
        }
        Ok(())
    }

    fn send(&mut self, endpoint: &Endpoint) -> Result<(), RetryableError> {
        let (policy, node) = (&self.policy, &self.consumer.node);
        let (text, event) = match (&policy.memory.summary, policy.memory.waiting.front()) {
            (Some(summary), _) => {
                (wording::summary(policy, summary, node), summary.newest.as_ref())
            }
            (_, Some(message)) => {
                let start = message
                    .event()
                    .filter(|_| message.is(EventState::Start) || !policy.settings.on_start);
                (wording::message(policy, message, node), start)
            }
            (None, None) => return Ok(()),
        };
        let stored = |event| read_limited(&self.stored_snapshot(event)?, LARGEST_PICTURE).ok();
        let jpeg =
            event.and_then(|it| self.recent_snapshot(it).or_else(|| stored(it).map(Arc::from)));
        self.consumer.note_request();
        let outcome = self.connection.send(&policy.settings, endpoint, &text, jpeg.as_deref())?;
        self.consumer.note_success();
        self.consumer.backoff.lock().reset();
        match outcome {
            Outcome::Refused(cause) => {
                self.consumer.gave_up(&format!("a message was refused: {cause}"))
            }
            Outcome::SentWithoutPicture(cause) if !self.has_warned_of_pictures => {
                log::warn!("alert:{}: sent without its picture: {cause}", policy.settings.name);
                self.has_warned_of_pictures = true;
                self.consumer.sent();
            }
            _ => self.consumer.sent(),
        }
        if self.policy.memory.summary.take().is_none() {
            self.policy.memory.waiting.pop_front();
        }
        self.is_delayed = false;
        self.save();
        Ok(())
    }

    /// A record is read only when its command can run at once, so its age is then known.
    fn run_commands(&mut self, program: &Program) {
        loop {
            self.run_waiting(program);
            if self.consumer.should_stop() {
                break;
            }
            if self.read(1) == 0 {
                self.tick();
                if self.waiting() == 0 && !self.consumer.should_stop() {
                    self.consumer.control.wake.wait(if self.exit_began.is_some() {
                        EXIT_GRACE / 10
                    } else {
                        TICK
                    });
                }
            }
            // A disk that holds the real ends back must not leave a relay on.
            if self.exiting_for().is_some_and(|time| time > 2 * EXIT_GRACE) {
                self.policy.abandon(EndReason::Shutdown, SystemTime::now(), |_| true);
            }
        }
        let reason = match self.consumer.control.mode() {
            StopMode::Retire => EndReason::Reconfigured,
            StopMode::Drain => EndReason::Shutdown,
            StopMode::Run | StopMode::Yield => return,
        };
        self.policy.abandon(reason, SystemTime::now(), |_| true);
        self.run_waiting(program);
        // Whatever stops the node may stop those too, so the next start runs them again.
        self.policy.memory.waiting.extend(self.unfinished.drain(..));
        self.consumer.remember(serde_json::to_string(&self.policy.memory).ok(), 0);
    }

    fn run_waiting(&mut self, program: &Program) {
        while let Some(message) = self.policy.memory.waiting.front().cloned() {
            let is_paired = message.is(EventState::Start) && self.policy.settings.on_end;
            if is_paired {
                self.consumer.await_saving(SAVING);
            }
            let text = wording::message(&self.policy, &message, &self.consumer.node);
            let file = message.event().and_then(|event| self.stored_snapshot(event));
            let jpeg = message.event().and_then(|event| self.recent_snapshot(event));
            let snapshot =
                file.as_deref().map(Snapshot::File).or(jpeg.as_deref().map(Snapshot::Jpeg));
            let timeout = self.policy.settings.timeout;
            let patience = || match self.exiting_for() {
                Some(time) if is_paired && time > EXIT_GRACE => Patience::Kill,
                Some(time) if time > 2 * EXIT_GRACE => Patience::Leave,
                _ => Patience::Wait,
            };
            match program.run((&message, &text), snapshot, timeout, patience) {
                Ok(Run::Done) => self.consumer.sent(),
                Ok(Run::Left) => {
                    log::warn!(
                        "alert:{}: its command is left running at exit",
                        self.policy.settings.name
                    );
                    let is_owed = message.is(EventState::End) && self.policy.settings.on_start;
                    self.unfinished.extend(is_owed.then_some(message));
                }
                Err(error) => self.consumer.gave_up(&error.to_string()),
            }
            self.policy.memory.waiting.pop_front();
            self.save();
        }
    }

    /// For how long the node has been exiting.
    fn exiting_for(&mut self) -> Option<Duration> {
        let is_exiting = self.consumer.control.mode() == StopMode::Drain;
        is_exiting.then(|| self.exit_began.get_or_insert_with(Instant::now).elapsed())
    }

    /// Gives the number of records that it read.
    fn read(&mut self, limit: usize) -> usize {
        let (deliveries, now) = (self.consumer.next(limit), SystemTime::now());
        let is_too_late =
            self.policy.settings.on_end && self.exiting_for().is_some_and(|it| it > EXIT_GRACE);
        for delivery in &deliveries {
            let Some(record) = delivery.record.as_deref() else { continue };
            let (time, is_inherited) =
                (record.time().unwrap_or(now), self.consumer.is_inherited(delivery));
            let age = now.duration_since(time).unwrap_or_else(|early| early.duration());
            let is_stale =
                self.policy.settings.is_command() && (is_inherited || is_too_late || age > STALE);
            let is_skipped = self.policy.note(record, time, is_stale);
            if is_skipped && !self.is_skipping {
                self.consumer.complain("starts that are too old to act on are skipped");
            }
            self.is_skipping = is_stale && (self.is_skipping || is_skipped);
            self.is_delayed |= is_inherited;
        }
        if !deliveries.is_empty() {
            self.policy.condense(now, self.is_delayed);
            // In this order, so that a crash repeats a message and does not lose it.
            self.save();
            deliveries.iter().for_each(|delivery| self.consumer.passed_over(delivery));
        }
        deliveries.len()
    }

    fn tick(&mut self) {
        let (now, monitor) = (SystemTime::now(), &self.consumer.monitor);
        self.policy.zone = TimeZone::system();
        if self.consumer.has_read_all() {
            self.policy.tick(now, monitor);
            // Retention, or a replaced journal, can take an end away before it is read.
            if Instant::now() >= self.next_audit {
                let missing = self.policy.open_events().filter(|event| !monitor.is_open(event));
                let missing: HashSet<_> = missing.map(|event| event.id.clone()).collect();
                let is_lost =
                    |it: &Event| missing.contains(&it.id) && self.missing.contains(&it.id);
                self.policy.abandon(EndReason::Crash, now, is_lost);
                (self.missing, self.next_audit) = (missing, Instant::now() + AUDIT);
            }
        }
        self.policy.condense(now, self.is_delayed);
        self.is_delayed &= self.waiting() > 0;
        self.save();
    }

    fn waiting(&self) -> usize {
        self.policy.memory.waiting.len() + usize::from(self.policy.memory.summary.is_some())
    }

    fn save(&self) {
        // Only a time before 1970 has no JSON form.
        let json = serde_json::to_string(&self.policy.memory).ok();
        self.consumer.remember(json, self.waiting());
    }

    fn recent_snapshot(&self, event: &Event) -> Option<Arc<[u8]>> {
        self.consumer.monitor.storage.pictures.lock().get(&event.id)
    }

    fn stored_snapshot(&self, event: &Event) -> Option<PathBuf> {
        let dir = self.consumer.monitor.storage.outbox.lock().offsets()?.dir.clone();
        std::path::absolute(dir.join(event.snapshot.as_ref()?)).ok().filter(|path| path.is_file())
    }
}
