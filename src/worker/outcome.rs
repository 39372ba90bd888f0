//! The ways in which a handler can end, besides with a result.

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use jobdeck_model::{BoxError, Edit, Fault, Json, Outcome, Result};

/// Return it as a handler's error to cancel the job, with no retry.
#[derive(Debug, Clone)]
pub struct Cancel(String);

impl Cancel {
    /// The reason goes in the job's log.
    pub fn because(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// Return it as a handler's error to put the job back in the queue. That uses up no retry and no repeat.
#[derive(Debug, Clone, Default)]
pub struct PassBack(Edit);

impl PassBack {
    /// Unchanged, and due at once.
    pub fn new() -> Self {
        Self::default()
    }

    /// With these changes, such as a [`delay`](Edit::delay) or another payload.
    pub fn with(edit: Edit) -> Self {
        Self(edit)
    }
}

/// Return it as a handler's error to give up at once, whatever retries are left.
#[derive(Debug, Clone)]
pub struct GiveUp(String);

impl GiveUp {
    /// The reason becomes the job's error.
    pub fn because(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// Return it as a handler's error to try again later, which uses up no retry. It is a [`PassBack`] with a delay.
#[derive(Debug, Clone, Copy)]
pub struct Snooze(Duration);

impl Snooze {
    /// The job is due again this long from now.
    pub fn new(delay: Duration) -> Self {
        Self(delay)
    }
}

/// A handler's error with a stack of its own, such as another program's trace.
/// Any other error fails the attempt too, with its chain of causes as the stack.
#[derive(Debug, Clone)]
pub struct Failure(Fault);

impl Failure {
    /// Lists show the `message`. The job's log shows both.
    pub fn new(message: impl Into<String>, stack: impl Into<String>) -> Self {
        Self(Fault { stack: Some(stack.into()), ..Fault::new(message.into()) })
    }

    /// If the job has a retry left, it waits this long instead of its back-off.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        Self(Fault { retry_after: Some(wait), ..self.0 })
    }

    /// The job gives up, as with [`GiveUp`].
    #[must_use]
    pub fn without_retry(self) -> Self {
        Self(Fault { is_final: true, ..self.0 })
    }
}

impl fmt::Display for Cancel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the handler cancelled its job: {}", self.0)
    }
}

impl fmt::Display for PassBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the handler passed its job back")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Display for GiveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Snooze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the handler snoozed its job")
    }
}

impl StdError for GiveUp {}
impl StdError for Snooze {}
impl StdError for Cancel {}
impl StdError for PassBack {}
impl StdError for Failure {}

/// What a handler's return value means for its job.
pub(crate) fn outcome_of(returned: Result<Json, BoxError>) -> Outcome {
    let error = match returned {
        Ok(result) => return Outcome::Completed(result),
        Err(error) => error,
    };
    // A layer may have wrapped the handler's error in its own.
    let chain = || std::iter::successors(Some(&*error as &(dyn StdError + 'static)), |&error| error.source());
    let deliberate = chain().find_map(|error| {
        (error.downcast_ref::<Cancel>().map(|cancel| Outcome::Cancelled(cancel.0.clone())))
            .or_else(|| error.downcast_ref::<PassBack>().map(|back| Outcome::PassedBack(back.0.clone())))
            .or_else(|| {
                error.downcast_ref::<Snooze>().map(|snooze| Outcome::PassedBack(Edit::new().delay(snooze.0)))
            })
            .or_else(|| {
                error.downcast_ref::<GiveUp>().map(|reason| Outcome::Failed(Fault::giving_up(reason)))
            })
            .or_else(|| error.downcast_ref::<Failure>().map(|failure| Outcome::Failed(failure.0.clone())))
    });
    deliberate.unwrap_or_else(|| {
        let causes: Vec<String> = chain().map(ToString::to_string).collect();
        let stack = (causes.len() > 1).then(|| causes.join("\n  caused by: "));
        Outcome::Failed(Fault { stack, ..Fault::new(&error) })
    })
}
