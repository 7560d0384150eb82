//! The analyzer that a process's elements share, and the thread that hands out its reports.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{self, Arc, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};

use crossbeam::channel::{self, Receiver, Sender};
use gstreamer as gst;
use parking_lot::Mutex;
use tilewatch::analyzer::{Analyzer, CameraId, Report};
use tilewatch::element::{Cuda, Feed, Setup, Upstream};
use tilewatch::ops::Device;

/// One for each CUDA context in use, and one for the CPU.
static ENGINES: Mutex<Vec<Weak<Engine>>> = Mutex::new(Vec::new());

/// Its threads have ended when it has been dropped.
pub struct Engine {
    cuda: Option<Cuda>,
    /// Taken only by `drop`.
    shared: Option<Arc<Shared>>,
    rules: Option<JoinHandle<()>>,
}

struct Shared {
    analyzer: sync::Mutex<Analyzer>,
    /// `None` once the analyzer has ended, which disconnects every element's receiver.
    routes: Mutex<Option<HashMap<CameraId, Sender<Report>>>>,
}

impl Engine {
    /// The one that counts in `cuda`, or on the CPU. It is started if no element has it.
    pub fn get(cuda: Option<Cuda>, setup: &Setup) -> Result<Arc<Self>, gst::ErrorMessage> {
        let mut engines = ENGINES.lock();
        engines.retain(|engine| engine.strong_count() > 0);
        let is_usable = |it: &Arc<Self>| it.cuda == cuda && it.shared().routes.lock().is_some();
        if let Some(engine) = engines.iter().filter_map(Weak::upgrade).find(is_usable) {
            return Ok(engine);
        }
        let failed =
            |cause: &dyn std::fmt::Display| gst::error_msg!(gst::LibraryError::Init, ("{cause}"));
        let device = cuda.as_ref().map_or_else(Device::cpu, Cuda::device);
        let analyzer = Analyzer::on_device(&device, setup.options()).map_err(|it| failed(&it))?;
        let routes = Mutex::new(Some(HashMap::new()));
        let shared = Arc::new(Shared { analyzer: analyzer.into(), routes });
        let mut engine = Self { cuda, shared: Some(shared.clone()), rules: None };
        let rules = thread::Builder::new().name("rules".into()).spawn(move || shared.serve());
        engine.rules = Some(rules.map_err(|it| failed(&it))?);
        let engine = Arc::new(engine);
        engines.push(Arc::downgrade(&engine));
        Ok(engine)
    }

    fn shared(&self) -> &Shared {
        self.shared.as_ref().expect("it has not been dropped")
    }

    /// Adds a camera. The receiver is disconnected if the analyzer fails.
    pub fn open(&self, setup: &Setup, upstream: Upstream) -> (Feed, Receiver<Report>) {
        let feed = Feed::open(&mut self.shared().analyzer(), self.cuda.clone(), setup, upstream);
        // An element waits for each frame's report, so few ever queue.
        let (route, reports) = channel::unbounded();
        if let Some(routes) = &mut *self.shared().routes.lock() {
            routes.insert(feed.id(), route);
        }
        (feed, reports)
    }

    pub fn failure(&self) -> Option<tilewatch::Error> {
        self.shared().analyzer().failure()
    }
}

impl Shared {
    fn analyzer(&self) -> MutexGuard<'_, Analyzer> {
        self.analyzer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let route = |report: Report| {
            let Some(routes) = &mut *self.routes.lock() else { return };
            match routes.get(&report.camera) {
                Some(_) if report.is_last => drop(routes.remove(&report.camera)),
                Some(route) => drop(route.send(report)),
                None => {}
            }
        };
        // After a panic, each element finds its receiver disconnected, and posts an error.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| Analyzer::serve(&self.analyzer, route)));
        *self.routes.lock() = None;
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.shared().analyzer().close();
        self.rules.take().map(JoinHandle::join);
        if let Some(Shared { analyzer, .. }) = self.shared.take().and_then(Arc::into_inner) {
            let analyzer = analyzer.into_inner().unwrap_or_else(PoisonError::into_inner);
            // The elements have reported any failure, and this may be a finalizer, which cannot unwind.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| analyzer.finish()));
        }
    }
}
