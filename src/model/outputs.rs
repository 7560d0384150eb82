//! Where records go besides standard output.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::secret::Secret;

#[derive(Clone, Debug, PartialEq)]
pub struct JournalSettings {
    pub dir: PathBuf,
    pub max_age: Duration,
    /// For the database, the snapshots and the clips together.
    pub max_bytes: u64,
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
    pub https: Option<Https>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Https {
    SelfSigned,
    Given(Identity),
}

/// A server's certificate chain and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: String,
    pub key: Secret,
}

/// The certificate's file may hold the key too.
impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity")
    }
}
