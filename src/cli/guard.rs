//! The process around a run: signals, systemd, panics, and an exit that nothing can hold up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crossbeam::channel::RecvTimeoutError;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::logging;
use crate::model::command::{Command, NodeHandle};
use crate::model::error::Error;
use crate::model::hang::HangDetector;
use crate::node::Stop;

/// From a stop to the forced exit. With the log's last lines, that stays under two seconds.
const GRACE: Duration = Duration::from_millis(1700);
/// How long an exit waits for systemd to take the news of the stop.
const STOP_NOTIFY_WAIT: Duration = Duration::from_millis(500);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The silence of the rules thread after which systemd hears no more, and after which we give up.
const LATE: Duration = Duration::from_secs(2);
const HUNG: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct Guard(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stop: Stop,
    /// Stopped once systemd has been told of the stop.
    stop_notified: Stop,
    /// Set by the first failure that is reported.
    status: OnceLock<u8>,
    is_ready: AtomicBool,
    heartbeat: AtomicBool,
}

impl Guard {
    pub fn start(commands: NodeHandle) -> Result<Self, Error> {
        let guard = Self::default();
        let failed = |error| Error::failed(format!("cannot handle signals: {error}"));
        let signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGXFSZ]).map_err(failed)?;
        let [listener, rules, reporter] = std::array::from_fn(|_| guard.clone());
        let thread = |name: &str| thread::Builder::new().name(name.to_owned());
        thread("signals").spawn(move || listener.listen(signals, &commands)).map_err(failed)?;
        thread("guard").spawn(move || rules.watch()).map_err(failed)?;
        // A thread that dies quietly would leave a monitor that only seems to work.
        std::panic::set_hook(Box::new(move |panic| {
            let name = thread::current().name().unwrap_or("unnamed").to_owned();
            let trace = std::backtrace::Backtrace::capture();
            let trace = match trace.status() {
                std::backtrace::BacktraceStatus::Captured => format!("\n{trace}"),
                _ => String::new(),
            };
            reporter.fail(&Error::failed(format!("the {name} thread {panic}{trace}")));
        }));
        Ok(guard)
    }

    pub fn stop(&self) -> &Stop {
        &self.0.stop
    }

    /// Says that the rules thread is alive. The first time, that the node is ready.
    pub fn beat(&self) {
        self.0.heartbeat.store(true, Ordering::Relaxed);
        if !self.0.is_ready.swap(true, Ordering::Relaxed) {
            notify(NotifyState::Ready);
        }
    }

    /// Stops the run. Only the first failure is reported, since later ones follow from it.
    pub fn fail(&self, error: &Error) {
        if self.0.status.set(error.exit_status()).is_ok() {
            logging::report(error);
        }
        self.0.stop.stop();
    }

    /// The exit status, if a failure has set one. A quick exit would outrun the message to systemd.
    pub fn finish(self) -> Option<u8> {
        if self.0.stop.is_stopped() {
            let _ = self.0.stop_notified.stopped.recv_timeout(STOP_NOTIFY_WAIT);
        }
        self.status()
    }

    fn status(&self) -> Option<u8> {
        self.0.status.get().copied()
    }

    fn listen(&self, mut signals: Signals, commands: &NodeHandle) {
        for signal in &mut signals {
            // A command fails to arrive only when the run is over.
            match signal {
                SIGHUP => drop(commands.send(Command::Reload)),
                SIGUSR1 => drop(commands.send(Command::AcceptView { camera: None })),
                // A file has reached its size limit. The write that failed reports that.
                SIGXFSZ => {}
                _ => self.0.stop.stop(),
            }
        }
    }

    fn watch(&self) {
        let watchdog = sd_notify::watchdog_enabled();
        let interval = watchdog.map_or(CHECK_INTERVAL, |limit| CHECK_INTERVAL.min(limit / 4));
        let mut detector = HangDetector::new(HUNG);
        while self.0.stop.stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            if !self.0.is_ready.load(Ordering::Relaxed) {
                continue;
            }
            match detector.check(self.0.heartbeat.swap(false, Ordering::Relaxed), interval) {
                Some(stalled) if stalled < LATE && watchdog.is_some() => {
                    notify(NotifyState::Watchdog)
                }
                Some(_) => {}
                None => {
                    let seconds = HUNG.as_secs();
                    self.fail(&Error::failed(format!("the rules thread has hung for {seconds} s")));
                }
            }
        }
        let stop_notified = self.0.stop_notified.clone();
        let stopping = move || {
            notify(NotifyState::Stopping);
            stop_notified.stop();
        };
        // Even this can block, on a supervisor that does not read.
        drop(thread::Builder::new().spawn(stopping));
        thread::sleep(GRACE);
        log::warn!("exiting without waiting any longer for the cameras and outputs");
        log::logger().flush();
        signal_hook::low_level::exit(self.status().unwrap_or(0).into());
    }
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        log::debug!("cannot reach systemd: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_rules_thread_first_starves_the_watchdog_and_then_ends_the_process() {
        let mut detector = HangDetector::new(HUNG);
        let mut is_on_time = |beat| detector.check(beat, CHECK_INTERVAL).map(|it| it < LATE);
        assert_eq!(is_on_time(false), Some(true));
        (1..19).for_each(|_| assert_eq!(is_on_time(false), Some(false)));
        assert_eq!(is_on_time(false), None);
        assert_eq!(is_on_time(true), Some(true));
    }

    /// The guard ends its process, so the test runs itself again as that process.
    #[test]
    fn a_panic_on_any_thread_ends_the_process_with_a_message_and_status_1() {
        const IS_CHILD: &str = "TILEWATCH_TEST_PANIC";
        if std::env::var_os(IS_CHILD).is_some() {
            Guard::start(NodeHandle(crossbeam::channel::unbounded().0)).unwrap();
            let stage = thread::Builder::new().name("measure".to_owned());
            stage.spawn(|| panic!("on purpose")).unwrap();
            return thread::sleep(Duration::from_secs(120));
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        let output = child.env(IS_CHILD, "1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{said}");
        assert!(said.contains("error: the measure thread panicked") && said.contains("on purpose"));
    }

    #[test]
    fn the_first_failure_sets_the_status_and_stops_the_run() {
        let guard = Guard::default();
        guard.fail(&Error::gpu("a fault on purpose"));
        guard.fail(&Error::failed("what follows from it"));
        assert_eq!(guard.status(), Some(3));
        assert!(guard.stop().is_stopped());
    }
}
