//! Analyses frames that the program makes itself. It needs no GStreamer:
//!
//!     cargo run --no-default-features --example push_frames

use std::error::Error;
use std::thread;
use std::time::Duration;

use serde_json::json;
use tilewatch::analyzer::{Analyzer, Format, Frame, Options, Sample, WhenFull};
use tilewatch::ops::Size;

const WIDTH: usize = 320;
const HEIGHT: usize = 240;
const INTERVAL: Duration = Duration::from_millis(100);

/// A grey wall, which a bright square crosses from the fifth second on.
fn paint(number: u32) -> Vec<u8> {
    let left = (number as usize).checked_sub(50).map(|step| 8 * step);
    let is_square = |x, y| left.is_some_and(|it| (it..it + 40).contains(&x)) && y / 40 == 3;
    (0..WIDTH * HEIGHT).map(|at| if is_square(at % WIDTH, at / WIDTH) { 230 } else { 90 }).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut analyzer = Analyzer::new(Options::default())?;
    let camera = analyzer.add_camera(serde_json::from_value(json!({
        "name": "wall",
        "health": false,
        "zones": { "right": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]] },
        "rule": [{ "kind": "motion", "zone": "right", "release": "1s" }],
    }))?);

    let format = Format::grey(Size::new(WIDTH as u32, HEIGHT as u32), WIDTH, Sample::Byte);
    // The camera closes when this thread drops its sender.
    let source = thread::spawn(move || -> Result<(), Box<dyn Error + Send + Sync>> {
        for number in 0..150 {
            let frame = Frame::new(number.into(), INTERVAL * number, format, paint(number))?;
            camera.push(frame, WhenFull::Wait)?;
        }
        Ok(())
    });

    while let Some(report) = analyzer.recv() {
        for record in &report.records {
            println!("{}", serde_json::to_string(record)?);
        }
    }
    analyzer.finish()?;
    source.join().expect("the source does not panic").map_err(|error| error as _)
}
