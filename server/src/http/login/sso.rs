//! The two routes of a sign-in through OpenID Connect.
//!
//! Between them, its secrets are in a cookie. So any server can finish what another began, only the browser that began
//! it can, and a stranger's visit writes nothing to the store.

use std::time::Duration;

use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jobdeck_admin::accounts::SsoUser;
use jobdeck_app::{SignIn, paths};
use jobdeck_model::text;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::{Destination, STORE_IS_AWAY, Visit, cookies};
use crate::http::assets;
use crate::http::guard::FORM_POLICY;
use crate::http::sso::{Challenge, Person, Provider, Sso};

pub const BEGIN: &str = "/login/sso";
pub const CALLBACK: &str = "/login/sso/callback";
const FINISH_WITHIN: Duration = Duration::from_secs(15 * 60);
/// A browser drops a cookie of more than 4 KiB, so a sign-in forgets a longer destination.
const LONGEST_NEXT: usize = 2000;
const PROVIDER_FAILED: &str = "Single sign-on did not work. The server’s log says why.";

#[derive(Serialize, Deserialize)]
struct Pending {
    challenge: Challenge,
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Wish {
    /// Whether to sign in as someone other than whom the provider remembers.
    again: bool,
}

/// What the provider sends the browser back with.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    state: String,
    code: String,
    error: Option<String>,
    error_description: Option<String>,
}

/// Each sign-in has a cookie of its own, so that two tabs can sign in at once.
fn cookie_name(state: &str) -> String {
    format!("jobdeck_sso_{state}")
}

/// The page for someone whom single sign-on knows, and who has no role.
pub fn no_role(name: String, again: Option<String>) -> Response {
    let page = Html(jobdeck_app::no_role(assets::addresses(), name, again));
    (StatusCode::FORBIDDEN, [(header::CONTENT_SECURITY_POLICY, FORM_POLICY)], page).into_response()
}

impl Visit {
    fn provider(&self) -> Option<(&Sso, &Provider)> {
        self.sso.as_deref().and_then(|sso| Some((sso, sso.provider()?)))
    }

    fn address_of(&self, path: &str) -> String {
        format!("{}{}", self.origin, paths::to(path))
    }

    /// It is at the public address, because the provider sends the browser back there, and the cookie must be there too.
    pub(super) fn sso_link(&self, to: &Destination) -> Option<String> {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("next", &to.next).finish();
        self.provider().map(|_| format!("{}?{query}", self.address_of(BEGIN)))
    }

    fn pending(&self, state: &str) -> Option<Pending> {
        let cookie = cookies(&self.headers).into_iter().find(|cookie| cookie.name() == cookie_name(state))?;
        let pending: Pending = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cookie.value()).ok()?).ok()?;
        (pending.challenge.state == state).then_some(pending)
    }

    async fn refuse_sso(&self, status: StatusCode, to: &Destination, cause: &str) -> Response {
        self.form(status, to, SignIn { sso_refusal: Some(cause.to_owned()), ..SignIn::default() }).await
    }

    async fn provider_failed(&self, to: &Destination, error: anyhow::Error) -> Response {
        tracing::error!(peer = %self.peer, "single sign-on failed: {error:#}");
        self.refuse_sso(StatusCode::BAD_GATEWAY, to, PROVIDER_FAILED).await
    }

    async fn conclude(&self, sso: &Sso, provider: &Provider, pending: Pending, answer: Answer) -> Response {
        let to = Destination { next: pending.next };
        if let Some(error) = answer.error {
            let cause = text::cut(&answer.error_description.unwrap_or(error), 200);
            let cause = format!("The identity provider did not sign you in: {cause}");
            return self.refuse_sso(StatusCode::UNAUTHORIZED, &to, &cause).await;
        }
        let Person { name, groups } =
            match provider.finish(self.address_of(CALLBACK), answer.code, pending.challenge).await {
                Ok(person) => person,
                Err(error) => return self.provider_failed(&to, error).await,
            };
        if sso.grant(&groups).is_none() {
            tracing::warn!(user = name, ?groups, peer = %self.peer, "refused someone who has no role");
            return no_role(name, self.sso_link(&to).map(|link| link + "&again=true"));
        }
        let user = SsoUser { issuer: provider.issuer().to_owned(), name: name.clone(), groups };
        let entered = async {
            let secret = self.login.accounts.sign_in_by_sso(user, self.login.lifetime).await?;
            self.enter(&name, &secret, &to).await
        };
        match entered.await {
            Ok(response) => response,
            Err(error) => {
                tracing::error!(%error, "could not sign someone in");
                self.refuse_sso(StatusCode::SERVICE_UNAVAILABLE, &to, STORE_IS_AWAY).await
            }
        }
    }
}

pub(super) async fn begin(visit: Visit, Query(to): Query<Destination>, Query(wish): Query<Wish>) -> Response {
    let Some((_, provider)) = visit.provider() else {
        return Redirect::to(&paths::login(&to.next)).into_response();
    };
    let begun = async {
        let (page, challenge) = provider.begin(visit.address_of(CALLBACK), wish.again).await?;
        let next = Some(to.next.clone()).filter(|next| next.len() <= LONGEST_NEXT).unwrap_or_default();
        let name = cookie_name(&challenge.state);
        let value = URL_SAFE_NO_PAD.encode(serde_json::to_vec(&Pending { challenge, next })?);
        let cookie = visit.login.cookie(name, &value, &paths::to(CALLBACK), FINISH_WITHIN);
        anyhow::Ok(([cookie], Redirect::to(page.as_str())).into_response())
    };
    match begun.await {
        Ok(response) => response,
        Err(error) => visit.provider_failed(&to, error).await,
    }
}

pub(super) async fn finish(visit: Visit, Query(answer): Query<Answer>) -> Response {
    let Some(((sso, provider), pending)) = visit.provider().zip(visit.pending(&answer.state)) else {
        let cause = "That sign-in has expired, or began in another browser. Try again.";
        return visit.refuse_sso(StatusCode::BAD_REQUEST, &Destination::default(), cause).await;
    };
    let spent = visit.login.cookie(cookie_name(&answer.state), "", &paths::to(CALLBACK), Duration::ZERO);
    (AppendHeaders([spent]), visit.conclude(sso, provider, pending, answer).await).into_response()
}
