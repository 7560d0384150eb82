//! Compares a Jetson's two paths out of NVMM memory, on the pixels that the engine reads.

use std::sync::Arc;
use std::thread;

use crate::analyzer::WhenFull;
use crate::analyzer::engine::{self, Engine, Gpu};
use crate::analyzer::frame::Frame;
use crate::capture::decode::jetson::pattern::{self, Route};
use crate::diagnostics::parity;
use crate::model::error::Error;
use crate::model::picture::Picture;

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
    let (mut analyzer, sender) =
        parity::viewer(Engine::on_gpu(engine::Route::best_for(gpu), gpu.clone())?);
    let (pictures, played) = thread::scope(|scope| {
        let player = scope.spawn(move || {
            let mut stamps = (0..).map(parity::stamp);
            pattern::play(route, gpu, frames, |format, memory| {
                // A frame that is left out here is missed by the comparison.
                let frame = stamps.next().and_then(|it| Frame::stamped(it, format, memory).ok());
                frame.map(|frame| sender.push(frame, WhenFull::Wait));
            })
        });
        let pictures = parity::pictures(&mut analyzer).map(Arc::unwrap_or_clone).collect();
        (pictures, player.join().expect("the player does not panic"))
    });
    analyzer.finish().and(played.map_err(|it| Error::failed(it.to_string()))).map(|()| pictures)
}
