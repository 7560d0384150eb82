//! What webhooks and alerts share of HTTP: the client, and when to try again.

use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::Agent;
use ureq::http::{HeaderMap, StatusCode, header};

use super::sink::RetryableError;
use crate::model::redaction::redact_library;
use crate::model::secret::Secret;
use crate::schema::address::Address;
use crate::schema::types::key_type;
use crate::tls;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

key_type!(Timeout: seconds in Duration::from_millis(100)..=Duration::from_secs(300));

pub fn agent(
    url: &Secret,
    ca_file: Option<&Path>,
    timeout: Duration,
) -> Result<Agent, RetryableError> {
    let roots = (!url.expose().starts_with("http://")).then(|| tls::roots(ca_file)).transpose()?;
    let config = Agent::config_builder()
        .tls_config(tls::for_http(roots))
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("tilewatch/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().new_agent())
}

/// The `Authorization` for the login in a URL, if it has one.
pub fn basic_login(address: &Address) -> Option<Secret> {
    (address.user.is_some() || address.password.is_some()).then(|| {
        let user = address.user.as_deref().unwrap_or_default();
        let password = address.password.as_ref().map_or("", Secret::expose);
        Secret::new(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    })
}

/// Without the URL, which may hold a token.
pub fn explain(error: &ureq::Error) -> String {
    match error {
        ureq::Error::BadUri(_) => "its URL is not valid".to_owned(),
        error => redact_library(&error.to_string()),
    }
}

/// Whether the same request may fare better later. Redirects are not followed, since they would
/// take the token elsewhere, and the request is kept for when the URL has been mended.
pub fn is_worth_retrying(status: StatusCode) -> bool {
    match status.as_u16() {
        401 | 403 | 408 | 429 => true,
        _ => !status.is_success() && !status.is_client_error(),
    }
}

/// A date counts from the answer's own `Date`, so that a wrong clock on either side does no harm.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let wait = match text(header::RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            date(header::RETRY_AFTER)?.duration_since(date(header::DATE).unwrap_or(now)).ok()?
        }
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_by_the_servers_clock() {
        let date = |time: &str| format!("Tue, 01 Dec 2026 {time} GMT");
        let now = httpdate::parse_http_date(&date("12:00:00")).unwrap();
        for (after, sent, expected) in [
            ("7".to_owned(), None, Some(7)),
            (date("12:00:30"), None, Some(30)),
            (date("09:00:20"), Some(date("09:00:00")), Some(20)),
            (date("18:00:00"), None, Some(300)),
            (date("11:00:00"), None, None),
            ("soon".to_owned(), None, None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::RETRY_AFTER, after.parse().unwrap());
            headers.extend(sent.map(|sent| (header::DATE, sent.parse().unwrap())));
            assert_eq!(retry_after(&headers, now), expected.map(Duration::from_secs), "{after}");
        }
    }
}
