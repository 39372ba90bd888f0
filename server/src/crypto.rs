//! The cryptography behind TLS.

/// Chooses the provider for the whole process. It must come before any HTTP client is built.
pub fn install_provider() {
    // It fails only if it was done before.
    #[expect(deprecated, reason = "the other provider adds post-quantum keys, and minutes to every build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
