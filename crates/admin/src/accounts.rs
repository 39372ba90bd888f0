//! Users, API tokens and sessions, kept in the key-value store.
//!
//! Passwords, tokens and session secrets are stored only as hashes, so a copy of the store gives nobody a credential. A
//! session is valid only while it carries its user's current epoch. One write of a new epoch therefore ends all of the
//! user's sessions, including one from a sign-in that raced with a change of password.

mod account;
mod credential;
pub mod password;
mod role;
mod sessions;
mod tokens;
mod users;

use jobdeck_model::Result;

pub use self::account::{Account, Accounts};
pub use self::credential::{Credential, Holder, Identity, SsoUser};
pub use self::role::{Need, Role};
pub use self::tokens::TOKEN_PREFIX;

impl Accounts {
    /// Finds whose the credential is, or `None` if it is unknown or revoked. The caller must check a session's expiry.
    pub async fn holder(&self, credential: &Credential) -> Result<Option<Holder>> {
        match credential {
            Credential::Token(key) => self.token_holder(key).await,
            Credential::Session(key) => self.session_holder(key).await,
        }
    }
}
