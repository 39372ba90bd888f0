//! `[sso]`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use axum::http::HeaderName;
use ipnet::IpNet;
use jobdeck_admin::accounts::Role;
use jobdeck_model::QueueScope;
use openidconnect::IssuerUrl;
use serde::Deserialize;
use toml::Value;

use super::secret::Secret;
use crate::loopback::is_loopback;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Keys")]
pub struct SsoConfig {
    pub method: SsoMethod,
    /// What the members of each group get.
    pub roles: BTreeMap<String, Grant>,
    /// What someone gets who is in none of those groups.
    pub default_role: Option<Grant>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SsoMethod {
    OpenId(Box<OpenIdConfig>),
    Proxy(ProxyConfig),
}

#[derive(Debug, Clone, PartialEq)]
pub struct OpenIdConfig {
    pub issuer: IssuerUrl,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub scopes: Vec<String>,
    pub name_claim: Option<String>,
    pub roles_claim: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProxyConfig {
    pub user_header: HeaderName,
    pub roles_header: Option<HeaderName>,
    pub trusted_proxies: Vec<IpNet>,
}

/// Written as `"operator"`, or as `{ role = "operator", queues = "emails,billing-*" }`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Grant {
    pub role: Role,
    pub queues: QueueScope,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of the settings for single sign-on")]
struct Keys {
    issuer: Option<Issuer>,
    client_id: Option<Secret>,
    client_secret: Option<Secret>,
    scopes: Option<Vec<String>>,
    name_claim: Option<String>,
    roles_claim: Option<String>,
    user_header: Option<Header>,
    roles_header: Option<Header>,
    trusted_proxies: Vec<Network>,
    roles: BTreeMap<String, Grant>,
    default_role: Option<Grant>,
}

impl TryFrom<Keys> for SsoConfig {
    type Error = anyhow::Error;

    fn try_from(keys: Keys) -> Result<Self> {
        let is_for_open_id = keys.issuer.is_some()
            || keys.client_id.is_some()
            || keys.client_secret.is_some()
            || keys.scopes.is_some()
            || keys.name_claim.is_some()
            || keys.roles_claim.is_some();
        let is_for_proxy =
            keys.user_header.is_some() || keys.roles_header.is_some() || !keys.trusted_proxies.is_empty();
        let method = match (is_for_open_id, is_for_proxy) {
            (true, false) => SsoMethod::OpenId(Box::new(OpenIdConfig {
                issuer: keys.issuer.context("OpenID Connect needs issuer")?.0,
                client_id: keys.client_id.context("OpenID Connect needs client_id")?.expose().to_owned(),
                client_secret: keys.client_secret,
                scopes: keys.scopes.unwrap_or_else(|| vec!["email".to_owned(), "profile".to_owned()]),
                name_claim: keys.name_claim,
                roles_claim: keys.roles_claim.unwrap_or_else(|| "groups".to_owned()),
            })),
            (false, true) => {
                ensure!(
                    !keys.trusted_proxies.is_empty(),
                    "anyone can send a header, so list the addresses to believe it from in trusted_proxies"
                );
                SsoMethod::Proxy(ProxyConfig {
                    user_header: keys.user_header.context("a proxy's sign-on needs user_header")?.0,
                    roles_header: keys.roles_header.map(|header| header.0),
                    trusted_proxies: keys.trusted_proxies.into_iter().map(|network| network.0).collect(),
                })
            }
            _ => bail!("give the keys of one kind: issuer and client_id, or user_header and trusted_proxies"),
        };
        ensure!(
            !keys.roles.is_empty() || keys.default_role.is_some(),
            "nobody would have a role; add [sso.roles] or default_role"
        );
        Ok(Self { method, roles: keys.roles, default_role: keys.default_role })
    }
}

impl TryFrom<Value> for Grant {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        const FORMS: &str =
            r#"expected a role such as "viewer", or { role = "operator", queues = "emails,billing-*" }"#;
        let (role, queues) = match value {
            Value::Table(mut table) => {
                let (role, queues) = (table.remove("role"), table.remove("queues"));
                ensure!(table.is_empty(), FORMS);
                (role, queues)
            }
            role => (Some(role), None),
        };
        let role: Role = role.as_ref().and_then(Value::as_str).context(FORMS)?.parse()?;
        let queues: QueueScope = match queues {
            None => QueueScope::default(),
            Some(Value::String(text)) => text.parse()?,
            Some(list) => list.try_into::<Vec<String>>().context(FORMS)?.join(",").parse()?,
        };
        Ok(Self { role: role.for_a_person()?, queues })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Secret")]
struct Issuer(IssuerUrl);

impl TryFrom<Secret> for Issuer {
    type Error = &'static str;

    fn try_from(text: Secret) -> Result<Self, Self::Error> {
        // Whoever could alter the provider's answers on their way could sign in as anyone.
        let is_safe = |issuer: &IssuerUrl| match issuer.url().scheme() {
            "http" => issuer.url().host().is_some_and(|host| is_loopback(&host)),
            scheme => scheme == "https",
        };
        let issuer = IssuerUrl::new(text.expose().trim().to_owned()).ok().filter(is_safe);
        issuer
            .map(Self)
            .ok_or("expected an address such as https://id.example.com; http is only for loopback")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Header(HeaderName);

impl TryFrom<String> for Header {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.trim().parse().map(Self).map_err(|_| "expected a header's name, such as X-Forwarded-User")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| "expected an IP address or a network, such as 127.0.0.1 or 10.0.0.0/8")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_with_its_line() {
        const OPEN_ID: &str = "issuer = 'https://id.example.com'\nclient_id = 'jobdeck'";
        for (text, line, cause) in [
            ("issuer = 'http://id.example.com'", 2, "only for loopback"),
            ("isuer = 'https://id.example.com'", 2, "unknown field"),
            ("trusted_proxies = ['proxy.internal']", 2, "an IP address"),
            ("user_header = 'X User'", 2, "a header's name"),
            ("roles.ops = 'worker'", 2, "for tokens"),
            ("roles.ops = { role = 'admin', queue = 'emails' }", 2, "expected a role"),
            ("roles.ops = { role = 'admin', queues = [] }", 2, "names no queue"),
            ("user_header = 'X-User'\ndefault_role = 'viewer'", 1, "trusted_proxies"),
            (&format!("{OPEN_ID}\nuser_header = 'X-User'"), 1, "of one kind"),
            (OPEN_ID, 1, "nobody would have a role"),
        ] {
            let read = toml::from_str::<BTreeMap<String, SsoConfig>>(&format!("[sso]\n{text}"));
            let error = read.unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains(&format!("line {line}")), "{error}");
        }
    }
}
