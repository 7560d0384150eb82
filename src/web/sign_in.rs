//! Signing in and out: a browser trades the token for a cookie that scripts cannot read.

use std::sync::Arc;

use axum::extract::{Extension, State};
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};

use super::connections::Client;
use super::guard::{Guard, digest};

const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

/// Takes the sign-in form, and leads on to the link that was opened.
pub async fn login(
    State(guard): State<Arc<Guard>>,
    Extension(client): Extension<Client>,
    headers: HeaderMap,
    form: String,
) -> Response {
    let field = |name: &str| {
        let found = url::form_urlencoded::parse(form.as_bytes()).find(|(own, _)| own == name);
        found.unwrap_or_default().1
    };
    let (key, next) = (digest(field("token").trim().as_bytes()), field("next"));
    let next = if next.bytes().all(|byte| byte.is_ascii_graphic()) { &*next } else { "" };
    if let Err(refusal) = guard.try_key(client.address, &key).await {
        return refusal.answer_form(next);
    }
    // Behind a proxy, only the browser knows that it speaks HTTPS.
    let origin = headers.get(header::ORIGIN).map(|origin| origin.as_bytes());
    let is_secure = client.is_secure || origin.is_some_and(|it| it.starts_with(b"https:"));
    let cookie = cookie(&guard, is_secure, &key, COOKIE_SECONDS);
    // Whatever follows `./` stays on this host.
    ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("./{next}"))).into_response()
}

pub async fn logout(State(guard): State<Arc<Guard>>) -> Response {
    let cookies =
        [false, true].map(|is_secure| (header::SET_COOKIE, cookie(&guard, is_secure, "", 0)));
    (AppendHeaders(cookies), Redirect::to("./")).into_response()
}

/// It has no `Path`, so it holds for the folder of this route, also under a proxy's prefix.
fn cookie(guard: &Guard, is_secure: bool, value: &str, seconds: u32) -> String {
    let (name, secure) =
        (&guard.cookies[usize::from(is_secure)], if is_secure { "; Secure" } else { "" });
    format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}
