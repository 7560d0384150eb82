//! Where records go besides standard output.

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
}
