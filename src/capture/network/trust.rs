//! Decides whether a camera's TLS certificate is trusted, and says how to trust one that is not.

use std::io;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error, OtherError,
    RootCertStore, SignatureScheme,
};
use sha2::{Digest, Sha256};

use crate::capture::fault::{Fault, Reason};
use crate::capture::settings::{Fingerprint, Trust};
use crate::tls;

pub fn client(host: &str, trust: &Trust) -> Result<ClientConnection, Fault> {
    let failed = |cause: &dyn std::fmt::Display| Reason::Failed.because(format!("TLS: {cause}"));
    let roots = match (&trust.fingerprint, &trust.ca_file) {
        (Some(_), _) => Vec::new(),
        (None, Some(file)) => tls::roots(Some(file)).map_err(|error| failed(&error))?,
        // Without any, the refusal still shows the fingerprint.
        (None, None) => tls::roots(None).unwrap_or_default(),
    };
    let algorithms = tls::provider().signature_verification_algorithms;
    let verifier = Verifier { pinned: trust.fingerprint, roots, algorithms };
    let config = ClientConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| failed(&error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let name = ServerName::try_from(host.to_owned()).map_err(|error| failed(&error))?;
    ClientConnection::new(Arc::new(config), name).map_err(|error| failed(&error))
}

/// Why a handshake failed.
pub fn explain(error: io::Error) -> Fault {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::InvalidCertificate(CertificateError::Other(refusal))) => {
            Reason::BadCertificate.because(refusal)
        }
        Some(error) => Reason::Failed.because(format!(
            "this port does not speak TLS 1.2 or 1.3 with a modern cipher: {error}"
        )),
        None => error.into(),
    }
}

#[derive(Debug)]
struct Verifier {
    pinned: Option<Fingerprint>,
    roots: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn verify_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate).ok_or(CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter());
        match algorithms.any(|it| it.verify_signature(key, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(refuse(
                "its certificate's key did not sign the handshake, or is RSA of under 2048 bits",
            )),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let found = Fingerprint(Sha256::digest(certificate).into());
        // A camera's own certificate seldom names its address, so being listed is enough.
        if self.pinned == Some(found) || self.roots.contains(certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        if self.pinned.is_some() {
            return Err(refuse(format!(
                "its certificate is not the one of tls_fingerprint: its SHA-256 is {found}"
            )));
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.roots.iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), tls::provider());
        let verified = (verifier.build().map_err(|_| CertificateError::UnknownIssuer.into()))
            .and_then(|it| it.verify_server_cert(certificate, chain, name, ocsp, now));
        verified.map_err(|error| {
            let why = match error {
                Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
                    "is for another host name"
                }
                Error::InvalidCertificate(
                    CertificateError::ExpiredContext { .. }
                    | CertificateError::NotValidYetContext { .. },
                ) => "is not valid at this date",
                _ => "is self-signed or from an unknown authority",
            };
            refuse(format!(
                "its certificate {why}; if this SHA-256 is the camera's, trust it with \
                 tls_fingerprint = \"{found}\""
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn refuse(detail: impl ToString) -> Error {
    CertificateError::Other(OtherError(Arc::new(Reason::BadCertificate.because(detail)))).into()
}

/// rustls reads keys only from certificates of version 3, and many cameras make version 1.
fn public_key(mut certificate: &[u8]) -> Option<&[u8]> {
    const VERSION_TAG: u8 = 0xa0;
    let mut fields = take_value(&mut take_value(&mut certificate)?)?;
    // The serial number, the algorithm, the issuer, the validity and the subject come before it.
    for _ in 0..5 + usize::from(fields.first() == Some(&VERSION_TAG)) {
        take_value(&mut fields)?;
    }
    let mut key_info = take_value(&mut fields)?;
    take_value(&mut key_info)?;
    take_value(&mut key_info)?.strip_prefix(&[0])
}

/// The contents of the next DER value.
fn take_value<'a>(der: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match der.split_off(..2)?[1] {
        short @ ..=0x7f => short.into(),
        long @ 0x81..=0x83 => (der.split_off(..usize::from(long - 0x80))?.iter())
            .fold(0, |length, &byte| length << 8 | usize::from(byte)),
        _ => return None,
    };
    der.split_off(..length)
}
