//! Finds whole JPEG pictures in a stream by their own markers. Boundaries and part headers are
//! wrong on too many cameras, so they are passed over unread.

use std::io::Read;

use memchr::{memchr, memmem};

use crate::capture::fault::{Fault, Reason};

pub const START: &[u8] = b"\xff\xd8\xff";
const END: &[u8] = b"\xff\xd9";
const MOST_PICTURE_BYTES: usize = 64 << 20;
const BLOCK: usize = 64 << 10;

pub struct Pictures<R> {
    stream: R,
    block: Vec<u8>,
    data: Vec<u8>,
    /// How far the picture at the start of `data` has been read, or 0 between pictures.
    at: usize,
    has_scan: bool,
    /// The camera ends its pictures, so one without an end has been cut off.
    has_seen_end: bool,
}

impl<R: Read> Pictures<R> {
    pub fn new(stream: R) -> Self {
        Self {
            stream,
            block: vec![0; BLOCK],
            data: Vec::new(),
            at: 0,
            has_scan: false,
            has_seen_end: false,
        }
    }

    /// `None` at the stream's end.
    pub fn next_picture(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        loop {
            if let Some(picture) = self.cut() {
                return Ok(Some(picture));
            }
            if self.data.len() > MOST_PICTURE_BYTES {
                let detail = format!("a picture is over the limit of {MOST_PICTURE_BYTES} bytes");
                return Err(Reason::TooLarge.because(detail));
            }
            match self.stream.read(&mut self.block)? {
                0 => return Ok(None),
                count => self.data.extend_from_slice(&self.block[..count]),
            }
        }
    }

    fn cut(&mut self) -> Option<Vec<u8>> {
        loop {
            if self.at == 0 {
                let start = memmem::find(&self.data, START);
                self.data.drain(..start.unwrap_or(self.data.len().saturating_sub(START.len())));
                (self.at, self.has_scan) = (start.map(|_| 2)?, false);
            }
            let rest = self.data.get(self.at..)?;
            self.at += memchr(0xff, rest).unwrap_or(rest.len());
            match *self.data.get(self.at + 1)? {
                0xff => self.at += 1,
                // A stuffed byte or a restart marker.
                ..0xc0 | 0xd0..=0xd7 => self.at += 2,
                marker @ (0xd8 | 0xd9) => {
                    let is_whole = self.has_scan && (marker == 0xd9 || !self.has_seen_end);
                    self.has_seen_end |= marker == 0xd9;
                    let picture = self.data.drain(..std::mem::take(&mut self.at));
                    if is_whole {
                        return Some([picture.as_slice(), END].concat());
                    }
                }
                // A segment, which may hold a thumbnail with markers of its own.
                marker => {
                    let length = u16::from_be_bytes(*self.data.get(self.at + 2..)?.first_chunk()?);
                    self.has_scan |= marker == 0xda;
                    self.at += 2 + usize::from(length);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a thumbnail, a stuffed byte and a restart marker.
    const PICTURE: &[u8] =
        b"\xff\xd8\xff\xe1\0\x07\xff\xd8\xff\xff\xd9\xff\xda\0\x02a\xff\0b\xff\xd0c\xff\xd9";

    struct Blocks<'a>(std::slice::Chunks<'a, u8>);

    impl Read for Blocks<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.next().unwrap_or_default().read(buffer)
        }
    }

    fn assert_gives(parts: &[&[u8]], count: usize) {
        let sent = parts.concat();
        for block in 1..=sent.len() {
            let mut pictures = Pictures::new(Blocks(sent.chunks(block)));
            let found: Vec<_> = std::iter::from_fn(|| pictures.next_picture().unwrap()).collect();
            assert_eq!(found, vec![PICTURE; count], "in blocks of {block}");
        }
    }

    #[test]
    fn pictures_are_found_whatever_lies_between_them() {
        assert_gives(
            &[PICTURE, PICTURE, b"\n--x\nContent-Length: 1\n\n", PICTURE, b"\0\xff", PICTURE],
            4,
        );
    }

    #[test]
    fn a_picture_that_is_cut_off_is_left_out_unless_the_camera_ends_none() {
        let endless = &PICTURE[..PICTURE.len() - 2];
        assert_gives(&[PICTURE, endless, PICTURE, endless], 2);
        assert_gives(&[endless, endless, endless], 2);
    }
}
