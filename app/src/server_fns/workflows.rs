//! The server functions for workflows, and for the links between jobs.

use jobdeck_model::{JobId, QueueName, Result, WorkflowId, WorkflowPage};

#[cfg(feature = "ssr")]
use super::{Jobdeck, relations};
use crate::protocol::{Relation, WorkflowAction, WorkflowView};
#[cfg(feature = "ssr")]
use crate::{WorkflowShape, workflow_jobs};

server_fns!(
    /// A blank `state` or `cursor` is none.
    #[call("read-workflows", needs = Read)]
    async fn load_workflows(
        client: Jobdeck,
        state: String,
        search: String,
        cursor: String,
    ) -> Result<WorkflowPage> {
        let state = (!state.is_empty()).then(|| state.parse()).transpose()?;
        client.workflows().list(state, &search, Some(&*cursor).filter(|cursor| !cursor.is_empty())).await
    }

    #[call("read-workflow", needs = Read)]
    async fn open_workflow(client: Jobdeck, id: String) -> Result<WorkflowView> {
        let id: WorkflowId = id.parse()?;
        let jobs = workflow_jobs(&client, id).await?;
        Ok(WorkflowShape::of(&jobs).view(id, &jobs))
    }

    #[call("control-workflow", needs = Operate)]
    async fn control_workflow(client: Jobdeck, id: WorkflowId, action: WorkflowAction) -> Result<()> {
        let done = match action {
            WorkflowAction::Cancel { reason } => {
                client.workflows().cancel(id, jobdeck_model::text::reason(Some(&reason)).as_deref()).await
            }
            WorkflowAction::Retry => client.workflows().retry(id).await,
            WorkflowAction::Delete => client.workflows().remove(id).await,
        };
        done.map(drop)
    }

    #[call("read-relations", needs = Read)]
    async fn load_relations(client: Jobdeck, queue: QueueName, id: JobId) -> Result<Vec<Relation>> {
        let queue = client.existing_queue(queue).await?;
        relations::read(&queue, &queue.log_since(id, u64::MAX).await?.state).await
    }
);
