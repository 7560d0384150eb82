//! The stored form of the reference views.
//!
//! Version 1 is `TWRV`, a byte for the version, a byte for the bits of a pixel (8 or 16), the
//! 160 by 120 pixels of the thumbnail as little-endian 16-bit numbers, and the SHA-256 of all that.
//! Version 2 has two thumbnails, and is written only if there are two.
//! Everything else is worked out again, so masks, sizes and the method itself may change.

use sha2::{Digest, Sha256};

use super::filter::THUMBNAIL;
use crate::model::health::ReferenceView;
use crate::model::picture::Depth;
use crate::model::plane::Image;

const MAGIC: &[u8; 4] = b"TWRV";
const VERSION: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub depth: Depth,
    /// One or two.
    pub thumbnails: Vec<Image<u16>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it is damaged")]
    Damaged,
    #[error("it has version {0}, and this release reads up to version {VERSION}")]
    Version(u8),
}

impl Stored {
    pub fn encode(&self) -> ReferenceView {
        let mut bytes = MAGIC.to_vec();
        bytes.extend([self.thumbnails.len() as u8, if self.depth == Depth::U16 { 16 } else { 8 }]);
        bytes.extend(
            self.thumbnails.iter().flat_map(|it| &it.data).flat_map(|pixel| pixel.to_le_bytes()),
        );
        bytes.extend(Sha256::digest(&bytes));
        ReferenceView(bytes.into())
    }

    pub fn decode(view: &ReferenceView) -> Result<Self, Refusal> {
        let (body, digest) = view.0.split_last_chunk::<32>().ok_or(Refusal::Damaged)?;
        let fields = body.strip_prefix(MAGIC).filter(|_| Sha256::digest(body)[..] == digest[..]);
        let (&views, depth, pixels) = match fields {
            Some([views @ 1..=VERSION, 8, pixels @ ..]) => (views, Depth::U8, pixels),
            Some([views @ 1..=VERSION, 16, pixels @ ..]) => (views, Depth::U16, pixels),
            Some([1..=VERSION, ..] | []) | None => return Err(Refusal::Damaged),
            Some([version, ..]) => return Err(Refusal::Version(*version)),
        };
        if pixels.len() != usize::from(views) * 2 * THUMBNAIL.area() {
            return Err(Refusal::Damaged);
        }
        let thumbnails = pixels.as_chunks().0.chunks(THUMBNAIL.area()).map(|pixels| Image {
            data: pixels.iter().copied().map(u16::from_le_bytes).collect(),
            size: THUMBNAIL,
        });
        Ok(Self { depth, thumbnails: thumbnails.collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(depth: Depth) -> Stored {
        Stored { depth, thumbnails: vec![Image::from_fn(THUMBNAIL, |x, y| (x + 256 * y) as u16)] }
    }

    #[test]
    fn version_one_keeps_its_layout_and_is_read_back() {
        for (depth, bits) in [(Depth::U8, 8), (Depth::U16, 16)] {
            let view = stored(depth).encode();
            assert_eq!(view.0[..10], [b'T', b'W', b'R', b'V', 1, bits, 0, 0, 1, 0]);
            assert_eq!((view.0.len(), Stored::decode(&view)), (38_438, Ok(stored(depth))));
        }
    }

    #[test]
    fn version_two_has_both_views() {
        let mut both = stored(Depth::U8);
        both.thumbnails.push(Image::from_fn(THUMBNAIL, |x, _| x as u16));
        assert_eq!((both.encode().0[4], Stored::decode(&both.encode())), (2, Ok(both)));
    }

    #[test]
    fn a_damaged_or_newer_view_is_refused() {
        let decode = |bytes: &[u8]| Stored::decode(&ReferenceView(bytes.into()));
        let mut bytes = stored(Depth::U8).encode().0.to_vec();
        assert_eq!(decode(&bytes[..9]), Err(Refusal::Damaged));
        bytes[4] = 3;
        assert_eq!(decode(&bytes), Err(Refusal::Damaged));
        bytes.truncate(bytes.len() - 32);
        bytes.extend(Sha256::digest(&bytes));
        assert_eq!(decode(&bytes), Err(Refusal::Version(3)));
    }
}
