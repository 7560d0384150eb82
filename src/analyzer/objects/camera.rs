//! One camera on the track thread: its trackers, its look at the detector, and what waits for that.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::bounds::Bounds;
use super::detector::{Detection, Model, Query};
use super::foreground::Foreground;
use super::ground::Ground;
use super::tracker::{Look, Tracker};
use super::{FullFrame, Tracks, labels, regions};
use crate::analyzer::outcome::{Layout, Measurement, Outcome};
use crate::model::error::Error;
use crate::model::geometry::Rect;
use crate::model::measurement::RuleMeasurement;
use crate::model::picture::Picture;
use crate::model::record::Looks;
use crate::model::time::MediaTime;

/// A live camera's rules are inactive while one look takes longer than this, or while more than
/// this share of about the last 25 looks is skipped. They work again below the second share.
const LONGEST_LOOK: Duration = Duration::from_secs(5);
const BEHIND: [f32; 2] = [0.5, 0.3];
const LOOKS_REMEMBERED: f32 = 25.0;
/// How often a detector that has failed is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// In fine tiles: the smallest patch that the model is shown, and that is followed without it.
const LEAST_PATCH: [usize; 2] = [2, 4];
const MOST_PATCHES: usize = 48;

/// What the engine keeps of a frame for tracking.
#[derive(Debug)]
pub struct Sighting {
    /// On the layout's fine grid: for patches if they are followed, then for the model.
    pub measured: Vec<RuleMeasurement>,
    /// On a look.
    pub frame: Option<Arc<FullFrame>>,
    /// If patches are followed.
    pub picture: Option<Arc<Picture>>,
    /// It is a file's, or a camera's that catches up, and waits for its look.
    pub waits: bool,
    /// The camera's counters.
    pub looks: Arc<Mutex<Looks>>,
}

/// What the camera wants done after each step.
#[derive(Default)]
pub struct Actions {
    pub outcomes: Vec<Outcome>,
    /// With whether a file waits for it.
    pub query: Option<(Model, Query, bool)>,
    /// How many of a file's looks are over.
    pub released: usize,
}

struct Pending {
    now: MediaTime,
    foreground: Foreground,
    frame: Arc<FullFrame>,
}

/// A look that is with the detector.
struct Asked {
    /// `None` if tracking has started anew since, so that the answer is of no use.
    look: Option<(Pending, Vec<Rect>)>,
    since: Instant,
    /// The file's frame that it was made for.
    waiting: Option<(Measurement, Option<Arc<FullFrame>>)>,
}

#[derive(Default)]
pub struct TrackedCamera {
    layout: Option<Arc<Layout>>,
    /// A file's outcomes behind the frame that waits.
    queue: VecDeque<Outcome>,
    asked: Option<Asked>,
    /// A live camera's newest look, while the detector has the one before.
    next: Option<Pending>,
    /// The one in use: its own, or else the analyzer's.
    model: Option<Model>,
    common_model: Option<Model>,
    run: Run,
    issued: u64,
    looks: Arc<Mutex<Looks>>,
    skipped_share: f32,
    is_behind: bool,
}

/// What starts anew when the frames do.
#[derive(Default)]
struct Run {
    objects: Tracker,
    patches: Tracker,
    ground: Ground,
    /// The last look that had regions.
    last: Option<Pending>,
    failure: Option<Arc<str>>,
}

impl TrackedCamera {
    pub fn is_waiting(&self) -> bool {
        self.asked.as_ref().is_some_and(|asked| asked.waiting.is_some())
    }

    pub fn take(
        &mut self,
        outcome: Outcome,
        model: Option<&Model>,
        now: Instant,
        actions: &mut Actions,
    ) {
        self.common_model = model.cloned();
        self.choose_model();
        self.queue.push_back(outcome);
        // A live camera that catches up gives up on a detector that hangs.
        if let Some(asked) = self.asked.as_mut().filter(|it| now > it.since + LONGEST_LOOK)
            && let Some((measurement, shown)) = asked.waiting.take_if(|(it, _)| it.stamp.live)
        {
            actions.released += 1;
            self.deliver(measurement, shown, now, actions);
        }
        self.advance(now, actions);
    }

    fn choose_model(&mut self) {
        let own = self.layout.as_ref().and_then(|layout| layout.camera.model.as_ref());
        let model = own.or(self.common_model.as_ref());
        if self.model.as_ref() != model {
            self.model = model.cloned();
            self.restart();
        }
    }

    pub fn answer(
        &mut self,
        found: Result<Vec<Detection>, Error>,
        now: Instant,
        actions: &mut Actions,
    ) {
        let Some(Asked { look, waiting, .. }) = self.asked.take() else { return };
        if let Some((look, regions)) = look {
            match found {
                Ok(found) => {
                    self.run.failure = None;
                    self.update(&look, &regions, &found);
                }
                Err(cause) => {
                    self.run.failure = Some(format!("the detector has failed: {cause}").into());
                    self.run.objects = self.new_tracker();
                }
            }
            self.run.last = Some(look);
        }
        if let Some((measurement, shown)) = waiting {
            actions.released += 1;
            self.deliver(measurement, shown, now, actions);
        }
        if let Some(next) = self.next.take() {
            self.look(next, false, now, actions);
        }
        self.advance(now, actions);
    }

    fn new_tracker(&self) -> Tracker {
        Tracker::new(self.model.as_ref().map_or(&[], Model::classes))
    }

    fn restart(&mut self) {
        (self.run, self.next) = (Run { objects: self.new_tracker(), ..Run::default() }, None);
        self.asked.iter_mut().for_each(|asked| asked.look = None);
    }

    fn advance(&mut self, now: Instant, actions: &mut Actions) {
        while !self.is_waiting()
            && let Some(outcome) = self.queue.pop_front()
        {
            match &outcome {
                Outcome::Began(layout) => {
                    // A change of rules or zones keeps the tracks, so that nothing parked is lost.
                    let basis = |it: &Layout| {
                        (
                            it.fine_grid,
                            it.full_size(),
                            it.camera.needs_model(),
                            it.camera.follows_patches(),
                        )
                    };
                    if self
                        .layout
                        .replace(layout.clone())
                        .is_none_or(|it| basis(&it) != basis(layout))
                    {
                        self.restart();
                    }
                    self.choose_model();
                }
                Outcome::Ended(_) => self.restart(),
                _ => {}
            }
            match outcome {
                Outcome::Measured(measurement) => self.measured(measurement, now, actions),
                other => actions.outcomes.push(other),
            }
        }
    }

    fn measured(&mut self, mut measurement: Measurement, now: Instant, actions: &mut Actions) {
        let layout = self.layout.clone().expect("a run begins before its first measurement");
        let (Some(Sighting { measured, frame, picture, waits, looks }), Some(grid)) =
            (measurement.sighting.take(), layout.fine_grid)
        else {
            return actions.outcomes.push(Outcome::Measured(measurement));
        };
        self.looks = looks;
        let pts = measurement.stamp.pts;
        let mut foregrounds =
            measured.into_iter().map(|it| Foreground::new(grid, it, layout.full_size()));
        if let Some(mut foreground) =
            layout.camera.follows_patches().then(|| foregrounds.next()).flatten()
        {
            if let Some(picture) = picture {
                self.run.ground.correct(foreground.counts_mut(), grid, &picture.luma, pts);
            }
            let patches = foreground.patches(LEAST_PATCH[1], MOST_PATCHES);
            let patches = patches.into_iter().map(|patch| patch.bounds).collect();
            self.run.patches.update_patches(pts, &foreground, patches, &mut self.issued);
        }
        let shown = frame.clone();
        if let Some((frame, foreground)) = frame.and_then(|it| Some((it, foregrounds.next()?))) {
            let (look, is_busy) = (Pending { now: pts, foreground, frame }, self.asked.is_some());
            let is_skipped = match is_busy {
                true => self.next.replace(look).is_some(),
                false => {
                    self.look(look, waits, now, actions);
                    false
                }
            };
            self.looks.lock().skipped += u64::from(is_skipped);
            // Before its first answer the detector is starting, which says nothing of its pace.
            let is_late = is_skipped && self.run.last.is_some();
            self.skipped_share += (f32::from(is_late) - self.skipped_share) / LOOKS_REMEMBERED;
            self.is_behind = self.skipped_share > BEHIND[usize::from(self.is_behind)];
            match &mut self.asked {
                Some(asked) if waits => return asked.waiting = Some((measurement, shown)),
                _ => actions.released += usize::from(waits),
            }
        }
        self.deliver(measurement, shown, now, actions);
    }

    fn look(&mut self, look: Pending, waits: bool, now: Instant, actions: &mut Actions) {
        let (Some(model), Some(layout)) = (self.model.clone(), self.layout.clone()) else { return };
        let regions = self.regions(&look, &model);
        if regions.is_empty() {
            return self.update(&look, &[], &[]);
        }
        self.looks.lock().done += 1;
        self.looks.lock().inferences += regions.len() as u64;
        // All groups compete for a box, so that a cat is not taken for the person that a rule wants.
        let is_wanted = |class: &String| {
            labels::is_group(labels::group(class)) || layout.camera.label_for(Some(class)).is_some()
        };
        let classes = (0..).zip(model.classes()).filter(|(_, class)| is_wanted(class));
        let classes = classes.map(|(index, _)| index).collect();
        actions.query = Some((
            model.clone(),
            Query { frame: look.frame.clone(), regions: regions.clone(), classes },
            waits,
        ));
        self.asked = Some(Asked { look: Some((look, regions)), since: now, waiting: None });
    }

    fn regions(&mut self, Pending { now, foreground, .. }: &Pending, model: &Model) -> Vec<Rect> {
        let frame = foreground.frame();
        let whole = vec![Rect::new(0, 0, frame.width, frame.height)];
        // The first look learns what stands in the picture, and proves that the detector works.
        let Some(last) = &self.run.last else { return whole };
        if self.run.failure.is_some() {
            return if now.since(last.now) >= RETRY { whole } else { Vec::new() };
        }
        if foreground.is_restarting {
            return whole;
        }
        let mut subjects = self.run.objects.subjects(*now, foreground, &last.foreground);
        let patches = foreground.patches(LEAST_PATCH[0], MOST_PATCHES);
        // A small patch within a known thing is a part of it, and needs no closer look.
        let is_new = |patch: Bounds| {
            subjects.iter().all(|it| patch.share_in(it.widened(0.2 * it.scale())) < 0.8)
        };
        let awake = patches
            .iter()
            .filter(|it| foreground.is_awake(it, &last.foreground) && is_new(it.bounds));
        let awake = Vec::from_iter(awake.map(|patch| patch.bounds));
        subjects.extend(awake);
        regions::plan(&subjects, frame, model.input())
    }

    fn update(
        &mut self,
        Pending { now, foreground, .. }: &Pending,
        regions: &[Rect],
        found: &[Detection],
    ) {
        let earlier = self.run.last.as_ref().map_or(foreground, |last| &last.foreground);
        self.run.objects.update(
            &Look { now: *now, foreground, earlier, regions, may_sway: foreground.is_scattered() },
            found,
            &mut self.issued,
        );
    }

    fn deliver(
        &self,
        mut measurement: Measurement,
        look: Option<Arc<FullFrame>>,
        now: Instant,
        actions: &mut Actions,
    ) {
        let layout = self.layout.as_ref().expect("a run begins before its first measurement");
        let (Run { objects, patches, last, .. }, pts) = (&self.run, measurement.stamp.pts);
        let all = [objects, patches].into_iter().flat_map(|it| it.tracks(pts, layout.full_size()));
        let mut all =
            Vec::from_iter(all.filter(|it| layout.camera.label_for(it.class.as_deref()).is_some()));
        all.sort_by_key(|track| track.number);
        let frame = last.as_ref().map(|last| last.frame.clone());
        let (trouble, model) = (self.trouble(now), self.model.clone());
        measurement.tracks = Some(Arc::new(Tracks { all, frame, look, model, trouble }));
        actions.outcomes.push(Outcome::Measured(measurement));
    }

    fn trouble(&self, now: Instant) -> Option<Arc<str>> {
        let is_late = self.asked.as_ref().is_some_and(|asked| now > asked.since + LONGEST_LOOK);
        let behind = "the detector cannot keep up; use a smaller model, a GPU or fewer cameras";
        self.run.failure.clone().or_else(|| match (is_late, self.is_behind) {
            (true, _) => Some("the detector is still starting, or does not answer".into()),
            (_, true) => Some(behind.into()),
            _ => None,
        })
    }
}
