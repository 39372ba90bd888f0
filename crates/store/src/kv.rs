//! The key-value store: small JSON values beside the jobs, under ordered keys.
//!
//! Only one key changes atomically, because RethinkDB offers no more. Every feature that keeps its state here is built
//! on that alone: it reads a value, works out the next one, and writes it only if nobody wrote in between.
//!
//! A key is up to 127 bytes of ASCII below `~`, in parts that are joined by `/`. Its first part names a [`Keyspace`],
//! which gives the type of the values.

use std::marker::PhantomData;

use async_trait::async_trait;
use jobdeck_model::{Error, ErrorKind, QueueName, QueueSettings, Result, WorkerInfo};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// How often an update starts again because someone else wrote in between.
const TRIES: usize = 100;

/// Each queue's settings, keyed by its name. A store also reads these itself: see [`ClaimTerms`](crate::ClaimTerms) and
/// [`Put::pause_change`].
pub const QUEUE_SETTINGS: Keyspace<QueueSettings> = Keyspace::new("queue/");
/// The workers' heartbeats, keyed by the UUID that ends the worker's id.
pub const HEARTBEATS: Keyspace<Heartbeat> = Keyspace::new("worker/");

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    pub worker: WorkerInfo,
}

/// What a store implements. The keys of one call lie within one keyspace, and a range of keys leaves out both its ends.
#[async_trait]
pub trait KeyValueStore: Send + Sync {
    /// The body of each of these entries that exists.
    async fn bodies(&self, keys: Vec<String>) -> Result<Vec<Option<String>>>;
    /// The first entries of a range, in the order of their keys.
    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>>;
    /// Makes each write by itself, and says of each whether its entry was as expected. No key comes twice. A write that
    /// [changes a pause](Put::pause_change) comes alone, and shows on the queue's feed in every process.
    async fn put_all(&self, puts: Vec<Put>) -> Result<Vec<bool>>;
    async fn remove_entries(&self, after: &str, before: &str) -> Result<()>;

    async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        let body = self.bodies(vec![key.to_owned()]).await?.pop().flatten();
        Ok(body.map(|body| Entry { key: key.to_owned(), body }))
    }

    async fn put(&self, key: &str, body: Option<String>, expected: Expected) -> Result<bool> {
        Ok(self.put_all(vec![Put { key: key.to_owned(), body, expected }]).await? == [true])
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    /// JSON, as text so that no store alters it.
    pub body: String,
}

/// A write of one entry.
#[derive(Debug, Clone)]
pub struct Put {
    pub key: String,
    /// `None` removes the entry.
    pub body: Option<String>,
    pub expected: Expected,
}

#[derive(Debug, Clone)]
pub enum Expected {
    Anything,
    /// The entry as it was read, or `None` if there was none.
    Unchanged(Option<Entry>),
}

impl Expected {
    pub(crate) fn is_met_by(&self, body: Option<&str>) -> bool {
        match self {
            Self::Anything => true,
            Self::Unchanged(old) => old.as_ref().map(|old| old.body.as_str()) == body,
        }
    }
}

impl Put {
    /// The queue that this write pauses (true) or resumes (false), if it does either.
    pub fn pause_change(&self) -> Option<(QueueName, bool)> {
        let queue: QueueName = self.key.strip_prefix(QUEUE_SETTINGS.prefix)?.parse().ok()?;
        let Expected::Unchanged(old) = &self.expected else { return None };
        let old: QueueSettings = old.as_ref().and_then(|old| decode(old).ok()).unwrap_or_default();
        let new: QueueSettings = serde_json::from_str(self.body.as_ref()?).ok()?;
        ((old.pause, old.pause_changed) != (new.pause.clone(), new.pause_changed))
            .then_some((queue, new.pause.is_some()))
    }
}

pub(crate) async fn update_settings(
    store: &dyn KeyValueStore,
    queue: &QueueName,
    change: impl Fn(&mut QueueSettings),
) -> Result<QueueSettings> {
    let change = |settings: &mut Option<QueueSettings>| {
        let settings = settings.get_or_insert_default();
        change(settings);
        Ok(settings.clone())
    };
    QUEUE_SETTINGS.of(store).update(queue.as_str(), change).await
}

/// The keys that start with a prefix, and the type of their values.
pub struct Keyspace<T> {
    pub(crate) prefix: &'static str,
    values: PhantomData<fn() -> T>,
}

impl<T> Keyspace<T> {
    /// `prefix` is a word and a `/`. It is stored, so it never changes.
    pub const fn new(prefix: &'static str) -> Self {
        Self { prefix, values: PhantomData }
    }

    pub(crate) fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn of<'a>(&self, store: &'a dyn KeyValueStore) -> Values<'a, T> {
        Values { store, prefix: self.prefix.to_owned(), values: PhantomData }
    }
}

/// A store's values in one keyspace, or in a part of one. Its methods take the rest of a key, past the prefix.
pub struct Values<'a, T> {
    store: &'a dyn KeyValueStore,
    prefix: String,
    values: PhantomData<fn() -> T>,
}

fn decode<T: DeserializeOwned>(entry: &Entry) -> Result<T> {
    serde_json::from_str(&entry.body)
        .map_err(|error| Error::new(ErrorKind::Store, format!("the entry {} is damaged: {error}", entry.key)))
}

fn encode<T: Serialize>(value: &T) -> Result<String> {
    serde_json::to_string(value).map_err(Error::invalid)
}

impl<T: Serialize + DeserializeOwned> Values<'_, T> {
    /// The values whose keys go on with `part` and a `/`.
    pub fn under(self, part: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{part}/", self.prefix), ..self }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub async fn get(&self, name: &str) -> Result<Option<T>> {
        self.store.entry(&self.key(name)).await?.as_ref().map(decode).transpose()
    }

    /// Like [`get`](Self::get) for each name, in one read.
    pub async fn get_all(&self, names: &[&str]) -> Result<Vec<Option<T>>> {
        let keys: Vec<String> = names.iter().map(|name| self.key(name)).collect();
        let entries = keys.clone().into_iter().zip(self.store.bodies(keys).await?);
        entries.map(|(key, body)| body.map(|body| decode(&Entry { key, body })).transpose()).collect()
    }

    /// The first values whose names sort after `after`, with their names.
    pub async fn list(&self, after: &str, limit: usize) -> Result<Vec<(String, T)>> {
        let entries = self.store.entries(&self.key(after), &self.key("~"), limit).await?;
        entries.iter().map(|entry| Ok((entry.key[self.prefix.len()..].to_owned(), decode(entry)?))).collect()
    }

    /// Every value, with its name.
    pub async fn named(&self) -> Result<Vec<(String, T)>> {
        self.list("", i32::MAX as usize).await
    }

    pub async fn all(&self) -> Result<Vec<T>> {
        Ok(self.named().await?.into_iter().map(|(_, value)| value).collect())
    }

    /// Atomically changes, creates or removes a value, and returns what `change` does. That may run more than once,
    /// and after a lost answer it may be given its own result.
    pub async fn update<R>(
        &self,
        name: &str,
        mut change: impl FnMut(&mut Option<T>) -> Result<R>,
    ) -> Result<R> {
        let key = self.key(name);
        for _ in 0..TRIES {
            let old = self.store.entry(&key).await?;
            let mut value: Option<T> = old.as_ref().map(decode).transpose()?;
            let returned = change(&mut value)?;
            let body = value.as_ref().map(encode).transpose()?;
            let is_unchanged = body.as_ref() == old.as_ref().map(|old| &old.body);
            if is_unchanged || self.store.put(&key, body, Expected::Unchanged(old)).await? {
                return Ok(returned);
            }
        }
        Err(Error::new(ErrorKind::Unavailable, format!("the entry {key} keeps changing")))
    }

    /// Replaces the value if it is still `old`, and says whether it is now `new`.
    pub async fn replace(&self, name: &str, old: Option<&T>, new: Option<&T>) -> Result<bool>
    where
        T: Clone + PartialEq,
    {
        let replace = |stored: &mut Option<T>| {
            if stored.as_ref() == old {
                *stored = new.cloned();
            }
            Ok(stored.as_ref() == new)
        };
        self.update(name, replace).await
    }

    /// For each name, old value and new value, this replaces the value if it is still the old one, and says whether it
    /// did. They go in one write, and each is atomic by itself. Values are compared as their text.
    pub async fn replace_all(&self, changes: Vec<(String, Option<T>, Option<T>)>) -> Result<Vec<bool>> {
        let puts = changes.iter().map(|(name, old, new)| self.replacement(name, old.as_ref(), new.as_ref()));
        let puts: Vec<Put> = puts.collect::<Result<_>>()?;
        self.store.put_all(puts).await
    }

    /// One such write, for the caller to make.
    pub fn replacement(&self, name: &str, old: Option<&T>, new: Option<&T>) -> Result<Put> {
        let key = self.key(name);
        let old = old.map(encode).transpose()?.map(|body| Entry { key: key.clone(), body });
        Ok(Put { key, body: new.map(encode).transpose()?, expected: Expected::Unchanged(old) })
    }

    /// Creates or replaces a value, whatever was there.
    pub async fn put(&self, name: &str, value: &T) -> Result<()> {
        self.store.put(&self.key(name), Some(encode(value)?), Expected::Anything).await.map(drop)
    }

    /// Like [`put`](Self::put) for each value, in one write.
    pub async fn put_all(&self, values: impl IntoIterator<Item = (String, T)>) -> Result<()> {
        let put = |(name, value): (String, T)| {
            Ok(Put { key: self.key(&name), body: Some(encode(&value)?), expected: Expected::Anything })
        };
        let puts: Vec<Put> = values.into_iter().map(put).collect::<Result<_>>()?;
        self.store.put_all(puts).await.map(drop)
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        self.store.put(&self.key(name), None, Expected::Anything).await.map(drop)
    }

    /// Removes the values whose names sort before `before`.
    pub async fn remove_before(&self, before: &str) -> Result<()> {
        self.store.remove_entries(&self.prefix, &self.key(before)).await
    }

    /// Removes the values whose names sort after `after`. With `""`, that is all of them.
    pub async fn remove_after(&self, after: &str) -> Result<()> {
        self.store.remove_entries(&self.key(after), &self.key("~")).await
    }
}
