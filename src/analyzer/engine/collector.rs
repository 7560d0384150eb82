//! The part of the last stage that both back ends share: finished messages become outcomes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::activity::ActivityMeter;
use super::slot::{Counters, Message, Purpose, WhenFull, Work};
use super::workers::Workers;
use crate::analyzer::health::Inspector;
use crate::analyzer::objects::Sighting;
use crate::analyzer::outcome::{Layout, Measurement, Outcome};
use crate::model::measurement::CameraId;
use crate::model::picture::Picture;
use crate::model::record::EndReason;

/// The name that the manual gives for `RUST_LOG`.
const HEALTH_LOG: &str = "tilewatch::engine::collector";

pub struct Collector {
    workers: Workers,
    cameras: BTreeMap<CameraId, CollectorState>,
}

struct CollectorState {
    counters: Arc<Counters>,
    inspector: Inspector,
    /// The layout that the receiver knows of.
    layout: Option<Arc<Layout>>,
    /// Only once somebody has asked, since it looks at every block.
    activity: Option<ActivityMeter>,
}

/// The pictures that are due for the health checks.
type Due = BTreeMap<CameraId, Arc<Picture>>;

impl Collector {
    pub fn new(workers: Workers) -> Self {
        Self { workers, cameras: BTreeMap::new() }
    }

    /// Empties `messages`, which lets go of their frames.
    pub fn collect(&mut self, messages: &mut Vec<(CameraId, Message)>) -> Vec<(CameraId, Outcome)> {
        let mut outcomes = Vec::with_capacity(messages.len());
        let mut due = Due::new();
        for (id, message) in messages.drain(..) {
            let mut report = |outcome| outcomes.push((id, outcome));
            match message {
                Message::Open(counters, reference) => {
                    self.cameras.insert(
                        id,
                        CollectorState {
                            counters,
                            inspector: Inspector::new(reference),
                            layout: None,
                            activity: None,
                        },
                    );
                }
                Message::Frame(work) => {
                    let inspected = work.picture.as_ref().filter(|_| work.inspect);
                    due.extend(inspected.map(|picture| (id, picture.clone())));
                    self.camera(id).measured(work, report);
                }
                Message::End(reason) => self.camera(id).end_run(reason, report),
                Message::Rewind => self.camera(id).end_run(EndReason::StreamChanged, report),
                Message::Ask(reply) => {
                    let CollectorState { activity, layout, .. } = self.camera(id);
                    let _ =
                        reply.send(activity.get_or_insert_default().activity(layout.as_deref()));
                }
                Message::Report(record) => report(Outcome::Reported(record)),
                Message::AcceptView => self.camera(id).inspector.accept_view(),
                Message::Close => {
                    report(Outcome::Closed);
                    self.cameras.remove(&id);
                }
            }
        }
        if !due.is_empty() {
            self.inspect(due, &mut outcomes);
        }
        outcomes
    }

    /// A frame is the last of its camera's messages in a batch, so its checks can wait until here.
    fn inspect(&mut self, mut due: Due, outcomes: &mut [(CameraId, Outcome)]) {
        let mut cameras: BTreeMap<_, _> = (self.cameras.iter_mut())
            .filter_map(|(id, camera)| Some((*id, (camera, due.remove(id)?))))
            .collect();
        let mut jobs: Vec<_> = (outcomes.iter_mut())
            .filter_map(|(id, outcome)| match outcome {
                Outcome::Measured(measurement) => Some((cameras.remove(id)?, measurement)),
                _ => None,
            })
            .collect();
        self.workers.share(&mut jobs, |((camera, picture), measurement)| {
            let pts = measurement.stamp.pts;
            let health = measurement.health.insert(camera.inspector.inspect(&picture.luma, pts));
            if let Some(layout) = &camera.layout {
                log::trace!(target: HEALTH_LOG, "{} at {} s: {health}", layout.camera.name, pts.seconds());
            }
        });
    }

    fn camera(&mut self, id: CameraId) -> &mut CollectorState {
        self.cameras.get_mut(&id).expect("messages come between a camera's opening and its closing")
    }
}

impl CollectorState {
    fn end_run(&mut self, reason: EndReason, mut report: impl FnMut(Outcome)) {
        self.activity.iter_mut().for_each(|activity| *activity = ActivityMeter::default());
        if self.layout.take().is_some() {
            report(Outcome::Ended(reason));
        }
    }

    /// False if the frame goes no further.
    fn note_activity(&mut self, Work { purpose, plan, stamp, rules, picture, .. }: &Work) -> bool {
        match (purpose, picture) {
            (Purpose::Compare(reply), _) => {
                let is_known = self.layout.as_ref().is_some_and(|it| Arc::ptr_eq(it, &plan.layout));
                let activity = self.activity.as_ref().filter(|_| is_known);
                let _ = reply.send(activity.is_none_or(|it| it.differs(stamp.pts, rules)));
            }
            // A background that has learned a full belt would count its gaps from the first frame.
            (Purpose::Open, Some(picture))
                if !plan.backgrounds.is_empty() && !plan.follows_patches =>
            {
                let activity = self.activity.get_or_insert_default();
                activity.compare_with_first(picture, plan.mask(plan.watched));
            }
            _ => {}
        }
        if let Some(activity) = self.activity.as_mut().filter(|_| purpose.is_for_rules()) {
            activity.measured(&plan.layout, stamp.pts, rules);
        }
        purpose.is_for_rules()
    }

    fn measured(&mut self, work: Work, mut report: impl FnMut(Outcome)) {
        if !self.note_activity(&work) {
            return;
        }
        let Work { stamp, plan, show, mut rules, picture, full_frame, when_full, is_look, .. } =
            work;
        let sighting = plan.layout.fine_grid.map(|_| Sighting {
            measured: rules.split_off(plan.layout.camera.rules.len()),
            frame: full_frame.clone().filter(|_| is_look),
            picture: picture.clone().filter(|_| plan.follows_patches),
            waits: when_full == WhenFull::Wait,
            looks: self.counters.looks.clone(),
        });
        if !self.layout.as_ref().is_some_and(|known| Arc::ptr_eq(known, &plan.layout)) {
            self.layout = Some(plan.layout.clone());
            self.inspector.begin(&plan.layout);
            report(Outcome::Began(plan.layout.clone()));
        }
        self.counters.frames.fetch_add(1, Ordering::Relaxed);
        report(Outcome::Measured(Measurement {
            stamp,
            rules,
            health: None,
            picture: picture.filter(|_| show),
            frame: full_frame.filter(|_| plan.layout.has_full_frames()),
            sighting,
            tracks: None,
        }));
    }
}
