//! A real Mosquitto on loopback, and a client that hears all that it carries.

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use parking_lot::Mutex;
use rumqttc::{Client, Event, MqttOptions, Packet, Publish, QoS};
use serde_json::Value;
use tempfile::TempDir;

use super::{Certificates, wait_until};
use crate::support::{Running, Signal};

fn tool(name: &str) -> Command {
    let unpacked = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/broker/usr");
    let path = format!("{unpacked}/sbin:{unpacked}/bin:{}:/usr/sbin", env::var("PATH").unwrap());
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.exists());
    Command::new(found.expect("scripts/setup-broker has been run"))
}

/// A port, and a connection on it that keeps others from being given it.
struct Port {
    number: u16,
    _reservation: (TcpStream, TcpStream),
}

impl Port {
    fn reserve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _reservation = (TcpStream::connect(address).unwrap(), listener.accept().unwrap().0);
        Self { number: address.port(), _reservation }
    }
}

/// It keeps nothing across a restart.
pub struct Broker {
    folder: TempDir,
    /// Anybody may use this one.
    open: Port,
    guarded: Port,
    process: Option<Running>,
}

impl Broker {
    pub fn start() -> Self {
        let mut broker = Self::absent();
        broker.restart("");
        broker
    }

    pub fn absent() -> Self {
        let (open, guarded) = (Port::reserve(), Port::reserve());
        Self { folder: TempDir::new().unwrap(), open, guarded, process: None }
    }

    /// Also gives the address of a second listener, which wants TLS and the user `node`.
    pub fn guarded(password: &str, certificates: &Certificates) -> (Self, String) {
        let mut broker = Self::absent();
        let (passwords, port) = (broker.folder.path().join("passwords"), broker.guarded.number);
        let made = tool("mosquitto_passwd")
            .arg("-c")
            .arg("-b")
            .arg(&passwords)
            .args(["node", password])
            .output();
        assert!(made.unwrap().status.success());
        broker.restart(&format!(
            "listener {port} 127.0.0.1\npassword_file {}\ncertfile {}\nkeyfile {}",
            passwords.display(),
            certificates.path("server.pem").display(),
            certificates.path("server.key").display(),
        ));
        (broker, format!("127.0.0.1:{port}"))
    }

    /// `more` is added to its config.
    pub fn restart(&mut self, more: &str) {
        self.kill();
        let (path, port) = (self.folder.path().join("mosquitto.conf"), self.open.number);
        // Root would otherwise become a user that cannot read the folder.
        let config = format!(
            "per_listener_settings true\nuser root\nset_tcp_nodelay true\n\
             listener {port} 127.0.0.1\nallow_anonymous true\n{more}\n"
        );
        fs::write(&path, config).unwrap();
        let process = Running::start(tool("mosquitto").arg("-c").arg(path));
        process.wait_for_log(" running");
        self.process = Some(process);
    }

    /// Restarts it while `node` is held still, so that the subscriber misses nothing.
    pub fn restart_beside(&mut self, node: &Running) -> Subscriber {
        node.signal(Signal::STOP);
        self.restart("");
        let subscriber = self.subscribe();
        node.signal(Signal::CONT);
        subscriber
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Its connections stay open, and it answers nothing.
    pub fn hang(&self) {
        self.process.as_ref().unwrap().signal(Signal::STOP);
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().stderr()
    }

    pub fn port(&self) -> u16 {
        self.open.number
    }

    pub fn config(&self) -> String {
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1:{}'", self.port())
    }

    /// Returns once it has all the retained messages.
    pub fn subscribe(&self) -> Subscriber {
        let name = format!("subscriber-{}", fastrand::u64(..));
        let mut options = MqttOptions::new(&name, "127.0.0.1", self.port());
        options.set_max_packet_size(1 << 24, 1 << 24);
        let (client, mut connection) = Client::new(options, 10);
        let subscriber = Subscriber { client, heard: Arc::default() };
        let heard = subscriber.heard.clone();
        thread::spawn(move || {
            for event in connection.iter().map_while(Result::ok) {
                if let Event::Incoming(Packet::Publish(message)) = event {
                    heard.lock().push(message);
                }
            }
        });
        subscriber.client.subscribe("#", QoS::AtLeastOnce).unwrap();
        subscriber.publish(&name, "ready", false);
        subscriber.wait_for(&name, "ready");
        subscriber
    }

    /// What a client that connects now is given.
    pub fn retained(&self) -> BTreeMap<String, String> {
        let retained = self.subscribe().messages().into_iter().filter(|message| message.retain);
        retained.map(|message| (message.topic.clone(), text(&message))).collect()
    }
}

fn text(message: &Publish) -> String {
    String::from_utf8_lossy(&message.payload).into_owned()
}

pub struct Subscriber {
    client: Client,
    heard: Arc<Mutex<Vec<Publish>>>,
}

impl Subscriber {
    pub fn publish(&self, topic: &str, payload: &str, retain: bool) {
        self.client.publish(topic, QoS::AtLeastOnce, retain, payload).unwrap();
    }

    pub fn messages(&self) -> Vec<Publish> {
        self.heard.lock().clone()
    }

    /// The payloads on the topics that match `filter`.
    pub fn on(&self, filter: &str) -> Vec<String> {
        let heard = self.heard.lock();
        heard.iter().filter(|it| rumqttc::matches(&it.topic, filter)).map(text).collect()
    }

    pub fn records(&self, filter: &str) -> Vec<Value> {
        self.on(filter).iter().map(|json| serde_json::from_str(json).unwrap()).collect()
    }

    /// Waits until the latest payload on `topic` is this one.
    #[track_caller]
    pub fn wait_for(&self, topic: &str, payload: &str) {
        let is_latest = || self.on(topic).last().is_some_and(|latest| latest == payload);
        wait_until(&format!("{payload:?} on {topic}"), is_latest);
    }

    #[track_caller]
    pub fn wait_for_event(&self, event: &Value) {
        let has_come = || self.records("tilewatch/+/+/event").contains(event);
        wait_until(&format!("the broker has {event}"), has_come);
    }
}
