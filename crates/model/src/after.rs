//! How a new job names the jobs that it waits for.

use serde_json::value::RawValue;

use crate::input::Fields;
use crate::request::{Request, RequestField, request};
use crate::{Error, JobId, JobRef, JobState, QueueName, Result, details};

/// A job to wait for. Make it from a job, from an id in the same queue, or from a key in the same workflow.
#[derive(Debug, Clone, PartialEq)]
pub struct After(pub(crate) Named);

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Named {
    /// A key in a workflow. Anywhere else it is an id in the same queue.
    Text(String),
    Job(Option<QueueName>, JobId),
}

impl From<&str> for After {
    fn from(key: &str) -> Self {
        Self(Named::Text(key.trim().to_owned()))
    }
}

impl From<JobId> for After {
    fn from(id: JobId) -> Self {
        Self(Named::Job(None, id))
    }
}

impl From<&JobState> for After {
    fn from(job: &JobState) -> Self {
        (job.queue.clone(), job.id).into()
    }
}

impl From<(QueueName, JobId)> for After {
    fn from((queue, id): (QueueName, JobId)) -> Self {
        Self(Named::Job(Some(queue), id))
    }
}

impl After {
    /// The job that this names, for a job in `own_queue`.
    pub(crate) fn job(&self, own_queue: &QueueName) -> Result<JobRef> {
        Ok(match &self.0 {
            Named::Text(id) => details::job_ref(own_queue.clone(), id.parse()?),
            Named::Job(queue, id) => details::job_ref(queue.as_ref().unwrap_or(own_queue).clone(), *id),
        })
    }
}

request! {
    pub struct AfterJob {
        /// The default is the same queue.
        "queue" => queue: Option<QueueName>,
        /// The job's id.
        "id" like "6f869711-ffe3-47ef-a289-98f0385964e2" => id: JobId,
    }
}

/// An id in the same queue, a key in the same workflow, or a job in any queue.
#[cfg(feature = "schema")]
#[derive(schemars::JsonSchema)]
#[serde(untagged)]
pub enum AfterSchema {
    Text(String),
    Job(<AfterJob as Request>::Schema),
}

impl RequestField for Vec<After> {
    #[cfg(feature = "schema")]
    type Schema = Vec<AfterSchema>;
    #[cfg(not(feature = "schema"))]
    type Schema = ();

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.items(key, |item: &RawValue| {
            if item.get().starts_with('{') {
                return AfterJob::read(item.get()).map(|AfterJob { queue, id }| After(Named::Job(queue, id)));
            }
            let text: String = serde_json::from_str(item.get())
                .map_err(|_| Error::invalid("expected an id, a key or {\"queue\": ..., \"id\": ...}"))?;
            Ok(text.as_str().into())
        })
    }
}
