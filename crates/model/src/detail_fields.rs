//! What only some jobs have: a group, tags, and links to other jobs.
//!
//! Most jobs have none of it, and a job's state is copied several times in each attempt. So it all lies behind one
//! pointer, which is empty for a plain job.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::{JobId, Json, QueueName, Status, Time, Traceparent, WorkflowId, json};

/// A job in any queue.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JobRef {
    /// The queue that holds it.
    pub queue: QueueName,
    /// Its id there.
    pub id: JobId,
    /// Its key, if it is in the same workflow as the job that names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// How the jobs that a job waits for must end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunIf {
    /// All of them completed. If one does not, the job is cancelled.
    #[default]
    Completed,
    /// However they ended, as for a clean-up.
    Finished,
}

named_choices!(RunIf: Completed = "completed", Finished = "finished");

/// A job's place in a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Membership {
    /// The workflow's id.
    pub id: WorkflowId,
    /// The workflow's name.
    pub name: String,
    /// The job's key. A job that another one added has its id as its key.
    pub key: String,
}

/// The fields of [`Details`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DetailFields {
    /// Groups take turns, and each has limits of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Texts to find it by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Adding this key again returns this job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The jobs that it waits for. It also waits for any jobs that those add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<JobRef>,
    /// How they must end. It is set whenever `after` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_if: Option<RunIf>,
    /// The workflow that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Membership>,
    /// The job whose attempt added it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_by: Option<JobRef>,
    /// The jobs that its latest successful attempt added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<JobRef>,
    /// The job that it waited for, and was cancelled because of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled_by: Option<JobRef>,
    /// The W3C trace context that it was added in. A remote worker's claim has its attempt's here instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<Traceparent>,
    #[serde(skip)]
    pub(crate) marks: Marks,
}

/// What the engine notes on a job for its own use. Stores and exports keep it, and replies leave it out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Marks {
    /// When it joined the back of its group, in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<i64>,
    /// The job before it in its add and its ordered group, on a store that may show the two in either order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<JobId>,
    /// When it joined its workflow, in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<i64>,
    /// The queues that may hold jobs which wait for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needed_in: Vec<QueueName>,
    /// Retention leaves it alone until then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_until: Option<Time>,
    /// The one predecessor whose completion makes it worth looking at this job again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<JobId>,
    /// How its predecessors were last seen to have ended, in case they are removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<(JobId, Status)>,
    /// The milliseconds that it is to wait once it is unblocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
    /// When an operator last retried it. A predecessor that had failed by then blocks it, and does not cancel it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried: Option<Time>,
    /// Set by an import, until all its predecessors have been seen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_imported: bool,
    /// The staged batch that it came in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<JobId>,
    /// Whether it took its unique key over from the running job that it waits for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_follow_up: bool,
    /// How many ids its follow-ups have used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_ups: Option<u32>,
    /// The milliseconds from its add past which no replacement puts it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_delay_ms: Option<u64>,
    /// JSON, as text so that no store alters it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

impl Marks {
    pub(crate) fn checkpoint(&self) -> Option<Json> {
        json::stored(self.checkpoint.clone()?).ok()
    }
}

/// A job's group, tags and links to other jobs. It derefs to its [`DetailFields`].
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "DetailFields"))]
#[serde(from = "DetailFields")]
pub struct Details(pub(crate) Option<Arc<DetailFields>>);

impl Deref for Details {
    type Target = DetailFields;

    fn deref(&self) -> &DetailFields {
        static NONE: LazyLock<DetailFields> = LazyLock::new(DetailFields::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl From<DetailFields> for Details {
    fn from(fields: DetailFields) -> Self {
        Self((fields != DetailFields::default()).then(|| Arc::new(fields)))
    }
}

impl PartialEq for Details {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || **self == **other
    }
}

impl Serialize for Details {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        DetailFields::serialize(self, serializer)
    }
}
