//! The one thread that writes, with group commit.
//!
//! A commit takes in whatever arrives until it is ready to sync. So under load one sync serves many, and a lone write
//! need not wait. A write that fails undoes its whole commit: savepoints would spare the others, but slow every
//! large batch.
//!
//! Two writes are followed a moment later by a claim: the outcomes of a worker that has a backlog, and an add that was
//! handed to an idle worker. The commit waits for that claim, though never for longer than a commit of its own would take.
//! A bulk write whose previous commit had a claim waits as long for that worker's outcomes. Once a commit has a claim it takes in
//! nothing more, since a worker is idle until it hears.
//!
//! The invariant is that writes other than [bulk](Role::Bulk) ones are made in the order in which they arrive, and that nobody hears of one before it is
//! on disk. Other processes' commits are published first, under the write lock, so this process's events cannot
//! overtake them.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};

use super::checkpoint::Checkpointer;
use super::commits::{Commits, Happened};
use super::error::{DbError, DbResult};
use super::loaded_journals::LoadedJournals;
use super::recent_rows::RecentRows;
use super::requests::{Inbox, Request, Role, stopped};
use super::shrink::Shrinker;
use crate::feed::Feeds;

/// How often to look for other processes' commits. SQLite has no way to be told.
const LOOK_AROUND: Duration = Duration::from_millis(20);
const LONGEST_WAIT_FOR_CLAIM: Duration = Duration::from_millis(2);
const MOST_PER_COMMIT: usize = 1000;

pub(super) struct Writer {
    requests: mpsc::Sender<Request>,
    pub(super) memory: Memory,
}

/// What the writer keeps of the file between commits. Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Memory {
    pub(super) journals: LoadedJournals,
    pub(super) recent_rows: Arc<Mutex<RecentRows>>,
}

impl Writer {
    pub(super) fn start(db: Connection, feeds: Feeds, checkpointer: Checkpointer) -> DbResult<Self> {
        let memory = Memory::default();
        let (commits, kept) = (Commits::from_now(&db, feeds, memory.journals.clone())?, memory.clone());
        let (sender, mut requests) = Inbox::new();
        std::thread::Builder::new()
            .name("jobdeck-sqlite".to_owned())
            .spawn(move || serve(db, commits, &kept, &checkpointer, &mut requests))
            .map_err(|error| Error::new(ErrorKind::Unavailable, error))?;
        Ok(Self { requests: sender, memory })
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        queue: Option<QueueName>,
        role: Role,
        work: impl FnOnce(&Connection, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let (request, answer) = Request::new(queue, role, work);
        self.requests.send(request).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

fn serve(
    mut db: Connection,
    mut commits: Commits,
    memory: &Memory,
    checkpointer: &Checkpointer,
    requests: &mut Inbox,
) {
    let (mut looked, mut shrinker) = (Instant::now(), Shrinker::new());
    let (mut last, mut has_written) = (LastCommit::default(), false);
    loop {
        match requests.first(LOOK_AROUND.saturating_sub(looked.elapsed())) {
            Ok(first) => {
                let mut group: Vec<Request> = vec![first];
                group.extend(std::iter::from_fn(|| requests.next(None)).take(MOST_PER_COMMIT - 1));
                let committed = commit(&mut db, &mut commits, memory, &mut group, requests, &mut last)
                    .map_err(|DbError(error)| error);
                has_written = true;
                if committed.is_err() {
                    memory.journals.forget();
                    memory.recent_rows.lock().forget();
                }
                // Claims hear first, since their jobs can start while the others' callers tidy up.
                group.sort_by_key(|request| request.role != Role::Claim);
                for request in group {
                    request.write.reply(committed.clone());
                }
            }
            Err(RecvTimeoutError::Timeout) => shrinker.take_a_step(&mut db),
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if looked.elapsed() >= LOOK_AROUND {
            if let Err(DbError(error)) = commits.publish_others(&db) {
                tracing::debug!(%error, "could not look for other processes' changes");
            }
            if !std::mem::take(&mut has_written) {
                // This frees the remembered rows, which an idle writer has time to read again.
                memory.recent_rows.lock().forget();
            } else if let Err(DbError(error)) = checkpointer.start_if_due(&db) {
                tracing::debug!(%error, "could not see whether a checkpoint is due");
            }
            looked = Instant::now();
        }
    }
}

/// What decides how long the next commit waits for more writes.
#[derive(Default)]
struct LastCommit {
    sync_took: Duration,
    had_claim: bool,
}

fn commit(
    db: &mut Connection,
    commits: &mut Commits,
    memory: &Memory,
    group: &mut Vec<Request>,
    requests: &mut Inbox,
    last: &mut LastCommit,
) -> DbResult<()> {
    let patience: Duration = last.sync_took.min(LONGEST_WAIT_FOR_CLAIM);
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    memory.recent_rows.lock().forget_if_outdated(&transaction)?;
    // Other processes' commits are published first, so that readers get events in the order of the commits.
    commits.publish_others(&transaction)?;
    let mut happened: Vec<(QueueName, Happened)> = Vec::new();
    let (mut claim_expected_by, mut has_claim): (Option<Instant>, bool) = (None, false);
    let mut outcomes_expected_by: Option<Instant> = None;
    for at in 0..MOST_PER_COMMIT {
        if at == group.len() && (!has_claim || claim_expected_by.is_some()) {
            group.extend(requests.next(claim_expected_by.or(outcomes_expected_by)));
        }
        let Some(Request { queue, role, write }) = group.get_mut(at) else { break };
        let mut news = Happened::default();
        match write.work(&transaction, &mut news) {
            // A missing queue is found before its write changes anything, so that error need not undo the commit.
            Some(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    format!("a write beside this one failed: {error}"),
                )
                .into());
            }
            _ => happened.extend(queue.take().filter(|_| !news.events.is_empty()).map(|queue| (queue, news))),
        }
        match role {
            Role::BeforeClaim => _ = claim_expected_by.get_or_insert(Instant::now() + patience),
            Role::Claim => (claim_expected_by, has_claim) = (None, true),
            Role::Bulk if last.had_claim => outcomes_expected_by = Some(Instant::now() + patience),
            Role::Alone | Role::Bulk => {}
        }
    }
    commits.note(&transaction, &happened)?;
    let began = Instant::now();
    transaction.commit()?;
    *last = LastCommit { sync_took: began.elapsed(), had_claim: has_claim };
    commits.publish_own(&happened);
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::sqlite::migration;

    #[tokio::test]
    async fn a_claim_hears_before_a_write_that_came_while_it_was_being_made() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("jobs.db");
        let db = migration::open(&path).map_err(|DbError(error)| error).unwrap();
        let writer = Writer::start(db, Feeds::default(), Checkpointer::new(path))
            .map_err(|DbError(error)| error)
            .unwrap();
        let (began, has_begun) = oneshot::channel();
        let ((sent, was_sent), (heard, has_heard)) = (mpsc::channel(), mpsc::channel());
        let claim = async {
            let work = move |_: &Connection, _: &mut Happened| Ok((began.send(()), was_sent.recv()));
            assert_eq!(writer.run(None, Role::Claim, work).await, Ok((Ok(()), Ok(()))));
            let _ = heard.send(());
        };
        let later = async {
            has_begun.await.unwrap();
            let write = writer
                .run(None, Role::Alone, move |_, _| Ok(has_heard.recv_timeout(Duration::from_secs(20))));
            futures::future::join(write, async { sent.send(()).unwrap() }).await.0
        };
        assert_eq!(tokio::join!(claim, later).1, Ok(Ok(())));
    }
}
