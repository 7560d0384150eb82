//! Finds out whether a file that has ended claims to be longer. Demuxers end it without a word.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;

use crate::capture::elements;

/// A file may end this much earlier than it claims.
const SHORTFALL: Duration = Duration::from_millis(500);

/// What the container claims beyond the time that was `reached`, in words that follow "claims".
/// Only some containers store their length. For the others it is a guess.
pub fn claim(pipeline: &gst::Pipeline, reached: Duration) -> Option<String> {
    let all = elements::all(pipeline);
    let find = |name: &str| all.iter().find(|element| elements::factory_name(element) == name);
    if let Some(demuxer) = find("qtdemux").or_else(|| find("matroskademux")) {
        let claimed: Duration =
            demuxer.src_pads().first()?.query_duration::<gst::ClockTime>()?.into();
        return (claimed > reached + SHORTFALL)
            .then(|| format!("to last {:.1} s", claimed.as_secs_f64()));
    }
    // This demuxer puts the length that it finds in place of the header's.
    find("avidemux")?;
    let path = find("filesrc")?.property::<Option<String>>("location")?;
    let size = std::fs::metadata(&path).ok().filter(|file| file.is_file())?.len();
    let mut header = [0; 8];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let [_, _, _, _, length @ ..] = header;
    // A recorder that cannot go back to the header leaves all ones there.
    let claimed = u64::from(u32::from_le_bytes(length).checked_add(header.len() as u32)?);
    (claimed > size).then(|| format!("{claimed} bytes, and has {size}"))
}
