//! Small values that are kept in the store beside the jobs, under ordered keys.
//!
//! A key is up to 127 bytes of ASCII below `~`, in parts that are joined by `/`.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{Entry, Store};
use crate::{Error, ErrorKind, Result};

/// An update starts again whenever someone else wrote in between.
const TRIES: usize = 100;

/// The store's ledger. Cheap to clone.
#[derive(Clone)]
pub struct Ledger(pub(crate) Arc<dyn Store>);

fn decode<T: DeserializeOwned>(entry: &Entry) -> Result<T> {
    serde_json::from_str(&entry.body)
        .map_err(|error| Error::new(ErrorKind::Store, format!("the entry {} is damaged: {error}", entry.key)))
}

fn past(prefix: &str) -> String {
    format!("{prefix}~")
}

/// A short stand-in for any text, fit for a key.
pub(crate) fn digest(text: &str) -> uuid::Uuid {
    uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, text.as_bytes())
}

impl Ledger {
    /// The value under `key`.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.0.entry(key).await?.as_ref().map(decode).transpose()
    }

    /// The first values whose keys are `prefix` and then something later than `after`, with that rest of the key.
    pub async fn list<T: DeserializeOwned>(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, T)>> {
        let entries = self.0.entries(&format!("{prefix}{after}"), &past(prefix), limit).await?;
        entries.iter().map(|entry| Ok((entry.key[prefix.len()..].to_owned(), decode(entry)?))).collect()
    }

    /// Every value below `prefix`.
    pub async fn all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        Ok(self.list(prefix, "", i32::MAX as usize).await?.into_iter().map(|(_, value)| value).collect())
    }

    /// Atomically changes, creates or removes a value, and returns what `change` does. That may run more than once,
    /// and after a lost answer it may be given its own result.
    pub async fn update<T: Serialize + DeserializeOwned, R>(
        &self,
        key: &str,
        mut change: impl FnMut(&mut Option<T>) -> Result<R>,
    ) -> Result<R> {
        for _ in 0..TRIES {
            let old = self.0.entry(key).await?;
            let mut value: Option<T> = old.as_ref().map(decode).transpose()?;
            let returned = change(&mut value)?;
            let body = value.as_ref().map(serde_json::to_string).transpose().map_err(Error::invalid)?;
            drop(value);
            if body.as_ref() == old.as_ref().map(|old| &old.body) {
                return Ok(returned);
            }
            let new = body.map(|body| Entry {
                key: key.to_owned(),
                version: uuid::Uuid::new_v4().to_string(),
                body,
            });
            if self.0.swap(key, old.as_ref().map(|old| old.version.as_str()), new).await? {
                return Ok(returned);
            }
        }
        Err(Error::new(ErrorKind::Unavailable, format!("the entry {key} keeps changing")))
    }

    /// Replaces the value if it is still `old`, and says whether it is now `new`.
    pub(crate) async fn replace<T>(&self, key: &str, old: Option<&T>, new: Option<&T>) -> Result<bool>
    where
        T: Serialize + DeserializeOwned + Clone + PartialEq,
    {
        self.update(key, |stored: &mut Option<T>| {
            if stored.as_ref() == old {
                *stored = new.cloned();
            }
            Ok(stored.as_ref() == new)
        })
        .await
    }

    /// Creates or replaces a value.
    pub async fn put<T: Serialize + DeserializeOwned + Clone>(&self, key: &str, value: &T) -> Result<()> {
        self.update(key, |stored| Ok(stored.replace(value.clone()).is_some())).await.map(drop)
    }

    /// False if there was no such value.
    pub async fn remove(&self, key: &str) -> Result<bool> {
        self.update(key, |stored: &mut Option<crate::Json>| Ok(stored.take().is_some())).await
    }

    /// Removes the values below `prefix` whose keys go on with something earlier than `before`.
    pub async fn remove_before(&self, prefix: &str, before: &str) -> Result<()> {
        self.0.remove_entries(prefix, &format!("{prefix}{before}")).await
    }

    /// Removes the values below `prefix` whose keys go on with something later than `after`.
    pub async fn remove_after(&self, prefix: &str, after: &str) -> Result<()> {
        self.0.remove_entries(&format!("{prefix}{after}"), &past(prefix)).await
    }
}
