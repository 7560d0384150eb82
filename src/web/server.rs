//! The server's thread: it accepts a limited number of connections and drops those that stall.

use std::io;
use std::net::TcpListener;
use std::pin::Pin;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use crossbeam::channel::{Receiver, bounded};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::connections::{Client, Connections};

const MAX_HEAD_BYTES: usize = 32 << 10;
/// For a request's head to arrive, and for an idle connection to be used again.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// Threads for encoding pictures and for reading files.
const WORKERS: usize = 3;
const WORKER_NICENESS: i32 = 10;

/// The first byte of every TLS connection.
const HANDSHAKE: u8 = 22;

#[derive(Clone)]
pub struct Routes {
    pub all: Router,
    /// With HTTPS, also the routes for those who come without it.
    pub https: Option<(Arc<ServerConfig>, Router)>,
}

/// Dropping it stops the thread and closes every connection.
pub struct Server {
    stop: oneshot::Sender<()>,
    stopped: Receiver<()>,
}

impl Server {
    pub fn start(listener: TcpListener, routes: Routes) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(WORKERS)
            .thread_name("web-worker")
            // Previews yield to analysis. On Linux this sets the calling thread's priority only.
            .on_thread_start(|| _ = rustix::process::nice(WORKER_NICENESS))
            .build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let (stop, stopping) = oneshot::channel();
        let (running, stopped) = bounded(0);
        thread::Builder::new().name("web".into()).spawn(move || {
            runtime.spawn(accept(listener, routes));
            let _ = runtime.block_on(stopping);
            // A config that is being written may finish, but nobody waits for a dead disk.
            runtime.shutdown_timeout(Duration::from_secs(1));
            drop(running);
        })?;
        Ok(Self { stop, stopped })
    }

    pub fn finish(self, deadline: Instant) {
        drop(self.stop);
        let _ = self.stopped.recv_deadline(deadline);
    }
}

async fn accept(listener: tokio::net::TcpListener, routes: Routes) {
    let mut connections = Connections::default();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, most likely, which trying again at once would not mend.
            sleep(Duration::from_millis(200)).await;
            continue;
        };
        let client = Client::new(peer.ip(), routes.https.is_some());
        let task = tokio::spawn(greet(stream, client.clone(), routes.clone()));
        connections.add(client, task.abort_handle());
        // Or a flood of connections would push this one out before its request is read.
        tokio::task::yield_now().await;
    }
}

async fn greet(stream: TcpStream, client: Client, Routes { all, https }: Routes) -> io::Result<()> {
    let _ = stream.set_nodelay(true);
    let Some((config, plain)) = https else {
        return serve(with_write_timeout(stream, WRITE_TIMEOUT), client, all).await;
    };
    let mut first = [0];
    timeout(HEAD_TIMEOUT, stream.peek(&mut first)).await??;
    let stream = with_write_timeout(stream, WRITE_TIMEOUT);
    if first != [HANDSHAKE] {
        return serve(stream, client, plain).await;
    }
    serve(timeout(HEAD_TIMEOUT, TlsAcceptor::from(config).accept(stream)).await??, client, all)
        .await
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    client: Client,
    router: Router,
) -> io::Result<()> {
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(client.clone());
        routes.call(request)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}

/// Its writes fail once the peer has read nothing for `limit`.
fn with_write_timeout(stream: TcpStream, limit: Duration) -> Pin<Box<TimeoutWriter<TcpStream>>> {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(limit));
    Box::pin(stream)
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn a_client_that_reads_nothing_is_given_up() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let mut stream = with_write_timeout(stream, Duration::from_millis(50));
        let error = stream.write_all(&vec![0; 64 << 20]).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
