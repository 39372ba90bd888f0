//! Reads the headers of a proxy that signs people in.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};

use super::Person;
use crate::config::ProxyConfig;

fn values<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Vec<&'a str>> {
    headers.get_all(name).into_iter().map(|value| str::from_utf8(value.as_bytes()).ok()).collect()
}

/// `None` unless the connection itself comes from a trusted proxy. `X-Forwarded-For` does not count, since anyone can send it.
pub(super) fn person(config: &ProxyConfig, request: &Parts) -> Option<Person> {
    let ConnectInfo(peer) = request.extensions.get::<ConnectInfo<SocketAddr>>()?;
    // A server that listens on IPv6 sees an IPv4 peer as `::ffff:a.b.c.d`.
    config.trusted_proxies.iter().find(|network| network.contains(&peer.ip().to_canonical()))?;
    // With two names, the proxy has added its own to one that the visitor made up.
    let [name] = values(&request.headers, &config.user_header)?[..] else { return None };
    let groups: Vec<&str> = match &config.roles_header {
        Some(header) => {
            values(&request.headers, header)?.into_iter().flat_map(|line| line.split(',')).collect()
        }
        None => vec![name],
    };
    Person::new(name, groups.into_iter().map(|group| group.trim().to_owned()).collect())
}
