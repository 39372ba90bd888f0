//! The people who sign in with a password.

use jobdeck_model::{QueueScope, Result};
use jobdeck_store::Keyspace;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::account::{Account, Accounts, missing, name_key, taken};
use super::password;
use super::role::Role;

/// Users are keyed by their name in lower case, so that names cannot differ by case alone.
pub(super) const USERS: Keyspace<User> = Keyspace::new("user/");

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct User {
    pub(super) account: Account,
    pub(super) password_hash: String,
    /// A session is valid only if it has this epoch, so a new epoch ends all of the user's sessions.
    pub(super) epoch: Uuid,
}

impl Accounts {
    pub async fn has_users(&self) -> Result<bool> {
        Ok(!self.of(&USERS).list("", 1).await?.is_empty())
    }

    pub async fn users(&self) -> Result<Vec<Account>> {
        Ok(self.of(&USERS).all().await?.into_iter().map(|user| user.account).collect())
    }

    pub async fn add_user(
        &self,
        name: &str,
        role: Role,
        queues: QueueScope,
        password: &str,
    ) -> Result<Account> {
        let account = self.account(name, role.for_a_person()?, queues)?;
        let new = User {
            account: account.clone(),
            password_hash: password::hash(password)?,
            epoch: Uuid::new_v4(),
        };
        let add = |user: &mut Option<User>| Ok(user.get_or_insert_with(|| new.clone()).epoch == new.epoch);
        if !self.of(&USERS).update(&name_key(name)?, add).await? {
            return Err(taken("user", &account.name));
        }
        self.audit(format!("Added the user {} as {}", account.name, account.access_in_words())).await;
        Ok(account)
    }

    async fn change_user(&self, name: &str, done: &str, change: impl Fn(&mut User)) -> Result<Account> {
        let change = |user: &mut Option<User>| {
            let user = user.as_mut().ok_or_else(|| missing("user", name))?;
            change(user);
            Ok(user.account.clone())
        };
        let account = self.of(&USERS).update(&name_key(name)?, change).await?;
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

    pub async fn set_queues(&self, name: &str, queues: QueueScope) -> Result<Account> {
        let done = format!("Gave the queues {queues} to");
        self.change_user(name, &done, |user| user.account.queues = queues.clone()).await
    }

    pub async fn end_sessions(&self, name: &str) -> Result<Account> {
        let epoch = Uuid::new_v4();
        self.change_user(name, "Signed out", |user| user.epoch = epoch).await
    }

    pub async fn remove_user(&self, name: &str) -> Result<Account> {
        let key = name_key(name)?;
        let user: User = self.of(&USERS).get(&key).await?.ok_or_else(|| missing("user", name))?;
        self.of(&USERS).remove(&key).await?;
        self.audit(format!("Removed the user {}", user.account.name)).await;
        Ok(user.account)
    }
}
