//! The open connections. At their limit the least useful one gives way, so that a new client,
//! such as a health probe, always gets in.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::Instant;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use hyper::body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

const MAX_CONNECTIONS: usize = 128;
/// So that one machine cannot push the others out.
pub const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;

/// The other end of one connection. Each request has it as an extension.
#[derive(Clone)]
pub struct Client {
    pub address: IpAddr,
    /// Whether this server speaks HTTPS.
    pub is_secure: bool,
    /// When it connected, or last began a request that was admitted.
    since: Arc<Mutex<Instant>>,
    serving: Arc<AtomicUsize>,
}

/// Marks a connection as in use for as long as it lives.
pub struct Serving(Arc<AtomicUsize>);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Client {
    pub fn new(address: IpAddr, is_secure: bool) -> Self {
        let since = Arc::new(Mutex::new(Instant::now()));
        Self { address: address.to_canonical(), is_secure, since, serving: Arc::default() }
    }

    pub fn serve(&self) -> Serving {
        *self.since.lock() = Instant::now();
        self.serving.fetch_add(1, Ordering::Relaxed);
        Serving(self.serving.clone())
    }

    /// Idle connections are the least, and among equals the oldest.
    fn worth(&self) -> (bool, Instant) {
        (self.serving.load(Ordering::Relaxed) > 0, *self.since.lock())
    }
}

impl Serving {
    /// Lasts until all of `response` has been sent, which for a stream is never.
    pub fn until_sent(self, response: Response) -> Response {
        response.map(|body| Body::new(ServedBody { body, _serving: self }))
    }
}

struct ServedBody {
    body: Body,
    _serving: Serving,
}

impl HttpBody for ServedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[derive(Default)]
pub struct Connections(Vec<(Client, AbortHandle)>);

impl Connections {
    /// Closes another connection if this one is past a limit.
    pub fn add(&mut self, client: Client, task: AbortHandle) {
        self.0.retain(|(_, task)| !task.is_finished());
        let is_neighbour = |other: &Client| other.address == client.address;
        let neighbours = self.0.iter().filter(|(other, _)| is_neighbour(other)).count();
        let address_is_full = neighbours >= MAX_CONNECTIONS_PER_ADDRESS;
        if address_is_full || self.0.len() >= MAX_CONNECTIONS {
            let least = (0..self.0.len())
                .filter(|&index| !address_is_full || is_neighbour(&self.0[index].0))
                .min_by_key(|&index| self.0[index].0.worth());
            least.into_iter().for_each(|index| self.0.swap_remove(index).1.abort());
        }
        self.0.push((client, task));
    }
}
