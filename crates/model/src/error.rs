//! The error type that Jobdeck's crates share.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a Jobdeck operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error. Handlers return it, so `?` works on everything inside one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, in words that name the cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    field: Option<String>,
    cause: String,
}

/// The sort of an [`Error`], for callers that react differently to each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not JSON.
    Malformed,
    /// A value is not acceptable.
    Invalid,
    /// The input is past one of the [`limits`](crate::limits).
    TooLarge,
    /// There is no such queue or job.
    NotFound,
    /// The job's status forbids the action, or the attempt no longer holds the job.
    Conflict,
    /// The job changed after it was read for editing.
    Stale,
    /// The row is there but is no valid job.
    Unreadable,
    /// The store cannot be reached or written. Trying again later may work.
    Unavailable,
    /// The store refused the operation, and would again.
    Store,
    /// The caller's role does not allow it.
    Denied,
}

impl Error {
    /// An error that is about no one field.
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, field: None, cause: cause.to_string() }
    }

    /// An error of the kind [`Invalid`](ErrorKind::Invalid).
    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    /// Places the error in `field`. Used again, it builds a path such as `[2].payload.order`.
    #[must_use]
    pub fn within(mut self, field: impl fmt::Display) -> Self {
        self.field = Some(match self.field {
            None => field.to_string(),
            Some(inner) if inner.starts_with('[') => format!("{field}{inner}"),
            Some(inner) => format!("{field}.{inner}"),
        });
        self
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The path of the input field at fault, if there is one.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The cause, without the field's name.
    pub fn reason(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "{field}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
