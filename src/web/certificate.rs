//! The certificate for HTTPS: the user's own, or a self-signed one that is made once and kept.

use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use sha2::{Digest, Sha256};

use crate::capture::settings::Fingerprint;
use crate::config::secrets;
use crate::config::settings::Settings;
use crate::model::error::Error;
use crate::model::outputs::{Https, Identity};
use crate::model::secret::Secret;
use crate::tls;

const CERTIFICATE: &str = "https-certificate.pem";
const KEY: &str = "https-key.pem";

/// Where a self-signed certificate may be kept. The second serves a config that is read-only.
pub fn folders(settings: &Settings) -> Vec<PathBuf> {
    let journal = settings.outputs.journal.as_ref().map(|journal| journal.dir.join("https"));
    settings.file.as_deref().map(secrets::folder).into_iter().chain(journal).collect()
}

pub fn server_config(https: &Https, folders: &[PathBuf]) -> Result<Arc<ServerConfig>, Error> {
    let identity = match https {
        Https::Given(identity) => identity.clone(),
        Https::SelfSigned => self_signed(folders)?,
    };
    let (config, certificate) = tls::server_config(&identity)?;
    let fingerprint = Fingerprint(Sha256::digest(certificate).into());
    log::info!("the page's certificate has the SHA-256 {fingerprint}");
    Ok(Arc::new(config))
}

fn self_signed(folders: &[PathBuf]) -> Result<Identity, Error> {
    if let Some(folder) = folders.iter().find(|folder| folder.join(CERTIFICATE).exists()) {
        let read = |name| std::fs::read_to_string(folder.join(name)).map_err(|it| it.to_string());
        let kept = read(CERTIFICATE).and_then(|certificate| {
            let identity = Identity { certificate, key: Secret::new(read(KEY)?) };
            tls::server_config(&identity).map(|_| identity).map_err(|error| error.to_string())
        });
        // A new one in its place would look to every browser like an attack.
        return kept.map_err(|cause| {
            let file = folder.join(CERTIFICATE);
            Error::failed(format!("{}: {cause}; delete it to get a new one", file.display()))
        });
    }
    let identity =
        make().map_err(|it| Error::failed(format!("cannot make a certificate: {it}")))?;
    let mut cause = "this run has no config file".to_owned();
    // A journal's folder is made by the journal, and only on a disk that is mounted.
    for folder in folders.iter().filter(|folder| folder.parent().is_some_and(|it| it.exists())) {
        let written =
            secrets::write_private(&folder.join(KEY), identity.key.expose()).and_then(|()| {
                secrets::write_private(&folder.join(CERTIFICATE), &identity.certificate)
            });
        match written {
            Ok(()) => return Ok(identity),
            Err(error) => cause = format!("{}: {error}", folder.display()),
        }
    }
    Err(Error::failed(format!(
        "cannot keep a certificate for `tls` ({cause}); give `certificate_file` and `key_file`"
    )))
}

/// It is valid for centuries on both sides of today, since a board's clock may be far off.
fn make() -> Result<Identity, rcgen::Error> {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let addresses = if_addrs::get_if_addrs().unwrap_or_default();
    let names = [host.clone(), format!("{host}.local"), "localhost".to_owned()].into_iter();
    let names =
        names.filter(|name| name.is_ascii()).chain(addresses.iter().map(|it| it.ip().to_string()));
    let mut parameters = CertificateParams::new(Vec::from_iter(names))?;
    parameters.distinguished_name.push(DnType::CommonName, format!("tilewatch on {host}"));
    let key = KeyPair::generate()?;
    let certificate = parameters.self_signed(&key)?.pem();
    Ok(Identity { certificate, key: Secret::new(key.serialize_pem()) })
}
