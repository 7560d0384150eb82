//! Talks to ntfy, Telegram, Slack and Discord: their addresses, answers and rate limits.

use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use ureq::Agent;
use ureq::http::StatusCode;

use super::request::{Request, shortened};
use super::settings::AlertSettings;
use super::wording::Text;
use crate::model::redaction::redact_library;
use crate::model::secret::Secret;
use crate::schema::values::is_printable_ascii;
use crate::schema::{Invalid, Node, address, names};
use crate::sinks::http;
use crate::sinks::sink::RetryableError;

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// ntfy names no time with its 429, and allows a request every five seconds by default.
const NTFY_REFILL: Duration = Duration::from_secs(5);
/// ntfy's code for a day's attachments being used up. Text still gets through.
const NTFY_NO_BANDWIDTH: u64 = 42905;
/// A server that refuses a larger body may hang up before it can be told why.
const LARGE_PICTURE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Ntfy,
    Telegram,
    Slack,
    Discord,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Ntfy, Self::Telegram, Self::Slack, Self::Discord];

    pub fn key(self) -> &'static str {
        match self {
            Self::Ntfy => "ntfy",
            Self::Telegram => "telegram",
            Self::Slack => "slack",
            Self::Discord => "discord",
        }
    }

    /// What is usually wrong when it answers so.
    fn advice(self, status: u16) -> Option<&'static str> {
        Some(match (self, status) {
            (_, 300..=399) => "redirects are not followed, so give the final URL",
            (Self::Ntfy, 401 | 403) => "check `token`, or the login in the URL",
            (Self::Telegram, 401 | 404) => "check the bot's token",
            (Self::Telegram, 400 | 403) => {
                "check `chat_id`, and write to the bot from that chat first"
            }
            (Self::Slack | Self::Discord, 401 | 403 | 404 | 410) => {
                "check that the webhook still exists"
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub service: Service,
    /// For Telegram, the bot's, without a method.
    pub url: Secret,
    /// Telegram's `chat_id`, and whatever else its URL's query had.
    pub parameters: Vec<(String, String)>,
    pub secrets: Vec<Secret>,
    host: String,
    authorization: Option<Secret>,
}

impl Endpoint {
    pub fn read(service: Service, table: &Node) -> Result<Self, Invalid> {
        let field = table.at(service.key());
        let (address, host) = address::read(&field, ["http", "https"])?;
        let mut url = address.url().map_err(|cause| field.error(cause))?;
        // A bot's token has a colon, which comes escaped out of a variable.
        let mut path = url.path().trim_end_matches('/').replace("%3A", ":");
        let mut parameters = Vec::new();
        if service == Service::Telegram {
            parameters = telegram_parameters(&url, table)?;
            url.set_query(None);
            path = path.trim_end_matches("/sendMessage").trim_end_matches("/sendPhoto").to_owned();
        }
        let last = path.rsplit('/').next().unwrap_or_default();
        let is_topic = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        let expected = match service {
            Service::Ntfy if !(1..=64).contains(&last.len()) || !last.chars().all(is_topic) => {
                Some("the URL to end in a topic of up to 64 letters, digits, `-` and `_`")
            }
            Service::Telegram if !last.starts_with("bot") || last == "bot" => {
                Some("https://api.telegram.org/bot${TOKEN}, with the token right after `bot`")
            }
            _ => last.is_empty().then_some("the webhook's whole URL"),
        };
        if let Some(expected) = expected {
            return Err(field.error(format!("expected {expected}")));
        }
        url.set_path(&path);
        url.set_fragment(None);

        let token = table.secret("token")?.map(|token| Secret::new(token.expose().trim()));
        let authorization = match (&token, http::basic_login(&address)) {
            (Some(_), Some(_)) => return Err(field.error("give either a login or `token`")),
            (Some(token), _)
                if token.expose().is_empty() || !is_printable_ascii(token.expose()) =>
            {
                return Err(table.table_error("the token must be printable ASCII, and not empty"));
            }
            (Some(token), _) => Some(Secret::new(format!("Bearer {}", token.expose()))),
            (None, login) => login,
        };
        let url = Secret::new(url.as_str());
        let mut secrets = address.secrets;
        secrets.push(Secret::new(if service == Service::Telegram { &last[3..] } else { last }));
        secrets.extend(token.into_iter().chain(authorization.clone()).chain([url.clone()]));
        Ok(Self { service, url, parameters, secrets, host, authorization })
    }

    pub fn describe(&self) -> String {
        format!("{} at {}", self.service.key(), self.host)
    }
}

fn telegram_parameters(url: &url::Url, table: &Node) -> Result<Vec<(String, String)>, Invalid> {
    let is_kept = |name: &str| {
        name.chars().all(|it| it.is_ascii_lowercase() || it == '_')
            && !["text", "caption", "photo", "parse_mode"].contains(&name)
    };
    let mut parameters = Vec::from_iter(url.query_pairs().into_owned().filter(|it| is_kept(&it.0)));
    let has_chat = parameters.iter().any(|(name, value)| name == "chat_id" && !value.is_empty());
    match table.get("chat_id") {
        Some(field) if has_chat => return Err(field.error("the URL has one already")),
        Some(field) => parameters.push(("chat_id".to_owned(), field.parse(names::name)?)),
        None if has_chat => {}
        None => return Err(table.table_error("a Telegram alert needs `chat_id`")),
    }
    Ok(parameters)
}

/// How a message fared, if it is not to be tried again. No text holds a secret.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Sent,
    SentWithoutPicture(String),
    Refused(String),
}

struct Answer {
    status: StatusCode,
    /// The status, and the service's own words.
    cause: String,
    retry_after: Duration,
    code: Option<u64>,
}

#[derive(Default)]
pub struct Connection {
    agent: Option<Agent>,
    /// When the service allows the next request.
    pub not_before: Option<Instant>,
}

impl Connection {
    pub fn send(
        &mut self,
        settings: &AlertSettings,
        endpoint: &Endpoint,
        text: &Text,
        jpeg: Option<&[u8]>,
    ) -> Result<Outcome, RetryableError> {
        let agent = match &self.agent {
            Some(agent) => agent,
            None => {
                let ca_file = settings.ca_file.as_deref();
                self.agent.insert(http::agent(&endpoint.url, ca_file, settings.timeout)?)
            }
        };
        let (agent, jpeg) = (agent.clone(), jpeg.filter(|_| endpoint.service != Service::Slack));
        let mut answer = self.post(&agent, endpoint, Request::new(endpoint, text, jpeg));
        // The words matter more than the picture.
        let refusal = jpeg.and_then(|jpeg| match &answer {
            Ok(it)
                if matches!(it.status.as_u16(), 400 | 413)
                    || it.code == Some(NTFY_NO_BANDWIDTH) =>
            {
                Some(it.cause.clone())
            }
            Err(error @ ureq::Error::Io(_)) if jpeg.len() > LARGE_PICTURE => {
                Some(http::explain(error))
            }
            _ => None,
        });
        if refusal.is_some() {
            answer = self.post(&agent, endpoint, Request::new(endpoint, text, None));
        }
        let Answer { status, cause, retry_after, .. } = answer.map_err(|error| match error {
            ureq::Error::Timeout(_) => {
                let limit = humantime::format_duration(settings.timeout);
                format!("{} does not answer within {limit}", endpoint.host)
            }
            error => format!("cannot reach {}: {}", endpoint.host, http::explain(&error)),
        })?;
        if status.is_success() {
            return Ok(refusal.map_or(Outcome::Sent, Outcome::SentWithoutPicture));
        }
        let advice = endpoint.service.advice(status.as_u16()).map(|it| format!("; {it}"));
        let cause = cause + &advice.unwrap_or_default();
        match http::is_worth_retrying(status) {
            true => Err(RetryableError { cause, retry_after }),
            false => Ok(Outcome::Refused(cause)),
        }
    }

    fn post(
        &mut self,
        agent: &Agent,
        endpoint: &Endpoint,
        request: Request,
    ) -> Result<Answer, ureq::Error> {
        let login =
            endpoint.authorization.iter().map(|it| ("authorization", it.expose().to_owned()));
        let headers = request.headers.into_iter().chain(login);
        let post =
            headers.fold(agent.post(&request.url), |post, (name, value)| post.header(name, value));
        let mut response = post.send(&request.body[..])?;
        let body =
            response.body_mut().with_config().limit(64 << 10).read_to_vec().unwrap_or_default();
        let (status, headers) = (response.status(), response.headers());
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();

        let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
        let pause = |seconds: Option<f64>| {
            Some(Duration::try_from_secs_f64(seconds?).ok()?.min(LONGEST_PAUSE))
        };
        let gap = match endpoint.service {
            // Both allow one message a second in a chat.
            Service::Telegram | Service::Slack => Some(Duration::from_secs(1)),
            Service::Discord if number("x-ratelimit-remaining") == Some(0.0) => {
                pause(number("x-ratelimit-reset-after"))
            }
            Service::Discord | Service::Ntfy => None,
        };
        self.not_before = gap.map(|gap| Instant::now() + gap);
        let is_limited = status == StatusCode::TOO_MANY_REQUESTS;
        let retry_after =
            pause(json["parameters"]["retry_after"].as_f64().or(json["retry_after"].as_f64()))
                .or(http::retry_after(headers, SystemTime::now()))
                .or((is_limited && endpoint.service == Service::Ntfy).then_some(NTFY_REFILL));

        // Slack answers in a plain word, and a proxy with a page that is of no use here.
        let words = ["description", "error", "message"].iter().find_map(|key| json[key].as_str());
        let words = words.or(str::from_utf8(&body).ok().filter(|it| !it.contains(['<', '{'])));
        let words = redact_library(words.unwrap_or_default().trim()).replace(char::is_control, " ");
        let words =
            if words.is_empty() { words } else { format!(": {}", shortened(&words, 200, |_| 1)) };
        let cause = format!("{} answers {status}{words}", endpoint.host);
        Ok(Answer {
            status,
            cause,
            retry_after: retry_after.unwrap_or_default(),
            code: json["code"].as_u64(),
        })
    }
}
