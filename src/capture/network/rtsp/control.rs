//! The control connection of RTSP (RFC 2326): requests, their answers and the login.

use std::collections::VecDeque;

use url::Url;

use super::message::{Inbox, Item, Message};
use super::sdp::Track;
use crate::capture::fault::{Fault, Reason};
use crate::capture::network::deadline::Deadline;
use crate::capture::network::link::Link;
use crate::capture::network::login::Authenticator;
use crate::capture::network::{MOST_REDIRECTS, Target, USER_AGENT, refusal};

/// Some cameras send video before they answer PLAY.
const MOST_EARLY_PACKETS: usize = 4096;

pub struct Control {
    pub link: Link,
    pub authenticator: Authenticator,
    /// The session's id and its URL, from SETUP on.
    pub session: Option<(String, String)>,
    pub knows_get_parameter: bool,
    pub has_ended: bool,
    target: Target,
    inbox: Inbox,
    block: Vec<u8>,
    early: VecDeque<Item>,
    sequence: u32,
}

impl Control {
    /// Connects, follows redirects, and asks what the stream holds.
    pub fn describe(target: &Target, deadline: &Deadline) -> Result<(Self, Track), Fault> {
        let mut target = target.clone();
        for _ in 0..=MOST_REDIRECTS {
            target.url = as_sent(target.url);
            let (mut control, url) = (Self::connect(&target, deadline)?, target.url.to_string());
            let options = control.request("OPTIONS", &url, "")?;
            control.knows_get_parameter =
                options.headers("Public").any(|it| it.contains("GET_PARAMETER"));
            let answer = match options.status() {
                Some(300..400 | 403) => options,
                _ => control.request("DESCRIBE", &url, "Accept: application/sdp\r\n")?,
            };
            let location = answer.header("Location").and_then(|it| target.url.join(it).ok());
            if let Some(url) = location.filter(|_| matches!(answer.status(), Some(300..400))) {
                target.login = target.login.clone().filter(|_| target.shares_login_with(&url));
                target.url = url;
                continue;
            }
            let answer = succeeded(answer)?;
            let base = answer.header("Content-Base").or(answer.header("Content-Location"));
            let track =
                Track::find(&answer.body, base.filter(|it| it.contains("://")).unwrap_or(&url));
            return Ok((control, track.ok_or_else(Fault::no_video)?));
        }
        Err(Reason::WrongPath.because("it redirects without end"))
    }

    fn connect(target: &Target, deadline: &Deadline) -> Result<Self, Fault> {
        Ok(Self {
            link: Link::connect(&target.url, &target.trust, deadline)?,
            authenticator: Authenticator::new(target.login.clone()),
            session: None,
            knows_get_parameter: false,
            has_ended: false,
            target: target.clone(),
            inbox: Inbox::default(),
            block: vec![0; 64 << 10],
            early: VecDeque::new(),
            sequence: 0,
        })
    }

    pub fn url(&self) -> &Url {
        &self.target.url
    }

    /// Logs in if the camera asks. Each of `headers` ends its line.
    pub fn request(&mut self, method: &str, url: &str, headers: &str) -> Result<Message, Fault> {
        let (mut answer, mut has_logged_in) = (self.insist(method, url, headers)?, false);
        while answer.status() == Some(401) {
            self.authenticator.challenged(answer.headers("WWW-Authenticate"))?;
            let (answered, is_new) =
                (self.insist(method, url, headers), !self.authenticator.is_proven());
            // Some cameras refuse a login in these ways, and count it all the same.
            answer = match answered {
                Err(fault) if is_new && fault.reason == Reason::Disconnected => {
                    Err(unclear("hangs up"))
                }
                Ok(answer) if is_new && answer.status() == Some(400) => Err(unclear("answers 400")),
                answer => answer,
            }?;
            has_logged_in = true;
        }
        // OPTIONS is often answered without a look at the login.
        if (has_logged_in || method != "OPTIONS") && matches!(answer.status(), Some(200..300)) {
            self.authenticator.accepted();
        }
        Ok(answer)
    }

    /// Connects once more if it must, since some cameras hang up after each answer until SETUP.
    fn insist(&mut self, method: &str, url: &str, headers: &str) -> Result<Message, Fault> {
        let has_answered = self.sequence > 0;
        match self.exchange(method, url, headers) {
            Err(fault)
                if fault.reason == Reason::Disconnected
                    && has_answered
                    && self.session.is_none() =>
            {
                let Target { url: address, trust, .. } = &self.target;
                self.link = Link::connect(address, trust, &self.link.deadline)?;
                (self.inbox, self.has_ended) = Default::default();
                self.exchange(method, url, headers)
            }
            answer => answer,
        }
    }

    fn exchange(&mut self, method: &str, url: &str, headers: &str) -> Result<Message, Fault> {
        self.send(method, url, headers)?;
        loop {
            match self.take_new()? {
                Some(Item::Message(answer)) => return Ok(answer),
                Some(packet) if self.early.len() < MOST_EARLY_PACKETS => {
                    self.early.push_back(packet)
                }
                Some(_) => {}
                None if self.has_ended => {
                    let detail = format!("it closed the connection instead of answering {method}");
                    return Err(Reason::Disconnected.because(detail));
                }
                None => self.receive()?,
            }
        }
    }

    pub fn send(&mut self, method: &str, url: &str, headers: &str) -> Result<(), Fault> {
        self.sequence += 1;
        let mut request = format!("{method} {url} RTSP/1.0\r\nCSeq: {}\r\n", self.sequence);
        request += &format!("User-Agent: {USER_AGENT}\r\n{headers}");
        if let Some((id, _)) = self.session.as_ref().filter(|(id, _)| !id.is_empty()) {
            request += &format!("Session: {id}\r\n");
        }
        if let Some(login) = self.authenticator.header(method, url) {
            request += &format!("Authorization: {login}\r\n");
        }
        self.link.write((request + "\r\n").as_bytes())
    }

    /// Sends a request about the whole session, and does not wait for its answer.
    pub fn tell(&mut self, method: &str) -> Result<(), Fault> {
        let url = self.session.as_ref().map(|(_, url)| url.clone());
        url.map_or(Ok(()), |url| self.send(method, &url, ""))
    }

    /// Waits a short while for more of what [`Control::take`] gives.
    pub fn receive(&mut self) -> Result<(), Fault> {
        match self.link.try_read(&mut self.block)? {
            Some(0) => self.has_ended = true,
            Some(count) => self.inbox.add(&self.block[..count]),
            None => {}
        }
        Ok(())
    }

    /// The next packet or answer that has come.
    pub fn take(&mut self) -> Result<Option<Item>, Fault> {
        self.early.pop_front().map_or_else(|| self.take_new(), |packet| Ok(Some(packet)))
    }

    fn take_new(&mut self) -> Result<Option<Item>, Fault> {
        loop {
            match self.inbox.take()? {
                Some(Item::Message(message)) if message.head.starts_with("HTTP/") => {
                    let detail =
                        "this port speaks HTTP, not RTSP; try onvif:// in place of rtsp://";
                    return Err(Reason::WrongPath.because(detail));
                }
                // A camera's own request only asks whether we are still here.
                Some(Item::Message(request)) if request.status().is_none() => {
                    let number = request.header("CSeq").unwrap_or("0");
                    self.link
                        .write(format!("RTSP/1.0 200 OK\r\nCSeq: {number}\r\n\r\n").as_bytes())?;
                }
                item => return Ok(item),
            }
        }
    }
}

/// A camera has few sessions, and keeps one that is not ended until it times out.
impl Drop for Control {
    fn drop(&mut self) {
        let _ = self.tell("TEARDOWN");
    }
}

fn unclear(how: &str) -> Fault {
    Reason::WrongPassword
        .because(format!("it {how} when it gets the login, so the password or the path is wrong"))
}

pub fn succeeded(answer: Message) -> Result<Message, Fault> {
    match answer.status() {
        Some(200..300) => Ok(answer),
        status => Err(refusal(status.unwrap_or_default())),
    }
}

fn as_sent(mut url: Url) -> Url {
    if matches!(url.scheme(), "rtspt" | "rtspu") {
        let _ = url.set_scheme("rtsp");
    }
    // UniFi's URLs ask for a second encryption inside TLS, and play without it.
    if url.query() == Some("enableSrtp") {
        url.set_query(None);
    }
    url
}
