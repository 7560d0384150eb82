//! Whom a TLS connection to a camera or an output trusts, and what the page's server shows.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::model::error::Error;
use crate::model::outputs::Identity;
use crate::schema::limits::CA_FILE_BYTES;

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is the one that is tested on ARM"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Without `roots`, ureq's own are trusted.
pub fn for_http(roots: Option<Vec<CertificateDer<'static>>>) -> TlsConfig {
    let owned = |root: CertificateDer| Certificate::from_der(&root).to_owned();
    let roots = roots.map_or(RootCerts::WebPki, |roots| roots.into_iter().map(owned).into());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider()).root_certs(roots).build()
}

/// The certificates in `ca_file`, or without one the system's.
pub fn roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, Error> {
    let Some(path) = ca_file else {
        let roots = rustls_native_certs::load_native_certs().certs;
        let none = "this system has no root certificates: install ca-certificates, or set ca_file";
        return if roots.is_empty() { Err(Error::failed(none)) } else { Ok(roots) };
    };
    // It is read again for each connection, and may have grown since the config was checked.
    let unusable = |cause: &dyn Display| Error::usage(format!("ca_file {}{cause}", path.display()));
    let file = File::open(path).map_err(|error| unusable(&format!(": {error}")))?;
    match CertificateDer::pem_reader_iter(file.take(CA_FILE_BYTES)).collect::<Result<Vec<_>, _>>() {
        Ok(roots) if !roots.is_empty() => Ok(roots),
        Ok(_) => Err(unusable(&" holds no PEM certificate")),
        Err(error) => Err(unusable(&format!(": {error}"))),
    }
}

/// Also gives the server's own certificate. No error quotes the key.
pub fn server_config(
    identity: &Identity,
) -> Result<(ServerConfig, CertificateDer<'static>), Error> {
    let chain = CertificateDer::pem_slice_iter(identity.certificate.as_bytes());
    let chain = chain.collect::<Result<Vec<_>, _>>().unwrap_or_default();
    let own = chain.first().cloned().ok_or_else(|| Error::usage("there is no PEM certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.expose().as_bytes())
        .map_err(|_| Error::usage("there is no PEM key without a passphrase"))?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    config.map(|config| (config, own)).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => Error::usage("the key is not the certificate's"),
        error => Error::usage(format!("the certificate or its key cannot be used: {error}")),
    })
}
