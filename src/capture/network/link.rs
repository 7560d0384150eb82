//! A TCP or TLS connection whose waits all end with their deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crossbeam::channel;
use rustls::{ClientConnection, StreamOwned};
use url::Url;

use super::deadline::{Deadline, POLL};
use super::trust;
use crate::capture::fault::{self, Fault, Reason};
use crate::capture::settings::Trust;

/// For each address of a host.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Requests are small, so only a camera that has stopped reading makes a write wait.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Link {
    stream: Stream,
    pub deadline: Deadline,
}

enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

pub fn is_tls(url: &Url) -> bool {
    matches!(url.scheme(), "rtsps" | "https")
}

/// Without the brackets of an IPv6 address.
pub fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(if is_tls(url) { 322 } else { 554 })
}

impl Link {
    pub fn connect(url: &Url, trust: &Trust, deadline: &Deadline) -> Result<Self, Fault> {
        let mut socket = connect(url, deadline)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(POLL))?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        if !is_tls(url) {
            return Ok(Self { stream: Stream::Plain(socket), deadline: deadline.clone() });
        }
        let mut tls = trust::client(host(url), trust)?;
        while tls.is_handshaking() {
            deadline.check()?;
            match tls.complete_io(&mut socket) {
                Err(error) if !is_timeout(&error) => return Err(trust::explain(error)),
                _ => {}
            }
        }
        let stream = Stream::Tls(Box::new(StreamOwned::new(tls, socket)));
        Ok(Self { stream, deadline: deadline.clone() })
    }

    pub fn socket(&self) -> &TcpStream {
        match &self.stream {
            Stream::Plain(socket) => socket,
            Stream::Tls(stream) => &stream.sock,
        }
    }

    /// `None` if nothing came for a short while, and `Some(0)` at the end.
    pub fn try_read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>, Fault> {
        self.deadline.check()?;
        let read = match &mut self.stream {
            Stream::Plain(socket) => socket.read(buffer),
            Stream::Tls(stream) => stream.read(buffer),
        };
        match read {
            Ok(count) => Ok(Some(count)),
            Err(error) if is_timeout(&error) => Ok(None),
            // Few cameras end TLS in good form.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(Some(0)),
            Err(error) => Err(error.into()),
        }
    }

    /// Works past the deadline too, so that a session can still be ended.
    pub fn write(&mut self, data: &[u8]) -> Result<(), Fault> {
        Ok(match &mut self.stream {
            Stream::Plain(socket) => socket.write_all(data),
            Stream::Tls(stream) => stream.write_all(data).and_then(|()| stream.flush()),
        }?)
    }
}

/// Looking up a name and connecting cannot be interrupted, so they are left behind on a thread.
fn connect(url: &Url, deadline: &Deadline) -> Result<TcpStream, Fault> {
    let ((done, outcome), name, port) = (channel::bounded(1), host(url).to_owned(), port(url));
    fault::spawn("connect", move || _ = done.send(fault::connect(&name, port, CONNECT_TIMEOUT)))?;
    loop {
        if let Ok(socket) = outcome.recv_timeout(POLL) {
            return socket;
        }
        deadline.check().map_err(|_| {
            Reason::Unreachable.because(format!("{} does not answer on port {port}", host(url)))
        })?;
    }
}

pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
