//! The CPU back end on one core, in copies of the frame.

use std::hint::black_box;

use tilewatch::ops::{Device, Size, View};

use crate::{FRAME, FRAMES, Noise, Outcome, Report, SMALL, TILES, median, median_turn};

pub fn run(report: &mut Report) -> Outcome {
    println!("CPU, microseconds a frame");
    let mut stream = Device::cpu().stream()?;
    let (mut counts, mut small) = (stream.plane(TILES)?, stream.plane(SMALL)?);
    beside_copies(report, "count_tiles, 16x16", FRAME, Some(1.2), |frame| {
        Ok(stream.count_tiles(frame, None, 64..=192, 16, counts.view_mut())?)
    })?;
    for size in [Size::new(1920, 1080), Size::new(1280, 720), Size::new(2560, 1440), FRAME] {
        beside_copies(report, &format!("resize_area to {SMALL}"), size, None, |frame| {
            Ok(stream.resize_area(frame, small.view_mut())?)
        })?;
    }
    beside_copies(report, "statistics", FRAME, None, |frame| {
        black_box(stream.statistics(frame, None)?.wait()?);
        Ok(())
    })
}

/// Takes turns with the copies, so that other load on the machine falls on both alike.
fn beside_copies(
    report: &mut Report,
    what: &str,
    size: Size,
    most: Option<f64>,
    mut operation: impl FnMut(View<u8>) -> Outcome,
) -> Outcome {
    let noise = Noise::<u8>::new(size, 1, |value| value);
    let planes = noise.planes(&mut Device::cpu().stream()?)?;
    let frames: Vec<_> = noise.frames().map(<[u8]>::to_vec).collect();
    let mut copy = vec![0; size.area()];
    let (mut planes, mut frames) = (planes.iter().cycle(), frames.iter().cycle());
    let mut turns = Vec::new();
    for _ in 0..5 {
        let ours = median(FRAMES, 1, || operation(planes.next().ok_or("no frames")?.view()))?;
        let copies = median(FRAMES, 1, || {
            black_box(&mut copy).copy_from_slice(frames.next().ok_or("no frames")?);
            Ok(())
        })?;
        turns.push((ours, copies));
    }
    let (ours, copies) = median_turn(turns);
    report.time(&format!("{what}, {size}"), ours, ("frame copy", copies), most);
    Ok(())
}
