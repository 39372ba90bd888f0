//! The secrets that callers send, and whom they stand for.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::account::Account;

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

    pub(super) fn key(&self) -> &str {
        let (Self::Token(key) | Self::Session(key)) = self;
        key
    }
}

/// Someone whom an identity provider has vouched for. The role is not stored: each server finds it from the groups, so
/// that a change to its configuration holds for open sessions too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SsoUser {
    pub issuer: String,
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Identity {
    Token(Account),
    User(Account),
    Sso(SsoUser),
}

/// Whom a credential belongs to.
#[derive(Debug, Clone)]
pub struct Holder {
    pub identity: Identity,
    /// When the session expires. A token never does.
    pub expires: Option<DateTime<Utc>>,
}

/// Makes a secret from 244 bits of the system's random generator.
pub(super) fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
