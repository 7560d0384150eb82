//! ONVIF's SOAP calls, with WS-UsernameToken by the camera's own clock, or HTTP Digest.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use quick_xml::escape::escape;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use ring::rand::{SystemRandom, generate};
use ureq::http::header;
use url::Url;

use super::xml::{self, Element};
use crate::capture::fault::{Fault, Reason};
use crate::capture::network::deadline::Deadline;
use crate::capture::network::http::client::{Client, Response, read_limited};
use crate::capture::network::{Login, Target, printable, refusal};

pub const DEVICE: &str = "http://www.onvif.org/ver10/device/wsdl";
const WSS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";
/// In lower case. A device that refuses a token names one of these in its fault.
const REFUSED_LOGIN: [&str; 5] = ["authoriz", "authoris", "authentic", "password", "security"];

pub struct Soap {
    client: Client,
    /// How far the camera's clock is ahead of ours. It refuses a token from any other time.
    clock_ahead: SignedDuration,
    /// It has refused a call without a token.
    needs_token: bool,
}

impl Soap {
    /// Asks the device service at `target` for its time, which takes no login.
    pub fn connect(target: &Target, deadline: &Deadline) -> Result<Self, Fault> {
        let mut anonymous = Client::new(&Target { login: None, ..target.clone() }, deadline);
        let time = match post(
            &mut anonymous,
            &target.url,
            DEVICE,
            "GetSystemDateAndTime",
            "",
            |_| None,
        ) {
            Ok(response) if response.status == 403 => {
                return Err(Reason::Failed.because("it refuses ONVIF on this port even without a login (it answers 403); ONVIF is off, or this address is locked out"));
            }
            Ok(response) => {
                let sent = httpdate::parse_http_date(response.header(header::DATE)).ok();
                let told =
                    read(response).ok().and_then(|answer| utc_time(answer.first("UTCDateTime")?));
                told.or(sent.and_then(|sent: SystemTime| sent.try_into().ok()))
            }
            Err(fault) if fault.reason == Reason::WrongPassword => None,
            Err(fault) => return Err(fault),
        };
        let clock_ahead =
            time.map(|time| time.duration_since(Timestamp::now())).unwrap_or_default();
        Ok(Self { client: Client::new(target, deadline), clock_ahead, needs_token: false })
    }

    /// The first call goes without a login, to learn which kind the camera takes. Where that is
    /// Digest the token goes along, since some ask for the one and check the other. Either way a
    /// wrong password is one refused request.
    pub fn call(
        &mut self,
        url: &Url,
        service: &str,
        action: &str,
        arguments: &str,
    ) -> Result<Element, Fault> {
        let login =
            self.client.target.login.clone().filter(|_| self.client.target.shares_login_with(url));
        loop {
            let has_token = std::cell::Cell::new(false);
            let security = |has_digest| {
                let login = login.as_ref().filter(|_| has_digest || self.needs_token)?;
                has_token.set(true);
                let nonce = generate(&SystemRandom::new()).ok()?.expose();
                Some(token(login, nonce, Timestamp::now().checked_add(self.clock_ahead).ok()?))
            };
            match read(post(&mut self.client, url, service, action, arguments, security)?) {
                Err(fault)
                    if fault.reason == Reason::WrongPassword
                        && login.is_some()
                        && !has_token.get() =>
                {
                    self.needs_token = true
                }
                answer => return answer,
            }
        }
    }
}

fn post(
    client: &mut Client,
    url: &Url,
    service: &str,
    action: &str,
    arguments: &str,
    security: impl Fn(bool) -> Option<String>,
) -> Result<Response, Fault> {
    let content_type =
        format!("application/soap+xml; charset=utf-8; action=\"{service}/{action}\"");
    client.post(url, content_type, |has_digest| {
        let header = security(has_digest).map(|it| format!("<s:Header>{it}</s:Header>"));
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
             <s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\" xmlns:m=\"{service}\" \
             xmlns:tt=\"http://www.onvif.org/ver10/schema\">{}\
             <s:Body><m:{action}>{arguments}</m:{action}></s:Body></s:Envelope>",
            header.unwrap_or_default()
        )
    })
}

fn read(response: Response) -> Result<Element, Fault> {
    let status = response.status;
    if matches!(status, 401 | 403) {
        return Err(refusal(status));
    }
    let text = read_limited(response.body, xml::MOST_BYTES, "ONVIF answer")?;
    if !text.contains("Envelope") {
        return Err(Reason::WrongPath.because(format!(
            "it does not speak ONVIF on this port (it answers {status}); turn ONVIF on in the \
             camera's settings, or let `tilewatch discover` try other ways"
        )));
    }
    let answer = Element::parse(&text)?;
    let Some(fault) = answer.first("Fault") else { return Ok(answer) };
    let words = ["Value", "Text", "faultcode", "faultstring"].map(|name| fault.all(name));
    let said = words.iter().flatten().map(|it| it.text()).collect::<Vec<_>>().join(" ");
    Err(match REFUSED_LOGIN.iter().any(|word| said.to_ascii_lowercase().contains(word)) {
        true => Reason::WrongPassword.because(
            "the user name or password is wrong or missing; some cameras have separate users for ONVIF",
        ),
        false => Reason::Failed.because(format!("its ONVIF service refuses: {}", printable(&said))),
    })
}

fn utc_time(time: &Element) -> Option<Timestamp> {
    let [month, day, hour, minute, second] =
        ["Month", "Day", "Hour", "Minute", "Second"].map(|name| time.number(name));
    let civil =
        jiff::civil::DateTime::new(time.number("Year")?, month?, day?, hour?, minute?, second?, 0);
    jiff::tz::Offset::UTC.to_timestamp(civil.ok()?).ok()
}

fn token(login: &Login, nonce: [u8; 16], now: Timestamp) -> String {
    let created = format!("{now:.3}");
    let signed = [&nonce, created.as_bytes(), login.password.expose().as_bytes()].concat();
    let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &signed));
    format!(
        "<wsse:Security xmlns:wsse=\"{WSS}-wssecurity-secext-1.0.xsd\" \
         xmlns:wsu=\"{WSS}-wssecurity-utility-1.0.xsd\"><wsse:UsernameToken>\
         <wsse:Username>{}</wsse:Username>\
         <wsse:Password Type=\"{WSS}-username-token-profile-1.0#PasswordDigest\">{proof}</wsse:Password>\
         <wsse:Nonce EncodingType=\"{WSS}-soap-message-security-1.0#Base64Binary\">{}</wsse:Nonce>\
         <wsu:Created>{created}</wsu:Created></wsse:UsernameToken></wsse:Security>",
        escape(login.user.as_str()),
        BASE64_STANDARD.encode(nonce),
    )
}
