//! Each service's request for a message, within its limits and with its markup turned off.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::service::{Endpoint, Service};
use super::wording::Text;
use crate::schema::values::is_printable_ascii;

const FILE_NAME: &str = "snapshot.jpg";
/// In bytes. A longer text would become an attachment.
const NTFY_MESSAGE: usize = 4000;
/// These are in UTF-16 units, which are never fewer than characters.
const TELEGRAM_CAPTION: usize = 1024;
const TELEGRAM_TEXT: usize = 4096;
const SLACK_TEXT: usize = 4000;
const DISCORD_CONTENT: usize = 2000;

pub struct Request {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(endpoint: &Endpoint, text: &Text, jpeg: Option<&[u8]>) -> Self {
        let url = endpoint.url.expose().to_owned();
        match endpoint.service {
            Service::Ntfy => ntfy(url, text, jpeg),
            Service::Telegram => telegram(&url, &endpoint.parameters, text, jpeg),
            Service::Slack => {
                let text = with_link(text, SLACK_TEXT, escape_slack, escape_slack);
                Self::json(url, &json!({ "text": text, "mrkdwn": false, "unfurl_links": false }))
            }
            Service::Discord => discord(url, text, jpeg),
        }
    }

    fn json(url: String, body: &Value) -> Self {
        let headers = vec![("content-type", "application/json".to_owned())];
        Self { url, headers, body: body.to_string().into() }
    }

    fn multipart(url: String, fields: &[(String, String)], (file, jpeg): (&str, &[u8])) -> Self {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let part =
            |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let mut head: String = fields
            .iter()
            .map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(name)))
            .collect();
        head += &format!(
            "{}; filename=\"{FILE_NAME}\"\r\nContent-Type: image/jpeg\r\n\r\n",
            part(file)
        );
        let body = [head.as_bytes(), jpeg, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let headers = vec![("content-type", format!("multipart/form-data; boundary={boundary}"))];
        Self { url, headers, body }
    }
}

fn ntfy(url: String, text: &Text, jpeg: Option<&[u8]>) -> Request {
    let mut headers = vec![("title", encoded_word(&text.title))];
    headers.extend(text.link.clone().map(|link| ("click", link)));
    let fitted = |body: &str| shortened(body, NTFY_MESSAGE, |it| it.len_utf8());
    let (kind, body) = match jpeg {
        Some(jpeg) => {
            // In a header, ntfy takes `\n` for a line break, and has no escape for it.
            let message = fitted(&text.body.replace("\\n", "\\\u{2060}n"));
            headers.extend([("message", encoded_word(&message)), ("filename", FILE_NAME.into())]);
            ("image/jpeg", jpeg.to_vec())
        }
        None => ("text/plain; charset=utf-8", fitted(&text.body).into()),
    };
    headers.push(("content-type", kind.to_owned()));
    Request { url, headers, body }
}

/// By RFC 2047, unless a header can hold it as it is.
fn encoded_word(text: &str) -> String {
    match is_printable_ascii(text) && !text.contains("=?") {
        true => text.to_owned(),
        false => format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(text)),
    }
}

/// Without a `parse_mode`, Telegram takes text as it is.
fn telegram(
    bot: &str,
    parameters: &[(String, String)],
    text: &Text,
    jpeg: Option<&[u8]>,
) -> Request {
    let fields = |name: &str, limit| {
        let text = with_link(text, limit, str::to_owned, str::to_owned);
        [parameters, &[(name.to_owned(), text)]].concat()
    };
    match jpeg {
        Some(jpeg) => {
            let fields = fields("caption", TELEGRAM_CAPTION);
            Request::multipart(format!("{bot}/sendPhoto"), &fields, ("photo", jpeg))
        }
        None => {
            let fields =
                fields("text", TELEGRAM_TEXT).into_iter().map(|(name, it)| (name, it.into()));
            Request::json(format!("{bot}/sendMessage"), &Map::from_iter(fields).into())
        }
    }
}

fn discord(url: String, text: &Text, jpeg: Option<&[u8]>) -> Request {
    // Brackets keep Discord from showing a preview of the sign-in page.
    let content = with_link(text, DISCORD_CONTENT, escape_discord, |link| format!("<{link}>"));
    let payload = json!({ "content": content, "allowed_mentions": { "parse": [] } });
    // Without `wait`, Discord does not say when a message fails.
    let url = format!("{url}{}wait=true", if url.contains('?') { '&' } else { '?' });
    match jpeg {
        Some(jpeg) => {
            let fields = [("payload_json".to_owned(), payload.to_string())];
            Request::multipart(url, &fields, ("files[0]", jpeg))
        }
        None => Request::json(url, &payload),
    }
}

fn escape_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn escape_discord(text: &str) -> String {
    let (mut escaped, mut starts_line) = (String::new(), true);
    for (at, character) in text.char_indices() {
        let is_emoji = character == ':' && text[at + 1..].starts_with(char::is_alphabetic);
        if "\\*_~`|[]<>@#".contains(character) || is_emoji || starts_line && character == '-' {
            escaped.push('\\');
        }
        escaped.push(character);
        starts_line = character == '\n' || starts_line && character == ' ';
    }
    escaped
}

/// The escaped body in at most `limit` UTF-16 units, with the whole link in it or after it.
fn with_link(
    text: &Text,
    limit: usize,
    escape: fn(&str) -> String,
    mark: fn(&str) -> String,
) -> String {
    let length = |text: &str| text.encode_utf16().count();
    let link = text.link.as_deref().filter(|link| length(&mark(link)) < limit * 3 / 4);
    if let Some(link) = link.filter(|link| text.body.contains(link)) {
        let whole = Vec::from_iter(text.body.split(link).map(escape)).join(&mark(link));
        if length(&whole) <= limit {
            return whole;
        }
    }
    let tail = link.map(|link| format!("\n{}", mark(link))).unwrap_or_default();
    // It is cut before it is escaped, so that no escape is cut in two.
    let size = |it: char| if it == ':' { 2 } else { length(&escape(it.encode_utf8(&mut [0; 4]))) };
    escape(&shortened(&text.body, limit - length(&tail), size)) + &tail
}

/// `text`, or its start and an ellipsis, such that the `size`s add up to at most `limit`.
pub fn shortened(text: &str, limit: usize, size: impl Fn(char) -> usize) -> String {
    let (mut total, mut end) = (0, 0);
    for (at, character) in text.char_indices() {
        if total + size('…') <= limit {
            end = at;
        }
        total += size(character);
        if total > limit {
            return format!("{}…", &text[..end]);
        }
    }
    text.to_owned()
}
