use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::edit::{Settings, Start, job_setters};
use super::{JobId, Json};
use crate::Result;

/// A job to add. Whatever is not set comes from the queue's defaults.
#[derive(Debug, Clone, PartialEq)]
pub struct NewJob {
    pub(crate) id: Option<JobId>,
    pub(crate) unique_key: Option<String>,
    pub(crate) payload: Json,
    pub(crate) settings: Settings,
}

impl NewJob {
    /// A job with this payload. Fails if it cannot be JSON, or is past the [`limits`](crate::limits).
    pub fn new<T: Serialize + ?Sized>(payload: &T) -> Result<Self> {
        let payload = Json::new(payload).map_err(|error| error.within("payload"))?;
        Ok(Self { id: None, unique_key: None, payload, settings: Settings::default() })
    }

    /// Chooses the id. Adding an id that the queue already has adds nothing, so a caller can safely try again.
    #[must_use]
    pub fn id(self, id: JobId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// While a job with this key is unfinished, adding another adds nothing and returns the first.
    /// Spaces around the key are dropped, and a blank one is none.
    #[must_use]
    pub fn unique_key(self, key: impl AsRef<str>) -> Self {
        Self { unique_key: Some(key.as_ref().trim().to_owned()).filter(|key| !key.is_empty()), ..self }
    }

    job_setters!();
}
