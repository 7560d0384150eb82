//! An HTTP server on loopback that answers as it is told to.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::{Certificates, wait_until};

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /hook HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    /// Null unless `bytes` are JSON.
    pub body: Value,
    pub bytes: Vec<u8>,
    pub status: u16,
    pub at: Instant,
}

type Inspector = Box<dyn Fn(&Value) + Send>;

#[derive(Default)]
struct State {
    /// The last one is given for ever.
    answers: VecDeque<u16>,
    requests: Vec<Request>,
    words: &'static str,
    inspector: Option<Inspector>,
}

pub struct Endpoint {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Endpoint {
    /// In place of a status: no answer ever comes.
    pub const SILENCE: u16 = 0;
    /// In place of a status: the connection is closed.
    pub const HANG_UP: u16 = 1;

    pub fn answering(answers: &[u16]) -> Self {
        Self::listen(answers, None)
    }

    pub fn secure(certificates: &Certificates) -> Self {
        let certificate = CertificateDer::from_pem_file(certificates.path("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(certificates.path("server.key")).unwrap();
        #[expect(deprecated, reason = "it is the provider that the program uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate], key);
        Self::listen(&[200], Some(Arc::new(config.unwrap())))
    }

    fn listen(answers: &[u16], tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}/hook", listener.local_addr().unwrap());
        let endpoint = Self { url, state: Arc::default() };
        endpoint.answer(answers);
        let state = endpoint.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                thread::spawn(move || match tls.map(|it| ServerConnection::new(it).unwrap()) {
                    Some(tls) => serve(StreamOwned::new(tls, stream), &state),
                    None => serve(stream, &state),
                });
            }
        });
        endpoint
    }

    pub fn config(&self, name: &str) -> String {
        format!("[[webhook]]\nname = '{name}'\nurl = '{}'", self.url)
    }

    pub fn answer(&self, answers: &[u16]) {
        self.state.lock().answers = answers.iter().copied().collect();
    }

    /// Sets the body of its answers.
    pub fn say(&self, words: &'static str) {
        self.state.lock().words = words;
    }

    /// Has each body looked at before it is answered.
    pub fn inspect(&self, inspector: impl Fn(&Value) + Send + 'static) {
        self.state.lock().inspector = Some(Box::new(inspector));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// The bodies that got a 2xx.
    pub fn accepted(&self) -> Vec<Value> {
        self.requests().into_iter().filter(|it| it.status / 100 == 2).map(|it| it.body).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, record: &Value) {
        wait_until(&format!("a POST of {record}"), || self.accepted().contains(record));
    }
}

fn serve(stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head =
            stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let Some(line) = head.next() else { return Ok(()) };
        let header = |text: String| {
            text.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = head.filter_map(header).collect();
        let mut bytes = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut bytes)?;
        let body = serde_json::from_slice(&bytes).unwrap_or_default();

        let mut state = state.lock();
        state.inspector.iter().for_each(|inspect| inspect(&body));
        let status = state.answers[0];
        if state.answers.len() > 1 {
            state.answers.pop_front();
        }
        state.requests.push(Request { line, headers, body, bytes, status, at: Instant::now() });
        let (words, length) = (state.words, state.words.len());
        drop(state);
        let more = if status == 429 { "Retry-After: 1" } else { "Location: /moved" };
        let answer =
            format!("HTTP/1.1 {status} -\r\n{more}\r\nContent-Length: {length}\r\n\r\n{words}");
        match status {
            Endpoint::SILENCE => {}
            Endpoint::HANG_UP => return Ok(()),
            _ => stream.get_mut().write_all(answer.as_bytes())?,
        }
    }
}
