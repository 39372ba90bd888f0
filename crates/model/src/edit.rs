//! Changes to a job.

use crate::request::{Request, request};
use crate::{Json, Result, Settings};

request! {
    /// Changes to a job. Whatever is not set stays as it is.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Edit {
        /// Replaces the whole payload.
        "payload" like {"to": "ana@example.com"} => pub(crate) payload: Option<Json>,
        ..pub(crate) settings: Settings,
        + pub(crate) version: Option<String>,
    }
}

impl Edit {
    /// Changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the whole payload.
    #[must_use]
    pub fn payload(self, payload: Json) -> Self {
        Self { payload: Some(payload), ..self }
    }

    /// Applies only if the job still has this [`JobState::version`](crate::JobState::version).
    #[must_use]
    pub fn if_version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Reads the fields of [`NewJob::from_request`](crate::NewJob::from_request), all optional, and without `id` and
    /// `uniqueKey`.
    pub fn from_request(text: &str) -> Result<Self> {
        let edit = Self::read(text)?;
        Ok(Self { settings: edit.settings.tidied()?, ..edit })
    }

    crate::settings::job_setters!();
}

pub fn payload(edit: &Edit) -> Option<&Json> {
    edit.payload.as_ref()
}

/// Refuses an edit that could not be stored. `storable` is the store's own check of a value.
pub fn check(edit: &Edit, storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
    edit.settings.check()?;
    edit.payload.iter().try_for_each(storable).map_err(|error| error.within("payload"))
}

pub fn gives_group(edit: &Edit) -> bool {
    edit.settings.tidy_group().flatten().is_some()
}

pub fn lifts_timeout(edit: &Edit) -> bool {
    edit.settings.timeout == Some(crate::limits::NO_TIMEOUT)
}
