//! Finds the ONVIF cameras on the local networks, with WS-Discovery.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use socket2::SockRef;
use url::Url;

use crate::capture::fault::{Fault, Reason};
use crate::capture::network::onvif::xml::Element;
use crate::capture::network::printable;

const GROUP: (Ipv4Addr, u16) = (Ipv4Addr::new(239, 255, 255, 250), 3702);
/// A probe or its answer may be lost, so it is sent in each round.
const ROUNDS: u32 = 3;
const ROUND: Duration = Duration::from_secs(1);
const MOST_CAMERAS: usize = 4096;

/// A camera that has answered.
#[derive(Clone, Debug, PartialEq)]
pub struct Announced {
    /// Of its ONVIF service.
    pub address: SocketAddr,
    pub name: Option<String>,
    pub model: Option<String>,
}

/// Asks on each IPv4 interface, for three seconds.
pub fn search() -> Result<Vec<Announced>, Fault> {
    let failed = |cause: &dyn std::fmt::Display| {
        Reason::Unreachable.because(format!("cannot search the local networks: {cause}"))
    };
    let interfaces = if_addrs::get_if_addrs().map_err(|error| failed(&error))?;
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let searches = interfaces.iter().filter_map(|interface| match interface.ip() {
            IpAddr::V4(address) => Some(scope.spawn(move || search_from(address))),
            IpAddr::V6(_) => None,
        });
        searches.collect::<Vec<_>>().into_iter().filter_map(|it| it.join().ok()?.ok()).collect()
    });
    if outcomes.is_empty() {
        return Err(failed(&"no IPv4 interface can send"));
    }
    Ok(outcomes.into_iter().flatten().collect::<BTreeMap<_, _>>().into_values().collect())
}

fn search_from(interface: Ipv4Addr) -> io::Result<BTreeMap<SocketAddr, Announced>> {
    let socket = UdpSocket::bind((interface, 0))?;
    SockRef::from(&socket).set_multicast_if_v4(&interface)?;
    let (mut found, mut block) = (BTreeMap::new(), vec![0; 64 << 10]);
    for _ in 0..ROUNDS {
        socket.send_to(probe().as_bytes(), GROUP)?;
        let end = Instant::now() + ROUND;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            socket.set_read_timeout(Some(left + Duration::from_millis(1)))?;
            if let Ok((count, sender)) = socket.recv_from(&mut block)
                && let Some(camera) =
                    announced(&String::from_utf8_lossy(&block[..count]), sender.ip())
                && found.len() < MOST_CAMERAS
            {
                found.insert(camera.address, camera);
            }
        }
    }
    Ok(found)
}

fn probe() -> String {
    let id = format!("{:032x}", fastrand::u128(..));
    let id = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <s:Envelope xmlns:s=\"http://www.w3.org/2003/05/soap-envelope\" \
         xmlns:a=\"http://schemas.xmlsoap.org/ws/2004/08/addressing\" \
         xmlns:d=\"http://schemas.xmlsoap.org/ws/2005/04/discovery\" \
         xmlns:dn=\"http://www.onvif.org/ver10/network/wsdl\"><s:Header>\
         <a:MessageID>urn:uuid:{id}</a:MessageID>\
         <a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>\
         <a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</a:Action></s:Header>\
         <s:Body><d:Probe><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe></s:Body>\
         </s:Envelope>"
    )
}

/// The address is the sender's own, so that no device can point a user and a password at another.
fn announced(xml: &str, sender: IpAddr) -> Option<Announced> {
    let answer = Element::parse(xml).ok()?;
    let matched = answer.first("ProbeMatch")?;
    let scopes = matched.text_of("Scopes").unwrap_or_default();
    // Printers and computers answer too.
    if !scopes.contains("onvif://")
        && !matched.text_of("Types")?.contains("NetworkVideoTransmitter")
    {
        return None;
    }
    let scope = |kind: &str| {
        let value = scopes
            .split_whitespace()
            .find_map(|it| it.strip_prefix("onvif://www.onvif.org/")?.strip_prefix(kind))?;
        Some(printable(&percent_decode_str(value).decode_utf8_lossy()))
    };
    let urls = matched.text_of("XAddrs")?.split_whitespace().filter_map(|it| Url::parse(it).ok());
    let url = urls.min_by_key(|url| url.host_str() != Some(&sender.to_string()))?;
    Some(Announced {
        address: (sender, url.port_or_known_default()?).into(),
        name: scope("name/"),
        model: scope("hardware/"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_camera_is_listed_at_its_own_address_and_a_printer_is_not() {
        let answer = |scopes: &str| {
            let xml = format!(
                "<d:ProbeMatch><d:Types>Device</d:Types><d:Scopes>{scopes}</d:Scopes><d:XAddrs>http://192.0.2.9:8000/onvif</d:XAddrs></d:ProbeMatch>"
            );
            announced(&xml, [192, 0, 2, 7].into())
        };
        let camera = answer("onvif://www.onvif.org/name/Front%20gate%1b").unwrap();
        assert_eq!(camera.address.to_string(), "192.0.2.7:8000");
        assert_eq!((camera.name.as_deref(), camera.model), (Some("Front gate"), None));
        assert_eq!(answer("ldap:///printer"), None);
    }
}
