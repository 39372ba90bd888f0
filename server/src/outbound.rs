//! The HTTP client with which the server calls others.

use std::time::Duration;

use reqwest::{Client, redirect};
use url::Url;

use crate::crypto;
use crate::loopback::is_loopback;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// A client for the host of `url`. It follows no redirect.
pub fn client_for(url: &Url) -> reqwest::Result<Client> {
    crypto::install_provider();
    let mut client = Client::builder()
        .user_agent(concat!("Jobdeck/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_WITHIN);
    // A proxy would take loopback to mean its own machine.
    if url.host().is_some_and(|host| is_loopback(&host)) {
        client = client.no_proxy();
        // With no proxy and no TLS, the machine need not have any certificates.
        if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
    }
    client.build()
}
