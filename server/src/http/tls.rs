//! The server's certificate and key, which can be replaced while it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{InconsistentKeys, ServerConfig};
use tokio_rustls::TlsAcceptor;

/// Cheap to clone.
#[derive(Clone)]
pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    current: Arc<Mutex<TlsAcceptor>>,
}

impl Tls {
    pub fn load(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        Ok(Self { current: Arc::new(Mutex::new(read(&certificate, &key)?)), certificate, key })
    }

    /// Connections that are open keep the certificate that they began with.
    pub fn reload(&self) {
        match read(&self.certificate, &self.key) {
            Ok(acceptor) => {
                *self.current.lock() = acceptor;
                tracing::info!(file = %self.certificate.display(), "reloaded the certificate");
            }
            Err(error) => {
                tracing::error!("the certificate was not reloaded, and the old one stays in force: {error:#}")
            }
        }
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.lock().clone()
    }
}

fn read(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let (of_certificate, of_key) =
        (format!("--tls-cert {}", certificate.display()), format!("--tls-key {}", key.display()));
    let chain: Vec<CertificateDer<'static>> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(cause)
        .context(of_certificate.clone())?;
    if chain.is_empty() {
        bail!("{of_certificate}: it has no certificate in PEM form");
    }
    let key = PrivateKeyDer::from_pem_file(key).map_err(cause).context(of_key.clone())?;
    let provider = Arc::new(crate::crypto::provider());
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = match builder.with_no_client_auth().with_single_cert(chain, key) {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            bail!("{of_key} is not the key of the first certificate in {of_certificate}")
        }
        config => config.with_context(|| format!("cannot use {of_certificate} with {of_key}"))?,
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// The library's own messages list the bytes of the line at fault, which may be a key's.
fn cause(error: pem::Error) -> anyhow::Error {
    match error {
        pem::Error::Io(error) => error.into(),
        pem::Error::NoItemsFound => {
            anyhow!("it has no private key in PEM form, or only one that needs a passphrase")
        }
        _ => anyhow!("it is damaged, or cut short"),
    }
}
