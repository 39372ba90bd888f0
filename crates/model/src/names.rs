//! What identifies a job and a queue.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::{Uuid, Variant};

use crate::text::{check_label, quoted};
use crate::{Error, Result, limits};

/// No job may have this id, so that a store can keep a row of its own among the jobs.
pub const RESERVED_ID: &str = "86f6ff5b-0c4e-46ad-9a5f-e90eb19c9b00";
/// No queue's name may start with this, so that a store can name its own tables with it.
pub const RESERVED_PREFIX: &str = "jobdeck_";

/// A job's id: a UUID.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct JobId(Uuid);

impl JobId {
    /// A new random id.
    #[cfg(any(feature = "random", test))]
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

/// A workflow's id is a UUID, like a job's.
pub type WorkflowId = JobId;

pub fn id_bytes(id: &JobId) -> &[u8; 16] {
    id.0.as_bytes()
}

/// Takes an id that a store holds, which was checked when its job was added.
pub fn id_of(bytes: [u8; 16]) -> JobId {
    JobId(Uuid::from_bytes(bytes))
}

/// The id as it is displayed. It is called for each read of a job, so it skips the formatting machinery.
pub(crate) fn id_text(id: JobId) -> String {
    id.0.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}

/// Whether `text` is the id as it is displayed. It is called for each write of a job, so it allocates nothing.
pub(crate) fn spells_id(text: &str, id: JobId) -> bool {
    text == id.0.hyphenated().encode_lower(&mut Uuid::encode_buffer())
}

/// Whether the id is a standard UUID of version 1 to 5, which is all that some programs take.
pub fn is_of_early_version(id: JobId) -> bool {
    (1..=5).contains(&id.0.get_version_num()) && id.0.get_variant() == Variant::RFC4122
}

/// An id that follows from the text alone, so that every process arrives at the same one.
pub fn id_from(text: &str) -> JobId {
    JobId(digest(text))
}

/// The id that a caller chose, either itself or by way of an idempotency key. One key gives another id in each `scope`.
pub(crate) fn chosen_id(
    id: Option<JobId>,
    idempotency_key: Option<&str>,
    scope: &str,
) -> Result<Option<JobId>> {
    let Some(key) = idempotency_key.map(str::trim).filter(|key| !key.is_empty()) else { return Ok(id) };
    check_label("idempotencyKey", Some(key))?;
    if id.is_some() {
        return Err(Error::invalid("give id or idempotencyKey, not both").within("idempotencyKey"));
    }
    Ok(Some(id_from(&format!("idempotency key {scope} {key}"))))
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const RESERVED: Uuid = uuid::uuid!(RESERVED_ID);
        let refuse = |why: &str| Error::invalid(format!("{} {why}", quoted(text)));
        let uuid = Uuid::try_parse(text.trim()).map_err(|_| refuse("is not a UUID"))?;
        if uuid == RESERVED || uuid.is_nil() {
            return Err(refuse("is reserved for the queue's own state"));
        }
        Ok(Self(uuid))
    }
}

impl TryFrom<String> for JobId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A queue's name: 1 to 100 letters, digits, `_` and `-`, not starting with `jobdeck_`. Case counts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct QueueName(Arc<str>);

impl QueueName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for QueueName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim();
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let fault = if name.is_empty() || name.len() > limits::QUEUE_NAME_BYTES {
            "must be 1 to 100 characters long"
        } else if !name.chars().all(allowed) {
            "may hold only letters, digits, _ and -"
        } else if name.starts_with(RESERVED_PREFIX) {
            "may not start with jobdeck_"
        } else {
            return Ok(Self(name.into()));
        };
        Err(Error::invalid(format!("the queue name {} {fault}", quoted(name))))
    }
}

impl TryFrom<String> for QueueName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl AsRef<str> for QueueName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A short stand-in for any text, fit for a key.
pub fn digest(text: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes())
}
