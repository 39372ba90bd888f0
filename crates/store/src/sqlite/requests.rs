//! The writes that are sent to the [writer](super::writer), and the order in which it takes them.

use std::collections::VecDeque;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::commits::Happened;
use super::error::{DbError, DbResult};

pub(super) trait Write: Send {
    /// Does the work in an open transaction. Returns its error.
    fn work(&mut self, db: &Connection, news: &mut Happened) -> Option<Error>;
    fn reply(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    work: Option<F>,
    result: Option<Result<T>>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T, F> Write for Pending<T, F>
where
    T: Send + 'static,
    F: FnOnce(&Connection, &mut Happened) -> DbResult<T> + Send + 'static,
{
    fn work(&mut self, db: &Connection, news: &mut Happened) -> Option<Error> {
        self.result = self.work.take().map(|work| work(db, news).map_err(|DbError(error)| error));
        self.result.as_ref()?.as_ref().err().cloned()
    }

    fn reply(self: Box<Self>, committed: Result<()>) {
        let answer = match (self.result, committed) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (result, Ok(())) => result.unwrap_or_else(|| Err(stopped())),
        };
        // The caller may have stopped waiting.
        let _ = self.caller.send(answer);
    }
}

/// What a write means for the end of its commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Alone,
    BeforeClaim,
    Claim,
    /// It only ever begins a commit, so later writes may overtake it.
    Bulk,
}

pub(super) struct Request {
    /// The queue that the write's events belong to.
    pub(super) queue: Option<QueueName>,
    pub(super) role: Role,
    pub(super) write: Box<dyn Write>,
}

impl Request {
    /// Also returns where its answer will come.
    pub(super) fn new<T: Send + 'static>(
        queue: Option<QueueName>,
        role: Role,
        work: impl FnOnce(&Connection, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Result<T>>) {
        let (caller, answer) = oneshot::channel();
        (Self { queue, role, write: Box::new(Pending { work: Some(work), result: None, caller }) }, answer)
    }
}

/// The writes that wait.
pub(super) struct Inbox {
    arrivals: mpsc::Receiver<Request>,
    /// Bulk writes that arrived during a commit.
    put_off: VecDeque<Request>,
}

impl Inbox {
    pub(super) fn new() -> (mpsc::Sender<Request>, Self) {
        let (sender, arrivals) = mpsc::channel();
        (sender, Self { arrivals, put_off: VecDeque::new() })
    }

    /// The write that begins a commit.
    pub(super) fn first(&mut self, wait: Duration) -> Result<Request, RecvTimeoutError> {
        self.put_off.pop_front().map_or_else(|| self.arrivals.recv_timeout(wait), Ok)
    }

    /// The next write that may join a commit, if one arrives by then.
    pub(super) fn next(&mut self, by: Option<Instant>) -> Option<Request> {
        loop {
            let wait = by.map_or(Duration::ZERO, |by| by.saturating_duration_since(Instant::now()));
            match self.arrivals.recv_timeout(wait).ok()? {
                request if request.role == Role::Bulk => self.put_off.push_back(request),
                request => return Some(request),
            }
        }
    }
}

pub(super) fn stopped() -> Error {
    Error::new(ErrorKind::Unavailable, "SQLite: the writer thread has stopped")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bulk_write_joins_no_commit_and_begins_the_next() {
        let (sender, mut inbox) = Inbox::new();
        for role in [Role::Bulk, Role::Bulk, Role::Claim, Role::Alone] {
            sender.send(Request::new(None, role, |_, _| Ok(())).0).unwrap();
        }
        let taken = [
            inbox.first(Duration::ZERO).ok(),
            inbox.next(None),
            inbox.first(Duration::ZERO).ok(),
            inbox.next(None),
        ];
        assert_eq!(
            taken.map(|request| request.unwrap().role),
            [Role::Bulk, Role::Claim, Role::Bulk, Role::Alone]
        );
    }
}
