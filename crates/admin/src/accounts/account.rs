//! What users and tokens have in common, and the store that holds them.

use chrono::{DateTime, Utc};
use jobdeck::Jobdeck;
use jobdeck_model::{Error, ErrorKind, QueueScope, Result, input};
use jobdeck_store::{Keyspace, Values};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::role::Role;

/// A user or a token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "QueueScope::is_unset")]
    pub queues: QueueScope,
    pub date_created: DateTime<Utc>,
}

impl Account {
    /// Such as "operator" or "producer for emails,billing-*".
    pub fn access_in_words(&self) -> String {
        if self.queues.is_unset() {
            self.role.to_string()
        } else {
            format!("{} for {}", self.role, self.queues)
        }
    }
}

pub(super) fn name_key(name: &str) -> Result<String> {
    Ok(input::name(name)?.to_lowercase())
}

pub(super) fn missing(kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {kind} named {}", name.trim()))
}

pub(super) fn taken(kind: &str, name: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("there is a {kind} named {name} already"))
}

#[derive(Clone)]
pub struct Accounts(pub Jobdeck);

impl Accounts {
    pub(super) fn of<T>(&self, keyspace: &Keyspace<T>) -> Values<'_, T> {
        keyspace.of(self.0.kv())
    }

    pub(super) async fn audit(&self, action: String) {
        self.0.audit(action, None, None).await;
    }

    pub(super) fn account(&self, name: &str, role: Role, queues: QueueScope) -> Result<Account> {
        Ok(Account { name: input::name(name)?, role, queues, date_created: self.0.now() })
    }

    /// Removes every value that passes `test`, and returns the last of them.
    pub(super) async fn remove_where<T: Serialize + DeserializeOwned>(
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
}
