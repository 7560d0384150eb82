//! Tile counts on the GPU, with the kernel that the engine uses.

use std::iter::zip;

use tilewatch::ops::{Rect, Size, Stream};

use crate::npp::Npp;
use crate::{FRAME, FRAMES, Noise, Outcome, Report, TILES, blank_planes, median};

/// Batches that are queued before one wait.
const BATCHES: usize = 16;

pub fn run(report: &mut Report, stream: &mut Stream, npp: &Npp, torch: Option<f64>) -> Outcome {
    let noise = Noise::<u8>::new(FRAME, 1, |value| value);
    let (frames, mut counts) = (noise.planes(stream)?, blank_planes(stream, TILES)?);

    let mut next = (0..FRAMES).cycle();
    let alone = median(4 * FRAMES, 1, || {
        let index = next.next().unwrap_or(0);
        stream.count_tiles(frames[index].view(), None, 64..=192, 16, counts[index].view_mut())?;
        Ok(stream.synchronize()?)
    })?;
    let (count, their_counts) = (npp.count("8u", 64u8..=192)?, npp.blank::<u32>(TILES)?);
    let frame = npp.upload(FRAME, noise.frames().last().ok_or("no frames")?)?;
    let per_tile = median(3, 1, || {
        for tile in 0..TILES.area() {
            let (column, row) = (tile as u32 % TILES.width, tile as u32 / TILES.width);
            count(&frame, Rect::new(16 * column, 16 * row, 16, 16), &their_counts, tile)?;
        }
        npp.synchronize()
    })?;
    report.time(
        "count_tiles, one frame and its wait",
        alone,
        ("NPP per tile", per_tile),
        Some(1.0 / 5000.0),
    );
    // No failure, since on many hosts the launch and the wait alone take longer.
    let verdict = if 7000.0 * alone <= per_tile { "ok" } else { "MISSED" };
    println!("{verdict:6}    the further target of 1/7000");

    counts = blank_planes(stream, TILES)?;
    let batched = median(9, BATCHES * FRAMES, || {
        for _ in 0..BATCHES {
            let batch = zip(&frames, &mut counts)
                .map(|(frame, counts)| (frame.view(), None, counts.view_mut()));
            stream.count_tiles_batch(batch, 64..=192, 16)?;
        }
        Ok(stream.synchronize()?)
    })?;
    let same = stream.download(counts[FRAMES - 1].view())?.wait()? == their_counts.read::<u32>()?;
    report.line(same, "count_tiles equals NPP called per tile");

    let all = Size::new(FRAME.width, FRAME.height * FRAMES as u32);
    let (from, to) =
        (npp.upload(all, &noise.frames().collect::<Vec<_>>().concat())?, npp.blank::<u8>(all)?);
    let copied = median(9, BATCHES * FRAMES, || {
        (0..BATCHES).try_for_each(|_| npp.copy(&from, &to))?;
        npp.synchronize()
    })?;
    let (ours, copy) =
        ((FRAME.area() + 4 * TILES.area()) as f64 / batched, 2.0 * FRAME.area() as f64 / copied);
    let (share, name) = (ours / copy, format!("count_tiles, batch of {FRAMES}"));
    let text = format!(
        "{name:40} {batched:7.2}  {:.0} GB/s, {:.0}% of a device copy's {:.0} (at least 85%)",
        ours / 1e3,
        100.0 * share,
        copy / 1e3
    );
    report.line(share >= 0.85, &text);
    match torch {
        Some(torch) => report.time(&name, batched, ("torch.compile", torch), Some(1.0 / 3.0)),
        None => println!("skipped {name} beside torch.compile, whose time was not given"),
    }
    Ok(())
}
