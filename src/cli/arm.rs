//! `tilewatch arm` and `tilewatch disarm`: ask a running node, through its API.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use ureq::Agent;
use ureq::tls::TlsConfig;

use super::logging;
use crate::config;
use crate::model::error::Error;
use crate::schema::values;
use crate::sinks::http;
use crate::tls;

const SERVICE_CONFIG: &str = "/etc/tilewatch/tilewatch.toml";
const EXAMPLES: &str = "\
Examples:
  tilewatch disarm yard.toml gate --for 2h
  tilewatch arm yard.toml
  tilewatch disarm gate        # the service's node";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The running node's .toml config [default: the service's], and a camera [default: all]
    #[arg(value_name = "CONFIG|CAMERA", num_args = 0..=2)]
    targets: Vec<String>,

    /// The camera, if its name could be taken for a config
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,

    /// Switch back after this time, such as 30min or 2h [default: for good]
    #[arg(long = "for", value_name = "TIME", value_parser = values::timer)]
    length: Option<Duration>,

    /// Where the node listens, if it was started with --http
    #[arg(long, value_name = "ADDRESS", value_parser = values::listen)]
    http: Option<SocketAddr>,
}

pub fn run(
    Arguments { targets, camera, length, http }: Arguments,
    armed: bool,
) -> Result<(), Error> {
    let (configs, mut cameras): (Vec<_>, Vec<_>) =
        targets.into_iter().partition(|it| config::is_config(Path::new(it)));
    cameras.extend(camera);
    if configs.len() > 1 || cameras.len() > 1 {
        return Err(Error::usage("give at most one .toml config and one camera"));
    }
    let path = configs.first().map(String::as_str).or(http.is_none().then_some(SERVICE_CONFIG));
    let settings = path.map(|path| config::http_settings(Path::new(path))).transpose()?.flatten();
    let listen = http.or(settings.as_ref().map(|it| it.listen)).filter(|it| it.port() != 0);
    let mut address = listen.ok_or_else(|| {
        let path = path.unwrap_or("--http");
        Error::usage(format!(
            "{path}: the node is asked through its API, so it needs [http] with a fixed port"
        ))
    })?;
    address.set_ip(match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    });

    let verb = if armed { "arm" } else { "disarm" };
    let is_secure = settings.as_ref().is_some_and(|it| it.https.is_some());
    // The node's certificate seldom names its address, and nobody can come between two processes
    // of one machine.
    let is_here = UdpSocket::bind((address.ip(), 0)).is_ok();
    let trust = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider());
    let agent = Agent::config_builder()
        .tls_config(trust.disable_verification(is_here).build())
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(2 * http::DEFAULT_TIMEOUT));
    let query = [("camera", cameras.pop()), ("for", length.map(|it| it.as_secs_f64().to_string()))];
    let query = query.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let url = format!("{}://{address}/api/{verb}", if is_secure { "https" } else { "http" });
    let mut request = agent.build().new_agent().post(url).query_pairs(query);
    if let Some(token) = settings.and_then(|it| it.token) {
        request = request.header("authorization", format!("Bearer {}", token.expose()));
    }
    let mut response = request.send_empty().map_err(|error| {
        Error::failed(format!(
            "no node answers at {address}: {}; is it running?",
            http::explain(&error)
        ))
    })?;
    let answer: Value =
        serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
    let Some(cameras) = answer["cameras"].as_array().filter(|_| response.status().is_success())
    else {
        let cause = answer["error"].as_str().unwrap_or("it is no tilewatch of this release");
        let fault = if response.status() == 404 { Error::usage } else { Error::failed };
        return Err(fault(format!("the node at {address} answers {}: {cause}", response.status())));
    };
    let until = answer["until"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let until =
        until.map(|it| TimeZone::system().to_datetime(it).strftime(" until %F %T").to_string());
    let cameras = Vec::from_iter(cameras.iter().map(values::text_of)).join(", ");
    logging::say(&format!("{verb}ed{}: {cameras}", until.unwrap_or_default()));
    Ok(())
}
