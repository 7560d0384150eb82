//! The element's pads, properties and state changes.
//!
//! Each buffer waits for its own frame's report. So nothing is queued here, no latency is added,
//! and a pool of a few buffers is never starved.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam::channel::{self, Receiver, Sender};
use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;
use gstreamer::subclass::prelude::*;
use parking_lot::Mutex;
use tilewatch::element::Setup;
use tilewatch::record::EndReason;

use super::context;
use super::downstream::{feeds_only_encoders, flow_after};
use super::records::Location;
use super::settings::{Change, Settings};
use super::state::{Halt, State};
use crate::engine::Engine;
use crate::{AUTHOR, meta};

const CAPS: &str =
    "video/x-raw; video/x-raw(memory:CUDAMemory); video/x-raw(memory:NVMM); video/x-bayer";

pub struct Tilewatch {
    sink: gst::Pad,
    src: gst::Pad,
    settings: Mutex<Settings>,
    /// Held while a config is read, which can take long. The streaming thread never waits for it.
    pending: Mutex<Pending>,
    state: Mutex<Option<State>>,
    interrupt: (Sender<()>, Receiver<()>),
    /// The gate has held back the buffer before.
    is_after_gap: AtomicBool,
}

#[derive(Default)]
struct Pending {
    is_started: bool,
    change: Option<Change>,
}

impl Tilewatch {
    fn element(&self) -> gst::Element {
        self.obj().clone().upcast()
    }

    fn chain(&self, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let found =
            self.with_state(false, |state| state.analyse(&buffer, &self.sink, &self.element()))?;
        if self.settings.lock().gate && !found.has_event {
            return self.send_gap(&buffer);
        }
        let is_after_gap = self.is_after_gap.swap(false, Ordering::Relaxed);
        let overlay = found.overlay.filter(|overlay| !overlay.is_empty());
        if overlay.is_none() && !is_after_gap {
            return self.src.push(buffer);
        }
        let mut buffer = meta::writable(buffer);
        overlay.inspect(|overlay| meta::attach(buffer.make_mut(), overlay));
        if is_after_gap {
            buffer.make_mut().set_flags(gst::BufferFlags::DISCONT);
        }
        self.src.push(buffer)
    }

    fn send_gap(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        // An encoder keeps every gap until its next frame, which may be days away.
        if self.is_after_gap.swap(true, Ordering::Relaxed) && feeds_only_encoders(&self.src) {
            return flow_after(&self.src);
        }
        // A gap must have a time, and a sink needs one to preroll.
        let start = buffer.pts().or(buffer.dts()).unwrap_or_default();
        let gap = gst::event::Gap::builder(start).duration(buffer.duration()).build();
        if self.src.push_event(gap) { Ok(gst::FlowSuccess::Ok) } else { flow_after(&self.src) }
    }

    /// On the streaming thread. New rules take effect first. Bad ones leave the old ones running.
    fn with_state<T>(
        &self,
        is_last: bool,
        work: impl FnOnce(&mut State) -> Result<T, Halt>,
    ) -> Result<T, gst::FlowError> {
        let change = self
            .pending
            .try_lock()
            .and_then(|mut it| it.change.take_if(|it| is_last || it.is_due()));
        let setup =
            change.and_then(|it| it.into_setup().map_err(|it| self.post_error_message(it)).ok());
        let result = self.state.lock().as_mut().map_or(Err(Halt::Flushing), |state| {
            setup.into_iter().for_each(|setup| state.set_setup(setup));
            work(state)
        });
        result.map_err(|halt| match halt {
            Halt::Flushing => gst::FlowError::Flushing,
            Halt::Failed(error) => {
                self.post_error_message(error);
                gst::FlowError::Error
            }
        })
    }

    fn query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        if !gst::Pad::query_default(pad, Some(&*self.obj()), query) {
            return context::answer(&self.element(), query);
        }
        // The analysis reads the whole buffer, so the element before must do its own cropping.
        if let gst::QueryViewMut::Allocation(query) = query.view_mut() {
            while let Some(index) = query.find_allocation_meta::<gstreamer_video::VideoCropMeta>() {
                query.remove_nth_allocation_meta(index);
            }
        }
        true
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::FlushStart(_) => self.interrupt(),
            gst::EventView::FlushStop(_) => {
                self.resume();
                self.state.lock().iter_mut().for_each(State::flush);
            }
            gst::EventView::StreamStart(_) => {
                self.state.lock().iter_mut().for_each(State::start_stream)
            }
            gst::EventView::Caps(_) => self.state.lock().iter_mut().for_each(State::forget_boxes),
            gst::EventView::Eos(_) => {
                let _ = self
                    .with_state(true, |state| state.end(EndReason::EndOfStream, &self.element()));
            }
            _ => {}
        }
        gst::Pad::event_default(&self.sink, Some(&*self.obj()), event)
    }

    /// A file's frame may be waiting for a detector that takes minutes to start.
    fn interrupt(&self) {
        let _ = self.interrupt.0.try_send(());
    }

    fn resume(&self) {
        let _ = self.interrupt.1.try_recv();
    }

    fn load(&self) -> Result<Change, gst::ErrorMessage> {
        let settings = self.settings.lock().clone();
        settings.load()
    }

    /// After `config` or `camera` was set. The caller's thread does the reading.
    fn reload(&self) {
        let mut pending = self.pending.lock();
        match pending.is_started.then(|| self.load()).transpose() {
            Ok(change) => pending.change = change,
            Err(error) => {
                pending.change.take_if(|it| matches!(it, Change::NoCamera(..)));
                drop(pending);
                self.post_error_message(error);
            }
        }
    }

    /// Decoders look for a CUDA context on their way to READY, so the back end must be known by then.
    fn prepare(&self) -> Result<(), gst::ErrorMessage> {
        let mut pending = self.pending.lock();
        let setup = self.load()?.into_setup()?;
        let backend = setup.backend();
        *pending = Pending { is_started: false, change: Some(Change::Rules(setup)) };
        drop(pending);
        context::choose(&self.element(), backend).map(drop)
    }

    fn take_setup(&self) -> Result<Box<Setup>, gst::ErrorMessage> {
        let mut pending = self.pending.lock();
        let setup = pending.change.take().map_or_else(|| self.load(), Ok)?.into_setup()?;
        pending.is_started = true;
        Ok(setup)
    }

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let setup = self.take_setup()?;
        let Settings { location, config, .. } = self.settings.lock().clone();
        let open = |path: String| Location::open(Path::new(&path), config.as_ref().map(Path::new));
        let location = location.map(open).transpose()?;
        let engine = Engine::get(context::choose(&self.element(), setup.backend())?, &setup)?;
        self.resume();
        self.is_after_gap.store(false, Ordering::Relaxed);
        *self.state.lock() = Some(State::new(engine, setup, location, self.interrupt.1.clone()));
        Ok(())
    }

    fn stop(&self) {
        *self.pending.lock() = Pending::default();
        self.resume();
        let Some(mut state) = self.state.lock().take() else { return };
        if let Err(Halt::Failed(error)) = state.end(EndReason::Shutdown, &self.element()) {
            gst::warning!(crate::CAT, imp = self, "the last records are lost: {error}");
        }
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Tilewatch {
    const NAME: &'static str = "GstTilewatch";
    type Type = super::Tilewatch;
    type ParentType = gst::Element;

    fn with_class(class: &Self::Class) -> Self {
        let pad = |name| {
            gst::Pad::builder_from_template(&class.pad_template(name).expect("it has both"))
                .flags(gst::PadFlags::PROXY_CAPS | gst::PadFlags::PROXY_ALLOCATION)
                .query_function(|pad, parent, query| {
                    Self::catch_panic_pad_function(parent, || false, |it| it.query(pad, query))
                })
        };
        let sink = pad("sink")
            .chain_function(|_, parent, buffer| {
                Self::catch_panic_pad_function(
                    parent,
                    || Err(gst::FlowError::Error),
                    |it| it.chain(buffer),
                )
            })
            .event_function(|_, parent, event| {
                Self::catch_panic_pad_function(parent, || false, |it| it.sink_event(event))
            });
        Self {
            sink: sink.build(),
            src: pad("src").build(),
            settings: Mutex::default(),
            pending: Mutex::default(),
            state: Mutex::default(),
            interrupt: channel::bounded(1),
            is_after_gap: AtomicBool::new(false),
        }
    }
}

impl ObjectImpl for Tilewatch {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.lock().set(spec.name(), value);
        if matches!(spec.name(), "config" | "camera") {
            self.catch_panic(|| (), Self::reload);
        }
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.lock().get(spec.name())
    }

    fn constructed(&self) {
        self.parent_constructed();
        for pad in [&self.sink, &self.src] {
            self.obj().add_pad(pad).expect("their names differ");
        }
    }
}

impl GstObjectImpl for Tilewatch {}

impl ElementImpl for Tilewatch {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "tilewatch",
                "Filter/Analyzer/Video",
                "Finds motion, objects, levels and tampering, and passes the frames on untouched",
                AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> =
            LazyLock::new(|| crate::pad_templates(&CAPS.parse().expect("constant caps")));
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        let before = match transition {
            gst::StateChange::NullToReady => self.prepare(),
            gst::StateChange::ReadyToPaused => self.start(),
            gst::StateChange::PausedToReady => {
                self.interrupt();
                Ok(())
            }
            _ => Ok(()),
        };
        let changed = before
            .map_err(|error| self.post_error_message(error))
            .map_err(|()| gst::StateChangeError);
        let changed = changed.and_then(|()| self.parent_change_state(transition));
        // The pads are inactive by now, so no buffer is on its way.
        match (transition, changed) {
            (gst::StateChange::PausedToReady | gst::StateChange::ReadyToNull, _)
            | (gst::StateChange::ReadyToPaused, Err(_)) => self.stop(),
            _ => {}
        }
        changed
    }
}
