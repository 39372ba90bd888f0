//! Prepares, starts, stops and lists operations.

use std::cmp::Reverse;

use chrono::TimeDelta;
use jobdeck::{Jobdeck, Queue};
use jobdeck_model::{Error, ErrorKind, JobId, Operation, OperationState, Result, Selection, Terms, words};
use jobdeck_store::Values;

use super::stored::{OPERATIONS, Stored, change, no_operation};
use super::{chosen, follow_up, runner};

const KEPT_OPERATIONS: usize = 100;
/// The most job ids that an audit entry lists. It is the number of rows that can be ticked on one page.
const AUDITED_IDS: usize = 50;
/// A prepared operation that nobody starts within this time is removed, since its choice of jobs is stale.
const CONFIRM_WITHIN: TimeDelta = TimeDelta::hours(1);

/// A store's bulk operations.
pub struct Operations<'a> {
    pub client: &'a Jobdeck,
}

impl Operations<'_> {
    fn stored(&self) -> Values<'_, Stored> {
        OPERATIONS.of(self.client.kv())
    }

    /// Chooses and counts the jobs. Nothing is done to them until [`start`](Self::start).
    pub async fn prepare(&self, queue: &Queue, selection: Selection) -> Result<Operation> {
        let operation = Operation {
            id: JobId::random(),
            queue: queue.name().clone(),
            action: selection.action,
            status: selection.ids.is_none().then(|| selection.filter.as_str().to_owned()),
            search: selection.search.trim().to_owned(),
            by: None,
            state: OperationState::Prepared,
            cause: None,
            total: 0,
            done: 0,
            skipped: 0,
            by_status: Vec::new(),
            succeeded: 0,
            failed_again: 0,
            pending: 0,
            first_jobs: Vec::new(),
            terms: Terms::default(),
            date_created: self.client.now(),
            date_finished: None,
        };
        let writer = queue.context().new_writer();
        let (key, mut stored) = (
            operation.id.to_string(),
            Stored { operation, writer, position: 0, stop_at: None, lease: None, follow_up: None },
        );
        // The operation is stored first, so that `tend` can find and remove the parts of a choice that is cut short.
        self.stored().put(&key, &stored).await?;
        chosen::choose(queue.context(), &selection, &mut stored.operation).await?;
        self.stored().put(&key, &stored).await?;
        Ok(stored.operation)
    }

    /// Starts a prepared operation, or resumes one that stopped or halted. The reason, priority and due time keep their
    /// earlier values if `terms` leaves them out. The other terms are always replaced.
    pub async fn start(&self, id: JobId, terms: Terms) -> Result<Operation> {
        self.get(id).await?;
        let start = |stored: &mut Stored| {
            let (operation, new) = (&mut stored.operation, terms.clone());
            if matches!(operation.state, OperationState::Running | OperationState::Finished) {
                let state = if operation.state == OperationState::Running { "running" } else { "finished" };
                return Err(Error::new(ErrorKind::Conflict, format!("the operation is already {state}")));
            }
            let terms = Terms {
                reason: new.reason.or(operation.terms.reason.take()),
                priority: new.priority.or(operation.terms.priority),
                date_enable: new.date_enable.or(operation.terms.date_enable),
                ..new
            };
            terms.check(operation.action)?;
            stored.stop_at = terms.try_first.map(|first| operation.done + first);
            (operation.state, operation.cause, operation.date_finished) =
                (OperationState::Running, None, None);
            (operation.terms, operation.first_jobs) = (terms, Vec::new());
            operation.by = self.client.actor().and_then(|actor| actor.name.clone());
            Ok(operation.clone())
        };
        let started = change(self.client.kv(), id, start).await?;
        // The ids are read before the runner starts, because it removes the chosen jobs when it finishes.
        let which = self.which_jobs(&started).await;
        tokio::spawn(runner::run(self.client.clone(), id));
        let verb = match (started.terms.try_first, started.done + started.skipped) {
            (Some(first), _) => format!("Tried {} of", words::number(first)),
            (None, 0) => "Started".to_owned(),
            (None, _) => "Continued".to_owned(),
        };
        self.audit(&verb, &started, which, started.terms.reason.clone()).await;
        Ok(started)
    }

    /// Stops a running operation. Its runner still finishes and counts the step that is under way.
    pub async fn stop(&self, id: JobId) -> Result<Operation> {
        self.get(id).await?;
        let stop = |stored: &mut Stored| {
            let was_running = stored.operation.state == OperationState::Running;
            if was_running {
                stored.end(
                    OperationState::Stopped,
                    Some("Stopped on request.".to_owned()),
                    self.client.now(),
                );
            }
            Ok((stored.operation.clone(), was_running))
        };
        let (stopped, was_running) = change(self.client.kv(), id, stop).await?;
        if was_running {
            self.audit("Stopped", &stopped, self.which_jobs(&stopped).await, None).await;
        }
        Ok(stopped)
    }

    /// How an operation's jobs were chosen, for the audit trail.
    async fn which_jobs(&self, operation: &Operation) -> String {
        let Some(status) = &operation.status else {
            let chosen = chosen::from(self.client.kv(), operation.id, 0).await.unwrap_or_default();
            let ids: Vec<String> = chosen.iter().take(AUDITED_IDS).map(|job| job.0.to_string()).collect();
            let more = if operation.total > ids.len() as u64 { ", and more" } else { "" };
            return format!(" by id: {}{more}", ids.join(", "));
        };
        let listed = Some(status).filter(|status| *status != "all").map(|status| format!("status:{status}"));
        let filter = format!("{} {}", listed.unwrap_or_default(), operation.search);
        if filter.trim().is_empty() { String::new() } else { format!(" matching {}", filter.trim()) }
    }

    async fn audit(&self, verb: &str, operation: &Operation, which: String, reason: Option<String>) {
        let Operation { action, total, .. } = operation;
        let action =
            format!("{verb} a bulk operation ({action}) on {}{which}", words::counted(*total, "job"));
        self.client.audit(action, Some(&operation.queue), reason).await;
    }

    fn is_visible(&self, operation: &Operation) -> bool {
        self.client.queue_scope().has(&operation.queue)
    }

    /// An operation on a queue that the actor may not use counts as missing.
    pub async fn get(&self, id: JobId) -> Result<Operation> {
        let stored: Option<Stored> = self.stored().get(&id.to_string()).await?;
        stored
            .map(|stored| stored.operation)
            .filter(|operation| self.is_visible(operation))
            .ok_or_else(|| no_operation(id))
    }

    /// The jobs that a retry saw fail again, and that have not succeeded since.
    pub async fn failures(&self, id: JobId) -> Result<Vec<JobId>> {
        follow_up::still_failing(self.client.existing_queue(self.get(id).await?.queue).await?.context(), id)
            .await
    }

    /// Lists the operations that have been started, the newest first.
    pub async fn all(&self) -> Result<Vec<Operation>> {
        let all = self.newest_first().await?.into_iter().map(|stored| stored.operation);
        Ok(all
            .filter(|operation| operation.state != OperationState::Prepared && self.is_visible(operation))
            .collect())
    }

    async fn newest_first(&self) -> Result<Vec<Stored>> {
        let mut all: Vec<Stored> = self.stored().all().await?;
        all.sort_by_key(|stored| Reverse(stored.operation.date_created));
        Ok(all)
    }

    /// Restarts operations whose runner has gone, counts the outcomes of retried jobs, and removes old operations.
    pub(crate) async fn tend(&self) -> Result<()> {
        let (now, mut ended) = (self.client.now(), 0);
        for stored in self.newest_first().await? {
            let Operation { id, state, date_created, .. } = stored.operation;
            let is_old = match state {
                OperationState::Running => false,
                OperationState::Prepared => now - date_created > CONFIRM_WITHIN,
                _ => {
                    ended += 1;
                    ended > KEPT_OPERATIONS
                }
            };
            if is_old {
                chosen::forget(self.client.kv(), id).await?;
                follow_up::forget(self.client.kv(), id).await?;
                self.stored().remove(&id.to_string()).await?;
            } else if state == OperationState::Running && stored.is_free(now) {
                tokio::spawn(runner::run(self.client.clone(), id));
            } else if state != OperationState::Running && stored.operation.pending > 0 {
                // Only operations that have ended are counted here. A running one is counted by its runner.
                let count = async {
                    follow_up::count(
                        self.client.existing_queue(&stored.operation.queue).await?.context(),
                        stored.clone(),
                    )
                    .await
                };
                self.client.connection().unless_away(count).await?;
            }
        }
        Ok(())
    }
}
