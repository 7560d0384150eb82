//! Reads a JPEG's size from its header, before a decoder asks for the memory.

use crate::model::geometry::Size;

/// Follows a stream of JPEG data, which may come a picture or a block at a time.
#[derive(Default)]
pub struct JpegHeader {
    state: State,
}

#[derive(Default)]
enum State {
    #[default]
    Done,
    /// Pass over this many bytes, up to the next segment.
    Skipping(usize),
    /// Collecting the start of a segment: marker, length, and for a frame precision and size.
    Reading(Vec<u8>),
}

impl JpegHeader {
    /// Returns the size once `data` completes the header of a picture that began with a block.
    pub fn feed(&mut self, mut data: &[u8]) -> Option<Size> {
        if data.starts_with(&[0xff, 0xd8, 0xff]) {
            self.state = State::Skipping(2);
        }
        loop {
            match &mut self.state {
                State::Done => return None,
                State::Skipping(count) if *count > data.len() => {
                    *count -= data.len();
                    return None;
                }
                State::Skipping(count) => {
                    data = &data[*count..];
                    self.state = State::Reading(Vec::new());
                }
                State::Reading(segment) => {
                    segment.push(*data.split_off_first()?);
                    let number = |high: u8, low: u8| u16::from_be_bytes([high, low]);
                    match segment[..] {
                        [0xff, 0xff] => segment.truncate(1),
                        [0xff, marker, _, _, _, h0, h1, w0, w1] if starts_frame(marker) => {
                            self.state = State::Done;
                            return Some(Size::new(number(w0, w1).into(), number(h0, h1).into()));
                        }
                        [0xff, marker, high, low] if !starts_frame(marker) => {
                            self.state =
                                State::Skipping(usize::from(number(high, low)).saturating_sub(2));
                        }
                        [0xff, ..] => {}
                        _ => segment.clear(),
                    }
                }
            }
        }
    }
}

fn starts_frame(marker: u8) -> bool {
    matches!(marker, 0xc0..=0xcf) && !matches!(marker, 0xc4 | 0xc8 | 0xcc)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_size_is_found_behind_any_segment_in_blocks_of_any_length(
            width: u16, height: u16, block in 3..400_usize, extra in prop::collection::vec(any::<u8>(), 0..900),
        ) {
            let length = (extra.len() as u16 + 2).to_be_bytes();
            let picture = [
                &[0xff, 0xd8, 0xff, 0xe1][..], &length, &extra,
                &[0xff, 0xff, 0xc2, 0, 17, 8], &height.to_be_bytes(), &width.to_be_bytes(), &[3; 40],
            ].concat();
            let mut header = JpegHeader::default();
            let sizes: Vec<_> = picture.chunks(block).filter_map(|data| header.feed(data)).collect();
            prop_assert_eq!(sizes, [Size::new(width.into(), height.into())]);
        }
    }
}
