//! Keeps other sites' pages from reading or acting on the server through a visitor's browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::{Problem, Shared, access};
use crate::loopback::is_loopback;

/// The content security policy of everything but pages, which set their own.
const NOTHING_ALLOWED: &str = "default-src 'none'; frame-ancestors 'none'";

/// The content security policy of the sign-in form.
pub const FORM_POLICY: &str =
    "default-src 'none'; frame-ancestors 'none'; style-src 'self'; img-src 'self'; form-action 'self'";
/// For the viewer of the API's description, which styles its elements and draws its icons in line.
pub const VIEWER_POLICY: &str =
    "default-src 'self'; frame-ancestors 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:";

pub struct Guard {
    pub public_url: Option<Url>,
    pub beyond_loopback: bool,
    /// How the server itself is reached: `http` or `https`.
    pub scheme: &'static str,
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The server's address, as the visitor knows it. The guard adds it to each request.
#[derive(Clone)]
pub struct OwnOrigin(pub String);

impl Guard {
    /// A name that someone else controls can be pointed at this machine (DNS rebinding). An address cannot.
    fn knows(&self, host: &Host<&str>) -> bool {
        is_loopback(host) || (self.beyond_loopback && !matches!(host, Host::Domain(_)))
    }

    /// No page of another site can send a valid token, so with one any `Host` will do.
    fn admit(&self, headers: &HeaderMap, has_token: bool) -> Result<OwnOrigin, String> {
        let host = text(headers, header::HOST).unwrap_or_default();
        let asked = Url::parse(&format!("{}://{host}", self.scheme)).ok();
        let is_public =
            |asked: &Url| self.public_url.as_ref().is_some_and(|public| public.host() == asked.host());
        let is_known = |asked: &Url| asked.host().is_some_and(|host| self.knows(&host));
        let Some(asked) = asked.filter(|asked| has_token || is_known(asked) || is_public(asked)) else {
            return Err(format!(
                "Host: {host:?} is not this server's name; set public_url in jobdeck.toml to allow it"
            ));
        };
        let own = self.public_url.as_ref().unwrap_or(&asked).origin();
        // Under a public https address, a page that came over plain http is another site's.
        let is_ours =
            |origin: Url| origin.origin() == own || (is_known(&asked) && origin.origin() == asked.origin());
        match text(headers, header::ORIGIN) {
            Some(origin) if !Url::parse(origin).is_ok_and(is_ours) => Err(format!(
                "Origin: requests from pages of {origin:?} are refused; public_url in jobdeck.toml names this server's own"
            )),
            _ => Ok(OwnOrigin(own.ascii_serialization())),
        }
    }
}

pub async fn check(
    State((guard, shared)): State<(Arc<Guard>, Shared)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let mut admitted = guard.admit(request.headers(), false);
    if admitted.is_err() && access::has_valid_token(&shared, request.headers()).await {
        admitted = guard.admit(request.headers(), true);
    }
    let origin = admitted.map_err(|cause| Problem::new(403, cause))?;
    request.extensions_mut().insert(origin);
    Ok(next.run(request).await)
}

pub async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, NOTHING_ALLOWED),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The nonce admits the scripts that carry a page's data. Bars and progress need style attributes.
pub fn page_policy(nonce: &str) -> String {
    format!(
        "{NOTHING_ALLOWED}; script-src 'self' 'wasm-unsafe-eval' 'nonce-{nonce}'; style-src 'self'; \
         style-src-attr 'unsafe-inline'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
}
