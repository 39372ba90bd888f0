//! Finds out who is calling, and refuses what their role does not allow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use futures::future::join_all;
use jobdeck::internals::{Batcher, Schedules};
use jobdeck::{Error, ErrorKind, Jobdeck, Result};
use jobdeck_admin::accounts::{Accounts, Credential, Holder, Need, Role};
use jobdeck_admin::operations::Operations;
use jobdeck_app::paths;
use jobdeck_app::protocol::Rights;
use jobdeck_model::Actor;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Problem, Shared, api, etag, login, metrics};
use crate::live::Hub;

/// Credentials are checked again this often, so that a stream ends soon after its credential does.
const CHECK_EVERY: Duration = Duration::from_secs(2);

pub struct Gate {
    accounts: Accounts,
    /// Whether everyone is let in for as long as there is no user.
    may_be_open: bool,
    read_only: bool,
    /// These two are as last read, which is what counts while the store is away.
    has_users: AtomicBool,
    holders: Mutex<HashMap<Credential, Holder>>,
    /// Callers that come together share their reads. Each still gets a read that began after it asked.
    reads: Batcher<Option<Credential>, ()>,
    /// Has all streams and waiting claims check their credentials at one moment, so that they share those reads.
    time_to_check: Notify,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Visitor {
    name: Option<String>,
    role: Role,
    /// `None` for someone whom an open server lets in.
    credential: Option<Credential>,
}

impl Gate {
    pub async fn new(accounts: Accounts, may_be_open: bool, read_only: bool) -> Result<Self> {
        let has_users = accounts.has_users().await?.into();
        let (holders, reads, time_to_check) = Default::default();
        Ok(Self { accounts, may_be_open, read_only, has_users, holders, reads, time_to_check })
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

    async fn identify(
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
        match (holder, away) {
            (Some(Holder { account, expires }), _) => {
                let name = if expires.is_some() {
                    account.name.clone()
                } else {
                    format!("{} (token)", account.name)
                };
                Ok(Some(Visitor { name: Some(name), role: account.role, credential: credential.cloned() }))
            }
            _ if self.is_open() => Ok(Some(Visitor { name: None, role: Role::Admin, credential: None })),
            // It may be valid, so the answer is "try later" and not "wrong".
            (_, Some(error)) if credential.is_some() => Err(error),
            _ => Ok(None),
        }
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

    fn refusal(&self, role: Role, need: Need) -> Option<String> {
        if self.read_only && need != Need::Read {
            return Some("this server is read-only".to_owned());
        }
        (!need.roles().contains(&role))
            .then(|| format!("this needs the role {}, and yours is {role}", need.roles_in_words()))
    }
}

/// Whoever sent the request. Its `client` acts in their name.
#[derive(Clone)]
pub struct Caller {
    pub client: Jobdeck,
    pub hub: Arc<Hub>,
    shared: Shared,
    visitor: Visitor,
}

impl Caller {
    pub fn operations(&self) -> Operations<'_> {
        Operations { client: &self.client }
    }

    pub fn schedules(&self) -> Schedules<'_> {
        Schedules { client: &self.client }
    }

    pub fn rights(&self) -> Rights {
        let Visitor { name, role, credential } = &self.visitor;
        let may = |need: Need| self.shared.gate.refusal(*role, need).is_none();
        let user = name.clone().filter(|_| matches!(credential, Some(Credential::Session(_))));
        Rights { user, can_operate: may(Need::Operate), can_administer: may(Need::Administer) }
    }

    /// For a stream: returns when the server closes, or the caller would no longer be let in as they were.
    pub async fn dismissed(self) {
        let watch = async {
            loop {
                self.shared.gate.time_to_check.notified().await;
                let now = self.shared.gate.identify(self.visitor.credential.as_ref(), &self.hub).await;
                if now.is_ok_and(|now| now.as_ref() != Some(&self.visitor)) {
                    return;
                }
            }
        };
        self.shared.closing.run_until_cancelled(watch).await;
    }

    /// Runs a wait. `None` if the caller was [dismissed](Self::dismissed) first.
    pub async fn wait_for<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        tokio::select! {
            ended = wait => ended.map(Some),
            () = self.clone().dismissed() => Ok(None),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::new(500, "this route has no access check"))
    }
}

fn credential(headers: &HeaderMap) -> Option<Credential> {
    let bearer =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    match bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, token)) => Some(Credential::token(token.trim())),
        None => login::session_secret(headers).map(|secret| Credential::session(&secret)),
    }
}

pub async fn has_valid_token(shared: &Shared, headers: &HeaderMap) -> bool {
    let Some(token @ Credential::Token(_)) = credential(headers) else { return false };
    let visitor = shared.gate.identify(Some(&token), &shared.hub).await;
    visitor.is_ok_and(|visitor| visitor.is_some_and(|visitor| visitor.credential.is_some()))
}

/// A middleware for routes that ask `need` of their callers.
pub async fn require(
    State((shared, need)): State<(Shared, Need)>,
    mut request: Request,
    next: Next,
) -> Response {
    let credential = credential(request.headers());
    let visitor = match shared.gate.identify(credential.as_ref(), &shared.hub).await {
        Ok(Some(visitor)) => visitor,
        Ok(None) => {
            let cause = match credential {
                Some(Credential::Token(_)) => "Authorization: there is no such token",
                Some(Credential::Session(_)) => "your session has ended; sign in again",
                None => "sign in, or send a token as \"Authorization: Bearer TOKEN\"",
            };
            return refusal(&request, 401, Error::new(ErrorKind::Denied, cause));
        }
        // Whoever is not known yet is not told where the store is.
        Err(error) => {
            return refusal(&request, 503, Error::new(error.kind(), "the store is unavailable"));
        }
    };
    if let Some(cause) = shared.gate.refusal(visitor.role, need) {
        return refusal(&request, 403, Error::new(ErrorKind::Denied, cause));
    }
    let client = shared.client.acting_as(Actor {
        name: visitor.name.clone(),
        if_version: etag::expected(request.headers()),
        ..Actor::default()
    });
    request.extensions_mut().insert(Caller { client, hub: shared.hub.clone(), shared, visitor });
    next.run(request).await
}

/// Words a refusal in the form that the caller can read: a server function's error, a redirect or a problem.
fn refusal(request: &Request, status: u16, error: Error) -> Response {
    let (uri, path) = (request.uri(), request.uri().path());
    let problem = Problem::new(status, &error);
    if path.starts_with(paths::CALLS) {
        return (problem.status, Json(error)).into_response();
    }
    let is_page = path == paths::API_DOCS
        || ![api::PREFIX, paths::SOCKET, metrics::PATH].iter().any(|start| path.starts_with(start));
    if status == 401 && is_page && request.method() == Method::GET {
        let next = uri.path_and_query().map(|next| next.as_str()).filter(|next| *next != paths::OVERVIEW);
        return Redirect::to(&paths::login(next.unwrap_or_default())).into_response();
    }
    problem.into_response()
}
