//! Writes lines from a thread of its own, so that a reader who blocks holds up nobody else.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::model::error::Error;

/// A pipe takes this much at once or not at all, so an exit leaves no half of a short line.
const ATOMIC_WRITE: usize = 4096;

/// A queue without a bound of its own: callers look at [`Lines::backlog`] and decide.
pub struct Lines(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// Bytes that are waiting or being written.
    backlog: usize,
    failure: Option<Arc<io::Error>>,
    closed: bool,
}

impl Lines {
    pub fn start(name: &str, writer: impl Write + Send + 'static) -> Result<Self, Error> {
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        let thread = thread::Builder::new().name(name.to_owned());
        thread
            .spawn(move || own.drain(writer))
            .map_err(|cause| Error::failed(format!("cannot start the {name} thread: {cause}")))?;
        Ok(Self(shared))
    }

    /// Adds `line` and a line break. After a failure, nothing more is kept.
    pub fn push(&self, line: &[u8]) {
        let mut state = self.0.state.lock();
        if state.failure.is_none() {
            state.waiting.extend_from_slice(line);
            state.waiting.push(b'\n');
            state.backlog += line.len() + 1;
            self.0.filled.notify_one();
        }
    }

    /// The bytes that the reader has not taken yet.
    pub fn backlog(&self) -> usize {
        self.0.state.lock().backlog
    }

    pub fn failure(&self) -> Option<Arc<io::Error>> {
        self.0.state.lock().failure.clone()
    }

    /// Waits until all is written or the writer has failed. False if `deadline` came first.
    pub fn flush(&self, deadline: Instant) -> bool {
        let mut state = self.0.state.lock();
        self.0.drained.wait_while_until(&mut state, |state| state.backlog > 0, deadline);
        state.backlog == 0
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.filled.notify_one();
    }
}

impl Shared {
    fn drain(&self, mut writer: impl Write) {
        let mut taken = Vec::new();
        loop {
            let mut state = self.state.lock();
            self.filled.wait_while(&mut state, |state| state.waiting.is_empty() && !state.closed);
            taken.clear();
            std::mem::swap(&mut taken, &mut state.waiting);
            drop(state);
            if taken.is_empty() {
                return;
            }
            let mut rest = &taken[..];
            while !rest.is_empty() {
                let piece = rest.split_off(..whole_lines(rest)).expect("within the slice");
                let written = writer.write_all(piece);
                let mut state = self.state.lock();
                state.backlog -= piece.len();
                if let Err(error) = written {
                    *state = State { failure: Some(error.into()), ..State::default() };
                    self.drained.notify_all();
                    return;
                }
            }
            self.drained.notify_all();
        }
    }
}

/// The length of as many lines as one atomic write takes, or else of one long line.
fn whole_lines(text: &[u8]) -> usize {
    let is_break = |byte: &u8| *byte == b'\n';
    let last_that_fits = text[..text.len().min(ATOMIC_WRITE)].iter().rposition(is_break);
    last_that_fits.or_else(|| text.iter().position(is_break)).map_or(text.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::time::Duration;

    use super::*;

    fn patience() -> Instant {
        Instant::now() + Duration::from_secs(120)
    }

    #[test]
    fn lines_wait_for_a_blocked_reader_and_arrive_whole_and_in_order() {
        let (mut reader, writer) = io::pipe().unwrap();
        let lines = Lines::start("test", writer).unwrap();
        let sent: Vec<String> = (0..500).map(|n| format!("{n}:").repeat(n * 3)).collect();
        sent.iter().for_each(|line| lines.push(line.as_bytes()));
        assert!(!lines.flush(Instant::now() + Duration::from_millis(20)));
        assert!(lines.backlog() > 0);

        drop(lines);
        let mut received = String::new();
        reader.read_to_string(&mut received).unwrap();
        assert_eq!(received.lines().collect::<Vec<_>>(), sent);
    }

    #[test]
    fn a_reader_that_leaves_is_a_failure_and_nothing_piles_up_after_it() {
        let (_, writer) = io::pipe().unwrap();
        let lines = Lines::start("test", writer).unwrap();
        // A process that another test is forking may hold the reading end for a moment.
        while lines.failure().is_none() {
            lines.push(b"one");
            assert!(lines.flush(patience()));
        }
        lines.push(b"two");
        assert_eq!(lines.failure().unwrap().kind(), io::ErrorKind::BrokenPipe);
        assert_eq!(lines.backlog(), 0);
    }
}
