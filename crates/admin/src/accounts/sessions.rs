//! The sessions of people who have signed in, with a password or through single sign-on.

use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck_model::Result;
use jobdeck_store::Keyspace;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::account::{Accounts, name_key};
use super::credential::{Credential, Holder, Identity, SsoUser, new_secret};
use super::password;
use super::users::{USERS, User};

/// Sessions are keyed by the hash of their secret.
const SESSIONS: Keyspace<Session> = Keyspace::new("session/");

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    #[serde(flatten)]
    owner: Owner,
    expires: DateTime<Utc>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Owner {
    User { user: String, epoch: Uuid },
    Sso { sso: SsoUser },
}

impl Accounts {
    /// Opens a session and returns its secret. A wrong name and a wrong password both give `None` and take equally
    /// long, so that nobody can learn which users exist.
    pub async fn sign_in(&self, name: &str, password: String, lifetime: Duration) -> Result<Option<String>> {
        let user: Option<User> = match name_key(name) {
            Ok(key) => self.of(&USERS).get(&key).await?,
            Err(_) => None,
        };
        let is_right = password::verify(password, user.as_ref().map(|user| user.password_hash.clone())).await;
        let Some(User { account, epoch, .. }) = user.filter(|_| is_right) else { return Ok(None) };
        self.open_session(Owner::User { user: account.name, epoch }, lifetime).await.map(Some)
    }

    /// Opens a session and returns its secret.
    pub async fn sign_in_by_sso(&self, sso: SsoUser, lifetime: Duration) -> Result<String> {
        self.open_session(Owner::Sso { sso }, lifetime).await
    }

    async fn open_session(&self, owner: Owner, lifetime: Duration) -> Result<String> {
        let (now, secret) = (self.0.now(), new_secret());
        self.remove_where(&SESSIONS, |session: &Session| session.expires <= now).await?;
        let session = Session { owner, expires: now + lifetime };
        self.of(&SESSIONS).put(Credential::session(&secret).key(), &session).await?;
        Ok(secret)
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        // Unlike a plain removal, an update writes nothing for a session that is not there, as with a made-up cookie.
        let end = |session: &mut Option<Session>| Ok(session.take());
        self.of(&SESSIONS).update(Credential::session(secret).key(), end).await.map(drop)
    }

    /// Ends the sessions that someone opened through single sign-on, and says whether there were any.
    pub async fn end_sso_sessions(&self, name: &str) -> Result<bool> {
        let name = name.trim().to_lowercase();
        let is_theirs = |session: &Session| matches!(&session.owner, Owner::Sso { sso } if sso.name.to_lowercase() == name);
        let had_any = self.remove_where(&SESSIONS, is_theirs).await?.is_some();
        if had_any {
            self.audit(format!("Signed out {name} of single sign-on")).await;
        }
        Ok(had_any)
    }

    pub(super) async fn session_holder(&self, key: &str) -> Result<Option<Holder>> {
        let Some(Session { owner, expires }) = self.of(&SESSIONS).get(key).await? else { return Ok(None) };
        let identity = match owner {
            Owner::Sso { sso } => Some(Identity::Sso(sso)),
            Owner::User { user, epoch } => {
                let user = self.of(&USERS).get(&name_key(&user)?).await?;
                user.filter(|user| user.epoch == epoch).map(|user| Identity::User(user.account))
            }
        };
        Ok(identity.map(|identity| Holder { identity, expires: Some(expires) }))
    }
}
