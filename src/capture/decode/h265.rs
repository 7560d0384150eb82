//! Reads the range and the reordering from H.265's sequence parameter set (ITU-T H.265, 7.3.2.2). The data comes
//! from cameras and damaged files, so nothing here panics or allocates by what it reads.

use h264_reader::rbsp::{self, BitRead, BitReader};

const SEQUENCE_PARAMETER_SET: u8 = 33;
/// The bytes of MP4's `hvcC` record that come before its number of arrays.
const RECORD_HEADER: usize = 22;

/// `None` unless `unit` is a sound sequence parameter set.
pub fn may_reorder(unit: &[u8]) -> Option<bool> {
    let payload = payload(unit)?;
    Bits(BitReader::new(&payload[..])).read_buffering().map(|(_, may_reorder)| may_reorder)
}

fn payload(unit: &[u8]) -> Option<std::borrow::Cow<'_, [u8]>> {
    unit.first().filter(|&header| header >> 1 == SEQUENCE_PARAMETER_SET)?;
    // The header has a second byte, and `decode_nal` drops one.
    rbsp::decode_nal(unit.get(1..).filter(|rest| rest.len() > 1)?).ok()
}

/// `None` unless `unit` is a sound sequence parameter set.
pub fn is_full_range(unit: &[u8]) -> Option<bool> {
    let payload = payload(unit)?;
    let mut bits = Bits(BitReader::new(&payload[..]));
    bits.skip_to_usability()?;
    if !bits.flag()? {
        return Some(false);
    }
    // The pixel shape, and the overscan.
    if bits.flag()? && bits.number(8)? == 255 {
        bits.skip(32)?;
    }
    if bits.flag()? {
        bits.skip(1)?;
    }
    // The signal's type is three bits of format, and then the flag.
    Some(bits.flag()? && bits.number(4)? & 1 == 1)
}

/// The first answer for the parameter sets in an `hvcC` record.
pub fn find_in_record(record: &[u8], ask: impl Fn(&[u8]) -> Option<bool>) -> Option<bool> {
    let mut rest = record.get(RECORD_HEADER..)?;
    let word = |rest: &mut &[u8]| Some(u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?));
    for _ in 0..*rest.split_off_first()? {
        rest.split_off_first()?;
        for _ in 0..word(&mut rest)? {
            let length = usize::from(word(&mut rest)?);
            if let Some(found) = ask(rest.split_off(..length)?) {
                return Some(found);
            }
        }
    }
    None
}

/// Every loop over it reads a bit a turn, and so ends with the data.
struct Bits<'a>(BitReader<&'a [u8]>);

impl Bits<'_> {
    fn flag(&mut self) -> Option<bool> {
        self.0.read_bit("flag").ok()
    }

    fn number(&mut self, bits: u32) -> Option<u32> {
        (0..bits).try_fold(0, |number, _| Some(number << 1 | u32::from(self.flag()?)))
    }

    fn skip(&mut self, bits: u32) -> Option<()> {
        self.number(bits).map(drop)
    }

    /// An Exp-Golomb code.
    fn code(&mut self) -> Option<u32> {
        self.0.read_ue("code").ok()
    }

    fn skip_codes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.code().map(drop))
    }

    /// From the start. Gives the bits of a picture's order count, and whether pictures are reordered.
    fn read_buffering(&mut self) -> Option<(u32, bool)> {
        self.skip(4)?;
        let sub_layers = self.number(3)?;
        self.skip(1)?;
        self.skip_profiles(sub_layers)?;
        // The set's number, the chroma format, the size, its cropping, and the depths.
        self.skip_codes(1)?;
        if self.code()? == 3 {
            self.skip(1)?;
        }
        self.skip_codes(2)?;
        if self.flag()? {
            self.skip_codes(4)?;
        }
        self.skip_codes(2)?;
        let order_bits = self.code()?.checked_add(4)?;
        let layers = if self.flag()? { sub_layers + 1 } else { 1 };
        let mut may_reorder = false;
        for _ in 0..layers {
            self.skip_codes(1)?;
            may_reorder |= self.code()? > 0;
            self.skip_codes(1)?;
        }
        Some((order_bits, may_reorder))
    }

    /// Up to `vui_parameters_present_flag`.
    fn skip_to_usability(&mut self) -> Option<()> {
        let (order_bits, _) = self.read_buffering()?;
        // The sizes of blocks.
        self.skip_codes(6)?;
        if self.flag()? && self.flag()? {
            self.skip_scaling_lists()?;
        }
        self.skip(2)?;
        // PCM.
        if self.flag()? {
            self.skip(8)?;
            self.skip_codes(2)?;
            self.skip(1)?;
        }
        self.skip_short_term_references()?;
        // Long-term references.
        if self.flag()? {
            for _ in 0..self.code()? {
                self.skip(order_bits.checked_add(1)?)?;
            }
        }
        self.skip(2)
    }

    fn skip_profiles(&mut self, sub_layers: u32) -> Option<()> {
        self.skip(96)?;
        let mut further = 0;
        for _ in 0..sub_layers {
            further += 88 * self.number(1)? + 8 * self.number(1)?;
        }
        let padding = if sub_layers > 0 { 2 * (8 - sub_layers) } else { 0 };
        self.skip(padding + further)
    }

    fn skip_scaling_lists(&mut self) -> Option<()> {
        for (lists, codes) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
            for _ in 0..lists {
                let codes = if self.flag()? { codes } else { 1 };
                self.skip_codes(codes)?;
            }
        }
        Some(())
    }

    fn skip_short_term_references(&mut self) -> Option<()> {
        let mut pictures = 0;
        for index in 0..self.code()? {
            let is_predicted = index > 0 && self.flag()?;
            if is_predicted {
                self.skip(1)?;
                self.skip_codes(1)?;
                let kept = |count, _| Some(count + u32::from(self.flag()? || self.flag()?));
                pictures = (0..=pictures).try_fold(0, kept)?;
            } else {
                pictures = self.code()?.checked_add(self.code()?)?;
                for _ in 0..pictures {
                    self.skip_codes(1)?;
                    self.skip(1)?;
                }
            }
        }
        Some(())
    }
}
