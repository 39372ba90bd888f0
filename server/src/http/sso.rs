//! Single sign-on: an identity provider or a proxy says who someone is, and the configuration gives them a role.

mod open_id;
mod proxy;

use std::collections::BTreeMap;

use anyhow::Result;
use axum::http::request::Parts;
use jobdeck_admin::accounts::{Role, SsoUser};
use jobdeck_model::text;

pub use self::open_id::{Challenge, Provider};
use crate::config::{Grant, ProxyConfig, SsoConfig, SsoMethod};

const LONGEST_NAME: usize = 200;

/// Someone whom a provider or a proxy has vouched for.
#[derive(Debug)]
pub struct Person {
    pub name: String,
    pub groups: Vec<String>,
}

impl Person {
    /// `None` if the name is blank.
    fn new(name: &str, groups: Vec<String>) -> Option<Self> {
        let name = text::cut(name.replace(char::is_control, " ").trim(), LONGEST_NAME);
        (!name.is_empty()).then_some(Self { name, groups })
    }
}

enum Method {
    OpenId(Provider),
    Proxy(ProxyConfig),
}

pub struct Sso {
    method: Method,
    roles: BTreeMap<String, Grant>,
    default_role: Option<Grant>,
}

impl Sso {
    /// It does not call the provider, so that jobs run and tokens work while that is down.
    pub fn new(SsoConfig { method, roles, default_role }: SsoConfig) -> Result<Self> {
        let method = match method {
            SsoMethod::OpenId(config) => Method::OpenId(Provider::new(config)?),
            SsoMethod::Proxy(config) => Method::Proxy(config),
        };
        Ok(Self { method, roles, default_role })
    }

    pub(super) fn provider(&self) -> Option<&Provider> {
        if let Method::OpenId(provider) = &self.method { Some(provider) } else { None }
    }

    /// Whom a trusted proxy names in the request.
    pub(super) fn named_by_proxy(&self, request: &Parts) -> Option<Person> {
        if let Method::Proxy(config) = &self.method { proxy::person(config, request) } else { None }
    }

    /// The highest role that any of the groups has, for the queues of those groups that have it.
    pub(super) fn grant(&self, groups: &[String]) -> Option<Grant> {
        let of_role = |role: Role| {
            let grants =
                self.roles.iter().filter(|(group, grant)| grant.role == role && groups.contains(group));
            let queues =
                grants.map(|(_, grant)| grant.queues.clone()).reduce(|all, more| all.union(&more))?;
            Some(Grant { role, queues })
        };
        [Role::Admin, Role::Operator, Role::Viewer]
            .into_iter()
            .find_map(of_role)
            .or_else(|| self.default_role.clone())
    }

    /// A session counts only on a server that has the provider with which it was opened.
    pub(super) fn grant_to_session(&self, user: &SsoUser) -> Option<Grant> {
        self.provider()
            .filter(|provider| provider.issuer() == user.issuer)
            .and_then(|_| self.grant(&user.groups))
    }
}
