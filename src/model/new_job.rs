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
    pub(crate) payload: Json,
    pub(crate) settings: Settings,
}

impl NewJob {
    /// A job with this payload. Fails if it cannot be JSON, or is past the [`limits`](crate::limits).
    pub fn new<T: Serialize + ?Sized>(payload: &T) -> Result<Self> {
        let payload = Json::new(payload).map_err(|error| error.within("payload"))?;
        Ok(Self { id: None, payload, settings: Settings::default() })
    }

    /// Chooses the id. Adding an id that the queue already has adds nothing, so a caller can safely try again.
    #[must_use]
    pub fn id(self, id: JobId) -> Self {
        Self { id: Some(id), ..self }
    }

    job_setters!();
}
