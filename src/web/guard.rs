//! Who may ask: the checks of Host, Origin and token that every request passes first.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Extension, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::assets;
use super::connections::Client;
use super::problem::Problem;
use super::throttle::{Throttle, Verdict};
use crate::model::outputs::HttpSettings;

/// For a request's body to arrive and its answer to begin.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const COOKIE_SECONDS: u32 = 30 * 24 * 3600;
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
    /// Browsers share cookies between the ports of a host.
    cookie: String,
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
enum Refusal {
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
            cookie: format!("tilewatch-{}", settings.listen.port()),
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
            (Some(_), _) if path == "/login" || assets::is_public(path) => {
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
            scheme.eq_ignore_ascii_case(b"bearer ").then(|| digest(token))
        });
        let mut cookies = headers
            .get_all(header::COOKIE)
            .iter()
            .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        let cookie = cookies.find(|(name, _)| *name == self.cookie).map(|(_, value)| value);
        let offered = bearer.as_deref().or(cookie).ok_or(Refusal::TokenMissing)?;
        self.try_key(from, offered).await
    }

    /// The one place that compares a token.
    async fn try_key(&self, from: IpAddr, offered: &str) -> Result<(), Refusal> {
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
    let path = head.uri.path();
    let mut response =
        match guard.authorize(client.address, &head.method, path, &head.headers).await {
            Ok(access) => {
                let serving = (access == Access::Full).then(|| client.serve());
                head.extensions.insert(access);
                let answer = next.run(Request::from_parts(head, body));
                match (tokio::time::timeout(REQUEST_TIMEOUT, answer).await, serving) {
                    (Ok(response), Some(serving)) => serving.until_sent(response),
                    (Ok(response), None) => response,
                    (Err(_), _) => {
                        Problem::new(StatusCode::REQUEST_TIMEOUT, "the request took too long")
                            .into_response()
                    }
                }
            }
            Err(refusal) => refusal.answer(path == "/"),
        };
    let headers = response.headers_mut();
    for (name, value) in ANSWER_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Takes the sign-in form, and trades the token for a cookie that scripts cannot read.
pub async fn login(
    State(guard): State<Arc<Guard>>,
    Extension(client): Extension<Client>,
    form: String,
) -> Response {
    let token = url::form_urlencoded::parse(form.as_bytes()).find(|(name, _)| name == "token");
    let key = digest(token.unwrap_or_default().1.as_bytes());
    if let Err(refusal) = guard.try_key(client.address, &key).await {
        return refusal.answer(true);
    }
    let cookie =
        format!("{}={key}; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax", guard.cookie);
    ([(header::SET_COOKIE, cookie)], Redirect::to("./")).into_response()
}

impl Refusal {
    fn answer(self, as_page: bool) -> Response {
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
        match (self, as_page) {
            (Self::TokenMissing | Self::TokenWrong, true) => {
                (status, assets::sign_in(self == Self::TokenWrong)).into_response()
            }
            (_, true) => (status, format!("Refused: {reason}.\n")).into_response(),
            (_, false) => Problem::new(status, reason).into_response(),
        }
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

fn digest(token: &[u8]) -> String {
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
