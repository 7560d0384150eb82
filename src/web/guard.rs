//! Who may ask: the checks of Host, Origin and token that every request passes first.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Extension, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::assets;
use super::connections::Client;
use super::documents::{self, Reader};
use super::problem::Problem;
use super::throttle::{Throttle, Verdict};
use crate::model::outputs::HttpSettings;

/// For a request's body to arrive and its answer to begin.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A test of a camera may have to wait for several ports that do not answer.
const TEST_TIMEOUT: Duration = Duration::from_secs(90);
/// Names under these are not on sale, so no other site can point one at this machine.
const PRIVATE_DOMAINS: [&str; 5] = [".localhost", ".local", ".lan", ".internal", ".home.arpa"];

const ANSWER_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; \
         frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub struct Guard {
    loopback: bool,
    /// The token's digest, which is also what a signed-in browser keeps in its cookie.
    key: Option<String>,
    /// The cookie's name over HTTP and over HTTPS, since a plain page cannot replace a secure cookie.
    /// Both have the port, because browsers share cookies between the ports of a host.
    pub cookies: [String; 2],
    public_metrics: bool,
    throttle: Throttle,
}

/// What an admitted request may learn. Handlers get it as an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Full,
    /// Only what anybody may.
    Public,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    OtherSite,
    UnknownHost,
    NoTokenSet,
    TokenMissing,
    TokenWrong,
    TooManyGuesses,
}

impl Guard {
    pub fn new(settings: &HttpSettings) -> Self {
        Self {
            loopback: settings.listen.ip().to_canonical().is_loopback(),
            key: settings.token.as_ref().map(|token| digest(token.expose().as_bytes())),
            cookies: ["", "-https"].map(|it| format!("tilewatch-{}{it}", settings.listen.port())),
            public_metrics: settings.public_metrics,
            throttle: Throttle::default(),
        }
    }

    /// Whether nobody can have full access.
    pub fn locks_everybody_out(&self) -> bool {
        !self.loopback && self.key.is_none()
    }

    async fn authorize(
        &self,
        from: IpAddr,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
    ) -> Result<Access, Refusal> {
        let host = text(headers, header::HOST).ok_or(Refusal::UnknownHost)?;
        let name = host.parse::<Authority>().map_err(|_| Refusal::UnknownHost)?;
        let name = name.host().to_ascii_lowercase();
        if is_from_another_site(method, path, host, headers) {
            return Err(Refusal::OtherSite);
        }
        if path == "/livez" {
            // It says no more than a connection does, so a probe may use any name and no token.
            return Ok(Access::Public);
        }
        let is_public = path == "/healthz" || path == "/metrics" && self.public_metrics;
        let admitted = match (&self.key, self.loopback) {
            // Another site can point its own name at 127.0.0.1, and is then its own origin.
            (None, true) => {
                return is_loopback(&name).then_some(Access::Full).ok_or(Refusal::UnknownHost);
            }
            (None, false) => Err(Refusal::NoTokenSet),
            (Some(_), _) if path == "/login" || path == "/logout" || assets::is_public(path) => {
                return Ok(Access::Public);
            }
            (Some(_), _) => self.check_token(from, headers).await,
        };
        if !is_public || admitted.is_ok() {
            return admitted.map(|()| Access::Full);
        }
        // Prometheus may use any name. A browser always states its languages, and a page cannot
        // keep it from doing so.
        match headers.contains_key(header::ACCEPT_LANGUAGE) && !is_private(&name) {
            true => Err(Refusal::UnknownHost),
            false => Ok(Access::Public),
        }
    }

    async fn check_token(&self, from: IpAddr, headers: &HeaderMap) -> Result<(), Refusal> {
        let bearer = headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.as_bytes().split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then(|| digest(token.trim_ascii()))
        });
        let cookies: Vec<_> = headers
            .get_all(header::COOKIE)
            .iter()
            .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
            .collect();
        // One token is compared, and the secure cookie is the one that nobody could have planted.
        let named =
            |wanted: &String| cookies.iter().find(|(name, _)| name == wanted).map(|(_, it)| *it);
        let cookie = self.cookies.iter().rev().find_map(named);
        let offered = bearer.as_deref().or(cookie).ok_or(Refusal::TokenMissing)?;
        self.try_key(from, offered).await
    }

    /// The one place that compares a token.
    pub async fn try_key(&self, from: IpAddr, offered: &str) -> Result<(), Refusal> {
        let opens = |key: &String| key.as_bytes().ct_eq(offered.as_bytes()).into();
        match self.throttle.check(from, self.key.as_ref().is_some_and(opens)).await {
            Verdict::Right => Ok(()),
            Verdict::Wrong => Err(Refusal::TokenWrong),
            Verdict::TooManyGuesses => Err(Refusal::TooManyGuesses),
        }
    }
}

/// The layer around every route.
pub async fn admit(
    State(guard): State<Arc<Guard>>,
    Extension(client): Extension<Client>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let (uri, reader) = (head.uri.clone(), Reader::of(&head.headers));
    let path = uri.path();
    let limit = if path.ends_with("/test") { TEST_TIMEOUT } else { REQUEST_TIMEOUT };
    let response = match guard.authorize(client.address, &head.method, path, &head.headers).await {
        Ok(access) => {
            let serving = (access == Access::Full).then(|| client.serve());
            head.extensions.insert(access);
            let answer = next.run(Request::from_parts(head, body));
            match (tokio::time::timeout(limit, answer).await, serving) {
                (Ok(response), Some(serving)) => serving.until_sent(response),
                (Ok(response), None) => response,
                (Err(_), _) => {
                    Problem::new(StatusCode::REQUEST_TIMEOUT, "the request took too long")
                        .into_response()
                }
            }
        }
        // An old cookie is a wrong token too, but nobody has typed it.
        Err(Refusal::TokenMissing | Refusal::TokenWrong)
            if path == "/" || reader != Reader::Program =>
        {
            let next = uri.path_and_query().map_or("", |it| it.as_str().trim_start_matches('/'));
            (StatusCode::FORBIDDEN, documents::sign_in(path, next, false)).into_response()
        }
        Err(refusal) => refusal.problem().into_response(),
    };
    let mut response = documents::for_reader(response, reader, path).await;
    let headers = response.headers_mut();
    for (name, value) in ANSWER_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

impl Refusal {
    /// For the sign-in form, which was to lead to `next`.
    pub fn answer_form(self, next: &str) -> Response {
        match self {
            Self::TokenWrong => {
                (StatusCode::FORBIDDEN, documents::sign_in("/login", next, true)).into_response()
            }
            other => other.problem().into_response(),
        }
    }

    fn problem(self) -> Problem {
        let status = match self {
            Self::TooManyGuesses => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::FORBIDDEN,
        };
        let reason = match self {
            Self::OtherSite => "requests from other sites are refused",
            Self::UnknownHost => {
                "this host name is refused, since another site could own it; use the address, \
                 or set `token` under [http] and sign in"
            }
            Self::NoTokenSet => {
                "tilewatch listens on an address that other machines can reach, so the page, the \
                 API and the metrics need a token; set `token` under [http] in the config"
            }
            Self::TokenMissing => "send the [http] token as `Authorization: Bearer TOKEN`",
            Self::TokenWrong => "the token is wrong",
            Self::TooManyGuesses => "too many wrong tokens are being tried; try again later",
        };
        Problem::new(status, reason)
    }
}

fn is_from_another_site(method: &Method, path: &str, host: &str, headers: &HeaderMap) -> bool {
    let other_origin = headers.get(header::ORIGIN).is_some_and(|origin| {
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        !origin.is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
    });
    // Pictures and scripts are fetched without an Origin. A link to the page or a snapshot, as
    // in a notification, shows the other site nothing.
    let fetch = |name| text(headers, HeaderName::from_static(name));
    let linkable = method == Method::GET && (path == "/" || path.starts_with("/files/"));
    let link = linkable && fetch("sec-fetch-dest") == Some("document");
    other_origin || (matches!(fetch("sec-fetch-site"), Some("cross-site" | "same-site")) && !link)
}

fn address(name: &str) -> Option<IpAddr> {
    name.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(name: &str) -> bool {
    name == "localhost" || address(name).is_some_and(|ip| ip.to_canonical().is_loopback())
}

fn is_private(name: &str) -> bool {
    address(name).is_some()
        || !name.contains('.')
        || PRIVATE_DOMAINS.iter().any(|domain| name.ends_with(domain))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub fn digest(token: &[u8]) -> String {
    let digest = Sha256::new().chain_update("tilewatch page\n").chain_update(token).finalize();
    BASE64_URL_SAFE_NO_PAD.encode(digest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::secret::Secret;

    const BROWSER: (&str, &str) = ("accept-language", "en");

    /// Checks a request as a server on every address would, without opening one.
    fn on_the_network(
        token: Option<&str>,
        path: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<Access, Refusal> {
        let listen: std::net::SocketAddr = "0.0.0.0:8790".parse().unwrap();
        let headers = headers
            .iter()
            .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
        let guard = Guard::new(&HttpSettings {
            listen,
            token: token.map(Secret::new),
            public_metrics: false,
            https: None,
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(guard.authorize(listen.ip(), &Method::GET, path, &headers.collect()))
    }

    #[test]
    fn on_the_network_without_a_token_only_the_health_status_answers() {
        for host in ["127.0.0.1:8790", "barn.example"] {
            for path in ["/", "/api/status", "/page/main.js", "/login", "/files/a.jpg", "/metrics"]
            {
                assert_eq!(on_the_network(None, path, &[("host", host)]), Err(Refusal::NoTokenSet));
            }
            for path in ["/healthz", "/livez"] {
                assert_eq!(on_the_network(None, path, &[("host", host)]), Ok(Access::Public));
            }
        }
    }

    #[test]
    fn a_site_that_points_its_name_here_cannot_read_what_is_public() {
        for token in [None, Some("sesame")] {
            let ask = |host| on_the_network(token, "/healthz", &[("host", host), BROWSER]);
            assert_eq!(ask("rebound.example:8790"), Err(Refusal::UnknownHost));
            assert_eq!(ask("barn.local.example"), Err(Refusal::UnknownHost));
            for host in ["192.0.2.7:8790", "[2001:db8::7]:8790", "barn", "Barn.local:8790"] {
                assert_eq!(ask(host), Ok(Access::Public));
            }
        }
    }

    #[test]
    fn the_token_opens_the_api_under_any_name_but_not_to_another_origin() {
        let ask = |headers: &[_]| on_the_network(Some("sesame"), "/api/status", headers);
        let (host, token) = (("host", "barn.example"), ("authorization", "bearer sesame"));
        assert_eq!(ask(&[host, token, ("origin", "https://barn.example")]), Ok(Access::Full));
        assert_eq!(ask(&[host, token, ("origin", "null")]), Err(Refusal::OtherSite));
        assert_eq!(ask(&[host]), Err(Refusal::TokenMissing));
        assert_eq!(ask(&[host, ("authorization", "Bearer sesam")]), Err(Refusal::TokenWrong));
    }
}
