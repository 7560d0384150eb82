//! HTTP requests to a camera: `ureq` over our own link, with one login and guarded redirects.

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

use crate::capture::fault::{Fault, Reason};
use crate::capture::network::deadline::Deadline;
use crate::capture::network::link::{self, Link};
use crate::capture::network::login::Authenticator;
use crate::capture::network::{MOST_REDIRECTS, Target, USER_AGENT, printable, refusal};
use crate::capture::settings::Trust;

pub struct Client {
    pub target: Target,
    pub deadline: Deadline,
    agent: Agent,
    authenticator: Authenticator,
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
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().trim()
    }

    fn challenges(&self) -> impl Iterator<Item = &str> {
        self.headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok())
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
            // Cameras have few sockets, and close idle ones without notice.
            let headers = [Some(("Connection", "close".to_owned())), extra.clone()];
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
        Ok(Some(Connection { link, buffers, is_tls: link::is_tls(&url) }))
    }
}

struct Connection {
    link: Link,
    buffers: LazyBuffers,
    is_tls: bool,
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
            let read = self.link.try_read(self.buffers.input_append_buf());
            if let Some(count) = read.map_err(io::Error::other)? {
                self.buffers.input_appended(count);
                return Ok(count > 0);
            }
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
