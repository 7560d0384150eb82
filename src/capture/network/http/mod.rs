//! Tells from a web server's answer what a URL is, and reads it: MJPEG, a still picture that is
//! polled, HLS, an endless stream or a file. The ending of the path says nothing.

pub mod client;
mod file;
mod head;
mod hls;
mod mjpeg;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer_app::AppSrc;
use memchr::memmem;
use ureq::BodyReader;
use ureq::http::header;

use self::client::{Client, read_limited};
use self::file::Download;
use self::hls::Playlist;
use super::deadline::Deadline;
use super::{Feed, Opened, Pump, Target, app_source, link, push};
use crate::capture::fault::{Fault, Reason};
use crate::capture::settings::CaptureSettings;
use crate::capture::source::kind::{Delivery, Producer, SourceKind};

const DEFAULT_POLLS_PER_SECOND: f64 = 2.0;
const BLOCK: usize = 32 << 10;
/// A multipart stream's first picture starts within this many bytes.
const LONGEST_PREAMBLE: usize = 4096;
/// An MP4 file says within this many bytes whether fragments follow.
const LONGEST_MP4_HEADER: usize = 64 << 10;
const MOST_FAILURES_IN_A_ROW: u32 = 3;

#[derive(Default)]
pub struct History {
    /// Once live, always live: a camera that restarts may serve a still picture or an ended playlist.
    was_live: bool,
    played: hls::Played,
}

pub fn open(
    target: &Target,
    settings: &CaptureSettings,
    history: &mut History,
    deadline: &Deadline,
) -> Result<Opened, Fault> {
    let (live, timeout) = (settings.live, settings.first_frame_timeout);
    if is_behind_proxy(target) {
        return Ok(Opened::LeftToGstreamer(SourceKind::presumed(Producer::Camera, live)));
    }
    let mut client = Client::new(target, deadline);
    let response = client.get(&target.url, 0)?;
    let content_type = response.header(header::CONTENT_TYPE).to_ascii_lowercase();
    let length =
        response.header(header::CONTENT_LENGTH).parse().ok().filter(|&it| is_true_length(it));
    let is_download = response.header(header::CONTENT_DISPOSITION).starts_with("attachment");
    let can_seek = response.header(header::ACCEPT_RANGES) != "none";
    let (url, mut body) = (response.url, Body::new(response.body));
    let kind = |is_camera, delivery| SourceKind {
        delivery,
        ..SourceKind::new(if is_camera { Producer::Camera } else { Producer::File }, live)
    };
    let jpeg = || Some(gst::Caps::new_empty_simple("image/jpeg"));

    let (source_kind, caps, pump): (_, _, Pump) = match body
        .contents(&content_type, length.is_some())?
    {
        Contents::Page => {
            let detail =
                "it answers with a web page; `tilewatch discover` finds a camera's streams";
            return Err(Reason::NoVideo.because(detail));
        }
        Contents::Dash { is_dynamic } => {
            let delivery = Delivery::Segments(Duration::from_secs(10));
            return leave_to_gstreamer(target, kind(is_dynamic, delivery));
        }
        Contents::Playlist => {
            let playlist = Playlist::open(
                &read_limited(body, hls::MOST_BYTES, "playlist")?,
                &url,
                &mut client,
            )?;
            history.was_live |= !playlist.has_ended || live == Some(true);
            let source_kind = kind(history.was_live, Delivery::Segments(playlist.target_duration));
            let played = history.played.clone();
            let pump: Pump = match history.was_live {
                _ if !playlist.is_plain => return leave_to_gstreamer(target, source_kind),
                true => Box::new(move |source| playlist.follow(client, &played, timeout, source)),
                false => Box::new(move |source| playlist.read(client, timeout, source)),
            };
            (source_kind, None, pump)
        }
        Contents::Jpeg if live.unwrap_or(history.was_live) => {
            let period =
                Duration::from_secs_f64(1.0 / settings.fps.unwrap_or(DEFAULT_POLLS_PER_SECOND));
            let pump = move |source: &AppSrc| poll(client, body, period, source);
            (kind(true, Delivery::Polled(period)), jpeg(), Box::new(pump))
        }
        Contents::Mjpeg => {
            let pump =
                move |source: &AppSrc| pass_on_pictures(body, Instant::now(), source).map(drop);
            (kind(true, Delivery::Steady), jpeg(), Box::new(pump))
        }
        contents => {
            let is_endless = length.is_none() && !is_download && contents == Contents::Stream;
            // An MP4 file can be read only by seeking, and no camera sends one.
            let is_told = live == Some(true) && contents != Contents::Mp4;
            let source_kind = kind(is_endless || is_told || history.was_live, Delivery::Steady);
            if let Some(length) = length.filter(|_| !source_kind.is_camera()) {
                let source = app_source(None)?;
                Download { client, body: Some(body), position: 0, length, timeout }
                    .serve(&source, can_seek);
                return Ok(Opened::Feed(Feed {
                    source,
                    pump: None,
                    transport: name(&url),
                    source_kind,
                }));
            }
            // No watchdog looks after a file.
            let limit = Some(deadline.clone()).filter(|_| !source_kind.is_camera());
            let before_read = move || limit.iter().for_each(|deadline| deadline.set(timeout));
            (source_kind, None, Box::new(move |source: &AppSrc| copy(body, source, before_read)))
        }
    };
    history.was_live |= source_kind.is_camera();
    deadline.lift();
    Ok(Opened::Feed(Feed {
        source: app_source(caps)?,
        pump: Some(pump),
        transport: name(&url),
        source_kind,
    }))
}

fn leave_to_gstreamer(target: &Target, kind: SourceKind) -> Result<Opened, Fault> {
    let detail = "DASH, and HLS with encryption or byte ranges, cannot use `tls_fingerprint` or `ca_file`; add its certificate to the system's";
    match target.trust == Default::default() {
        true => Ok(Opened::LeftToGstreamer(kind)),
        false => Err(Reason::BadCertificate.because(detail)),
    }
}

fn name(url: &url::Url) -> &'static str {
    if link::is_tls(url) { "HTTPS" } else { "HTTP" }
}

fn is_behind_proxy(target: &Target) -> bool {
    let proxy = ureq::Proxy::try_from_env().zip(target.url.as_str().parse().ok());
    let is_local = matches!(link::host(&target.url), "localhost" | "127.0.0.1" | "::1");
    !is_local
        && target.trust == Default::default()
        && proxy.is_some_and(|(proxy, uri)| !proxy.is_no_proxy(&uri))
}

/// Some encoders announce the largest number that they know for a stream without an end.
fn is_true_length(length: u64) -> bool {
    let is_all_nines =
        length >= 999_999_999 && length.to_string().bytes().all(|digit| digit == b'9');
    !(is_all_nines
        || length == i32::MAX as u64
        || length == u64::from(u32::MAX)
        || length >= 1 << 40)
}

#[derive(Debug, PartialEq)]
enum Contents {
    Mjpeg,
    Jpeg,
    Playlist,
    Dash {
        is_dynamic: bool,
    },
    Page,
    /// In another format than JPEG.
    Picture,
    /// Without fragments, so it must have an end.
    Mp4,
    Stream,
}

/// An answer's body, whose start can be looked at before it is read.
pub struct Body<R = BodyReader<'static>> {
    seen: VecDeque<u8>,
    rest: R,
}

impl<R: Read> Body<R> {
    fn new(rest: R) -> Self {
        Self { seen: VecDeque::new(), rest }
    }

    /// Reads until `is_enough` says so, or `limit` bytes have come, or the body ends.
    fn peek(&mut self, limit: usize, is_enough: impl Fn(&[u8]) -> bool) -> Result<&[u8], Fault> {
        while self.seen.len() < limit && !is_enough(self.seen.make_contiguous()) {
            let Some(block) = read_block(&mut self.rest)? else { break };
            self.seen.extend(block);
        }
        Ok(self.seen.make_contiguous())
    }

    /// If only text comes before a JPEG picture, whether that text is blank.
    fn text_before_jpeg(&mut self) -> Result<Option<bool>, Fault> {
        let end = |data: &[u8]| data.iter().position(|&byte| !byte.is_ascii() || byte == 0);
        let has_ended =
            |data: &[u8]| end(data).is_some_and(|at| data.len() >= at + mjpeg::START.len());
        let start = self.peek(LONGEST_PREAMBLE, has_ended)?;
        let (text, rest) = start.split_at(end(start).unwrap_or(start.len()));
        Ok(rest.starts_with(mjpeg::START).then(|| text.trim_ascii().is_empty()))
    }

    fn contents(&mut self, content_type: &str, has_length: bool) -> Result<Contents, Fault> {
        let has = |data: &[u8], text: &[u8]| memmem::find(data, text).is_some();
        let start = self.peek(16, |_| false)?;
        let text = String::from_utf8_lossy(&start[..start.len().min(64)]).to_ascii_uppercase();
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let (is_jpeg, is_mp4) = (start.starts_with(mjpeg::START), start.get(4..8) == Some(b"ftyp"));
        let is_multipart = content_type.starts_with("multipart/")
            || text.starts_with("--")
            || text.starts_with("CONTENT-");
        Ok(if is_multipart {
            let start = self.peek(LONGEST_PREAMBLE, |data| has(data, mjpeg::START))?;
            let headers = &start[..memmem::find(start, mjpeg::START).unwrap_or(start.len())];
            let is_other =
                [&b"image/png"[..], b"video/x-h26", b"video/h26"].iter().any(|it| has(headers, it));
            if is_other { Contents::Stream } else { Contents::Mjpeg }
        } else if is_jpeg && has_length {
            Contents::Jpeg
        } else if is_jpeg {
            // Some cameras send pictures one after another, with nothing between them.
            let mut pictures = mjpeg::Pictures::new(Recorded(self, 0));
            let is_stream =
                pictures.next_picture()?.is_some() && pictures.next_picture()?.is_some();
            if is_stream { Contents::Mjpeg } else { Contents::Jpeg }
        } else if text.starts_with(hls::START) {
            Contents::Playlist
        } else if text.starts_with('<') {
            let start = self.peek(LONGEST_PREAMBLE, |_| false)?;
            if has(start, b"<MPD") {
                Contents::Dash { is_dynamic: has(start, b"\"dynamic\"") }
            } else {
                Contents::Page
            }
        } else if is_mp4 {
            let start =
                self.peek(LONGEST_MP4_HEADER, |data| has(data, b"mvex") || has(data, b"mdat"))?;
            if has(start, b"mvex") { Contents::Stream } else { Contents::Mp4 }
        } else if let Some(is_bare) = self.text_before_jpeg()? {
            if is_bare || has_length { Contents::Jpeg } else { Contents::Mjpeg }
        } else if content_type.starts_with("image/") {
            Contents::Picture
        } else if self.seen.is_empty() || content_type.starts_with("text/html") && !has_length {
            return Err(Reason::NoVideo.because("its answer holds no video"));
        } else {
            Contents::Stream
        })
    }
}

impl<R: Read> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.seen.is_empty() { self.rest.read(buffer) } else { self.seen.read(buffer) }
    }
}

/// Reads a body from this position on, and leaves it unread.
struct Recorded<'a, R>(&'a mut Body<R>, usize);

impl<R: Read> Read for Recorded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const MOST_BYTES: usize = 32 << 20;
        let seen =
            self.0.peek((self.1 + 1).min(MOST_BYTES), |_| false).map_err(io::Error::other)?;
        (&seen[self.1..]).read(buffer).inspect(|count| self.1 += count)
    }
}

/// Whatever has come, or `None` at the end.
fn read_block(body: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut block = [0; BLOCK];
    body.read(&mut block).map(|count| (count > 0).then(|| block[..count].to_vec()))
}

fn copy(mut body: impl Read, source: &AppSrc, before_read: impl Fn()) -> Result<(), Fault> {
    loop {
        before_read();
        let Some(block) = read_block(&mut body)? else { return Ok(()) };
        push(source, block, None)?;
    }
}

/// Gives each picture the time of its arrival. Returns whether there was any.
fn pass_on_pictures(body: impl Read, started: Instant, source: &AppSrc) -> Result<bool, Fault> {
    let (mut pictures, mut any) = (mjpeg::Pictures::new(body), false);
    while let Some(picture) = pictures.next_picture()? {
        push(source, picture, Some(started.elapsed()))?;
        any = true;
    }
    Ok(any)
}

/// Asks for a still picture again and again. A camera that has gone back to MJPEG plays as well.
fn poll(mut client: Client, first: Body, period: Duration, source: &AppSrc) -> Result<(), Fault> {
    let (url, started, mut retries) =
        (client.target.url.clone(), Instant::now(), Retries::default());
    let (mut body, mut due) = (Ok(first), started);
    loop {
        let passed = body.and_then(|body| pass_on_pictures(body, started, source));
        let no_picture = || Reason::NoVideo.because("its answer holds no whole JPEG picture");
        retries.allow(passed.and_then(|any| any.then_some(()).ok_or_else(no_picture)))?;
        due = (due + period).max(Instant::now());
        client.deadline.sleep_until(due)?;
        body = client.get(&url, 0).map(|response| Body::new(response.body));
    }
}

/// Lets a request fail now and then, as those to a busy camera do.
#[derive(Default)]
struct Retries(u32);

impl Retries {
    fn allow<T>(&mut self, outcome: Result<T, Fault>) -> Result<Option<T>, Fault> {
        self.0 = if outcome.is_ok() { 0 } else { self.0 + 1 };
        match outcome {
            Err(fault)
                if fault.reason == Reason::WrongPassword || self.0 >= MOST_FAILURES_IN_A_ROW =>
            {
                Err(fault)
            }
            outcome => Ok(outcome.ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_known_by_what_it_holds_and_is_left_whole() {
        let jpeg = b"\xff\xd8\xff\xda\0\x02picture\xff\xd9";
        for (content_type, has_length, sent, expected) in [
            ("multipart/x-mixed-replace", true, jpeg.to_vec(), Contents::Mjpeg),
            ("text/plain", false, [b"\r\n--cut\r\n\r\n", &jpeg[..]].concat(), Contents::Mjpeg),
            ("image/jpeg", false, jpeg.repeat(2), Contents::Mjpeg),
            ("image/jpeg", false, jpeg.to_vec(), Contents::Jpeg),
            ("", true, jpeg.to_vec(), Contents::Jpeg),
            (
                "multipart/mixed",
                false,
                b"--a\r\nContent-Type: image/png\r\n".into(),
                Contents::Stream,
            ),
            ("text/plain", true, "\u{feff}#EXTM3U\n".into(), Contents::Playlist),
            (
                "",
                true,
                b"<?xml?><MPD type=\"dynamic\">".into(),
                Contents::Dash { is_dynamic: true },
            ),
            ("text/html", true, b"\n<!doctype html>".into(), Contents::Page),
            ("video/mp4", false, b"\0\0\0\x08ftyp....moov....mvex".into(), Contents::Stream),
            ("video/mp4", false, b"\0\0\0\x08ftyp....moov....mdat".into(), Contents::Mp4),
            ("image/jpeg", true, [b"\r\n", &jpeg[..]].concat(), Contents::Jpeg),
            (
                "image/jpeg",
                false,
                [b"a boundary without dashes\r\n\r\n", &jpeg[..]].concat(),
                Contents::Mjpeg,
            ),
            ("video/mp2t", false, b"G@\x11\x10".into(), Contents::Stream),
        ] {
            let (mut body, mut read) = (Body::new(&sent[..]), Vec::new());
            assert_eq!(body.contents(content_type, has_length), Ok(expected));
            body.read_to_end(&mut read).unwrap();
            assert_eq!(read, sent);
        }
    }

    #[test]
    fn a_length_that_stands_for_no_end_is_none() {
        assert!([999, 5_000_000_000].into_iter().all(is_true_length));
        assert!(![2_147_483_647, 9_999_999_999, u64::MAX].into_iter().any(is_true_length));
    }
}
