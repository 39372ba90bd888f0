//! Bulk operations. The chosen jobs and the progress are in the ledger, so any process can carry one on.

mod chosen;
mod follow_up;
mod outcomes;
mod runner;
mod step;

use std::cmp::Reverse;
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use self::follow_up::FollowUp;
use crate::console::{AuditEntry, Ledger, Operation, OperationState, Selection, Terms, words};
use crate::model::time::Time;
use crate::store::writer_id;
use crate::{Error, ErrorKind, JobId, Jobdeck, Queue, Result};

const PREFIX: &str = "operation/";
const KEPT_OPERATIONS: usize = 100;
/// As many as a page has rows to tick.
const AUDITED_IDS: usize = 50;
/// A choice of jobs that nobody confirmed is too old to act on after this.
const CONFIRM_WITHIN: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Stored {
    operation: Operation,
    /// Signs its log entries, by which a step that was cut short is recognised.
    writer: Arc<str>,
    /// How many of the stored jobs it has been through.
    position: u64,
    /// It stops when this many are done.
    stop_at: Option<u64>,
    /// The runner that has it, and until when.
    lease: Option<(JobId, Time)>,
    /// Only a retry has one, from its first step on.
    follow_up: Option<FollowUp>,
}

impl Stored {
    fn end(&mut self, state: OperationState, cause: Option<String>, now: Time) {
        let operation = &mut self.operation;
        (operation.state, operation.cause, operation.date_finished) = (state, cause, Some(now));
    }

    fn is_free(&self, now: Time) -> bool {
        self.lease.is_none_or(|(_, until)| until < now)
    }
}

fn key(id: JobId) -> String {
    format!("{PREFIX}{id}")
}

fn no_operation(id: JobId) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no operation {id}"))
}

async fn change<R>(
    ledger: &Ledger,
    id: JobId,
    mut change: impl FnMut(&mut Stored) -> Result<R>,
) -> Result<R> {
    ledger
        .update(&key(id), |stored: &mut Option<Stored>| {
            change(stored.as_mut().ok_or_else(|| no_operation(id))?)
        })
        .await
}

#[doc(hidden)]
impl Queue {
    /// Chooses and counts the jobs. Nothing is done to them until [`Jobdeck::start_operation`].
    pub async fn prepare_operation(&self, selection: Selection) -> Result<Operation> {
        let operation = Operation {
            id: JobId::random(),
            queue: self.name().clone(),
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
            date_created: self.store().now(),
            date_finished: None,
        };
        let writer = writer_id(&self.context().location.database(), self.name());
        let (key, mut stored) = (
            key(operation.id),
            Stored { operation, writer, position: 0, stop_at: None, lease: None, follow_up: None },
        );
        // First, so that a choice which is cut short is cleared away with it.
        self.ledger().put(&key, &stored).await?;
        chosen::choose(self, &selection, &mut stored.operation).await?;
        self.ledger().put(&key, &stored).await?;
        Ok(stored.operation)
    }
}

#[doc(hidden)]
impl Jobdeck {
    /// Starts a prepared operation, or resumes one that stopped or halted. What `terms` leaves out stays as it was,
    /// but for the rate, the trial and the halt on failures.
    pub async fn start_operation(&self, id: JobId, terms: Terms) -> Result<Operation> {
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
            operation.by = self.actor.as_ref().and_then(|actor| actor.name.clone());
            Ok(operation.clone())
        };
        let started = change(&self.ledger(), id, start).await?;
        // Before the runner, which forgets the chosen jobs when it has finished.
        let which = self.which_jobs(&started).await;
        tokio::spawn(runner::run(self.clone(), id));
        let verb = match (started.terms.try_first, started.done + started.skipped) {
            (Some(first), _) => format!("Tried {} of", words::number(first)),
            (None, 0) => "Started".to_owned(),
            (None, _) => "Continued".to_owned(),
        };
        self.audit_operation(&verb, &started, which, started.terms.reason.clone()).await;
        Ok(started)
    }

    /// The step that is under way is still finished and counted.
    pub async fn stop_operation(&self, id: JobId) -> Result<Operation> {
        let stop = |stored: &mut Stored| {
            let was_running = stored.operation.state == OperationState::Running;
            if was_running {
                stored.end(OperationState::Stopped, Some("Stopped on request.".to_owned()), self.now());
            }
            Ok((stored.operation.clone(), was_running))
        };
        let (stopped, was_running) = change(&self.ledger(), id, stop).await?;
        if was_running {
            self.audit_operation("Stopped", &stopped, self.which_jobs(&stopped).await, None).await;
        }
        Ok(stopped)
    }

    /// How an operation's jobs were chosen, for the audit trail.
    async fn which_jobs(&self, operation: &Operation) -> String {
        let Some(status) = &operation.status else {
            let chosen = chosen::from(&self.ledger(), operation.id, 0).await.unwrap_or_default();
            let ids: Vec<String> = chosen.iter().take(AUDITED_IDS).map(|job| job.0.to_string()).collect();
            let more = if operation.total > ids.len() as u64 { ", and more" } else { "" };
            return format!(" by id: {}{more}", ids.join(", "));
        };
        let listed = Some(status).filter(|status| *status != "all").map(|status| format!("status:{status}"));
        let filter = format!("{} {}", listed.unwrap_or_default(), operation.search);
        if filter.trim().is_empty() { String::new() } else { format!(" matching {}", filter.trim()) }
    }

    async fn audit_operation(
        &self,
        verb: &str,
        operation: &Operation,
        which: String,
        reason: Option<String>,
    ) {
        let Operation { action, total, .. } = operation;
        let action =
            format!("{verb} a bulk operation ({action}) on {}{which}", words::counted(*total, "job"));
        self.audit(AuditEntry {
            action,
            queue: Some(operation.queue.clone()),
            reason,
            ..AuditEntry::default()
        })
        .await;
    }

    pub async fn operation(&self, id: JobId) -> Result<Operation> {
        let stored: Option<Stored> = self.ledger().get(&key(id)).await?;
        stored.map(|stored| stored.operation).ok_or_else(|| no_operation(id))
    }

    /// The jobs that a retry saw fail again, and that have not succeeded since.
    pub async fn failures_of_operation(&self, id: JobId) -> Result<Vec<JobId>> {
        follow_up::still_failing(&self.existing_queue(self.operation(id).await?.queue).await?, id).await
    }

    /// Those that were started, the newest first.
    pub async fn operations(&self) -> Result<Vec<Operation>> {
        let all = self.stored_operations().await?.into_iter().map(|stored| stored.operation);
        Ok(all.filter(|operation| operation.state != OperationState::Prepared).collect())
    }

    async fn stored_operations(&self) -> Result<Vec<Stored>> {
        let mut all: Vec<Stored> = self.ledger().all(PREFIX).await?;
        all.sort_by_key(|stored| Reverse(stored.operation.date_created));
        Ok(all)
    }

    /// Carries on those whose runner has gone, counts how retried jobs have ended, and clears old ones away.
    pub(crate) async fn tend_operations(&self) -> Result<()> {
        let (now, mut ended) = (self.now(), 0);
        for stored in self.stored_operations().await? {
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
                chosen::forget(&self.ledger(), id).await?;
                follow_up::forget(&self.ledger(), id).await?;
                self.ledger().remove(&key(id)).await?;
            } else if state == OperationState::Running && stored.is_free(now) {
                tokio::spawn(runner::run(self.clone(), id));
            } else if state != OperationState::Running && stored.operation.pending > 0 {
                // While it runs, its runner counts.
                let count = async {
                    follow_up::count(&self.existing_queue(&stored.operation.queue).await?, stored.clone())
                        .await
                };
                self.unless_away(count).await?;
            }
        }
        Ok(())
    }
}
