//! The rules thread: a node from its start, through reloads, to its end.

use std::thread;
use std::time::SystemTime;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, select};

use super::cameras::{self, Cameras};
use super::dispatcher::Dispatcher;
use super::objects::{self, Download};
use super::validate::{Sources, validate};
use super::{Commands, Config, Finished, Observer, Stop, gpu, memory};
use crate::analyzer::engine::Outcomes;
use crate::analyzer::outcome::Outcome;
use crate::analyzer::{Analyzer, Model, Options};
use crate::capture::settings::Source;
use crate::config;
use crate::config::settings::Settings;
use crate::model::command::{Command, Reply};
use crate::model::error::Error;
use crate::model::hang::HangDetector;
use crate::model::measurement::CameraId;
use crate::model::redaction;
use crate::storage::timer::Timer;

const TICK: Duration = Duration::from_millis(250);
/// The tick while a pipeline winds down, or files or records are held back.
const QUICK_TICK: Duration = Duration::from_millis(10);
/// A stage is hung once it has been on one batch for this long.
const HUNG: Duration = Duration::from_secs(15);
/// From a stop until the engine must be done, and the outputs. The process has two seconds.
const DRAIN: Duration = Duration::from_millis(700);
const FLUSH: Duration = Duration::from_millis(1400);
/// What the outputs get when the files have ended and nobody is in a hurry.
const PATIENT_FLUSH: Duration = Duration::from_secs(10);

type Reloaded = Result<(Settings, Sources, Option<Model>), Error>;

struct Node<'a> {
    config: &'a Config,
    settings: Settings,
    analyzer: Analyzer,
    cameras: Cameras,
    out: Dispatcher<'a>,
    failures: Vec<Error>,
    next_tick: Instant,
    hang: HangDetector,
    holds_files: bool,
    /// Its cameras may come from its page, which has to outlast any that ends.
    outlasts_sources: bool,
    /// The config that is being read, and who asked for that.
    reload: Option<(Receiver<Reloaded>, Vec<Reply>)>,
    /// Those who asked meanwhile, for whom it must be read again.
    next_reload: Vec<Reply>,
}

enum Ending {
    SourcesEnded,
    Stopped,
    /// The engine ended by itself, and knows why.
    EngineFailed,
    Hung(&'static str),
}

/// Runs `config` on this thread until its cameras end, `stop` is used, or the engine fails.
pub fn run<'a>(
    config: &'a Config,
    observer: &'a mut dyn Observer,
    stop: &Stop,
    commands: Commands,
) -> Result<Finished, Error> {
    let settings = config.loaded.settings.clone();
    let sources = validate(&config.loaded)?;
    if let [Err(error)] = &sources[..] {
        return Err(error.clone());
    }
    let mut analyzer = Analyzer::new(Options {
        backend: settings.backend,
        tiles: settings.tiles,
        tracks: settings.tracks,
        model: objects::prepare(&config.loaded, Download::IfMissing)?,
        node: settings.node.clone(),
        clock: Some(SystemTime::now),
        memory_limit: Some(memory::available(1)),
    })?;
    analyzer.utc_offset = Some(utc_offset);
    let outcomes = analyzer.outcomes.clone();
    let mut out = Dispatcher::start(&settings, commands.sender.clone(), observer)?;
    if let Some(cause) = &analyzer.engine.gpu_error {
        gpu::report_fallback(cause, &mut out);
    }
    let most_open_files =
        config.most_open_files.unwrap_or_else(|| cameras::most_open_files(&analyzer.engine));
    let mut cameras = Cameras::new(analyzer.backend(), most_open_files);
    cameras.configure(&settings, &sources);
    if settings.cameras.is_empty() {
        log::info!("the config has no cameras; waiting for a reload");
    }
    let mut node = Node {
        outlasts_sources: is_set_up_on_the_page(&settings),
        config,
        settings,
        analyzer,
        cameras,
        out,
        failures: Vec::new(),
        next_tick: Instant::now(),
        hang: HangDetector::new(8 * TICK),
        holds_files: false,
        reload: None,
        next_reload: Vec::new(),
    };
    let ending = node.serve(&outcomes, &commands.receiver, stop);
    node.finish(ending, outcomes)
}

/// Of the sources that a form takes, only an HTTP URL can end.
fn is_set_up_on_the_page(Settings { file, http, cameras, .. }: &Settings) -> bool {
    let is_http = |source: &Source| matches!(source, Source::Url { url, .. } if url.expose().starts_with("http"));
    file.is_some()
        && http.is_some()
        && (cameras.is_empty() || cameras.iter().any(|it| is_http(&it.capture.source)))
}

impl Node<'_> {
    fn serve(
        &mut self,
        outcomes: &Outcomes,
        commands: &Receiver<(Command, Reply)>,
        stop: &Stop,
    ) -> Ending {
        let no_reload = channel::never();
        loop {
            if Instant::now() >= self.next_tick
                && let Some(ending) = self.tick()
            {
                return ending;
            }
            self.out.release();
            self.hold_files();
            let wait = self.next_tick.saturating_duration_since(Instant::now());
            let is_waiting = self.holds_files || self.out.is_holding();
            select! {
                recv(stop.stopped) -> _ => return Ending::Stopped,
                recv(outcomes) -> batch => match batch {
                    Ok(batch) => self.evaluate(batch),
                    Err(_) => return Ending::EngineFailed,
                },
                recv(commands) -> command => { let (command, reply) = command.expect("the caller has a sender"); self.handle_command(command, reply); }
                recv(self.reload.as_ref().map_or(&no_reload, |(reading, _)| reading)) -> read => {
                    let lost = || Err(Error::failed("the thread that reads it failed"));
                    self.apply_reload(read.unwrap_or_else(|_| lost()));
                }
                default(if is_waiting { wait.min(QUICK_TICK) } else { wait }) => {}
            }
        }
    }

    fn evaluate(&mut self, batch: Vec<(CameraId, Outcome)>) {
        for (camera, outcome) in batch {
            let Some(report) = self.analyzer.evaluate(camera, outcome) else { continue };
            if report.is_last {
                self.next_tick = Instant::now();
            }
            self.cameras.dispatch(report, &mut self.out);
        }
    }

    fn hold_files(&mut self) {
        if self.holds_files != self.out.is_behind() {
            self.holds_files = !self.holds_files;
            self.analyzer.engine.hold_files(self.holds_files);
        }
    }

    fn tick(&mut self) -> Option<Ending> {
        self.end_timers(|_, timer| timer.remaining(SystemTime::now()).is_zero());
        for error in self.cameras.advance(&mut self.analyzer, &mut self.out) {
            self.out.observer.source_failed(&error);
            self.failures.push(error);
        }
        let hung = self.analyzer.engine.hung_stage(HUNG);
        let is_confirmed = self.hang.check(hung.is_none(), TICK).is_none();
        let progress = self.cameras.progress();
        self.out.tick(&self.analyzer.engine, self.cameras.totals(), hung, progress);
        let have_ended = self.cameras.have_ended() && !self.outlasts_sources;
        let pause = if have_ended || self.cameras.is_changing() { QUICK_TICK } else { TICK };
        self.next_tick = Instant::now() + pause;
        match hung {
            Some(stage) if is_confirmed => Some(Ending::Hung(stage)),
            _ => (have_ended && !self.out.is_writing()).then_some(Ending::SourcesEnded),
        }
    }

    fn handle_command(&mut self, command: Command, reply: Reply) {
        match command {
            Command::Reload => return self.start_reload(vec![reply]),
            Command::AcceptView { camera } => {
                self.cameras.accept_view(camera.as_deref());
                let detail = "the present view is taken as the reference".to_owned();
                self.out.notify(log::Level::Info, camera, "view_accepted", detail);
            }
            Command::Arm { camera: Some(camera), .. } if !self.cameras.contains(&camera) => {
                return reply(Err(Error::usage(format!("there is no camera {camera}"))));
            }
            Command::Arm { camera, armed, length } => {
                let all = || self.settings.cameras.iter().map(|it| it.name.clone()).collect();
                for camera in camera.map_or_else(all, |camera| vec![camera]) {
                    self.arm(camera, armed, length);
                }
            }
        }
        reply(Ok(()));
    }

    fn arm(&mut self, camera: String, armed: bool, length: Option<Duration>) {
        self.out.outputs.set_armed(&camera, armed, length);
        self.cameras.arm(&camera, armed, &mut self.analyzer, &mut self.out);
        let length = length.map(|it| format!(" for {}", humantime::format_duration(it)));
        let (reason, effect) = match armed {
            true => ("armed", ""),
            false => ("disarmed", ": only health events are raised"),
        };
        let detail = format!("{reason}{}{effect}", length.unwrap_or_default());
        self.out.notify(log::Level::Info, Some(camera), reason, detail);
    }

    /// Switches back the cameras that were armed or disarmed for a time, if that `is_over`.
    fn end_timers(&mut self, is_over: impl Fn(bool, Timer) -> bool) {
        let timers = self.out.outputs.monitor.storage.persisted.lock().timers();
        for (camera, armed, _) in timers.into_iter().filter(|(_, armed, it)| is_over(*armed, *it)) {
            self.arm(camera, !armed, None);
        }
    }

    /// Reads on another thread: a slow disk or a plugin that loads must cost no camera a frame.
    fn start_reload(&mut self, replies: Vec<Reply>) {
        let Some((path, overrides)) = self.config.origin.clone() else {
            let error = Error::usage("nothing to reload: this run has no config file");
            log::warn!("{error}");
            return replies.into_iter().for_each(|reply| reply(Err(error.clone())));
        };
        if self.reload.is_some() {
            return self.next_reload.extend(replies);
        }
        let read = move || {
            let loaded = config::load(&path, &overrides)?;
            let sources = validate(&loaded)?;
            let model = objects::prepare(&loaded, Download::IfMissing)?;
            Ok((loaded.settings, sources, model))
        };
        self.reload = Some((in_background("reload", read), replies));
    }

    fn apply_reload(&mut self, read: Reloaded) {
        let result = read
            .map(|(settings, sources, model)| {
                self.outlasts_sources |= is_set_up_on_the_page(&settings);
                self.apply(settings, &sources, model)
            })
            .map_err(|error| {
                let detail = redaction::redact(&format!("{error}; the config in use stays"));
                self.out.notify(log::Level::Error, None, "reload_refused", detail.clone());
                Error::usage(detail)
            });
        for reply in self.reload.take().into_iter().flat_map(|(_, replies)| replies) {
            reply(result.clone());
        }
        let replies = std::mem::take(&mut self.next_reload);
        if !replies.is_empty() {
            self.start_reload(replies);
        }
    }

    fn apply(&mut self, new: Settings, sources: &Sources, model: Option<Model>) {
        let Settings { node, backend, tiles, tracks, objects, .. } = &self.settings;
        let mut detail = "the config was reloaded".to_owned();
        for (key, differs) in [
            ("node", new.node != *node),
            ("backend", new.backend != *backend),
            ("tiles", new.tiles != *tiles),
            ("tracks", new.tracks != *tracks),
            (
                "runtime",
                new.objects.runtime != objects.runtime && objects::is_needed(&self.settings),
            ),
        ] {
            if differs {
                detail += &format!("; the new `{key}` needs a restart");
            }
        }
        self.settings = Settings {
            node: node.clone(),
            backend: *backend,
            tiles: *tiles,
            tracks: *tracks,
            ..new
        };
        self.analyzer.engine.set_model(model);
        self.out.reconfigure(&self.settings);
        self.cameras.configure(&self.settings, sources);
        self.cameras.renew_taps(&self.out);
        self.out.notify(log::Level::Info, None, "reloaded", detail);
        self.next_tick = Instant::now();
    }

    fn finish(mut self, ending: Ending, outcomes: Outcomes) -> Result<Finished, Error> {
        let began = Instant::now();
        self.cameras.stop();
        while !self.cameras.are_closed()
            && let Ok(batch) = outcomes.recv_deadline(began + DRAIN)
        {
            self.evaluate(batch);
        }
        drop(outcomes);
        if self.settings.outputs.journal.is_none() {
            // A broker would remember the switch without its timer, and leave the camera disarmed.
            self.end_timers(|armed, _| !armed);
        }
        let Self { mut analyzer, cameras, mut out, mut failures, .. } = self;
        cameras.conclude(&mut analyzer, &mut out);
        // A stage that hangs would never be joined.
        let engine = in_background("finish", move || analyzer.finish());

        let is_patient = matches!(ending, Ending::SourcesEnded);
        let deadline = began + if is_patient { PATIENT_FLUSH } else { FLUSH };
        let delivered = out.finish(deadline);
        cameras.join(deadline);
        match (ending, engine.recv_deadline(deadline)) {
            (Ending::Hung(stage), _) => {
                let seconds = HUNG.as_secs();
                return Err(Error::failed(format!("the {stage} stage has hung for {seconds} s")));
            }
            (_, Ok(Err(error))) => return Err(error),
            (Ending::EngineFailed, _) => return Err(Error::failed("the engine ended by itself")),
            (Ending::SourcesEnded, _) => delivered?,
            (Ending::Stopped, _) => {
                failures.clear();
                delivered.unwrap_or_else(|error| log::warn!("{error}"));
            }
        }
        Ok(Finished { failures })
    }
}

fn utc_offset(time: SystemTime) -> i32 {
    jiff::tz::TimeZone::system().to_offset(time.try_into().unwrap_or_default()).seconds()
}

/// The receiver closes without a result if the thread cannot start or panics.
fn in_background<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Receiver<T> {
    let (sender, receiver) = channel::bounded(1);
    if let Err(error) =
        thread::Builder::new().name(name.into()).spawn(move || sender.send(work()).is_ok())
    {
        log::error!("cannot start the {name} thread: {error}");
    }
    receiver
}
