//! Where records go besides standard output.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::secret::Secret;

/// Many times a system's whole store of certificates.
pub const MAX_CA_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputSettings {
    pub journal: Option<JournalSettings>,
    pub mqtt: Option<MqttSettings>,
    pub webhooks: Vec<WebhookSettings>,
    pub evidence: Option<EvidenceSettings>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JournalSettings {
    pub dir: PathBuf,
    pub max_age: Duration,
    /// For the database, the snapshots and the clips together.
    pub max_bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MqttSettings {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// Certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// The first levels of every topic.
    pub prefix: String,
    /// Home Assistant's discovery prefix, unless discovery is off.
    pub discovery: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookSettings {
    /// Unique, free of secrets, and the key of this destination's cursor in the journal.
    pub name: String,
    /// Names under which a journal may still hold its cursor, the likeliest first.
    pub former_names: Vec<String>,
    /// Many services put their token in the path.
    pub url: Secret,
    pub headers: Vec<(String, Secret)>,
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EvidenceSettings {
    /// The journal's folder or that of `--snapshots`.
    pub dir: PathBuf,
    pub snapshots: bool,
    pub clips: Option<ClipSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClipSettings {
    pub before: Duration,
    pub after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpSettings {
    pub listen: SocketAddr,
    pub token: Option<Secret>,
    /// Whether `/metrics` answers without the token.
    pub public_metrics: bool,
}
