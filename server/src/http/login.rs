//! Signing in and out.

mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{ConnectInfo, DefaultBodyLimit, Form, Query, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use cookie::{Cookie, SameSite};
use jobdeck_admin::accounts::Accounts;
use jobdeck_app::paths;
use serde::Deserialize;

use self::throttle::Throttle;
use super::guard::FORM_POLICY;
use super::{Problem, assets};

const COOKIE: &str = "jobdeck_session";
const LARGEST_FORM: usize = 16 * 1024;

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

    fn leave(&self, headers: &HeaderMap, to: &str, secret: &str, lifetime: Duration) -> Response {
        let cookie = Cookie::build((cookie_name(headers), secret))
            .path(if paths::base().is_empty() { "/" } else { paths::base() })
            .http_only(true)
            .secure(self.is_secure)
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(lifetime.as_secs_f64().ceil() as i64));
        ([(header::SET_COOKIE, cookie.to_string())], Redirect::to(to)).into_response()
    }
}

pub fn router<S>(login: Login) -> Router<S> {
    Router::new()
        .route(
            paths::LOGIN,
            get(async |Query(to): Query<Destination>| form(StatusCode::OK, "", &to, None)).post(sign_in),
        )
        .route(paths::LOGOUT, post(sign_out))
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .with_state(Arc::new(login))
}

/// A browser shares a host's cookies among all its ports, so each port has a name of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.and_then(|host| host.port_u16()).map_or_else(|| COOKIE.to_owned(), |port| format!("{COOKIE}_{port}"))
}

/// The name without a port counts too, since sessions that are already open may have it.
pub fn session_secret(headers: &HeaderMap) -> Option<String> {
    let lines =
        headers.get_all(header::COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies: Vec<Cookie<'_>> = lines.flat_map(Cookie::split_parse).flatten().collect();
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

fn form(status: StatusCode, name: &str, to: &Destination, refusal: Option<String>) -> Response {
    let page = jobdeck_app::sign_in(assets::addresses(), name.to_owned(), &to.next, refusal);
    (status, [(header::CONTENT_SECURITY_POLICY, FORM_POLICY)], Html(page)).into_response()
}

async fn sign_in(
    State(login): State<Arc<Login>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(to): Query<Destination>,
    headers: HeaderMap,
    Form(Typed { name, password }): Form<Typed>,
) -> Response {
    let refuse = |status: StatusCode, cause: &str| form(status, &name, &to, Some(cause.to_owned()));
    if let Err(wait) = login.throttle.admit(&name, peer.ip(), Instant::now()) {
        let seconds = wait.as_secs() + 1;
        let mut response =
            refuse(StatusCode::TOO_MANY_REQUESTS, &format!("Too many attempts. Try again in {seconds} s."));
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(seconds));
        return response;
    }
    let signed_in = async {
        let secret = login.accounts.sign_in(&name, password, login.lifetime).await?;
        // The browser is about to forget its earlier session, and could then never sign out of it.
        if let Some(earlier) = session_secret(&headers).filter(|_| secret.is_some()) {
            login.accounts.sign_out(&earlier).await?;
        }
        anyhow::Ok(secret)
    };
    match signed_in.await {
        Ok(Some(secret)) => {
            login.throttle.forgive(&name, peer.ip());
            tracing::info!(user = name.trim(), %peer, "signed in");
            login.leave(&headers, &to.path(), &secret, login.lifetime)
        }
        Ok(None) => {
            // Without the name, which may be a password in the wrong field.
            tracing::warn!(%peer, "a sign-in was refused");
            refuse(StatusCode::UNAUTHORIZED, "That name and password do not match.")
        }
        Err(error) => {
            tracing::error!(%error, "could not sign someone in");
            refuse(StatusCode::SERVICE_UNAVAILABLE, "The store is unavailable. Try again shortly.")
        }
    }
}

async fn sign_out(
    State(login): State<Arc<Login>>,
    Query(to): Query<Destination>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    if let Some(secret) = session_secret(&headers) {
        login.accounts.sign_out(&secret).await.map_err(|_| Problem::new(503, "the store is unavailable"))?;
    }
    Ok(login.leave(&headers, &paths::login(&to.next), "", Duration::ZERO))
}
