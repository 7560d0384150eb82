//! A certificate authority, and its certificate for 127.0.0.1.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let make = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        for which in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let words = make.split(' ').chain(which.split(' '));
            let made = Command::new("openssl").args(words).current_dir(&folder).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        Self(folder)
    }

    /// `ca.pem`, `server.pem` or `server.key`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The config's line that trusts the authority.
    pub fn ca_file(&self) -> String {
        format!("ca_file = {:?}", self.path("ca.pem"))
    }
}
