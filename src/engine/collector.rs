//! The part of the last stage that both back ends share: finished letters become outcomes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::health::Inspector;
use super::slot::{Counters, Letter, Work};
use crate::model::measurement::{CameraId, Layout, Measurement, Outcome};

#[derive(Default)]
pub struct Collector {
    cameras: BTreeMap<CameraId, Camera>,
}

struct Camera {
    counters: Arc<Counters>,
    inspector: Inspector,
    /// The layout that the receiver knows of.
    layout: Option<Arc<Layout>>,
}

impl Collector {
    /// Empties `letters`, which lets go of their frames.
    pub fn collect(&mut self, letters: &mut Vec<(CameraId, Letter)>) -> Vec<(CameraId, Outcome)> {
        let mut outcomes = Vec::with_capacity(letters.len());
        for (id, letter) in letters.drain(..) {
            let mut report = |outcome| outcomes.push((id, outcome));
            match letter {
                Letter::Open(counters, reference) => {
                    self.cameras.insert(
                        id,
                        Camera { counters, inspector: Inspector::new(reference), layout: None },
                    );
                }
                Letter::Frame(work) => self.camera(id).measured(work, report),
                Letter::End(reason) => {
                    if self.camera(id).layout.take().is_some() {
                        report(Outcome::Ended(reason));
                    }
                }
                Letter::Report(record) => report(Outcome::Reported(record)),
                Letter::AcceptView => self.camera(id).inspector.accept_view(),
                Letter::Close => {
                    report(Outcome::Closed(self.camera(id).counters.totals()));
                    self.cameras.remove(&id);
                }
            }
        }
        outcomes
    }

    fn camera(&mut self, id: CameraId) -> &mut Camera {
        self.cameras.get_mut(&id).expect("letters come between a camera's opening and its closing")
    }
}

impl Camera {
    fn measured(&mut self, work: Work, mut report: impl FnMut(Outcome)) {
        let Work { stamp, plan, show, inspect, rules, picture, pixels } = work;
        // The decoder can have its buffer back before the health checks run.
        drop(pixels);
        if !self.layout.as_ref().is_some_and(|known| Arc::ptr_eq(known, &plan.layout)) {
            self.layout = Some(plan.layout.clone());
            self.inspector.begin(&plan.layout);
            report(Outcome::Began(plan.layout.clone()));
        }
        let inspected = picture.as_ref().filter(|_| inspect);
        let health = inspected.map(|picture| self.inspector.inspect(&picture.luma, stamp.pts));
        if let Some(health) = &health {
            log::trace!("{} at {} s: {health}", plan.layout.camera.name, stamp.pts.seconds());
        }
        self.counters.frames.fetch_add(1, Ordering::Relaxed);
        report(Outcome::Measured(Measurement {
            stamp,
            rules,
            health,
            picture: picture.filter(|_| show),
        }));
    }
}
