//! The public face of workflows.

use std::collections::HashMap;
use std::time::Duration;

use jobdeck_model::{
    AuditEntry, Error, ErrorKind, JobState, NewWorkflow, QueueName, Result, Workflow, WorkflowId,
    WorkflowPage, WorkflowState, new_workflow, text,
};
use jobdeck_store::Store;

use crate::client::Jobdeck;
use crate::context::QueueContext;
use crate::workflows::{self, Action, Record};
use crate::{audit, waiting};

/// What adding a workflow came to. It derefs to the [`Workflow`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddedWorkflow {
    /// The workflow as it is stored.
    pub workflow: Workflow,
    /// False if the store already had a workflow with that id or idempotency key.
    pub is_new: bool,
}

impl std::ops::Deref for AddedWorkflow {
    type Target = Workflow;

    fn deref(&self) -> &Workflow {
        &self.workflow
    }
}

/// A store's workflows. A method that names a missing one fails with [`NotFound`](ErrorKind::NotFound).
#[derive(Debug, Clone, Copy)]
pub struct Workflows<'a>(&'a Jobdeck);

impl Jobdeck {
    /// The store's workflows.
    pub fn workflows(&self) -> Workflows<'_> {
        Workflows(self)
    }
}

impl<'a> Workflows<'a> {
    fn store(self) -> &'a dyn Store {
        &*self.0.connection.store
    }

    async fn record(self, id: WorkflowId) -> Result<Record> {
        Record::get_within(self.store(), id, self.0.scope()).await
    }

    /// Adds up to 10,000 jobs, in queues that are created if they are missing. All of them run or none.
    pub async fn add(self, workflow: NewWorkflow) -> Result<AddedWorkflow> {
        let plan = new_workflow::plan(workflow, |payload| self.store().check(payload))?;
        for step in &plan.steps {
            self.0.scope().check(&step.queue).map_err(|error| new_workflow::at_key(error, &step.key))?;
        }
        let mut queues: HashMap<QueueName, QueueContext> = HashMap::new();
        for step in &plan.steps {
            if !queues.contains_key(&step.queue) {
                queues.insert(step.queue.clone(), self.0.queue(&step.queue).await?.context);
            }
        }
        // A plan has at least one step.
        let (id, is_new) = workflows::add(&queues[&plan.steps[0].queue], &queues, plan).await?;
        let record = Record::get(self.store(), id).await?;
        // The same workflow, sent again, is in the same queues.
        let is_elsewhere = queues.keys().any(|queue| !record.queues.contains(queue));
        if !is_new && (is_elsewhere || !self.0.scope().has_all(&record.queues)) {
            return Err(Error::new(ErrorKind::Conflict, "another workflow has this id or idempotencyKey"));
        }
        Ok(AddedWorkflow { workflow: self.page_of(record, None).await?, is_new })
    }

    /// The workflow, with its first 500 jobs.
    pub async fn get(self, id: WorkflowId) -> Result<Workflow> {
        self.page(id, None).await
    }

    /// The workflow, with the jobs from an earlier page's [`next`](Workflow::next) on.
    pub async fn page(self, id: WorkflowId, cursor: Option<&str>) -> Result<Workflow> {
        self.page_of(self.record(id).await?, cursor).await
    }

    async fn page_of(self, record: Record, cursor: Option<&str>) -> Result<Workflow> {
        let mut workflow = workflows::page(self.store(), record, cursor).await?;
        // One of its jobs may have just added another to a queue that the actor may not use.
        workflow.summary.queues.retain(|queue| self.0.scope().has(queue));
        workflow.jobs.retain(|job| self.0.scope().has(&job.queue));
        Ok(workflow)
    }

    /// The states of all its jobs, in the order of adding.
    pub async fn jobs(self, id: WorkflowId) -> Result<Vec<JobState>> {
        let mut jobs = workflows::jobs(self.store(), &self.record(id).await?).await?;
        jobs.iter_mut().for_each(|job| self.0.scope().hide_in(job));
        Ok(jobs)
    }

    /// The workflow, once it is no longer running or the wait is over. A wait is at most 5 minutes.
    pub async fn wait(self, id: WorkflowId, wait: Duration) -> Result<Workflow> {
        waiting::check(wait)?;
        self.record(id).await?;
        waiting::for_workflow(self.store(), id, wait).await?;
        self.get(id).await
    }

    /// One page of workflows, the newest first. `search` is a part of a name, or the start of an id.
    pub async fn list(
        self,
        state: Option<WorkflowState>,
        search: &str,
        cursor: Option<&str>,
    ) -> Result<WorkflowPage> {
        workflows::list(self.store(), self.0.scope(), state, search, cursor).await
    }

    /// Cancels all its unfinished jobs.
    pub async fn cancel(self, id: WorkflowId, reason: Option<&str>) -> Result<Workflow> {
        self.act(id, Action::Cancel { reason }, "Cancelled", reason).await?;
        self.get(id).await
    }

    /// Runs again what did not complete.
    pub async fn retry(self, id: WorkflowId) -> Result<Workflow> {
        self.act(id, Action::Retry, "Retried", None).await?;
        self.get(id).await
    }

    /// Deletes it with all its jobs, and returns it as it was.
    pub async fn remove(self, id: WorkflowId) -> Result<Workflow> {
        let workflow = self.get(id).await?;
        self.act(id, Action::Remove, "Deleted", None).await.map(|()| workflow)
    }

    async fn act(self, id: WorkflowId, action: Action<'_>, verb: &str, reason: Option<&str>) -> Result<()> {
        let record = self.record(id).await?;
        let queues: Vec<QueueName> = record.queues.iter().cloned().collect();
        let mut any: Option<QueueContext> = None;
        for name in &record.queues {
            match self.0.existing_queue(name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                queue => any = Some(queue?.context),
            }
        }
        let said = format!("{verb} the workflow {}", text::quoted(&record.name));
        match any {
            Some(any) => _ = workflows::act(&any, record, action).await?,
            None => record.remove(self.store()).await?,
        }
        let entry =
            AuditEntry { action: said, queues, reason: text::reason(reason), ..AuditEntry::default() };
        audit::record(self.store(), self.0.actor.as_deref(), entry).await;
        Ok(())
    }
}
