//! Signing in and out.

mod sso;
mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::rejection::ExtensionRejection;
use axum::extract::{ConnectInfo, DefaultBodyLimit, Form, FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, RequestPartsExt, Router};
use cookie::{Cookie, SameSite};
use jobdeck_admin::accounts::Accounts;
use jobdeck_app::{SignIn, paths};
use serde::Deserialize;

pub use self::sso::no_role;
use self::throttle::Throttle;
use super::guard::{FORM_POLICY, OwnOrigin};
use super::sso::Sso;
use super::{Problem, assets};

const COOKIE: &str = "jobdeck_session";
const LARGEST_FORM: usize = 16 * 1024;
const STORE_IS_AWAY: &str = "The store is unavailable. Try again shortly.";

pub struct Login {
    accounts: Accounts,
    lifetime: Duration,
    /// Whether visitors come over HTTPS, so that the cookie need never travel without it.
    is_secure: bool,
    throttle: Throttle,
}

impl Login {
    pub fn new(accounts: Accounts, lifetime: Duration, is_secure: bool) -> Self {
        Self { accounts, lifetime, is_secure, throttle: Throttle::default() }
    }

    fn cookie(&self, name: String, value: &str, path: &str, lifetime: Duration) -> (HeaderName, String) {
        let cookie = Cookie::build((name, value))
            .path(if path.is_empty() { "/" } else { path })
            .http_only(true)
            .secure(self.is_secure)
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(lifetime.as_secs_f64().ceil() as i64));
        (header::SET_COOKIE, cookie.to_string())
    }
}

type LoginState = (Arc<Login>, Option<Arc<Sso>>);

pub fn router<S>(login: Login, single_sign_on: Option<Arc<Sso>>) -> Router<S> {
    let form = async |visit: Visit, Query(to): Query<Destination>| {
        visit.form(StatusCode::OK, &to, SignIn::default()).await
    };
    Router::new()
        .route(paths::LOGIN, get(form).post(sign_in))
        .route(sso::BEGIN, get(sso::begin))
        .route(sso::CALLBACK, get(sso::finish))
        .route(paths::LOGOUT, post(sign_out))
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .with_state((Arc::new(login), single_sign_on))
}

/// A request to one of these routes.
struct Visit {
    login: Arc<Login>,
    sso: Option<Arc<Sso>>,
    origin: String,
    peer: SocketAddr,
    headers: HeaderMap,
}

impl FromRequestParts<LoginState> for Visit {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(parts: &mut Parts, state: &LoginState) -> Result<Self, Self::Rejection> {
        let (Extension(OwnOrigin(origin)), (login, sso)) = (parts.extract().await?, state.clone());
        let ConnectInfo(peer) = parts.extract().await?;
        Ok(Self { login, sso, origin, peer, headers: parts.headers.clone() })
    }
}

impl Visit {
    /// The sign-in page, with what `outcome` says of an attempt.
    async fn form(&self, status: StatusCode, to: &Destination, outcome: SignIn) -> Response {
        let takes_password = self.sso.is_none()
            || outcome.password_refusal.is_some()
            || self.login.accounts.has_users().await.unwrap_or(true);
        let offer = SignIn { next: to.next.clone(), sso: self.sso_link(to), takes_password, ..outcome };
        let page = jobdeck_app::sign_in(assets::addresses(), offer);
        (status, [(header::CONTENT_SECURITY_POLICY, FORM_POLICY)], Html(page)).into_response()
    }

    /// Gives the browser a session that has just been opened.
    async fn enter(&self, name: &str, secret: &str, to: &Destination) -> jobdeck::Result<Response> {
        // The browser is about to forget its earlier session, and could then never sign out of it.
        if let Some(earlier) = session_secret(&self.headers) {
            self.login.accounts.sign_out(&earlier).await?;
        }
        tracing::info!(user = name.trim(), peer = %self.peer, "signed in");
        Ok(self.leave(&to.path(), secret, self.login.lifetime))
    }

    fn leave(&self, to: &str, secret: &str, lifetime: Duration) -> Response {
        let cookie = self.login.cookie(cookie_name(&self.headers), secret, paths::base(), lifetime);
        ([cookie], Redirect::to(to)).into_response()
    }
}

/// A browser shares a host's cookies among all its ports, so each port has a name of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.and_then(|host| host.port_u16()).map_or_else(|| COOKIE.to_owned(), |port| format!("{COOKIE}_{port}"))
}

fn cookies(headers: &HeaderMap) -> Vec<Cookie<'_>> {
    let lines =
        headers.get_all(header::COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.flat_map(Cookie::split_parse).flatten().collect()
}

/// The name without a port counts too, since sessions that are already open may have it.
pub fn session_secret(headers: &HeaderMap) -> Option<String> {
    let cookies = cookies(headers);
    let named = |name: &str| cookies.iter().find(|cookie| cookie.name() == name);
    named(&cookie_name(headers)).or_else(|| named(COOKIE)).map(|cookie| cookie.value().to_owned())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Destination {
    next: String,
}

impl Destination {
    /// Always a path on this server: a browser reads `//host` and `/\host` as another's.
    fn path(&self) -> String {
        let rest = self.next.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '\\']));
        let rest = rest.filter(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()));
        paths::to(&format!("/{}", rest.unwrap_or_default()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    name: String,
    password: String,
}

async fn sign_in(
    visit: Visit,
    Query(to): Query<Destination>,
    Form(Typed { name, password }): Form<Typed>,
) -> Response {
    let (login, peer) = (&visit.login, visit.peer);
    let refuse = |status: StatusCode, cause: String| {
        visit.form(
            status,
            &to,
            SignIn { name: name.clone(), password_refusal: Some(cause), ..SignIn::default() },
        )
    };
    if let Err(wait) = login.throttle.admit(&name, peer.ip(), Instant::now()) {
        let seconds = wait.as_secs() + 1;
        let mut response =
            refuse(StatusCode::TOO_MANY_REQUESTS, format!("Too many attempts. Try again in {seconds} s."))
                .await;
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(seconds));
        return response;
    }
    let signed_in = async {
        let Some(secret) = login.accounts.sign_in(&name, password, login.lifetime).await? else {
            return Ok(None);
        };
        visit.enter(&name, &secret, &to).await.map(Some)
    };
    match signed_in.await {
        Ok(Some(response)) => {
            login.throttle.forgive(&name, peer.ip());
            response
        }
        Ok(None) => {
            // Without the name, which may be a password in the wrong field.
            tracing::warn!(%peer, "a sign-in was refused");
            refuse(StatusCode::UNAUTHORIZED, "That name and password do not match.".to_owned()).await
        }
        Err(error) => {
            tracing::error!(%error, "could not sign someone in");
            refuse(StatusCode::SERVICE_UNAVAILABLE, STORE_IS_AWAY.to_owned()).await
        }
    }
}

async fn sign_out(visit: Visit, Query(to): Query<Destination>) -> Result<Response, Problem> {
    if let Some(secret) = session_secret(&visit.headers) {
        let ended = visit.login.accounts.sign_out(&secret).await;
        ended.map_err(|_| Problem::new(503, "the store is unavailable"))?;
    }
    Ok(visit.leave(&paths::login(&to.next), "", Duration::ZERO))
}
