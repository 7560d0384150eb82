//! Compares a Jetson's two ways out of NVMM memory, on the pixels that the engine reads.

use std::sync::Arc;
use std::thread;

use crate::analyzer::engine::{self, Engine, Gpu};
use crate::analyzer::frame::Frame;
use crate::capture::decode::jetson::pattern::{self, Route};
use crate::diagnostics::parity;
use crate::model::camera::{AnalysisSize, CameraSettings, CaptureSettings, Source};
use crate::model::error::Error;
use crate::model::measurement::Outcome;
use crate::model::picture::Picture;
use crate::model::record::EndReason;

pub fn compare(gpu: &Gpu, frames: usize) -> Result<(), Error> {
    let copied = pictures(Route::Copying, gpu, frames)?;
    if copied.len() != frames || copied.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(Error::failed("the copying path does not deliver a moving picture"));
    }
    let first_difference = |route| -> Result<Option<usize>, Error> {
        let found = pictures(route, gpu, frames)?;
        Ok((0..frames).find(|&frame| found.get(frame) != copied.get(frame)))
    };
    let Some(frame) = first_difference(Route::ZeroCopy)? else { return Ok(()) };
    let cause = match first_difference(Route::ZeroCopyUncached)? {
        None => "cached registrations go stale, since one for each frame works",
        Some(_) => "a new registration for each frame does not help",
    };
    Err(Error::failed(format!(
        "frame {frame} differs from its copy; {cause}; leave `zero_copy` off"
    )))
}

fn pictures(route: Route, gpu: &Gpu, frames: usize) -> Result<Vec<Picture>, Error> {
    let (engine, outcomes) = Engine::on_gpu(engine::Route::best_for(gpu), gpu.clone())?;
    let camera = CameraSettings::new("pattern", CaptureSettings::new(Source::Launch(Vec::new())));
    let camera = CameraSettings { size: AnalysisSize::Source, rules: Vec::new(), ..camera };
    let sender = engine.add_camera(Arc::new(camera), None);
    sender.want_pictures(true);
    thread::scope(|scope| {
        let player = scope.spawn(move || {
            let mut stamps = (0..).map(parity::stamp);
            let played = pattern::play(route, gpu, frames, |format, memory| {
                // A push fails only when the engine has, which `finish` reports.
                let _ = stamps.next().map(|stamp| sender.push(Frame { stamp, format, memory }));
            });
            sender.close(EndReason::EndOfStream);
            engine.finish().and(played.map_err(Error::failed))
        });
        let pictures = outcomes.iter().flatten().filter_map(|(_, outcome)| match outcome {
            Outcome::Measured(measured) => measured.picture.as_deref().cloned(),
            _ => None,
        });
        let pictures = pictures.collect();
        player.join().expect("the player does not panic").map(|()| pictures)
    })
}
