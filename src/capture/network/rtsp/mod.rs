//! Plays the first video track of an RTSP camera, and keeps its session alive.

mod control;
mod message;
mod pictures;
mod rtp;
mod sdp;
mod udp;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use gstreamer_app::AppSrc;

use self::control::{Control, succeeded};
use self::message::{Item, Message};
use self::pictures::Pictures;
use self::rtp::{Clock, Packet, Reorder};
pub use self::sdp::Track;
use self::udp::Udp;
use super::deadline::Deadline;
use super::{Feed, Target, app_source, link, push};
use crate::capture::fault::Fault;
use crate::capture::settings::Transport;
use crate::capture::source::kind::{Producer, SourceKind};

/// Also for cameras that announce 60 s, or nothing, and hang up after 30.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(20);
const REPORT_INTERVAL: Duration = Duration::from_secs(5);
const KEYFRAME_REQUEST_INTERVAL: Duration = Duration::from_secs(1);
const UNSUPPORTED_TRANSPORT: u16 = 461;
const RTCP_BYE: u8 = 203;

/// Logs in and asks what a stream holds, without playing it.
pub fn describe(target: &Target, deadline: &Deadline) -> Result<Track, Fault> {
    Control::describe(target, deadline).map(|(_, track)| track)
}

pub fn open(
    target: &Target,
    transport: Transport,
    live: Option<bool>,
    deadline: &Deadline,
) -> Result<Feed, Fault> {
    let (mut control, track) = Control::describe(target, deadline)?;
    // With TLS, the video stays inside it.
    let (answer, carrier, transport) = match (link::is_tls(control.url()), transport) {
        (false, Transport::Udp) => set_up_udp(&mut control, &track)?,
        (is_tls, _) => {
            let asked = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n";
            let answer = succeeded(control.request("SETUP", &track.url, asked)?)?;
            let carrier = Carrier::Interleaved(first_number(&answer, "interleaved").unwrap_or(0));
            (answer, carrier, if is_tls { "TCP with TLS" } else { "TCP" })
        }
    };
    let id = answer.header("Session").and_then(|session| session.split(';').next());
    control.session = Some((id.unwrap_or_default().trim().to_owned(), track.session_url.clone()));
    let timeout = answer.parameter("Session", "timeout").and_then(|it| it.parse().ok());
    succeeded(control.request("PLAY", &track.session_url, "Range: npt=0.000-\r\n")?)?;
    deadline.lift();

    let (source_kind, now) = (SourceKind::new(Producer::Camera, live), Instant::now());
    let session = Session {
        control,
        carrier,
        payload_type: (track.payload_type, false),
        pictures: Pictures::new(&track.encoding),
        clock: Clock::new(track.clock_rate, source_kind.is_live(), now),
        keep_alive: keep_alive_interval(timeout),
        kept_alive: now,
        reported: now,
        ids: (fastrand::u32(..), 0),
        has_said_bye: false,
    };
    let pump = Box::new(move |source: &AppSrc| session.play(source));
    Ok(Feed { source: app_source(Some(track.caps()))?, pump: Some(pump), transport, source_kind })
}

/// A third of the timeout, so that one request may be late or refused.
fn keep_alive_interval(timeout: Option<u32>) -> Duration {
    let announced =
        timeout.filter(|&seconds| seconds > 0).map(|it| Duration::from_secs(it.into()) / 3);
    announced.unwrap_or(LONGEST_KEEP_ALIVE).min(LONGEST_KEEP_ALIVE)
}

fn set_up_udp(
    control: &mut Control,
    track: &Track,
) -> Result<(Message, Carrier, &'static str), Fault> {
    let mut udp = Udp::unicast(&control.link)?;
    let (port, mut name) = (udp.port()?, "UDP");
    let asked = format!("Transport: RTP/AVP;unicast;client_port={port}-{}\r\n", port + 1);
    let mut answer = control.request("SETUP", &track.url, &asked)?;
    if answer.status() == Some(UNSUPPORTED_TRANSPORT) {
        answer = control.request("SETUP", &track.url, "Transport: RTP/AVP;multicast\r\n")?;
    }
    let answer = succeeded(answer)?;
    let group = answer.parameter("Transport", "destination").and_then(|it| it.parse().ok());
    if let Some((group, port)) =
        group.filter(Ipv4Addr::is_multicast).zip(first_number(&answer, "port"))
    {
        (udp, name) = (Udp::multicast(&control.link, group, port)?, "UDP multicast");
    }
    let source = answer.parameter("Transport", "source").and_then(|it| it.parse().ok());
    udp.expect(source, first_number(&answer, "server_port"));
    Ok((answer, Carrier::Udp(udp, Reorder::default()), name))
}

/// Of a pair of ports or channels in the answer to SETUP.
fn first_number<T: std::str::FromStr>(answer: &Message, name: &str) -> Option<T> {
    answer.parameter("Transport", name)?.split('-').next()?.parse().ok()
}

enum Carrier {
    /// RTP's channel on the control connection. RTCP has the next.
    Interleaved(u8),
    Udp(Udp, Reorder),
}

struct Session {
    control: Control,
    carrier: Carrier,
    /// As announced, and whether the camera has been seen to keep to it.
    payload_type: (u8, bool),
    pictures: Pictures,
    clock: Clock,
    keep_alive: Duration,
    kept_alive: Instant,
    reported: Instant,
    /// Our SSRC, and the camera's.
    ids: (u32, u32),
    has_said_bye: bool,
}

impl Session {
    fn play(mut self, source: &AppSrc) -> Result<(), Fault> {
        loop {
            while let Some(packet) = self.next_packet()? {
                self.ids.1 = packet.sender();
                for packet in self.pictures.push(packet).into_iter().flatten() {
                    self.pass_on(packet, source)?;
                }
            }
            if self.control.has_ended || self.has_said_bye {
                return self.pictures.finish().map_or(Ok(()), |last| self.pass_on(last, source));
            }
            self.keep_alive(Instant::now())?;
            match &self.carrier {
                Carrier::Udp(udp, _) if !udp.wait(&self.control.link) => {
                    self.control.link.deadline.check()?
                }
                _ => self.control.receive()?,
            }
        }
    }

    fn pass_on(&mut self, packet: Packet, source: &AppSrc) -> Result<(), Fault> {
        let time = self.clock.time(packet.timestamp(), Instant::now());
        push(source, packet.into_bytes(), Some(time))
    }

    /// The next of the video's packets that have come, after dealing with whatever came before it.
    fn next_packet(&mut self) -> Result<Option<Packet>, Fault> {
        loop {
            let (data, is_rtcp) = match (self.control.take()?, &mut self.carrier) {
                (Some(Item::Message(answer)), _) => {
                    self.note_answer(&answer)?;
                    continue;
                }
                (Some(Item::Packet { channel, data }), Carrier::Interleaved(ours))
                    if channel.wrapping_sub(*ours) <= 1 =>
                {
                    (data, channel != *ours)
                }
                (Some(_), _) => continue,
                (None, Carrier::Interleaved(_)) => return Ok(None),
                (None, Carrier::Udp(udp, reorder)) => match udp.take() {
                    Some(datagram) => datagram,
                    None => return Ok(reorder.pop(Instant::now())),
                },
            };
            if is_rtcp {
                self.has_said_bye |= says_bye(&data);
            } else if let Some(packet) = Packet::new(data).filter(|packet| self.is_video(packet)) {
                let Carrier::Udp(_, reorder) = &mut self.carrier else { return Ok(Some(packet)) };
                reorder.push(packet, Instant::now());
                if let Some(packet) = reorder.pop(Instant::now()) {
                    return Ok(Some(packet));
                }
            }
        }
    }

    /// Some cameras send another type than they announce, and some mix other packets in.
    fn is_video(&mut self, packet: &Packet) -> bool {
        let (announced, is_kept_to) = &mut self.payload_type;
        *is_kept_to |= packet.payload_type() == *announced;
        packet.payload_type() == *announced || !*is_kept_to
    }

    fn keep_alive(&mut self, now: Instant) -> Result<(), Fault> {
        if now - self.kept_alive >= self.keep_alive {
            self.kept_alive = now;
            self.send_keep_alive()?;
        }
        let needs_keyframe = self.pictures.needs_keyframe();
        if now - self.reported
            < if needs_keyframe { KEYFRAME_REQUEST_INTERVAL } else { REPORT_INTERVAL }
        {
            return Ok(());
        }
        self.reported = now;
        let report = report(self.ids, needs_keyframe);
        match &self.carrier {
            Carrier::Udp(udp, _) => udp.report(&report),
            Carrier::Interleaved(channel) => {
                let header = [b'$', channel.wrapping_add(1), 0, report.len() as u8];
                self.control.link.write(&[&header, &report[..]].concat())?;
            }
        }
        Ok(())
    }

    fn send_keep_alive(&mut self) -> Result<(), Fault> {
        self.control.tell(if self.control.knows_get_parameter {
            "GET_PARAMETER"
        } else {
            "OPTIONS"
        })
    }

    /// While it plays, a camera answers nothing but keep-alives.
    fn note_answer(&mut self, answer: &Message) -> Result<(), Fault> {
        let authenticator = &mut self.control.authenticator;
        match answer.status() {
            Some(200..300) => authenticator.accepted(),
            Some(401) if authenticator.challenged(answer.headers("WWW-Authenticate")).is_ok() => {
                self.send_keep_alive()?
            }
            // Some list GET_PARAMETER, and refuse it.
            _ if std::mem::take(&mut self.control.knows_get_parameter) => self.send_keep_alive()?,
            // More keep-alives would be more refused logins.
            Some(401) => return Err(super::refusal(401)),
            _ => {}
        }
        Ok(())
    }
}

/// An empty receiver report with our name, and perhaps a request for a keyframe (RFC 4585's PLI).
fn report((ours, theirs): (u32, u32), asks_for_keyframe: bool) -> Vec<u8> {
    let [ours, theirs] = [ours, theirs].map(u32::to_be_bytes);
    let mut parts: Vec<&[u8]> =
        vec![&[0x80, 201, 0, 1], &ours, &[0x81, 202, 0, 4], &ours, b"\x01\x09tilewatch\0"];
    if asks_for_keyframe {
        parts.extend([&[0x81, 206, 0, 2][..], &ours, &theirs]);
    }
    parts.concat()
}

fn says_bye(mut rtcp: &[u8]) -> bool {
    while let [_, kind, high, low, ..] = *rtcp {
        if kind == RTCP_BYE {
            return true;
        }
        rtcp = rtcp.get(4 + 4 * usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_alives_come_well_within_any_timeout() {
        let seconds = [Some(6), Some(60), Some(3600), Some(0), None]
            .map(|it| keep_alive_interval(it).as_secs());
        assert_eq!(seconds, [2, 20, 20, 20, 20]);
    }

    #[test]
    fn a_bye_is_found_behind_the_other_parts_of_a_report() {
        let report = report((203, 203), true);
        assert!(!says_bye(&report));
        assert!(says_bye(&[&report[..], &[0x81, RTCP_BYE, 0, 1, 0, 0, 0, 1]].concat()));
    }
}
