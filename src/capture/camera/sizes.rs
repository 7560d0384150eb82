//! Learns whether the sizes of a camera's encoded frames show motion, and notices when they do.
//!
//! A *group* is a keyframe and the frames up to the next.

use std::collections::VecDeque;
use std::time::Duration;

/// Sizes are summed over this long and at least this many frames, to even out B-frames.
const WINDOW: (Duration, usize) = (Duration::from_millis(250), 4);
/// An encoder goes on refining a keyframe for this long, so those frames are judged apart.
const REFINING: Duration = Duration::from_millis(700);
const QUIET_GROUPS_KEPT: usize = 8;
/// Frames have grown when they pass their usual size by this factor, and by this part of a keyframe.
const GROWTH: f64 = 1.4;
const KEYFRAME_PART: f64 = 0.001;
/// Where a keyframe is this many times a quiet frame, an encoder has no bits to take from the
/// background, and so cannot hide a walker in a constant bit rate.
const LEAN: f64 = 40.0;
/// A keyframe that is not this many times the others may be intra refresh, which is no whole picture.
const WHOLE: f64 = 3.0;
/// The score runs between this and its negative. At the top, sizes are trusted whatever else is known.
const PROVEN: i32 = 3;

#[derive(Default)]
pub struct FrameSizes {
    group: Group,
    /// The times since the keyframe, with the sizes.
    window: VecDeque<(Duration, usize)>,
    quiet: VecDeque<Group>,
    /// Of the window's sum: while refining, and later.
    limits: Option<[f64; 2]>,
    /// Whether something moved in each of the last groups, and whether their frames grew.
    recent: VecDeque<(bool, bool)>,
    /// Rises when sizes show an arrival, and falls when they miss one.
    score: i32,
}

#[derive(Clone, Copy, Default)]
struct Group {
    keyframe: usize,
    /// These are of the other frames.
    frames: usize,
    bytes: usize,
    largest: usize,
    peaks: [usize; 2],
    has_grown: bool,
}

impl Group {
    fn mean(&self) -> f64 {
        self.bytes as f64 / self.frames.max(1) as f64
    }
}

/// What the analysis found in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Quiet,
    Unclear,
    Motion,
}

impl FrameSizes {
    pub fn begin_group(&mut self, keyframe: usize) {
        self.group = Group { keyframe, ..Group::default() };
        self.window.clear();
    }

    /// Takes a frame that comes `offset` after its keyframe. True if the frames have grown.
    pub fn add(&mut self, offset: Duration, bytes: usize) -> bool {
        self.window.push_back((offset, bytes));
        while self.window.len() > WINDOW.1 && self.window[0].0 + WINDOW.0 <= offset {
            self.window.pop_front();
        }
        let sum: usize = self.window.iter().map(|(_, bytes)| bytes).sum();
        let (group, part) = (&mut self.group, usize::from(offset > REFINING));
        (group.frames, group.bytes) = (group.frames + 1, group.bytes + bytes);
        (group.largest, group.peaks[part]) = (group.largest.max(bytes), group.peaks[part].max(sum));
        let floor = KEYFRAME_PART * (group.keyframe * self.window.len()) as f64;
        let has_grown = self.limits.is_some_and(|limits| sum as f64 > limits[part] + floor);
        group.has_grown |= has_grown;
        has_grown
    }

    /// Whether a keyframe of this size, at the end of the present group, is a picture by itself.
    pub fn is_whole_picture(&self, keyframe: usize) -> bool {
        let Group { frames, largest, .. } = self.group;
        frames > 0 && keyframe > largest && keyframe as f64 >= WHOLE * self.group.mean()
    }

    pub fn end_group(&mut self, content: Content) {
        if self.limits.is_some() {
            self.recent.push_back((content == Content::Motion, self.group.has_grown));
        }
        // An arrival may show in the sizes just before or after the group in which it is found.
        if let [(before, a), (moved, b), (_, c)] = *self.recent.make_contiguous() {
            if moved && !before {
                self.score = (self.score + if a || b || c { 1 } else { -2 }).clamp(-PROVEN, PROVEN);
            }
            self.recent.pop_front();
        }
        if content == Content::Quiet && self.group.frames > 0 {
            self.quiet.truncate(QUIET_GROUPS_KEPT - 1);
            self.quiet.push_front(self.group);
            self.limits = Some([0, 1].map(|part| {
                let mut peaks = Vec::from_iter(self.quiet.iter().map(|it| it.peaks[part]));
                peaks.sort_unstable();
                GROWTH * peaks[(3 * peaks.len() - 1) / 4] as f64
            }));
        }
    }

    /// Whether a quiet group has shown what is usual.
    pub fn is_ready(&self) -> bool {
        self.limits.is_some()
    }

    pub fn are_trusted(&self) -> bool {
        let lean = self.quiet.iter().filter(|it| it.keyframe as f64 >= LEAN * it.mean()).count();
        self.score == PROVEN || self.score >= 0 && 2 * lean > self.quiet.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two seconds at 25 frames a second. True if a frame grew.
    fn group(sizes: &mut FrameSizes, content: Content, size: impl Fn(u32) -> usize) -> bool {
        sizes.begin_group(100_000);
        let grown = (1..50).filter(|&at| sizes.add(at * Duration::from_millis(40), size(at)));
        let has_grown = grown.count() > 0;
        sizes.end_group(content);
        has_grown
    }

    #[test]
    fn doubled_frames_are_noticed_among_b_frames_and_refinement() {
        let usual = |at: u32| if at < 5 { 9_000 } else { [1_500, 300, 400, 300][at as usize % 4] };
        let mut sizes = FrameSizes::default();
        assert!(!sizes.is_ready() && !sizes.are_trusted());
        for _ in 0..3 {
            assert!(!group(&mut sizes, Content::Quiet, usual));
        }
        assert!(sizes.are_trusted());
        let walker = |at| usual(at) * if (30..38).contains(&at) { 2 } else { 1 };
        assert!(group(&mut sizes, Content::Motion, walker));
    }

    #[test]
    fn trust_is_lost_by_one_unnoticed_arrival_and_won_by_three_noticed_ones() {
        let visit = |sizes: &mut FrameSizes, quiet, busy| {
            for (content, size) in
                [(Content::Quiet, quiet), (Content::Quiet, quiet), (Content::Motion, busy)]
            {
                group(sizes, content, |_| size);
            }
            group(sizes, Content::Quiet, |_| quiet);
            sizes.are_trusted()
        };
        assert!(!visit(&mut FrameSizes::default(), 1_000, 1_000));
        let mut noisy = FrameSizes::default();
        assert_eq!([(); 3].map(|()| visit(&mut noisy, 8_000, 16_000)), [false, false, true]);
    }

    #[test]
    fn a_keyframe_like_the_other_frames_is_no_whole_picture() {
        let mut sizes = FrameSizes::default();
        group(&mut sizes, Content::Quiet, |_| 4_000);
        assert_eq!([5_000, 12_000].map(|it| sizes.is_whole_picture(it)), [false, true]);
    }
}
