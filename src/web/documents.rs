//! What a person gets who opens a route in a browser: the sign-in form, or JSON as a plain page.

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use quick_xml::escape::escape;
use serde_json::Value;

const MOST_BYTES: usize = 64 << 20;
/// A picture in base64 is of no use to a reader.
const LONGEST_TEXT: usize = 500;

/// Who is asking, by the headers of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Program,
    /// Some monitoring programs ask for HTML too, and still expect the JSON of `/healthz`.
    MaybePerson,
    Person,
}

impl Reader {
    pub fn of(headers: &HeaderMap) -> Self {
        let has = |name: &str, part: &str| {
            headers.get(name).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(part))
        };
        // Browsers send the first only over HTTPS and on loopback.
        let navigates = has("sec-fetch-dest", "document") || has("upgrade-insecure-requests", "1");
        match (has("accept", "text/html"), navigates) {
            (true, true) => Self::Person,
            (true, false) => Self::MaybePerson,
            (false, _) => Self::Program,
        }
    }
}

/// The relative link from `path` to the page, which a proxy may have put under a prefix.
fn way_home(path: &str) -> String {
    "./".to_owned() + &"../".repeat(path.matches('/').count().saturating_sub(1))
}

/// The form as it is served at `path`. It leads to `next`, which starts from the page.
pub fn sign_in(path: &str, next: &str, after_wrong_token: bool) -> Html<String> {
    let page = include_str!("page/sign-in.html").replace("{home}", &way_home(path));
    let page = if after_wrong_token { page } else { page.replace("That token is wrong.", "") };
    Html(page.replace("{next}", &escape(next)))
}

/// Leaves everything but JSON as it is.
pub async fn for_reader(response: Response, reader: Reader, path: &str) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    let (is_json, is_stream) =
        (kind == Some(b"application/json"), kind == Some(b"application/x-ndjson"));
    let status = response.status();
    let is_wanted =
        reader == Reader::Person || reader == Reader::MaybePerson && status.is_client_error();
    if !is_wanted || !is_json && !is_stream {
        return response;
    }
    let body = if is_json { response.into_body() } else { Body::empty() };
    let json: Value = serde_json::from_slice(&to_bytes(body, MOST_BYTES).await.unwrap_or_default())
        .unwrap_or_default();
    let (title, content) = match json["error"].as_str() {
        _ if is_stream => {
            ("A stream of records", "<p>This address is for programs, such as curl.</p>".into())
        }
        Some(cause) => {
            let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "Not possible" };
            (title, format!("<p>tilewatch says: {}.</p>", escape(cause)))
        }
        None => (path, list(&json)),
    };
    let page = include_str!("page/message.html").replace("{home}", &way_home(path));
    let page = page.replace("{content}", &format!("<h2>{}</h2>{content}", escape(title)));
    (status, Html(page)).into_response()
}

fn list(value: &Value) -> String {
    let item = |text: String| format!("<li>{text}</li>");
    match value {
        Value::Object(keys) if !keys.is_empty() => {
            let items = keys
                .iter()
                .map(|(key, it)| format!("{}: {}", escape(key.replace('_', " ")), list(it)));
            format!("<ul>{}</ul>", String::from_iter(items.map(item)))
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            format!("<ol>{}</ol>", String::from_iter(items.iter().map(list).map(item)))
        }
        Value::Array(items) if !items.is_empty() => {
            Vec::from_iter(items.iter().map(list)).join(", ")
        }
        Value::String(text) if text.len() > LONGEST_TEXT => format!("({} bytes)", text.len()),
        Value::String(text) => escape(text).into_owned(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
        Value::Number(number) => number.to_string(),
        _ => "none".to_owned(),
    }
}
