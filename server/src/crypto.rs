//! The cryptography behind TLS.

use rustls::crypto::CryptoProvider;

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "the other provider adds post-quantum keys, and minutes to every build")]
    rustls::crypto::ring::default_provider()
}

/// Chooses the provider for the whole process. It must come before any HTTP client is built.
pub fn install_provider() {
    // It fails only if it was done before.
    let _ = provider().install_default();
}
