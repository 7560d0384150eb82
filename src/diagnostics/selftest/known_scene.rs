//! Runs the engine on a scene whose results are known, so that no other back end has to be right.

use std::sync::Arc;

use super::Subject;
use crate::analyzer::frame::{Colours, Component, Format, Sample};
use crate::analyzer::rules::motion::Motion;
use crate::analyzer::rules::range::PixelRange;
use crate::analyzer::rules::{Measure, Rule};
use crate::analyzer::settings::{AnalysisSize, CameraSettings};
use crate::diagnostics::parity::{self, Finding};
use crate::diagnostics::preloaded::Place;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::measurement::RuleMeasurement;
use crate::model::plane::Image;

const COLUMNS: u32 = 10;
const ROWS: u32 = 6;
const TILE: u32 = 16;
/// Frames have twice the size of the analysis, so that they are resized.
const SIZE: Size = Size { width: 2 * TILE * COLUMNS, height: 2 * TILE * ROWS };
const FRAMES: u32 = 16;
/// The background is learned by this frame.
const ARRIVAL: u32 = 12;

/// The one tile that a bright object fills in this frame.
fn object(frame: u32) -> Option<u32> {
    frame.checked_sub(ARRIVAL).map(|step| 2 * COLUMNS + 1 + step)
}

pub fn check(subject: &Subject) -> Result<(), Error> {
    let findings = parity::run(subject.engine()?, &[camera()], Place::Host)?;
    compare(&findings.into_iter().flatten().collect::<Vec<_>>())
}

fn camera() -> parity::TestVideo {
    let grey = Component { plane: 0, offset: 0, stride: SIZE.width as usize, step: 1, size: SIZE };
    let format = Format::new(Colours::Grey(grey), Sample::Byte);
    let bright = Measure::Range(PixelRange { luma: 200..=255, thermal: false, colour: None });
    let settings = Arc::new(CameraSettings {
        size: AnalysisSize::Exact(Size::new(SIZE.width / 2, SIZE.height / 2)),
        tile: TILE,
        rules: vec![Rule::new(bright), Rule::new(Measure::Motion(Motion::default()))],
        ..CameraSettings::new("selftest")
    });
    let paint = |frame| {
        Image::from_fn(SIZE, |x, y| {
            let tile = y / (2 * TILE) * COLUMNS + x / (2 * TILE);
            if Some(tile) == object(frame) { 240 } else { 60 + (x / 8 + y / 8) as u8 % 2 * 20 }
        })
    };
    let frames = (0..FRAMES).map(|frame| paint(frame).data).collect();
    parity::TestVideo { settings, format, frames, wants_pictures: false }
}

fn compare(findings: &[Finding]) -> Result<(), Error> {
    if findings.len() != FRAMES as usize {
        return Err(Error::failed(format!("{} of {FRAMES} frames were analysed", findings.len())));
    }
    for (frame, finding) in (0..).zip(findings) {
        let lit = |tile| if Some(tile) == object(frame) { TILE * TILE } else { 0 };
        let expected: Vec<u32> = (0..COLUMNS * ROWS).map(lit).collect();
        let is_right = matches!(&finding.rules[..],
            [RuleMeasurement::Range { counts: bright }, RuleMeasurement::Motion { counts: moving, .. }]
            if *bright == expected && *moving == expected);
        if !is_right {
            return Err(Error::failed(format!("frame {frame} has wrong counts")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analyzer::engine::Engine;

    #[test]
    fn an_engine_that_delivers_nothing_or_sees_nothing_fails() {
        let mut still = camera();
        still.frames = vec![still.frames[0].clone(); FRAMES as usize];
        let run = |camera| parity::run(Engine::on_cpu().unwrap(), &[camera], Place::Host).unwrap();
        compare(&run(camera())[0]).unwrap();
        assert!(compare(&run(still)[0]).is_err() && compare(&[]).is_err());
    }
}
