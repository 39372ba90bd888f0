//! Finds out who is calling, and refuses what their role does not allow.

mod gate;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use jobdeck::internals::Schedules;
use jobdeck::{Error, ErrorKind, Jobdeck, Result};
use jobdeck_admin::accounts::{Credential, Need, Role, TOKEN_PREFIX};
use jobdeck_admin::operations::Operations;
use jobdeck_app::paths;
use jobdeck_app::protocol::Rights;
use jobdeck_model::Actor;

pub use self::gate::Gate;
use self::gate::Visitor;
use super::sso::Person;
use super::{Problem, Shared, api, etag, login, metrics};
use crate::config::Grant;
use crate::live::Hub;

/// A proxy vouches for someone only as a request begins. So their streams end after this long, and must be opened again.
const PROXY_VOUCHES_FOR: Duration = Duration::from_secs(60 * 60);

/// Whoever sent the request. Its `client` acts in their name, and has only the queues that they may use.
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
        let Visitor { name, role, queues, credential } = &self.visitor;
        let may = |need: Need| self.shared.gate.refusal(*role, need).is_none();
        Rights {
            user: name.clone().filter(|_| !matches!(credential, Some(Credential::Token(_)))),
            can_sign_out: matches!(credential, Some(Credential::Session(_))),
            queues: (!queues.is_everything()).then(|| queues.to_string()),
            can_operate: may(Need::Operate),
            can_administer: may(Need::Administer),
        }
    }

    /// For a stream: returns when the server closes, or the caller would no longer be let in as they were.
    pub async fn dismissed(self) {
        let watch = async {
            if self.visitor.is_named_by_proxy() {
                return tokio::time::sleep(PROXY_VOUCHES_FOR).await;
            }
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

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn credential(headers: &HeaderMap) -> Option<Credential> {
    match bearer(headers) {
        Some(token) => Some(Credential::token(token)),
        None => login::session_secret(headers).map(|secret| Credential::session(&secret)),
    }
}

pub async fn has_valid_token(shared: &Shared, headers: &HeaderMap) -> bool {
    let Some(token @ Credential::Token(_)) = credential(headers) else { return false };
    let visitor = shared.gate.identify(Some(&token), &shared.hub).await;
    visitor.is_ok_and(|visitor| visitor.is_some_and(|visitor| visitor.credential.is_some()))
}

/// Why a request is not let in.
enum Refusal {
    Because(u16, Error),
    /// A proxy has named this person, and the configuration gives them no role.
    NoRole(String),
}

impl Refusal {
    fn denied(status: u16, cause: impl std::fmt::Display) -> Self {
        Self::Because(status, Error::new(ErrorKind::Denied, cause))
    }

    /// Words it in the form that the caller can read: a server function's error, a redirect, a page or a problem.
    fn answer(self, request: &Parts) -> Response {
        let (uri, path) = (&request.uri, request.uri.path());
        let is_page = request.method == Method::GET
            && (path == paths::API_DOCS
                || ![api::PREFIX, paths::SOCKET, metrics::PATH].iter().any(|start| path.starts_with(start)));
        match self {
            Self::NoRole(name) if is_page => login::no_role(name, None),
            Self::NoRole(name) => Self::denied(403, format!("{name} has no role in Jobdeck")).answer(request),
            Self::Because(401, _) if is_page => {
                let next =
                    uri.path_and_query().map(|next| next.as_str()).filter(|next| *next != paths::OVERVIEW);
                Redirect::to(&paths::login(next.unwrap_or_default())).into_response()
            }
            Self::Because(status, error) => {
                let problem = Problem::new(status, &error);
                if path.starts_with(paths::CALLS) {
                    (problem.status, Json(error)).into_response()
                } else {
                    problem.into_response()
                }
            }
        }
    }
}

/// One of Jobdeck's tokens counts first, then a proxy's header, and then a session. A proxy may pass on its provider's
/// token, which is why another kind does not count against the header.
async fn identify(shared: &Shared, request: &Parts) -> Result<Visitor, Refusal> {
    if let Some(sso) = &shared.gate.sso
        && !bearer(&request.headers).is_some_and(|token| token.starts_with(TOKEN_PREFIX))
        && let Some(Person { name, groups }) = sso.named_by_proxy(request)
    {
        let Some(Grant { role, queues }) = sso.grant(&groups) else { return Err(Refusal::NoRole(name)) };
        return Ok(Visitor { name: Some(name), role, queues, credential: None });
    }
    let credential = credential(&request.headers);
    let cause = match credential {
        Some(Credential::Token(_)) => "Authorization: there is no such token",
        Some(Credential::Session(_)) => "your session has ended; sign in again",
        None => "sign in, or send a token as \"Authorization: Bearer TOKEN\"",
    };
    match shared.gate.identify(credential.as_ref(), &shared.hub).await {
        Ok(visitor) => visitor.ok_or_else(|| Refusal::denied(401, cause)),
        // Whoever is not known yet is not told where the store is.
        Err(error) => Err(Refusal::Because(503, Error::new(error.kind(), "the store is unavailable"))),
    }
}

/// A middleware for routes that ask `need` of their callers.
pub async fn require(State((shared, need)): State<(Shared, Need)>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let visitor = match identify(&shared, &head).await {
        Ok(visitor) => visitor,
        Err(refusal) => return refusal.answer(&head),
    };
    if let Some(cause) = shared.gate.refusal(visitor.role, need) {
        return Refusal::denied(403, cause).answer(&head);
    }
    let client = shared.client.acting_as(Actor {
        name: visitor.name.clone(),
        if_version: etag::expected(&head.headers),
        queues: visitor.queues.clone(),
        adds_to_own_queue_only: visitor.role == Role::Worker && visitor.queues.is_unset(),
        ..Actor::default()
    });
    head.extensions.insert(Caller { client, hub: shared.hub.clone(), shared, visitor });
    next.run(Request::from_parts(head, body)).await
}
