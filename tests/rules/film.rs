//! Grey pictures to make test videos of, and what can be done to them.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Levels from 0 to 255, or beyond until they are stored.
#[derive(Clone)]
pub struct Frame {
    pub width: usize,
    pub height: usize,
    pub levels: Vec<f32>,
}

impl Frame {
    pub fn new(width: usize, height: usize, mut level: impl FnMut(usize, usize) -> f32) -> Self {
        let levels = (0..width * height).map(|at| level(at % width, at / width)).collect();
        Self { width, height, levels }
    }

    /// `change` gets a level and its place, from 0 to 1.
    pub fn map(&self, mut change: impl FnMut(f32, f32, f32) -> f32) -> Self {
        let (width, height) = (self.width as f32, self.height as f32);
        Self::new(self.width, self.height, |x, y| {
            change(self.levels[y * self.width + x], x as f32 / width, y as f32 / height)
        })
    }

    /// Beyond its edges the picture is mirrored.
    fn at(&self, x: isize, y: isize) -> f32 {
        let fold = |at: isize, side: usize| {
            let at = at.rem_euclid(2 * side as isize) as usize;
            at.min(2 * side - 1 - at)
        };
        self.levels[fold(y, self.height) * self.width + fold(x, self.width)]
    }

    /// `source` says where a pixel comes from, in widths from the centre.
    pub fn warped(&self, source: impl Fn(f32, f32) -> (f32, f32)) -> Self {
        let (width, height) = (self.width as f32, self.height as f32);
        Self::new(self.width, self.height, |x, y| {
            let (x, y) = source(x as f32 / width - 0.5, (y as f32 - height / 2.0) / width);
            self.at(
                ((x + 0.5) * width).round() as isize,
                (y * width + height / 2.0).round() as isize,
            )
        })
    }

    /// By shares of the width.
    pub fn shifted(&self, right: f32, down: f32) -> Self {
        self.warped(|x, y| (x - right, y - down))
    }

    /// Close to a Gaussian blur whose deviation is `share` of the width.
    pub fn blurred(&self, share: f32) -> Self {
        let reach = (share * self.width as f32 * 1.5_f32.sqrt() - 0.5).round().max(0.0) as isize;
        // Each pass turns the picture over, so four of them blur it twice each way.
        (0..4).fold(self.clone(), |frame, _| {
            let mut sums = vec![0.0; frame.height];
            Self::new(frame.height, frame.width, |y, x| {
                let (sum, x, y) = (&mut sums[y], x as isize, y as isize);
                *sum += match x {
                    0 => (-reach..=reach).map(|x| frame.at(x, y)).sum(),
                    _ => frame.at(x + reach, y) - frame.at(x - reach - 1, y),
                };
                *sum / (2 * reach + 1) as f32
            })
        })
    }

    pub fn noisy(&self, deviation: f32, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        self.map(|level, _, _| level + (random.f32() - random.f32()) * deviation * 6_f32.sqrt())
    }
}

/// Patches of every size, as a town has them, and three cars that drive through.
pub fn street(second: usize) -> Frame {
    let (width, height) = (192, 144);
    let mut frame = Frame::new(width, height, |_, y| 150.0 - y as f32 / 3.0);
    let mut paint = |left: usize, top: usize, side: usize, change: &dyn Fn(f32) -> f32| {
        for y in top..height.min(top + side) {
            let row = &mut frame.levels[y * width..][left.min(width)..width.min(left + 2 * side)];
            row.iter_mut().for_each(|level| *level = change(*level));
        }
    };
    let mut random = fastrand::Rng::with_seed(1);
    for (count, side) in [(16, 44), (12, 24), (60, 10), (300, 4), (600, 2)] {
        for _ in 0..count {
            let step = random.f32() * 60.0 - 30.0;
            paint(random.usize(..width), random.usize(..height), side, &|level| level + step);
        }
    }
    for (speed, top, level) in [(23, 60, 30.0), (37, 85, 220.0), (51, 110, 70.0)] {
        paint(second * speed % width, top, 20, &|_| level);
    }
    frame.noisy(1.5, second as u64)
}

/// How levels are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Levels,
    /// 16 bits, with two counts to a level above this one.
    Counts(f32),
}

pub fn bytes(frames: &[Frame], depth: Depth) -> Vec<u8> {
    let levels = frames.iter().flat_map(|frame| &frame.levels);
    match depth {
        Depth::Levels => levels.map(|level| level.round() as u8).collect(),
        Depth::Counts(black) => {
            levels.flat_map(|level| ((black + 2.0 * level).round() as u16).to_le_bytes()).collect()
        }
    }
}

/// Stores `frames`, and gives the launch line that plays them at one a second.
pub fn source(path: &Path, frames: &[Frame], depth: Depth) -> String {
    fs::write(path, bytes(frames, depth)).unwrap();
    let format = if depth == Depth::Levels { "gray8" } else { "gray16-le" };
    raw_source(path, format, (frames[0].width, frames[0].height), 1)
}

pub fn raw_source(path: &Path, format: &str, (width, height): (usize, usize), fps: u32) -> String {
    format!(
        "filesrc location={} ! rawvideoparse format={format} width={width} height={height} \
         framerate={fps}/1",
        path.display()
    )
}

/// What ffmpeg decodes of a file, with these arguments for its output.
pub fn decode(path: &Path, arguments: &str) -> Vec<u8> {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-nostdin", "-v", "error", "-i"]).arg(path).args(arguments.split(' '));
    ffmpeg.args(["-f", "rawvideo", "-"]).output().expect("ffmpeg is installed").stdout
}

/// The lines that ffprobe gives for `entries` of a file's video.
pub fn probe(path: &Path, entries: &str) -> Vec<String> {
    let mut ffprobe = Command::new("ffprobe");
    ffprobe.args(["-v", "error", "-select_streams", "v", "-of", "default=nw=1:nk=1"]);
    let output = ffprobe.args(["-show_entries", entries]).arg(path).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

pub fn size_of(path: &Path) -> (usize, usize) {
    let sides = probe(path, "stream=width,height");
    (sides[0].parse().unwrap(), sides[1].parse().unwrap())
}
