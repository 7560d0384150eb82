//! Webhooks: posts records to a URL, one at a time and in order.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::consumer::{Consumer, Delivery};
use super::filter::{self, Filter};
use super::http::{self, Timeout};
use super::mqtt::level;
use super::sink::{Client, RetryableError, Sink, Site};
use crate::model::secret::{Secret, is_secret_name};
use crate::schema::names::{self, UniqueNames};
use crate::schema::types::{Name, Text};
use crate::schema::values::is_printable_ascii;
use crate::schema::{Invalid, Node, address, limits};

const OFFER_AGAIN: Duration = Duration::from_secs(15);
/// Each record wakes the thread, so this only paces the retries that no record causes.
const IDLE: Duration = Duration::from_secs(5);

#[derive(JsonSchema)]
#[schemars(extend("maxItems" = limits::WEBHOOKS))]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys(Vec<Table>);

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Table {
    /// Keeps its place in the journal when the URL changes.
    name: Option<Name>,
    /// Each record is posted here as JSON.
    url: Text,
    #[schemars(extend("maxProperties" = limits::HEADERS))]
    headers: Option<BTreeMap<String, Text>>,
    /// For one request. 10 seconds by default.
    timeout: Option<Timeout>,
    /// Certificates to trust in place of the system's.
    ca_file: Option<Text>,
    #[serde(flatten)]
    filter: filter::Keys,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookSettings {
    /// Unique, free of secrets, and the key of this destination's cursor in the journal.
    pub name: String,
    /// Names under which a journal may still hold its cursor, the likeliest first.
    pub former_names: Vec<String>,
    /// Many services put their token in the path.
    pub url: Secret,
    pub headers: Vec<(String, Secret)>,
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
    filter: Filter,
}

impl Sink for WebhookSettings {
    type Keys = Keys;

    /// A name is the key of a cursor, so an unnamed webhook's comes from where it posts to, and never
    /// from its place in the file.
    fn read(tables: &[Node], site: &Site) -> Result<Vec<Self>, Invalid> {
        let (mut webhooks, hosts): (Vec<_>, Vec<_>) =
            tables.iter().map(|table| webhook(table, site)).collect::<Result<_, _>>()?;
        let mut taken = UniqueNames::default();
        for (table, webhook) in zip(tables, &webhooks) {
            if !webhook.name.is_empty() && !taken.take(&webhook.name) {
                return Err(table.require("name")?.error("another webhook has this name"));
            }
        }
        let unnamed: Vec<_> =
            webhooks.iter().filter(|it| it.name.is_empty()).map(|it| it.url.clone()).collect();
        // Journals of format 1 have `host`, `host-2` and so on, in the order of the file.
        let mut by_place = UniqueNames::default();
        for (webhook, host) in zip(&mut webhooks, &hosts) {
            let [by_url, by_headers] =
                [&[][..], &webhook.headers].map(|it| name(host, &webhook.url, it));
            webhook.former_names = vec![by_headers.clone(), by_url.clone()];
            if webhook.name.is_empty() {
                // Headers count only where they must, since a token in one is often replaced.
                let shares_url = unnamed.iter().filter(|url| **url == webhook.url).count() > 1;
                webhook.name = taken.unique(if shares_url { &by_headers } else { &by_url });
                webhook.former_names.push(by_place.unique(host));
            } else {
                by_place.take(&webhook.name);
            }
        }
        Ok(webhooks)
    }

    fn name(&self) -> String {
        format!("webhook:{}", self.name)
    }

    fn former_names(&self) -> Vec<String> {
        self.former_names.iter().map(|name| format!("webhook:{name}")).collect()
    }

    fn describe(&self) -> String {
        format!("webhook {}", self.name)
    }

    fn secrets(&self) -> Vec<Secret> {
        let logins = self.headers.iter().filter(|(name, _)| is_secret_name(name));
        logins.map(|(_, value)| value).chain([&self.url]).cloned().collect()
    }

    fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    fn client(&self, consumer: Arc<Consumer>) -> Client {
        if self.filter != Filter::default() {
            consumer.presume_working();
        }
        let (settings, mut endpoint, mut refused) = (self.clone(), None, None);
        Box::new(move || {
            deliver(&consumer, &settings.filter, &mut refused, |json| {
                post(&mut endpoint, &settings, &consumer.node, json)
            })
        })
    }
}

/// The digest is too short to tell a token from the many others that give it.
fn name(host: &str, url: &Secret, headers: &[(String, Secret)]) -> String {
    let lines = headers.iter().map(|(name, value)| format!("\n{name}: {}", value.expose()));
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    let digest = Sha256::new().chain_update(url.expose()).chain_update(lines.concat()).finalize();
    format!("{host}-{}", hex::encode(&digest[..3]))
}

/// With an empty name if it has none, and its host.
fn webhook(table: &Node, site: &Site) -> Result<(WebhookSettings, String), Invalid> {
    let (address, host) = address::read(&table.at("url"), ["http", "https"])?;
    let name = table.get("name").map(|it| it.parse(names::name)).transpose()?.unwrap_or_default();
    let mut headers: Vec<_> =
        table.at("headers").entries().iter().map(header).collect::<Result<_, _>>()?;
    if let Some(login) = http::basic_login(&address) {
        if headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return Err(
                table.table_error("give either a user in the URL or an Authorization header")
            );
        }
        headers.push(("Authorization".into(), login));
    }
    let timeout = table.get("timeout").map(|it| it.parse(Timeout::parse)).transpose()?;
    let webhook = WebhookSettings {
        name,
        former_names: Vec::new(),
        url: Secret::new(address.without_credentials()),
        headers,
        timeout: timeout.unwrap_or(http::DEFAULT_TIMEOUT),
        filter: Filter::read(table, site.cameras)?,
        ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
    };
    Ok((webhook, host))
}

fn header(field: &Node) -> Result<(String, Secret), Invalid> {
    let value = field.string()?;
    if HeaderName::try_from(field.key()).is_err() {
        Err(field.error("this cannot be the name of a header"))
    } else if !is_printable_ascii(value.trim()) {
        Err(field.error("a header holds printable ASCII only, on one line"))
    } else {
        Ok((field.key().to_owned(), Secret::new(value.trim())))
    }
}

fn deliver(
    consumer: &Consumer,
    filter: &Filter,
    refused: &mut Option<(Delivery, Instant)>,
    mut post: impl FnMut(&str) -> Result<StatusCode, RetryableError>,
) -> Result<(), RetryableError> {
    while !consumer.should_stop() {
        let Some(delivery) = consumer.next(1).pop() else {
            // With nothing newer to send, only that record can show that the endpoint is mended.
            if let Some((delivery, _)) = refused.take_if(|(_, due)| Instant::now() >= *due) {
                match post(&delivery.json) {
                    Ok(status) if status.is_success() => consumer.accepted_after_all(),
                    _ => *refused = Some((delivery, Instant::now() + OFFER_AGAIN)),
                }
            }
            consumer.control.wake.wait(IDLE);
            continue;
        };
        if !delivery.record.as_ref().map_or(*filter == Filter::default(), |it| filter.passes(it)) {
            consumer.passed_over(&delivery);
            continue;
        }
        // A refused event stays on offer until the next event, which it must not overtake.
        refused.take_if(|(old, _)| old.event_state().is_none() || delivery.event_state().is_some());
        consumer.note_request();
        match post(&delivery.json)? {
            status if status.is_success() => consumer.delivered(&delivery),
            status => {
                consumer.refused(&delivery, &status.to_string());
                refused.get_or_insert((delivery, Instant::now() + IDLE));
            }
        }
        consumer.note_success();
        consumer.backoff.lock().reset();
    }
    Ok(())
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
        None => {
            let agent = http::agent(&settings.url, settings.ca_file.as_deref(), settings.timeout)?;
            endpoint.insert((agent, headers(settings, node)?))
        }
    };
    let request = agent.post(settings.url.expose());
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let mut response = request.send(json).map_err(|error| http::explain(&error))?;
    let status = response.status();
    if http::is_worth_retrying(status) {
        let retry_after =
            http::retry_after(response.headers(), SystemTime::now()).unwrap_or_default();
        return Err(RetryableError { cause: format!("it answers {status}"), retry_after });
    }
    // Only a connection whose answer has been read is used again.
    let _ = response.body_mut().with_config().limit(64 << 10).read_to_vec();
    Ok(status)
}

/// The user's headers replace ours.
fn headers(settings: &WebhookSettings, node: &str) -> Result<HeaderMap, RetryableError> {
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
