//! Finds out whose a credential is, and what they may do.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jobdeck::internals::Batcher;
use jobdeck::{Error, ErrorKind, Result};
use jobdeck_admin::accounts::{Accounts, Credential, Holder, Identity, Need, Role};
use jobdeck_model::QueueScope;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::Grant;
use crate::http::sso::Sso;
use crate::live::Hub;

/// Credentials are checked again this often, so that a stream ends soon after its credential does.
const CHECK_EVERY: Duration = Duration::from_secs(2);

pub struct Gate {
    accounts: Accounts,
    pub sso: Option<Arc<Sso>>,
    /// Whether everyone is let in for as long as there is no user.
    may_be_open: bool,
    read_only: bool,
    /// These two are as last read, which is what counts while the store is away.
    has_users: AtomicBool,
    holders: Mutex<HashMap<Credential, Holder>>,
    /// Callers that come together share their reads. Each still gets a read that began after it asked.
    reads: Batcher<Option<Credential>, ()>,
    /// Has all streams and waiting claims check their credentials at one moment, so that they share those reads.
    pub(super) time_to_check: Notify,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Visitor {
    /// `None` for someone whom an open server lets in.
    pub name: Option<String>,
    pub role: Role,
    pub queues: QueueScope,
    /// `None` for them too, and for someone whom a proxy names.
    pub credential: Option<Credential>,
}

impl Visitor {
    pub fn is_named_by_proxy(&self) -> bool {
        self.name.is_some() && self.credential.is_none()
    }
}

impl Gate {
    pub async fn new(
        accounts: Accounts,
        sso: Option<Sso>,
        may_be_open: bool,
        read_only: bool,
    ) -> Result<Self> {
        let has_users = accounts.has_users().await?.into();
        let (holders, reads, time_to_check) = Default::default();
        let (may_be_open, sso) = (may_be_open && sso.is_none(), sso.map(Arc::new));
        Ok(Self { accounts, sso, may_be_open, read_only, has_users, holders, reads, time_to_check })
    }

    /// Keeps checking for users, so that the first one counts in an outage even if nobody called before it.
    /// It also times the streams' checks. Runs until it is dropped.
    pub async fn keep_looking(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            self.time_to_check.notify_waiters();
            // The hub reports an outage.
            let _ = self.read_with_others(None).await;
        }
    }

    fn is_open(&self) -> bool {
        self.may_be_open && !self.has_users.load(Ordering::Relaxed)
    }

    pub(super) async fn identify(
        self: &Arc<Self>,
        credential: Option<&Credential>,
        hub: &Hub,
    ) -> Result<Option<Visitor>> {
        let away = match hub.outage() {
            Some(cause) => Some(Error::new(ErrorKind::Unavailable, cause)),
            None => match self.read_with_others(credential).await {
                Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error),
                read => read.err(),
            },
        };
        let holders = self.holders.lock();
        let holder = credential
            .and_then(|credential| holders.get(credential))
            .filter(|holder| self.is_current(holder));
        match (holder.and_then(|holder| self.name_and_grant(&holder.identity)), away) {
            (Some((name, Grant { role, queues })), _) => {
                Ok(Some(Visitor { name: Some(name), role, queues, credential: credential.cloned() }))
            }
            _ if self.is_open() => Ok(Some(Visitor {
                name: None,
                role: Role::Admin,
                queues: QueueScope::default(),
                credential: None,
            })),
            // It may be valid, so the answer is "try later" and not "wrong".
            (_, Some(error)) if credential.is_some() => Err(error),
            _ => Ok(None),
        }
    }

    /// `None` for someone from single sign-on to whom this server's configuration gives no role.
    fn name_and_grant(&self, identity: &Identity) -> Option<(String, Grant)> {
        let (name, account) = match identity {
            Identity::Token(token) => (format!("{} (token)", token.name), token),
            Identity::User(user) => (user.name.clone(), user),
            Identity::Sso(user) => {
                return Some((user.name.clone(), self.sso.as_ref()?.grant_to_session(user)?));
            }
        };
        Some((name, Grant { role: account.role, queues: account.queues.clone() }))
    }

    fn is_current(&self, holder: &Holder) -> bool {
        holder.expires.is_none_or(|expires| self.accounts.0.now() < expires)
    }

    async fn read_with_others(self: &Arc<Self>, credential: Option<&Credential>) -> Result<()> {
        let gate = self.clone();
        self.reads.run(credential.cloned(), move |credentials| gate.clone().read_each_once(credentials)).await
    }

    async fn read_each_once(
        self: Arc<Self>,
        credentials: Vec<Option<Credential>>,
    ) -> Result<Vec<Result<()>>> {
        let distinct: HashSet<Option<&Credential>> = credentials.iter().map(Option::as_ref).collect();
        let results = join_all(distinct.iter().map(|credential| self.read(*credential))).await;
        let results: HashMap<Option<&Credential>, Result<()>> = distinct.into_iter().zip(results).collect();
        Ok(credentials.iter().map(|credential| results[&credential.as_ref()].clone()).collect())
    }

    async fn read(&self, credential: Option<&Credential>) -> Result<()> {
        if let Some(credential) = credential {
            let holder = self.accounts.holder(credential).await?.filter(|holder| self.is_current(holder));
            let mut holders = self.holders.lock();
            holders.retain(|known, holder| known != credential && self.is_current(holder));
            if let Some(holder) = holder {
                holders.insert(credential.clone(), holder);
                return Ok(());
            }
        }
        self.has_users.store(self.accounts.has_users().await?, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn refusal(&self, role: Role, need: Need) -> Option<String> {
        if self.read_only && !need.changes_nothing() {
            return Some("this server is read-only".to_owned());
        }
        (!need.roles().contains(&role))
            .then(|| format!("this needs the role {}, and yours is {role}", need.roles_in_words()))
    }
}
