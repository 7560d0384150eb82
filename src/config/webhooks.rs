//! Reads `[[webhook]]`, and names those that have no name.

use std::iter::zip;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::document::{Field, Table};
use super::names::{self, UniqueNames};
use super::outputs::{address, is_printable_ascii};
use super::{limits, values};
use crate::model::error::Error;
use crate::model::outputs::WebhookSettings;
use crate::model::secret::Secret;

pub const KEYS: &[&str] = &["name", "url", "headers", "timeout", "ca_file"];
const SECOND: Duration = Duration::from_secs(1);

/// A name is the key of a cursor, so an unnamed webhook's comes from where it posts to, and never
/// from its place in the file.
pub fn read_all(root: &Table) -> Result<Vec<WebhookSettings>, Error> {
    let tables = root.tables("webhook", limits::WEBHOOKS)?;
    let (mut webhooks, hosts): (Vec<_>, Vec<_>) =
        tables.iter().map(webhook).collect::<Result<_, _>>()?;
    let mut taken = UniqueNames::default();
    for (table, webhook) in zip(&tables, &webhooks) {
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

/// The digest is too short to tell a token from the many others that give it.
fn name(host: &str, url: &Secret, headers: &[(String, Secret)]) -> String {
    let lines = headers.iter().map(|(name, value)| format!("\n{name}: {}", value.expose()));
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    let digest = Sha256::new().chain_update(url.expose()).chain_update(lines.concat()).finalize();
    format!("{host}-{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2])
}

/// With an empty name if it has none, and its host.
fn webhook(table: &Table) -> Result<(WebhookSettings, String), Error> {
    table.only(KEYS)?;
    let (address, host) = address(&table.require("url")?, ["http", "https"])?;
    let name = table.parse("name", names::name)?.unwrap_or_default();
    let headers = table.table("headers")?.map(|headers| headers.fields()).unwrap_or_default();
    if let Some(extra) = headers.get(limits::HEADERS) {
        let (count, limit) = (headers.len(), limits::HEADERS);
        return Err(extra.error(format!("there are {count} headers, and the limit is {limit}")));
    }
    let mut headers: Vec<_> = headers.iter().map(header).collect::<Result<_, _>>()?;
    if address.user.is_some() || address.password.is_some() {
        if headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return Err(table.error("give either a user in the URL or an Authorization header"));
        }
        let user = address.user.as_deref().unwrap_or_default();
        let password = address.password.as_ref().map_or("", Secret::expose);
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        headers.push(("Authorization".into(), Secret::new(format!("Basic {encoded}"))));
    }
    let timeout = |text: &str| values::duration(text, SECOND / 10..=300 * SECOND);
    let webhook = WebhookSettings {
        name,
        former_names: Vec::new(),
        url: Secret::new(address.without_credentials()),
        headers,
        timeout: table.parse("timeout", timeout)?.unwrap_or(10 * SECOND),
        ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
    };
    Ok((webhook, host))
}

fn header(field: &Field) -> Result<(String, Secret), Error> {
    let value = field.string()?;
    if ureq::http::HeaderName::try_from(field.key).is_err() {
        Err(field.error("this cannot be the name of a header"))
    } else if !is_printable_ascii(value.trim()) {
        Err(field.error("a header holds printable ASCII only, on one line"))
    } else {
        Ok((field.key.to_owned(), Secret::new(value.trim())))
    }
}
