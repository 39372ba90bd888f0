//! A pool of sessions with the cluster, with timeouts, reconnecting, and the resending of writes.
//!
//! The invariant is that a session returns to the pool only after its query has ended. Otherwise the late answer to a
//! query that timed out would reach the next caller. A write whose answer is lost may have happened, so it is sent
//! again, and every write must be safe to send twice. When a ping fails, the waiting queries and feeds give up at once
//! and the next host is tried, so that nothing hangs on a dead connection.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jobdeck_model::{Error, ErrorKind, QueueName, RESERVED_PREFIX, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

use super::clock::Clock;
use super::multiplexer::{Cursor, Multiplexer};
use super::session::{Failure, Session};
use super::term::{Term, op};
use super::term_type::TermType;
use crate::location::Address;
use crate::retry;

/// Jobdeck's own tables, without their prefix. The key-value store is in these three.
pub(super) const QUEUES: &str = "queues";
pub(super) const LEDGER: &str = "ledger";
pub(super) const WORKERS: &str = "workers";
pub(super) const OWN_TABLES: [&str; 3] = [QUEUES, WORKERS, LEDGER];

const SESSIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a write in doubt is sent again, which is long enough for a cluster to choose a new primary.
const RESOLVE_WITHIN: Duration = Duration::from_secs(15);
/// The timeout for work that grows with the table.
pub(super) const LONG_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) struct Pool {
    pub(super) address: Address,
    pub(super) clock: Clock,
    /// A session is here only between queries that ran to their end.
    idle: Mutex<Vec<Session>>,
    slots: Semaphore,
    /// Turns to create a queue. Each holds a session for seconds, so some sessions must be left for other work.
    pub(super) creations: Semaphore,
    feeds: Multiplexer,
    preferred_host: AtomicUsize,
    /// Counts the times that the server stopped answering. Whatever waits on it starts afresh.
    pub(super) outages: watch::Sender<u64>,
}

impl Pool {
    pub(super) fn new(address: Address) -> Self {
        Self {
            address,
            clock: Clock::default(),
            idle: Mutex::default(),
            slots: Semaphore::new(SESSIONS),
            creations: Semaphore::new(SESSIONS / 2),
            feeds: Multiplexer::default(),
            preferred_host: AtomicUsize::new(0),
            outages: watch::Sender::new(0),
        }
    }

    pub(super) fn db(&self) -> Term {
        op(TermType::Db, [self.address.database.as_str().into()])
    }

    pub(super) fn jobs(&self, queue: &QueueName) -> Term {
        self.db().table(queue.as_str())
    }

    pub(super) fn records(&self, place: &str) -> Term {
        self.db().table(own_table(place))
    }

    /// One of Jobdeck's own tables, read from a majority of its replicas. Decisions need that, because a deposed
    /// primary would answer an ordinary read with what it last knew.
    pub(super) fn committed_records(&self, place: &str) -> Term {
        self.db().committed_table(&own_table(place))
    }

    /// A place for a changefeed, which never ends and so takes none of the pool's sessions.
    pub(super) async fn cursor(&self) -> Result<Cursor> {
        self.feeds.cursor(self.connect(), self.outages.subscribe()).await
    }

    /// A new session with the first host that answers.
    async fn connect(&self) -> Result<Session> {
        let hosts = &self.address.hosts;
        let first = self.preferred_host.load(Ordering::Relaxed);
        let mut failure = self.away("no host is given");
        for index in (first..hosts.len()).chain(0..first) {
            let ((host, port), Address { user, password, .. }) = (&hosts[index], &self.address);
            match timeout(CONNECT_TIMEOUT, Session::open(host, *port, user, password)).await {
                Ok(Ok(session)) => {
                    self.preferred_host.store(index, Ordering::Relaxed);
                    return Ok(session);
                }
                Ok(Err(error)) => failure = self.explain(&error),
                Err(_) => failure = self.away("it did not answer"),
            }
        }
        Err(failure)
    }

    /// The items of a sequence. An array comes as one item.
    pub(super) async fn rows(&self, query: Term) -> Result<Vec<Value>> {
        self.rows_within(QUERY_TIMEOUT, query, &AtomicUsize::default()).await
    }

    pub(super) async fn value(&self, query: Term) -> Result<Value> {
        self.value_within(QUERY_TIMEOUT, query).await
    }

    pub(super) async fn value_within(&self, limit: Duration, query: Term) -> Result<Value> {
        Ok(self.rows_within(limit, query, &AtomicUsize::default()).await?.pop().unwrap_or_default())
    }

    /// Runs a write, whose errors arrive inside its result. It must be one that can be sent twice.
    ///
    /// A write whose answer is lost, or "indeterminate", may have happened. It is sent again until there is a
    /// sure answer. One that could not be sent at all fails at once.
    pub(super) async fn write(&self, query: Term) -> Result<Value> {
        self.write_counting(query, &AtomicUsize::default()).await
    }

    /// Like [`write`](Self::write), and counts in `sends` how often the query went out.
    pub(super) async fn write_counting(&self, query: Term, sends: &AtomicUsize) -> Result<Value> {
        let mut doubted_since: Option<Instant> = None;
        let mut waits = retry::waits(Duration::from_millis(500));
        loop {
            let answer = self.rows_within(QUERY_TIMEOUT, query.clone(), sends).await.and_then(|mut rows| {
                let result = rows.pop().unwrap_or_default();
                result["first_error"].as_str().map(|error| self.write_error(error)).map_or(Ok(result), Err)
            });
            let error = match answer {
                Err(error) if error.kind() == ErrorKind::Unavailable => error,
                sure => return sure,
            };
            if sends.load(Ordering::Relaxed) == 0 {
                return Err(error);
            }
            if doubted_since.get_or_insert_with(Instant::now).elapsed() > RESOLVE_WITHIN {
                return Err(Error::new(
                    error.kind(),
                    format!("{error}. The write may have been made, whole or in part"),
                ));
            }
            tokio::time::sleep(waits.next().unwrap_or_default()).await;
        }
    }

    async fn rows_within(&self, limit: Duration, query: Term, sends: &AtomicUsize) -> Result<Vec<Value>> {
        let mut outages = self.outages.subscribe();
        let in_turn = async {
            let _slot = self.slots.acquire().await;
            self.run(query, sends).await
        };
        tokio::select! {
            rows = timeout(limit, in_turn) => rows.map_err(|_| self.away("it did not answer in time"))?,
            _ = outages.changed() => Err(self.away("it stopped answering")),
        }
    }

    async fn run(&self, query: Term, sends: &AtomicUsize) -> Result<Vec<Value>> {
        let spare = self.idle.lock().pop();
        if let Some(session) = spare {
            match self.run_on(session, &query, sends).await {
                // The session may have died while idle, and so may the other idle ones. Every query is safe to send
                // twice.
                Err(Failure::Connection(_)) => self.idle.lock().clear(),
                answer => return answer.map_err(|error| self.explain(&error)),
            }
        }
        self.run_on(self.connect().await?, &query, sends).await.map_err(|error| self.explain(&error))
    }

    async fn run_on(
        &self,
        mut session: Session,
        query: &Term,
        sends: &AtomicUsize,
    ) -> Result<Vec<Value>, Failure> {
        sends.fetch_add(1, Ordering::Relaxed);
        let answer = session.run(query).await;
        if !matches!(answer, Err(Failure::Connection(_))) {
            self.idle.lock().push(session);
        }
        answer
    }

    /// Runs a query without waiting for a free slot, so that a busy pool does not look like an outage.
    async fn ask_at_once(&self, query: Term) -> Result<Vec<Value>> {
        let asked = timeout(PING_TIMEOUT, self.run(query, &AtomicUsize::default())).await;
        asked.unwrap_or_else(|_| Err(self.away("it did not answer in time")))
    }

    pub(super) async fn set_clock(&self) -> Result<()> {
        let now = self.ask_at_once(op(TermType::Now, []).ms()).await?;
        self.clock.set(now.first().and_then(Value::as_i64).unwrap_or_default());
        Ok(())
    }

    /// Sets the clock, and checks that the host can reach a table, since a host that is cut off from the others still
    /// tells the time. On a failure, everything starts afresh with the next host.
    pub(super) async fn ping(&self) -> Result<()> {
        let reached = async {
            self.set_clock().await?;
            self.ask_at_once(self.records(QUEUES).get("")).await.map(drop)
        };
        reached.await.inspect_err(|_| {
            self.idle.lock().clear();
            let next = (self.preferred_host.load(Ordering::Relaxed) + 1) % self.address.hosts.len();
            self.preferred_host.store(next, Ordering::Relaxed);
            self.outages.send_modify(|count| *count += 1);
        })
    }

    pub(super) fn away(&self, cause: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("{} is unavailable: {cause}", self.address))
    }

    fn refused(&self, cause: &str) -> Error {
        // The server appends the whole offending row, which may hold a payload.
        let cause = cause.lines().next().unwrap_or_default();
        Error::new(ErrorKind::Store, format!("{} refused: {cause}", self.address))
    }

    pub(super) fn write_error(&self, cause: &str) -> Error {
        let cause = cause.lines().next().unwrap_or_default();
        if cause.starts_with("Cannot perform write") { self.away(cause) } else { self.refused(cause) }
    }

    pub(super) fn explain(&self, failure: &Failure) -> Error {
        match failure {
            Failure::NotDone(cause) if cause.contains("does not exist") && !cause.contains("Index") => {
                Error::new(ErrorKind::NotFound, cause)
            }
            // The table asks for more replicas than there are servers, which waiting will not mend.
            Failure::NotDone(cause) if cause.starts_with("Can't put") => self.refused(cause),
            Failure::NotDone(cause) | Failure::Indeterminate(cause) => self.away(cause),
            Failure::Refused(cause) if cause.contains("before its construction was finished") => {
                self.away("its indexes are still being built")
            }
            Failure::Refused(cause) => self.refused(cause),
            Failure::Connection(error) => self.away(&error.to_string()),
        }
    }
}

pub(super) fn own_table(place: &str) -> String {
    format!("{RESERVED_PREFIX}{place}")
}
