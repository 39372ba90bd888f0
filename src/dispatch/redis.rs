//! A dispatch in Redis, which several worker processes share.
//!
//! The invariant is that no entry goes to two callers. Each push or take on a queue is one Lua script, which Redis runs
//! atomically, so two workers cannot both read an entry before either has removed it.
//!
//! Redis holds only hints. After an error every call fails at once for a few seconds, and the fetchers read the store.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use jobdeck_model::{BoxError, Error, QueueName, Result};
use redis::aio::MultiplexedConnection;
use redis::{Client, Cmd, FromRedisValue};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::contract::{Dispatch, Entry, WINDOW};

/// Workers can read the store instead, so a call gives up soon, and Redis is then left alone for [`REST`].
const TIMEOUT: Duration = Duration::from_millis(500);
const REST: Duration = Duration::from_secs(3);

/// The script that adds entries. Its keys are a sorted set of places, and hashes from id to place and from id to entry.
/// A place is text that sorts in claim order: rank, turn, id. Its arguments are the window's size and the direction,
/// and then a rank, an id and an entry for each job.
const ADD: &str = "
    for at = 3, #ARGV, 3 do
        local id = ARGV[at + 1]
        local old = redis.call('HGET', KEYS[2], id)
        if old then redis.call('ZREM', KEYS[1], old) end
        local turn = 2^52 + redis.call('HINCRBY', KEYS[2], 'turns', 1) * ARGV[2]
        local place = ARGV[at] .. string.format('%016.0f', turn) .. id
        redis.call('ZADD', KEYS[1], 0, place)
        redis.call('HSET', KEYS[2], id, place)
        redis.call('HSET', KEYS[3], id, ARGV[at + 2])
    end
    for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 86400) end
    local popped = redis.call('ZPOPMAX', KEYS[1], math.max(0, redis.call('ZCARD', KEYS[1]) - ARGV[1]))";
const TAKE: &str = "local popped = redis.call('ZPOPMIN', KEYS[1], ARGV[1])";
/// The end of both scripts, which deletes the popped entries from the hashes and returns them.
const RETURN_POPPED: &str = "
    local entries = {}
    for at = 1, #popped, 2 do
        local id = string.sub(popped[at], -36)
        entries[#entries + 1] = redis.call('HGET', KEYS[3], id) or nil
        redis.call('HDEL', KEYS[2], id)
        redis.call('HDEL', KEYS[3], id)
    end
    return entries";

/// A dispatch that worker processes share, so that they race less for the same jobs.
/// While Redis is away, they take jobs straight from the store.
pub struct RedisDispatch {
    client: Client,
    namespace: String,
    health: Mutex<Health>,
}

enum Health {
    Untried,
    Up(MultiplexedConnection),
    DownSince(Instant),
}

impl RedisDispatch {
    /// It connects when it is first used. `namespace` keeps apart stores that share one Redis, and must be the
    /// same for all of one store's workers.
    pub fn new(url: &str, namespace: &str) -> Result<Self> {
        if url.trim().to_lowercase().starts_with("rediss:") {
            let cause =
                "Jobdeck has no TLS to Redis; use redis:// on a private network, or through a TLS tunnel";
            return Err(Error::invalid(cause).within("dispatch"));
        }
        let client = Client::open(url.trim()).map_err(|_| {
            Error::invalid("not a URL such as redis://[:password@]host[:port][/db]").within("dispatch")
        })?;
        Ok(Self { client, namespace: namespace.to_owned(), health: Mutex::new(Health::Untried) })
    }

    fn keys(&self, queue: &QueueName) -> [String; 3] {
        ["order", "places", "entries"].map(|part| format!("jobdeck:{{{}:{queue}}}:{part}", self.namespace))
    }

    fn script(&self, start: &str, queue: &QueueName) -> Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg([start, RETURN_POPPED].concat()).arg(3).arg(&self.keys(queue));
        command
    }

    async fn send<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, BoxError> {
        let mut health = self.health.lock().await;
        if matches!(*health, Health::DownSince(since) if since.elapsed() < REST) {
            return Err("Redis is away".into());
        }
        let sent = timeout(TIMEOUT, async {
            let mut connection = match &*health {
                Health::Up(connection) => connection.clone(),
                _ => self.client.get_multiplexed_async_connection().await?,
            };
            Ok::<_, BoxError>((command.query_async(&mut connection).await?, connection))
        });
        let was_down = matches!(*health, Health::DownSince(_));
        match sent.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok((answer, connection)) => {
                if was_down {
                    tracing::info!("Redis is back");
                }
                *health = Health::Up(connection);
                Ok(answer)
            }
            Err(error) => {
                if !was_down {
                    tracing::warn!(%error, "Redis is away; workers take jobs straight from the store");
                }
                *health = Health::DownSince(Instant::now());
                Err(error)
            }
        }
    }

    /// Runs a script and returns the entries that it popped. An unreadable entry, as from another version, is dropped,
    /// which is harmless because the job is still in the store.
    async fn popped(&self, script: &Cmd) -> Result<Vec<Entry>, BoxError> {
        Ok(self
            .send::<Vec<String>>(script)
            .await?
            .iter()
            .filter_map(|text| serde_json::from_str(text).ok())
            .collect())
    }

    async fn add(
        &self,
        entries: impl Iterator<Item = Entry>,
        direction: i64,
    ) -> Result<Vec<Entry>, BoxError> {
        let mut scripts: BTreeMap<QueueName, Cmd> = BTreeMap::new();
        for entry in entries {
            let script = scripts.entry(entry.queue().clone()).or_insert_with_key(|queue| {
                let mut script = self.script(ADD, queue);
                script.arg(WINDOW).arg(direction);
                script
            });
            let rank = entry.rank().map(|part| format!("{part:015}")).concat();
            script.arg(rank).arg(entry.id().to_string()).arg(serde_json::to_string(&entry)?);
        }
        let mut dropped = Vec::new();
        for script in scripts.values() {
            dropped.extend(self.popped(script).await?);
        }
        Ok(dropped)
    }
}

#[async_trait]
impl Dispatch for RedisDispatch {
    async fn push(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        self.add(entries.into_iter(), 1).await
    }

    async fn each(&self, queue: &QueueName, count: usize) -> Result<Vec<Entry>, BoxError> {
        let mut script = self.script(TAKE, queue);
        script.arg(count.min(WINDOW));
        self.popped(&script).await
    }

    async fn requeue(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        self.add(entries.into_iter().rev(), -1).await
    }

    async fn empty(&self, queue: &QueueName) -> Result<(), BoxError> {
        let mut command = redis::cmd("DEL");
        command.arg(&self.keys(queue));
        self.send(&command).await
    }
}
