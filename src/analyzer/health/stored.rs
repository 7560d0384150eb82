//! The stored form of a reference view.
//!
//! Version 1 is `TWRV`, a byte for the version, a byte for the bits of a pixel (8 or 16), the
//! 160 by 120 pixels of the thumbnail as little-endian 16-bit numbers, and the SHA-256 of all that.
//! Everything else is worked out again, so masks, sizes and the method itself may change.

use sha2::{Digest, Sha256};

use super::filter::THUMBNAIL;
use crate::model::health::ReferenceView;
use crate::model::picture::Depth;
use crate::model::plane::Image;

const MAGIC: &[u8; 4] = b"TWRV";
const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub depth: Depth,
    pub thumbnail: Image<u16>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it is damaged")]
    Damaged,
    #[error("it has version {0}, and this release reads version {VERSION}")]
    Version(u8),
}

impl Stored {
    pub fn encode(&self) -> ReferenceView {
        let mut bytes = MAGIC.to_vec();
        bytes.extend([VERSION, if self.depth == Depth::U16 { 16 } else { 8 }]);
        bytes.extend(self.thumbnail.data.iter().flat_map(|pixel| pixel.to_le_bytes()));
        bytes.extend(Sha256::digest(&bytes));
        ReferenceView(bytes.into())
    }

    pub fn decode(view: &ReferenceView) -> Result<Self, Refusal> {
        let (body, digest) = view.0.split_last_chunk::<32>().ok_or(Refusal::Damaged)?;
        let fields = body.strip_prefix(MAGIC).filter(|_| Sha256::digest(body)[..] == digest[..]);
        let (depth, pixels) = match fields {
            Some([VERSION, 8, pixels @ ..]) => (Depth::U8, pixels),
            Some([VERSION, 16, pixels @ ..]) => (Depth::U16, pixels),
            Some([VERSION, ..] | []) | None => return Err(Refusal::Damaged),
            Some([version, ..]) => return Err(Refusal::Version(*version)),
        };
        if pixels.len() != 2 * THUMBNAIL.area() {
            return Err(Refusal::Damaged);
        }
        let data = pixels.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Ok(Self { depth, thumbnail: Image { data, size: THUMBNAIL } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(depth: Depth) -> Stored {
        Stored { depth, thumbnail: Image::from_fn(THUMBNAIL, |x, y| (x + 256 * y) as u16) }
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
    fn a_damaged_or_newer_view_is_refused() {
        let decode = |bytes: &[u8]| Stored::decode(&ReferenceView(bytes.into()));
        let mut bytes = stored(Depth::U8).encode().0.to_vec();
        assert_eq!(decode(&bytes[..9]), Err(Refusal::Damaged));
        bytes[4] = 2;
        assert_eq!(decode(&bytes), Err(Refusal::Damaged));
        bytes.truncate(bytes.len() - 32);
        bytes.extend(Sha256::digest(&bytes));
        assert_eq!(decode(&bytes), Err(Refusal::Version(2)));
    }
}
