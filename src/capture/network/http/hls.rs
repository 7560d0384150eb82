//! Follows an HLS playlist (RFC 8216), and passes its segments on as one stream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gstreamer_app::AppSrc;
use parking_lot::Mutex;
use url::Url;

use super::client::{Client, read_limited};
use super::{Retries, copy};
use crate::capture::fault::{Fault, Reason};

pub const START: &str = "#EXTM3U";
pub const MOST_BYTES: usize = 8 << 20;

/// The number and the name of the newest segment that a camera has played, on any connection.
pub type Played = Arc<Mutex<Option<(u64, String)>>>;

pub struct Playlist {
    url: Url,
    segments: Vec<Segment>,
    /// The variant with the most bandwidth, if this lists other playlists.
    variant: Option<(u64, Url)>,
    /// The longest that a segment lasts.
    pub target_duration: Duration,
    pub has_ended: bool,
    /// It says what number its first segment has.
    is_numbered: bool,
    /// Its segments are neither encrypted nor parts of a file.
    pub is_plain: bool,
}

struct Segment {
    number: u64,
    /// As the playlist has it. With a long URL before each, many would fill the memory.
    address: String,
    /// What must come before fragments of MP4.
    header: Option<Arc<Url>>,
}

impl Playlist {
    /// Reads `text`, or the playlist that it leads to.
    pub fn open(text: &str, url: &Url, client: &mut Client) -> Result<Self, Fault> {
        let playlist = Self::parse(text, url)?;
        match &playlist.variant {
            Some((_, variant)) => Self::fetch(variant, client),
            None => Ok(playlist),
        }
    }

    fn fetch(url: &Url, client: &mut Client) -> Result<Self, Fault> {
        let response = client.get(url, 0)?;
        Self::parse(&read_limited(response.body, MOST_BYTES, "playlist")?, &response.url)
    }

    fn parse(text: &str, url: &Url) -> Result<Self, Fault> {
        let mut playlist = Self {
            url: url.clone(),
            segments: Vec::new(),
            variant: None,
            target_duration: Duration::from_secs(10),
            has_ended: false,
            is_numbered: false,
            is_plain: true,
        };
        let (mut number, mut header, mut bandwidth) = (0_u64, None, None);
        let (_, lines) = text.split_once(START).ok_or_else(bad)?;
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (tag, value) = line.split_once(':').unwrap_or((line, ""));
            playlist.is_plain &=
                !(tag == "#EXT-X-BYTERANGE" || tag == "#EXT-X-KEY" && !value.contains("=NONE"));
            match tag {
                "#EXT-X-TARGETDURATION" => {
                    let seconds =
                        value.parse::<f32>().ok().filter(|it| it.is_finite()).ok_or_else(bad)?;
                    playlist.target_duration = Duration::from_secs_f32(seconds.clamp(1.0, 600.0));
                }
                "#EXT-X-MEDIA-SEQUENCE" => {
                    (number, playlist.is_numbered) = (value.parse().map_err(|_| bad())?, true)
                }
                "#EXT-X-ENDLIST" => playlist.has_ended = true,
                "#EXT-X-MAP" => {
                    header = attribute(value, "URI=").and_then(|it| url.join(it).ok()).map(Arc::new)
                }
                "#EXT-X-STREAM-INF" => {
                    bandwidth =
                        attribute(value, "BANDWIDTH=").and_then(|it| it.parse().ok()).or(Some(0))
                }
                _ if line.starts_with('#') => {}
                _ => match bandwidth.take() {
                    Some(bandwidth) => {
                        let variant = (bandwidth, url.join(line).map_err(|_| bad())?);
                        playlist.variant = playlist.variant.max(Some(variant))
                    }
                    None => {
                        playlist.segments.push(Segment {
                            number,
                            address: line.into(),
                            header: header.clone(),
                        });
                        number = number.saturating_add(1);
                    }
                },
            }
        }
        Ok(playlist)
    }

    /// The segments after the one that was `played`. A camera that is joined, or that has started
    /// to count anew, gives only its newest.
    fn after(&self, played: Option<u64>) -> &[Segment] {
        let newest = self.segments.len().saturating_sub(1);
        let window = self.segments.len() as u64;
        match played.zip(self.segments.last()) {
            // A cache may serve a playlist that is one step behind.
            Some((played, last))
                if played <= last.number.saturating_add(1)
                    && last.number <= played.saturating_add(window) =>
            {
                &self.segments[self.segments.partition_point(|it| it.number <= played)..]
            }
            _ => &self.segments[newest..],
        }
    }

    /// Passes on every segment of a recording.
    pub fn read(self, mut client: Client, timeout: Duration, source: &AppSrc) -> Result<(), Fault> {
        let mut header = None;
        self.segments
            .iter()
            .try_for_each(|it| it.pass_on(&self.url, &mut header, &mut client, timeout, source))
    }

    /// Passes on a camera's segments as they appear.
    pub fn follow(
        mut self,
        mut client: Client,
        played: &Played,
        timeout: Duration,
        source: &AppSrc,
    ) -> Result<(), Fault> {
        let (mut header, mut retries) = (None, Retries::default());
        // After an outage only the newest segment is live, and not even that if it has been played.
        let newest = self.segments.last().map(|it| (it.number, it.name()));
        played.lock().take_if(|(number, name)| newest != Some((*number, name)));
        loop {
            let reload = Instant::now() + self.target_duration / 2;
            let last = played.lock().as_ref().and_then(|(number, name)| match self.is_numbered {
                true => Some(*number),
                false => self.segments.iter().rfind(|it| it.name() == name).map(|it| it.number),
            });
            for segment in self.after(last) {
                retries.allow(segment.pass_on(
                    &self.url,
                    &mut header,
                    &mut client,
                    timeout,
                    source,
                ))?;
                *played.lock() = Some((segment.number, segment.name().into()));
            }
            if self.has_ended {
                return Ok(());
            }
            client.deadline.sleep_until(reload)?;
            client.deadline.set(timeout);
            let fetched = Self::fetch(&self.url, &mut client);
            if let Some(playlist) = retries.allow(fetched)? {
                self = playlist;
            }
        }
    }
}

impl Segment {
    /// Without the query, whose token may change.
    fn name(&self) -> &str {
        self.address.split('?').next().unwrap_or_default()
    }

    fn pass_on(
        &self,
        base: &Url,
        header: &mut Option<Arc<Url>>,
        client: &mut Client,
        timeout: Duration,
        source: &AppSrc,
    ) -> Result<(), Fault> {
        let new_header = self.header.as_deref().filter(|_| self.header != *header);
        let own = base.join(&self.address).map_err(|_| bad())?;
        for url in new_header.into_iter().chain([&own]) {
            client.deadline.set(timeout);
            copy(client.get(url, 0)?.body, source, || client.deadline.set(timeout))?;
            header.clone_from(&self.header);
        }
        Ok(())
    }
}

fn bad() -> Fault {
    Reason::NoVideo.because("its HLS playlist is not valid")
}

fn attribute<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    let (at, _) =
        list.match_indices(name).find(|(at, _)| *at == 0 || list[..*at].ends_with(','))?;
    let value = &list[at + name.len()..];
    value
        .strip_prefix('"')
        .map_or_else(|| value.split(',').next(), |quoted| quoted.split('"').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &str) -> Playlist {
        Playlist::parse(&format!("{START}\n{lines}"), &"http://gate/a/list?t=1".parse().unwrap())
            .unwrap()
    }

    #[test]
    fn each_segment_is_played_once_and_a_new_count_starts_at_the_newest() {
        let playlist = parse("#EXT-X-MEDIA-SEQUENCE:10\r\n#EXTINF:1,\r\na.ts\r\nb.ts\r\nc.ts\r\n");
        let after = |played| playlist.after(played).iter().map(|it| it.number).collect::<Vec<_>>();
        assert_eq!([None, Some(500), Some(2)].map(after), [[12]; 3]);
        assert_eq!([Some(9), Some(10)].map(after), [&[10, 11, 12][..], &[11, 12]]);
        assert!(after(Some(12)).is_empty() && after(Some(13)).is_empty() && !playlist.has_ended);
    }

    #[test]
    fn variants_headers_and_encryption_are_told() {
        let variants = "#EXT-X-STREAM-INF:AVERAGE-BANDWIDTH=1,BANDWIDTH=9\nbig\n#EXT-X-STREAM-INF:BANDWIDTH=2\nsmall";
        assert_eq!(parse(variants).variant.unwrap().1.as_str(), "http://gate/a/big");
        let playlist = parse("#EXT-X-MAP:URI=\"i,1.mp4\"\ns.m4s\n#EXT-X-ENDLIST");
        assert_eq!(playlist.segments[0].header.as_ref().unwrap().path(), "/a/i,1.mp4");
        assert!(playlist.has_ended && playlist.is_plain);
        assert!(!parse("#EXT-X-KEY:METHOD=AES-128,URI=\"k\"\ns.ts").is_plain);
    }
}
