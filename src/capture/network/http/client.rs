//! HTTP requests to a camera: `ureq` over our own link, with one login and guarded redirects.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};

use ureq::config::Config;
use ureq::http::{self, Uri, header};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};
use ureq::{Agent, BodyReader};
use url::{Position, Url};

use super::head;
use crate::capture::fault::{Fault, Reason};
use crate::capture::network::deadline::Deadline;
use crate::capture::network::link::{self, Link};
use crate::capture::network::login::Authenticator;
use crate::capture::network::{MOST_REDIRECTS, Target, USER_AGENT, printable, refusal};
use crate::capture::settings::Trust;

const MOST_COOKIES: usize = 16;
/// Small, so that a tidied head and what came with it fit into the buffer of `ureq`.
const HEAD_BLOCK: usize = 4096;

pub struct Client {
    pub target: Target,
    pub deadline: Deadline,
    agent: Agent,
    authenticator: Authenticator,
    /// They go only where the login may go.
    cookies: BTreeMap<String, String>,
}

pub struct Response {
    /// After any redirects.
    pub url: Url,
    pub status: u16,
    pub body: BodyReader<'static>,
    headers: http::HeaderMap,
}

impl Response {
    /// Empty if there is none.
    pub fn header(&self, name: header::HeaderName) -> &str {
        self.all(name).next().unwrap_or_default().trim()
    }

    fn all(&self, name: header::HeaderName) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().filter_map(|it| str::from_utf8(it.as_bytes()).ok())
    }

    fn challenges(&self) -> impl Iterator<Item = &str> {
        self.all(header::WWW_AUTHENTICATE)
    }
}

/// All that `body` holds, which `what` names if it is more than `limit` bytes.
pub fn read_limited(body: impl Read, limit: usize, what: &str) -> Result<String, Fault> {
    let mut data = Vec::new();
    match body.take(limit as u64 + 1).read_to_end(&mut data)? > limit {
        true => {
            Err(Reason::Failed.because(format!("its {what} is over the limit of {limit} bytes")))
        }
        false => Ok(String::from_utf8_lossy(&data).into_owned()),
    }
}

impl Client {
    pub fn new(target: &Target, deadline: &Deadline) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(USER_AGENT)
            .build();
        let connector = Links { trust: target.trust.clone(), deadline: deadline.clone() };
        Self {
            target: target.clone(),
            deadline: deadline.clone(),
            agent: Agent::with_parts(config, connector, ResolvedByLink),
            authenticator: Authenticator::new(target.login.clone()),
            cookies: BTreeMap::new(),
        }
    }

    /// Asks for `url`, from the byte `start` on. Any status but success is a fault.
    pub fn get(&mut self, url: &Url, start: u64) -> Result<Response, Fault> {
        let range = (start > 0).then(|| ("Range", format!("bytes={start}-")));
        let response = self.request("GET", url.clone(), range, |_| None)?;
        if (200..300).contains(&response.status) {
            Ok(response)
        } else {
            Err(refusal(response.status))
        }
    }

    /// `body` is told whether the request carries a login, and is asked anew for each.
    pub fn post(
        &mut self,
        url: &Url,
        content_type: String,
        body: impl Fn(bool) -> String,
    ) -> Result<Response, Fault> {
        let header = Some(("Content-Type", content_type));
        self.request("POST", url.clone(), header, |logs_in| Some(body(logs_in)))
    }

    fn request(
        &mut self,
        method: &str,
        mut url: Url,
        extra: Option<(&str, String)>,
        body: impl Fn(bool) -> Option<String>,
    ) -> Result<Response, Fault> {
        for _ in 0..=MOST_REDIRECTS {
            let may_log_in = self.target.shares_login_with(&url);
            let resource = &url[Position::BeforePath..Position::AfterQuery];
            let login = may_log_in.then(|| self.authenticator.header(method, resource)).flatten();
            let body = body(login.is_some());
            let cookies =
                Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}")));
            let cookies =
                (may_log_in && !cookies.is_empty()).then(|| ("Cookie", cookies.join("; ")));
            // Cameras have few sockets, and close idle ones without notice.
            let headers = [Some(("Connection", "close".to_owned())), extra.clone(), cookies];
            let headers =
                headers.into_iter().flatten().chain(login.map(|it| ("Authorization", it)));
            let request = http::Request::builder().method(method).uri(url.as_str());
            let request =
                headers.fold(request, |request, (name, value)| request.header(name, value));
            let sent = match body {
                Some(body) => request.body(body).map(|request| self.agent.run(request)),
                None => request.body(()).map(|request| self.agent.run(request)),
            };
            let (head, body) =
                sent.map_err(|error| explain(error.into()))?.map_err(explain)?.into_parts();
            let (status, headers) = (head.status.as_u16(), head.headers);
            let response = Response { url: url.clone(), status, headers, body: body.into_reader() };
            let pairs = response
                .all(header::SET_COOKIE)
                .filter_map(|it| it.split(';').next()?.split_once('='));
            for (name, value) in pairs.filter(|_| may_log_in) {
                self.cookies.insert(name.trim().into(), value.trim().into());
                if self.cookies.len() > MOST_COOKIES {
                    self.cookies.pop_first();
                }
            }
            match (status, response.header(header::LOCATION)) {
                (401, _) if may_log_in && response.challenges().next().is_some() => {
                    self.authenticator.challenged(response.challenges())?
                }
                (300..=399, location) if !location.is_empty() => {
                    url = url.join(location).map_err(|_| refusal(status))?
                }
                _ => {
                    if may_log_in && (200..300).contains(&status) {
                        self.authenticator.accepted();
                    }
                    return Ok(response);
                }
            }
        }
        Err(Reason::WrongPath.because("it redirects without end"))
    }
}

fn explain(error: ureq::Error) -> Fault {
    match error {
        ureq::Error::Io(error) => error.into(),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            Reason::WrongPath.because("its URL is not valid")
        }
        error => Reason::Failed
            .because(format!("it does not answer in HTTP: {}", printable(&error.to_string()))),
    }
}

#[derive(Debug)]
struct ResolvedByLink;

impl Resolver for ResolvedByLink {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut unused = self.empty();
        unused.push(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)));
        Ok(unused)
    }
}

struct Links {
    trust: Trust,
    deadline: Deadline,
}

impl Connector for Links {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Connection>, ureq::Error> {
        let url = Url::parse(&details.uri.to_string())
            .map_err(|error| ureq::Error::BadUri(error.to_string()))?;
        let link = Link::connect(&url, &self.trust, &self.deadline).map_err(io::Error::other)?;
        let buffers = LazyBuffers::new(
            details.config.input_buffer_size(),
            details.config.output_buffer_size(),
        );
        Ok(Some(Connection { link, buffers, is_tls: link::is_tls(&url), head: Some(Vec::new()) }))
    }
}

struct Connection {
    link: Link,
    buffers: LazyBuffers,
    is_tls: bool,
    /// What has come, until the answer's head is whole.
    head: Option<Vec<u8>>,
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        Ok(self.link.write(&self.buffers.output()[..amount]).map_err(io::Error::other)?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        loop {
            let room = self.buffers.input_append_buf();
            let most = if self.head.is_some() { HEAD_BLOCK.min(room.len()) } else { room.len() };
            let read = self.link.try_read(&mut room[..most]).map_err(io::Error::other)?;
            let Some(mut count) = read else { continue };
            if let Some(received) = self.head.as_mut().filter(|_| count > 0) {
                received.extend(&room[..count]);
                let Some(tidy) = head::tidied(received) else { continue };
                (count, self.head) = (tidy.as_slice().read(room)?, None);
            }
            self.buffers.input_appended(count);
            return Ok(count > 0);
        }
    }

    /// Whether it can take another request.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.is_tls
    }
}

impl fmt::Debug for Links {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Links")
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.link.socket().fmt(f)
    }
}
