//! Posts records to a URL, one at a time and in order.

use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::consumer::{Consumer, Delivery};
use super::mqtt::level;
use super::tls;
use crate::model::outputs::WebhookSettings;
use crate::model::redaction::redact_library;
use crate::model::secret::Secret;
use crate::model::settings::Settings;
use crate::storage::worker::{Backoff, StopMode};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const OFFER_AGAIN: Duration = Duration::from_secs(15);
/// The notifier rings for each record, so this only paces the retries that no record causes.
const IDLE: Duration = Duration::from_secs(5);

/// Each name under which a journal may hold a webhook's cursor, with the webhook's present one.
pub fn renames(settings: &Settings) -> Vec<(String, String)> {
    let webhooks = &settings.outputs.webhooks;
    let is_free = |name: &&String| webhooks.iter().all(|webhook| webhook.name != **name);
    let key = |name: &str| format!("webhook:{name}");
    let renames = webhooks.iter().flat_map(|webhook| {
        webhook.former_names.iter().filter(is_free).map(|former| (key(former), key(&webhook.name)))
    });
    renames.collect()
}

pub fn run(consumer: &Consumer, settings: &WebhookSettings, node: &str) {
    let mut endpoint = None;
    let mut backoff = Backoff::up_to(LONGEST_PAUSE);
    let mut refused: Option<(Delivery, Instant)> = None;
    loop {
        let order = consumer.control.order();
        if matches!(order, StopMode::Yield | StopMode::Retire)
            || order == StopMode::Drain && consumer.is_idle()
        {
            return;
        }
        let Some(delivery) = consumer.next(1).pop() else {
            // With nothing newer to send, only that record can show that the endpoint is mended.
            if let Some((delivery, _)) = refused.take_if(|(_, due)| Instant::now() >= *due) {
                match post(&mut endpoint, settings, node, &delivery.json) {
                    Ok(status) if status.is_success() => consumer.relented(),
                    _ => refused = Some((delivery, Instant::now() + OFFER_AGAIN)),
                }
            }
            consumer.control.wake.wait(IDLE);
            continue;
        };
        // A refused event stays on offer until the next event, which it must not overtake.
        refused.take_if(|(old, _)| old.event_state().is_none() || delivery.event_state().is_some());
        consumer.asks();
        match post(&mut endpoint, settings, node, &delivery.json) {
            Ok(status) if status.is_success() => consumer.delivered(&delivery),
            Ok(status) => {
                consumer.refused(&delivery, &status.to_string());
                refused.get_or_insert((delivery, Instant::now() + IDLE));
            }
            Err(RetryableError { cause, retry_after }) => {
                consumer.failed(&cause);
                if order == StopMode::Drain {
                    return;
                }
                consumer.control.rest(backoff.pause().max(retry_after));
                continue;
            }
        }
        consumer.works();
        backoff.reset();
    }
}

/// A failure after which the record is tried again.
struct RetryableError {
    cause: String,
    retry_after: Duration,
}

impl From<String> for RetryableError {
    fn from(cause: String) -> Self {
        Self { cause, retry_after: Duration::ZERO }
    }
}

/// Whether the same record may fare better later. Redirects are not followed, since they would
/// take the token elsewhere, and the record is kept for when the URL has been mended.
fn is_worth_retrying(status: StatusCode) -> bool {
    match status.as_u16() {
        401 | 403 | 408 | 429 => true,
        _ => !status.is_success() && !status.is_client_error(),
    }
}

/// Gives the status that settles the record, for better or worse.
fn post(
    endpoint: &mut Option<(Agent, HeaderMap)>,
    settings: &WebhookSettings,
    node: &str,
    json: &str,
) -> Result<StatusCode, RetryableError> {
    let (agent, headers) = match endpoint {
        Some(endpoint) => endpoint,
        None => endpoint.insert((agent(settings)?, headers(settings, node)?)),
    };
    let request = agent.post(settings.url.expose());
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let mut response = request.send(json).map_err(|error| match error {
        ureq::Error::BadUri(_) => "its URL is not valid".to_owned(),
        error => redact_library(&error.to_string()),
    })?;
    let status = response.status();
    if is_worth_retrying(status) {
        let seconds = response.headers().get(header::RETRY_AFTER);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
        let retry_after = Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER);
        return Err(RetryableError { cause: format!("it answers {status}"), retry_after });
    }
    // Only a connection whose answer has been read is used again.
    let _ = response.body_mut().with_config().limit(64 << 10).read_to_vec();
    Ok(status)
}

fn agent(settings: &WebhookSettings) -> Result<Agent, String> {
    let mut secure = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider());
    if !settings.url.expose().starts_with("http://") {
        let roots = tls::roots(settings.ca_file.as_deref())?;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        secure = secure.root_certs(RootCerts::from(roots));
    }
    let config = Agent::config_builder()
        .tls_config(secure.build())
        .timeout_global(Some(settings.timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("tilewatch/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().new_agent())
}

/// The user's headers replace ours.
fn headers(settings: &WebhookSettings, node: &str) -> Result<HeaderMap, String> {
    let ours = [("content-type", "application/json".to_owned()), ("tilewatch-node", level(node))];
    let ours = ours.map(|(name, value)| (name.to_owned(), Secret::new(value)));
    let mut headers = HeaderMap::new();
    for (name, value) in ours.iter().chain(&settings.headers) {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
        let (name, value) = pair.ok_or_else(|| format!("its header {name:?} is not valid"))?;
        headers.insert(name, value);
    }
    Ok(headers)
}
