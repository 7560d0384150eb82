//! Four threads share one frame on the GPU, or on the CPU where there is none. Each shrinks it to
//! a size of its own, and looks for the tile with the most bright pixels.

use std::thread;

use tilewatch::Error;
use tilewatch::ops::{Device, Size, Stream, View};

const FRAME: Size = Size::new(1920, 1080);
const TILE: u32 = 16;

fn main() -> Result<(), Error> {
    let device = Device::auto();
    println!("on {}", device.name());

    // A dim frame with a lamp at 1300,400.
    let is_lit = |x: u32, y: u32| x.abs_diff(1300).pow(2) + y.abs_diff(400).pow(2) < 20 * 20;
    let row = |y| (0..FRAME.width).map(move |x| if is_lit(x, y) { 250 } else { 40 });
    let pixels: Vec<u8> = (0..FRAME.height).flat_map(row).collect();
    let frame = device.stream()?.plane_from(FRAME, &pixels)?;

    thread::scope(|scope| {
        let threads = [2, 3, 4, 5].map(|factor| {
            let (device, frame) = (&device, frame.view());
            scope.spawn(move || find_lamp(&mut device.stream()?, frame, factor))
        });
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}

fn find_lamp(stream: &mut Stream, frame: View<u8>, factor: u32) -> Result<(), Error> {
    let size = Size::new(FRAME.width / factor, FRAME.height / factor);
    let grid = Size::new(size.width.div_ceil(TILE), size.height.div_ceil(TILE));
    let (mut small, mut counts) = (stream.plane(size)?, stream.plane(grid)?);

    // On a GPU these calls only queue work, until `wait`.
    stream.resize_area(frame, small.view_mut())?;
    stream.count_tiles(small.view(), None, 200..=255, TILE, counts.view_mut())?;
    let counts = stream.download(counts.view())?.wait()?;

    let (tile, count) = (0..).zip(counts).max_by_key(|&(_, count)| count).unwrap_or((0, 0));
    let (x, y) = (tile % grid.width * TILE * factor, tile / grid.width * TILE * factor);
    println!(
        "at {size}: {count} bright pixels in the tile whose corner is at {x},{y} of the frame"
    );
    Ok(())
}
