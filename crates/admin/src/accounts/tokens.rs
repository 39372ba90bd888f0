//! The tokens that programs send to the API.

use jobdeck_model::{QueueScope, Result};
use jobdeck_store::Keyspace;

use super::account::{Account, Accounts, missing, name_key, taken};
use super::credential::{Credential, Holder, Identity, new_secret};
use super::role::Role;

/// Tokens are keyed by the hash of their secret.
const TOKENS: Keyspace<Account> = Keyspace::new("token/");
/// The key of the token that last took each name. Only one key changes atomically, so this entry decides between two
/// adds of one name. A token from an earlier release has none.
const NAMES: Keyspace<String> = Keyspace::new("token-name/");
pub const TOKEN_PREFIX: &str = "jdk_";

impl Accounts {
    pub async fn tokens(&self) -> Result<Vec<Account>> {
        let mut tokens: Vec<Account> = self.of(&TOKENS).all().await?;
        tokens.sort_by_cached_key(|token| token.name.to_lowercase());
        Ok(tokens)
    }

    /// Adds a token, and returns its secret too. Only a hash is stored, so the secret cannot be read again.
    pub async fn add_token(&self, name: &str, role: Role, queues: QueueScope) -> Result<(Account, String)> {
        let (account, secret) =
            (self.account(name, role, queues)?, format!("{TOKEN_PREFIX}{}", new_secret()));
        let (name, key) = (name_key(name)?, Credential::token(&secret).key().to_owned());
        // A token is stored before it takes its name. So the list has the one that took it last, unless that was revoked.
        let last: Option<String> = self.of(&NAMES).get(&name).await?;
        if self.tokens().await?.iter().any(|token| token.name.eq_ignore_ascii_case(&name)) {
            return Err(taken("token", &account.name));
        }
        self.of(&TOKENS).put(&key, &account).await?;
        if !self.of(&NAMES).replace(&name, last.as_ref(), Some(&key)).await? {
            self.of(&TOKENS).remove(&key).await?;
            return Err(taken("token", &account.name));
        }
        self.audit(format!("Added the token {} as {}", account.name, account.access_in_words())).await;
        Ok((account, secret))
    }

    pub async fn remove_token(&self, name: &str) -> Result<Account> {
        let key = name_key(name).map_err(|_| missing("token", name))?;
        let last: Option<String> = self.of(&NAMES).get(&key).await?;
        let removed =
            self.remove_where(&TOKENS, |token: &Account| token.name.eq_ignore_ascii_case(&key)).await?;
        let token = removed.ok_or_else(|| missing("token", name))?;
        self.of(&NAMES).replace(&key, last.as_ref(), None).await?;
        self.audit(format!("Removed the token {}", token.name)).await;
        Ok(token)
    }

    pub(super) async fn token_holder(&self, key: &str) -> Result<Option<Holder>> {
        let account = self.of(&TOKENS).get(key).await?;
        Ok(account.map(|account| Holder { identity: Identity::Token(account), expires: None }))
    }
}
