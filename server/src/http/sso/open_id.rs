//! OpenID Connect's authorization code flow, with PKCE.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use url::Url;

use super::Person;
use crate::config::OpenIdConfig;
use crate::outbound;

const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// Anyone can begin a sign-in, so that reads the provider's metadata no more often than this.
const METADATA_KEEPS_FOR: Duration = Duration::from_secs(60);
/// Without `name_claim`, the first of these that someone has is their name.
const NAME_CLAIMS: [&str; 3] = ["email", "preferred_username", "sub"];

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type WholeIdToken =
    IdToken<Claims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

/// The secrets of one sign-in, which must be kept from its start until the provider sends the browser back.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

pub struct Provider {
    config: Box<OpenIdConfig>,
    http: Http,
    /// With when it was read.
    metadata: Box<Mutex<Option<(CoreProviderMetadata, Instant)>>>,
}

impl Provider {
    pub(super) fn new(config: Box<OpenIdConfig>) -> Result<Self> {
        Ok(Self { http: Http(outbound::client_for(config.issuer.url())?), config, metadata: Box::default() })
    }

    pub fn issuer(&self) -> &str {
        &self.config.issuer
    }

    /// Reads the provider's endpoints and keys.
    async fn discover(&self) -> Result<CoreProviderMetadata> {
        CoreProviderMetadata::discover_async(self.config.issuer.clone(), &self.http)
            .await
            .with_context(|| format!("cannot read the configuration of {}", self.issuer()))
    }

    async fn recent_metadata(&self) -> Result<CoreProviderMetadata> {
        let mut known = self.metadata.lock().await;
        match known.as_ref().filter(|(_, read_at)| read_at.elapsed() < METADATA_KEEPS_FOR) {
            Some((metadata, _)) => Ok(metadata.clone()),
            None => Ok(known.insert((self.discover().await?, Instant::now())).0.clone()),
        }
    }

    fn client(&self, metadata: CoreProviderMetadata, callback: String) -> Result<Client> {
        let OpenIdConfig { client_id, client_secret, .. } = &*self.config;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose().to_owned()));
        Ok(CoreClient::from_provider_metadata(metadata, ClientId::new(client_id.clone()), secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback)?))
    }

    /// The provider's page to send the browser to. With `asks_again`, it asks who they are even if it knows.
    pub async fn begin(&self, callback: String, asks_again: bool) -> Result<(Url, Challenge)> {
        let client = self.client(self.recent_metadata().await?, callback)?;
        let (pkce, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.config.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let request = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes)
            .set_pkce_challenge(pkce);
        let (url, state, nonce) =
            if asks_again { request.add_prompt(CoreAuthPrompt::Login) } else { request }.url();
        Ok((url, Challenge { state: state.into_secret(), nonce, verifier }))
    }

    /// Trades the code that the browser brought back for who they are.
    pub async fn finish(&self, callback: String, code: String, challenge: Challenge) -> Result<Person> {
        // The keys are read anew, so that their rotation needs no restart.
        let client = self.client(self.discover().await?, callback)?;
        let exchange =
            client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(challenge.verifier);
        let tokens = exchange.request_async(&self.http).await.context("the provider refused the code")?;
        // The client's own type of token drops the claims that are not standard, such as the groups.
        let token: WholeIdToken =
            tokens.id_token().context("the provider sent no ID token")?.to_string().parse()?;
        let verified = token
            .into_claims(&client.id_token_verifier(), &challenge.nonce)
            .context("the ID token is not valid")?;
        let mut claims = Claims::of(&verified)?;

        let OpenIdConfig { name_claim, roles_claim, .. } = &*self.config;
        let names: Vec<&str> = name_claim.as_deref().map_or(NAME_CLAIMS.into(), |claim| vec![claim]);
        // Some providers keep the ID token small, and give the other claims only on request.
        if (claims.for_roles(roles_claim).is_none() || claims.get(names[0]).is_none())
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let info: UserInfoClaims<Claims, CoreGenderClaim> =
                request.request_async(&self.http).await.context("cannot read the user's claims")?;
            claims.rest = Claims::of(&info)?.rest.into_iter().chain(claims.rest).collect();
        }
        let name = names.iter().find_map(|claim| claims.get(claim)?.as_str());
        Person::new(name.unwrap_or_default(), claims.texts(roles_claim))
            .with_context(|| format!("the provider sent no claim {}", names.join(" or ")))
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Claims {
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl AdditionalClaims for Claims {}

impl Claims {
    fn of(all: &impl Serialize) -> Result<Self> {
        Ok(serde_json::from_value(serde_json::to_value(all)?)?)
    }

    /// `name` may be a path such as `realm_access.roles`. A claim's own name can have dots too, so that comes first.
    fn get(&self, name: &str) -> Option<&Value> {
        // Anyone can type an address that is not theirs.
        if name == "email" && self.rest.get("email_verified") == Some(&Value::Bool(false)) {
            return None;
        }
        self.rest.get(name).or_else(|| {
            let (first, path) = name.split_once('.')?;
            path.split('.').try_fold(self.rest.get(first)?, |value, key| value.get(key))
        })
    }

    /// A claim that gives roles. An address does so only if the provider says that it has checked it.
    fn for_roles(&self, name: &str) -> Option<&Value> {
        self.get(name)
            .filter(|_| name != "email" || self.rest.get("email_verified") == Some(&Value::Bool(true)))
    }

    /// The texts of a claim that gives roles, which is one text or a list of them.
    fn texts(&self, name: &str) -> Vec<String> {
        let Some(claim) = self.for_roles(name) else { return Vec::new() };
        let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

/// Lets `openidconnect` use this program's version of reqwest.
struct Http(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = reqwest::Error;
    type Future = BoxFuture<'c, reqwest::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(ANSWER_WITHIN);
            let (reply, mut response) = (self.0.execute(request).await?, HttpResponse::default());
            (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
            *response.body_mut() = reply.bytes().await?.into();
            Ok(response)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_verified_address_gives_a_role() {
        for (verified, count) in [(json!(true), 1), (json!(false), 0), (Value::Null, 0)] {
            let claims =
                Claims::of(&json!({"email": "ops@example.com", "email_verified": verified})).unwrap();
            assert_eq!(claims.texts("email").len(), count, "{verified}");
        }
    }
}
