//! Users, API tokens and sessions, kept in the key-value store.
//!
//! Passwords, tokens and session secrets are stored only as hashes, so a copy of the store gives nobody a credential. A
//! session is valid only while it carries its user's current epoch. One write of a new epoch therefore ends all of the
//! user's sessions, including one from a sign-in that raced with a change of password.

pub mod password;
mod role;

use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck::Jobdeck;
use jobdeck_model::{Error, ErrorKind, Result, input};
use jobdeck_store::{Keyspace, Values};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub use self::role::{Need, Role};

/// Users are keyed by their name in lower case, so that names cannot differ by case alone.
const USERS: Keyspace<User> = Keyspace::new("user/");
/// Tokens and sessions are keyed by the hash of their secret.
const TOKENS: Keyspace<Account> = Keyspace::new("token/");
const SESSIONS: Keyspace<Session> = Keyspace::new("session/");
const TOKEN_PREFIX: &str = "jdk_";

/// A user or a token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub name: String,
    pub role: Role,
    pub date_created: DateTime<Utc>,
}

#[derive(Clone, Serialize, Deserialize)]
struct User {
    account: Account,
    password_hash: String,
    /// A session is valid only if it has this epoch, so a new epoch ends all of the user's sessions.
    epoch: Uuid,
}

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    user: String,
    epoch: Uuid,
    expires: DateTime<Utc>,
}

/// The hash of a token or session secret, which is its key in the store. These secrets are random enough for a fast
/// hash to be safe.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    Token(String),
    Session(String),
}

impl Credential {
    pub fn token(secret: &str) -> Self {
        Self::Token(hex::encode(Sha256::digest(secret)))
    }

    pub fn session(secret: &str) -> Self {
        Self::Session(hex::encode(Sha256::digest(secret)))
    }

    fn key(&self) -> &str {
        let (Self::Token(key) | Self::Session(key)) = self;
        key
    }
}

/// The account that a credential belongs to.
#[derive(Debug, Clone)]
pub struct Holder {
    pub account: Account,
    /// When the session expires. A token never does.
    pub expires: Option<DateTime<Utc>>,
}

/// Makes a secret from 244 bits of the system's random generator.
fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

fn user_key(name: &str) -> Result<String> {
    Ok(input::name(name)?.to_lowercase())
}

fn missing(kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {kind} named {}", name.trim()))
}

fn taken(kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("there is a {kind} named {name} already"))
}

#[derive(Clone)]
pub struct Accounts(pub Jobdeck);

impl Accounts {
    fn of<T>(&self, keyspace: &Keyspace<T>) -> Values<'_, T> {
        keyspace.of(self.0.kv())
    }

    async fn audit(&self, action: String) {
        self.0.audit(action, None, None).await;
    }

    fn account(&self, name: &str, role: Role) -> Result<Account> {
        Ok(Account { name: input::name(name)?, role, date_created: self.0.now() })
    }

    pub async fn has_users(&self) -> Result<bool> {
        Ok(!self.of(&USERS).list("", 1).await?.is_empty())
    }

    pub async fn users(&self) -> Result<Vec<Account>> {
        Ok(self.of(&USERS).all().await?.into_iter().map(|user| user.account).collect())
    }

    pub async fn add_user(&self, name: &str, role: Role, password: &str) -> Result<Account> {
        let account = self.account(name, role.for_a_person()?)?;
        let new = User {
            account: account.clone(),
            password_hash: password::hash(password)?,
            epoch: Uuid::new_v4(),
        };
        let add = |user: &mut Option<User>| Ok(user.get_or_insert_with(|| new.clone()).epoch == new.epoch);
        if !self.of(&USERS).update(&user_key(name)?, add).await? {
            return Err(taken("user", &account.name));
        }
        self.audit(format!("Added the user {} as {role}", account.name)).await;
        Ok(account)
    }

    async fn change_user(&self, name: &str, done: &str, change: impl Fn(&mut User)) -> Result<Account> {
        let change = |user: &mut Option<User>| {
            let user = user.as_mut().ok_or_else(|| missing("user", name))?;
            change(user);
            Ok(user.account.clone())
        };
        let account = self.of(&USERS).update(&user_key(name)?, change).await?;
        self.audit(format!("{done} the user {}", account.name)).await;
        Ok(account)
    }

    /// Sets the password and ends the user's sessions, which were opened with the old one.
    pub async fn set_password(&self, name: &str, password: &str) -> Result<Account> {
        let (hash, epoch) = (password::hash(password)?, Uuid::new_v4());
        self.change_user(name, "Set a password for", |user| {
            (user.password_hash, user.epoch) = (hash.clone(), epoch)
        })
        .await
    }

    pub async fn set_role(&self, name: &str, role: Role) -> Result<Account> {
        let role = role.for_a_person()?;
        self.change_user(name, &format!("Gave the role {role} to"), |user| user.account.role = role).await
    }

    pub async fn end_sessions(&self, name: &str) -> Result<Account> {
        let epoch = Uuid::new_v4();
        self.change_user(name, "Signed out", |user| user.epoch = epoch).await
    }

    pub async fn remove_user(&self, name: &str) -> Result<Account> {
        let key = user_key(name)?;
        let user: User = self.of(&USERS).get(&key).await?.ok_or_else(|| missing("user", name))?;
        self.of(&USERS).remove(&key).await?;
        self.audit(format!("Removed the user {}", user.account.name)).await;
        Ok(user.account)
    }

    pub async fn tokens(&self) -> Result<Vec<Account>> {
        let mut tokens: Vec<Account> = self.of(&TOKENS).all().await?;
        tokens.sort_by_cached_key(|token| token.name.to_lowercase());
        Ok(tokens)
    }

    /// Adds a token, and returns its secret too. Only a hash is stored, so the secret cannot be read again.
    pub async fn add_token(&self, name: &str, role: Role) -> Result<(Account, String)> {
        let (account, secret) = (self.account(name, role)?, format!("{TOKEN_PREFIX}{}", new_secret()));
        if self.tokens().await?.iter().any(|token| token.name.eq_ignore_ascii_case(&account.name)) {
            return Err(taken("token", &account.name));
        }
        self.of(&TOKENS).put(Credential::token(&secret).key(), &account).await?;
        self.audit(format!("Added the token {} as {role}", account.name)).await;
        Ok((account, secret))
    }

    pub async fn remove_token(&self, name: &str) -> Result<Account> {
        let removed = self
            .remove_where(&TOKENS, |token: &Account| token.name.eq_ignore_ascii_case(name.trim()))
            .await?;
        let token = removed.ok_or_else(|| missing("token", name))?;
        self.audit(format!("Removed the token {}", token.name)).await;
        Ok(token)
    }

    /// Removes every value that passes `test`, and returns the last of them.
    async fn remove_where<T: Serialize + DeserializeOwned>(
        &self,
        keyspace: &Keyspace<T>,
        test: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let mut last = None;
        for (rest, value) in self.of(keyspace).named().await? {
            if test(&value) {
                self.of(keyspace).remove(&rest).await?;
                last = Some(value);
            }
        }
        Ok(last)
    }

    /// Opens a session and returns its secret. A wrong name and a wrong password both give `None` and take equally
    /// long, so that nobody can learn which users exist.
    pub async fn sign_in(&self, name: &str, password: String, lifetime: Duration) -> Result<Option<String>> {
        let user: Option<User> = match user_key(name) {
            Ok(key) => self.of(&USERS).get(&key).await?,
            Err(_) => None,
        };
        let is_right = password::verify(password, user.as_ref().map(|user| user.password_hash.clone())).await;
        let Some(User { account, epoch, .. }) = user.filter(|_| is_right) else { return Ok(None) };
        let (now, secret) = (self.0.now(), new_secret());
        self.remove_where(&SESSIONS, |session: &Session| session.expires <= now).await?;
        let session = Session { user: account.name, epoch, expires: now + lifetime };
        self.of(&SESSIONS).put(Credential::session(&secret).key(), &session).await?;
        Ok(Some(secret))
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        // Unlike a plain removal, an update writes nothing for a session that is not there, as with a made-up cookie.
        let end = |session: &mut Option<Session>| Ok(session.take());
        self.of(&SESSIONS).update(Credential::session(secret).key(), end).await.map(drop)
    }

    /// Finds the credential's account, or `None` if it is unknown or revoked. The caller must check a session's expiry.
    pub async fn holder(&self, credential: &Credential) -> Result<Option<Holder>> {
        if let Credential::Token(key) = credential {
            return Ok(self.of(&TOKENS).get(key).await?.map(|account| Holder { account, expires: None }));
        }
        let Some(session) = self.of(&SESSIONS).get(credential.key()).await? else { return Ok(None) };
        let user = self.of(&USERS).get(&user_key(&session.user)?).await?;
        Ok(user
            .filter(|user| user.epoch == session.epoch)
            .map(|user| Holder { account: user.account, expires: Some(session.expires) }))
    }
}
