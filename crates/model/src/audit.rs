//! Who did what, and why.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{JobId, QueueName, QueueScope};

/// On whose behalf a connection reads and acts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Actor {
    /// The name of the user or token. It is `None` where nobody has to sign in.
    pub name: Option<String>,
    /// The reason that the actor gave for the action.
    pub reason: Option<String>,
    /// Whether redacted values are shown as they are.
    pub sees_secrets: bool,
    /// The version of a job or schedule that the actor read. The action is refused if the version has changed since.
    pub if_version: Option<String>,
    /// The queues that the actor may use. Any other counts as missing.
    pub queues: QueueScope,
    /// Whether an attempt that the actor completes may add jobs only to its own queue.
    pub adds_to_own_queue_only: bool,
}

impl Actor {
    /// The queues that an actor may use. A library caller, which has no actor, may use all.
    pub fn scope(actor: Option<&Self>) -> &QueueScope {
        actor.map_or(QueueScope::EVERYTHING, |actor| &actor.queues)
    }
}

/// One thing that someone did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEntry {
    /// When.
    pub date: DateTime<Utc>,
    /// Who, if they had signed in.
    pub by: Option<String>,
    /// What, in words such as "Cancelled the job".
    pub action: String,
    /// In which queue.
    pub queue: Option<QueueName>,
    /// Every queue of the workflow that it was done to, or of the workflow that a schedule starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueueName>,
    /// To which job.
    pub job: Option<JobId>,
    /// Why, in their own words.
    pub reason: Option<String>,
}

/// A part of the audit trail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditPage {
    /// The newest first.
    pub entries: Vec<AuditEntry>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}
