//! One queue per camera, between the cameras' threads and the first stage.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::plan::Shape;
use super::slot::{Counters, Message, WhenFull, Work};
use crate::analyzer::health;
use crate::analyzer::objects::LOOK_INTERVAL;
use crate::analyzer::settings::CameraSettings;
use crate::model::health::ReferenceView;
use crate::model::measurement::CameraId;
use crate::model::record::EndReason;

/// Frames that may wait in a mailbox. The second keeps the stages fed.
pub const WAITING_FRAMES: usize = 2;
/// A file waits while this many of its looks are unanswered.
const OPEN_LOOKS: usize = 2;
const LARGEST_BATCH: usize = 64;
/// How long a file's frame waits for those of other files, since each batch costs some CPU time.
const GATHERING: Duration = Duration::from_millis(4);

/// The camera was closed, or the engine has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the camera is closed, or the analyzer has ended")]
pub struct Closed;

#[derive(Default)]
pub struct Mailboxes {
    state: Mutex<State>,
    posted: Condvar,
}

#[derive(Default)]
struct State {
    boxes: BTreeMap<CameraId, Mailbox>,
    /// The cameras that have messages, longest waiting first.
    ready: VecDeque<CameraId>,
    /// One of those cannot wait for a fuller batch.
    is_urgent: bool,
    opened: u64,
    holds_files: bool,
    finished: bool,
}

struct Mailbox {
    messages: VecDeque<Message>,
    frames: usize,
    room: Arc<Condvar>,
    counters: Arc<Counters>,
    settings: Arc<CameraSettings>,
    run: u64,
    /// The shape of this run's frames, once one has come.
    shape: Option<Shape>,
    /// Which health interval of this run was inspected last.
    inspected: Option<u64>,
    /// The same for looks, and how many of a file's are unanswered.
    looked: Option<u128>,
    open_looks: usize,
    /// When a live frame first found no room, until one finds the mailbox empty again.
    behind_since: Option<Instant>,
    /// Its sender waits for each report.
    is_hurried: bool,
    closed: bool,
}

/// Permission to post one frame.
pub struct Admission {
    pub settings: Arc<CameraSettings>,
    run: u64,
}

impl State {
    fn is_due(&self) -> bool {
        self.finished || self.is_urgent || self.ready.len() >= self.boxes.len().min(LARGEST_BATCH)
    }
}

impl Mailbox {
    fn is_urgent(&self) -> bool {
        let cannot_wait = |message: &Message| match message {
            Message::Frame(work) => {
                work.when_full == WhenFull::DropOldest || work.purpose.is_comparison()
            }
            message => matches!(message, Message::Ask(_)),
        };
        self.frames >= WAITING_FRAMES
            || self.messages.iter().any(|message| self.is_hurried || cannot_wait(message))
    }

    /// For a frame that would rather wait than be dropped.
    fn is_full(&self) -> bool {
        self.frames >= WAITING_FRAMES || self.open_looks >= OPEN_LOOKS
    }

    fn end_run(&mut self, reason: EndReason) {
        self.run += 1;
        if self.shape.take().is_some() {
            self.messages.push_back(Message::End(reason));
        }
    }

    fn close(&mut self, reason: EndReason) {
        self.end_run(reason);
        self.messages.push_back(Message::Close);
        self.closed = true;
        self.room.notify_all();
    }

    fn drop_oldest_frame(&mut self) -> Option<Message> {
        let oldest =
            self.messages.iter().position(|message| matches!(message, Message::Frame(_)))?;
        self.frames -= 1;
        self.counters.dropped.fetch_add(1, Ordering::Relaxed);
        self.messages.remove(oldest)
    }

    /// Moves messages to `batch`, up to and including the first frame.
    fn take(&mut self, camera: CameraId, batch: &mut Vec<(CameraId, Message)>) {
        while let Some(mut message) = self.messages.pop_front() {
            match &mut message {
                Message::Frame(work) => {
                    // Decided here, where no frame can be dropped any more.
                    let interval =
                        (work.stamp.pts.seconds() / health::INTERVAL.as_secs_f64()) as u64;
                    let is_for_rules = work.purpose.is_for_rules();
                    let watched = is_for_rules && !work.plan.layout.camera.health.kinds.is_empty();
                    work.inspect = watched && self.inspected.replace(interval) != Some(interval);
                    let interval = work.stamp.pts.0.as_millis() / LOOK_INTERVAL.as_millis();
                    work.is_look = is_for_rules
                        && work.plan.layout.has_looks()
                        && self.looked.replace(interval) != Some(interval);
                    self.open_looks +=
                        usize::from(work.is_look && work.when_full == WhenFull::Wait);
                    self.frames -= 1;
                    self.room.notify_one();
                    return batch.push((camera, message));
                }
                Message::End(_) | Message::Rewind => (self.inspected, self.looked) = (None, None),
                _ => {}
            }
            batch.push((camera, message));
        }
    }
}

impl Mailboxes {
    pub fn open(
        &self,
        settings: Arc<CameraSettings>,
        counters: Arc<Counters>,
        reference: Option<ReferenceView>,
    ) -> CameraId {
        let mut state = self.state.lock();
        let camera = CameraId(state.opened);
        state.opened += 1;
        if !state.finished {
            let mailbox = Mailbox {
                messages: VecDeque::from([Message::Open(counters.clone(), reference)]),
                frames: 0,
                room: Arc::default(),
                counters,
                settings,
                run: 0,
                shape: None,
                inspected: None,
                looked: None,
                open_looks: 0,
                behind_since: None,
                is_hurried: false,
                closed: false,
            };
            state.boxes.insert(camera, mailbox);
            state.ready.push_back(camera);
            self.posted.notify_one();
        }
        camera
    }

    /// Changes an open mailbox, and puts it in line if that gave it its first message.
    fn change<T>(
        &self,
        state: &mut State,
        camera: CameraId,
        change: impl FnOnce(&mut Mailbox) -> T,
    ) -> Result<T, Closed> {
        let mailbox =
            state.boxes.get_mut(&camera).filter(|mailbox| !mailbox.closed).ok_or(Closed)?;
        let was_empty = mailbox.messages.is_empty();
        let result = change(mailbox);
        let joins = was_empty && !mailbox.messages.is_empty();
        state.is_urgent |= mailbox.is_urgent();
        state.ready.extend(joins.then_some(camera));
        if state.is_due() || (joins && state.ready.len() == 1) {
            self.posted.notify_one();
        }
        Ok(result)
    }

    /// Whatever is sent to a closed camera has nobody left to care about it.
    fn send(&self, camera: CameraId, change: impl FnOnce(&mut Mailbox)) {
        let _ = self.change(&mut self.state.lock(), camera, change);
    }

    /// Waits for room for a live frame, unless the camera has been behind for `longest`. A burst
    /// is over by then. Overload is not, and waiting on would only add to the delay.
    pub fn wait_out_burst(&self, camera: CameraId, longest: Duration) {
        let mut state = self.state.lock();
        while let Some(mailbox) = state.boxes.get_mut(&camera).filter(|mailbox| !mailbox.closed) {
            if mailbox.frames == 0 {
                mailbox.behind_since = None;
            }
            if mailbox.frames < WAITING_FRAMES {
                return;
            }
            let deadline = *mailbox.behind_since.get_or_insert_with(Instant::now) + longest;
            if mailbox.room.clone().wait_until(&mut state, deadline).timed_out() {
                return;
            }
        }
    }

    /// False if a frame that is told to wait would still have to at `deadline`.
    pub fn wait_for_room(&self, camera: CameraId, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        while let Some(mailbox) = state.boxes.get(&camera).filter(|it| !it.closed && it.is_full()) {
            if mailbox.room.clone().wait_until(&mut state, deadline).timed_out() {
                return false;
            }
        }
        true
    }

    /// Waits for room if `when_full` says so. A new shape starts a new run.
    pub fn admit(
        &self,
        camera: CameraId,
        shape: Shape,
        when_full: WhenFull,
        is_live: bool,
    ) -> Result<Admission, Closed> {
        let mut state = self.state.lock();
        loop {
            let held = state.holds_files && !is_live;
            let must_wait = |mailbox: &mut Mailbox| {
                (when_full == WhenFull::Wait && (held || mailbox.is_full()))
                    .then(|| mailbox.room.clone())
            };
            let Some(room) = self.change(&mut state, camera, must_wait)? else { break };
            room.wait(&mut state);
        }
        self.change(&mut state, camera, |mailbox| {
            if mailbox.shape.is_some_and(|known| known != shape) {
                mailbox.end_run(EndReason::StreamChanged);
            }
            mailbox.shape = Some(shape);
            Admission { settings: mailbox.settings.clone(), run: mailbox.run }
        })
    }

    pub fn post_frame(
        &self,
        camera: CameraId,
        admission: &Admission,
        work: Work,
    ) -> Result<(), Closed> {
        let mut unsent = Some(work);
        let dropped = self.change(&mut self.state.lock(), camera, |mailbox| {
            let work = unsent.take()?;
            if admission.run != mailbox.run {
                mailbox.counters.dropped.fetch_add(1, Ordering::Relaxed);
                return Some(Message::Frame(work));
            }
            let overflows =
                work.when_full == WhenFull::DropOldest && mailbox.frames >= WAITING_FRAMES;
            mailbox.messages.push_back(Message::Frame(work));
            mailbox.frames += 1;
            if overflows { mailbox.drop_oldest_frame() } else { None }
        });
        // Letting go of a frame calls into its source, so that waits until the lock is free.
        dropped.map(drop)
    }

    pub fn post(&self, camera: CameraId, message: Message) {
        self.send(camera, |mailbox| mailbox.messages.push_back(message));
    }

    pub fn reconfigure(&self, camera: CameraId, settings: Arc<CameraSettings>) {
        self.send(camera, |mailbox| mailbox.settings = settings);
    }

    pub fn hurry(&self, camera: CameraId) {
        self.send(camera, |mailbox| mailbox.is_hurried = true);
    }

    pub fn end_run(&self, camera: CameraId, reason: EndReason) {
        self.send(camera, |mailbox| mailbox.end_run(reason));
    }

    pub fn close(&self, camera: CameraId, reason: EndReason) {
        self.send(camera, |mailbox| mailbox.close(reason));
    }

    /// So many more of a file's looks have been answered.
    pub fn release_looks(&self, camera: CameraId, looks: usize) {
        self.send(camera, |mailbox| {
            mailbox.open_looks -= looks;
            mailbox.room.notify_one();
        });
    }

    pub fn hold_files(&self, held: bool) {
        let mut state = self.state.lock();
        state.holds_files = held;
        for mailbox in state.boxes.values() {
            mailbox.room.notify_all();
        }
    }

    /// Closes every camera. What was posted is still taken.
    pub fn finish(&self) {
        let mut state = self.state.lock();
        state.finished = true;
        for camera in state.boxes.keys().copied().collect::<Vec<_>>() {
            let _ = self.change(&mut state, camera, |mailbox| mailbox.close(EndReason::Shutdown));
        }
        self.posted.notify_all();
    }

    /// Waits for messages and takes a batch, round-robin. False when none will come any more.
    pub fn take(&self, batch: &mut Vec<(CameraId, Message)>) -> bool {
        let mut state = self.state.lock();
        self.posted.wait_while(&mut state, |state| state.ready.is_empty() && !state.finished);
        self.posted.wait_while_for(&mut state, |state| !state.is_due(), GATHERING);
        let State { boxes, ready, is_urgent, .. } = &mut *state;
        for _ in 0..ready.len().min(LARGEST_BATCH) {
            let camera = ready.pop_front().expect("counted above");
            let mailbox = boxes.get_mut(&camera).expect("a mailbox outlives its messages");
            mailbox.take(camera, batch);
            if !mailbox.messages.is_empty() {
                ready.push_back(camera);
            } else if mailbox.closed {
                boxes.remove(&camera);
            }
        }
        *is_urgent = ready.iter().any(|camera| boxes[camera].is_urgent());
        !batch.is_empty()
    }
}
