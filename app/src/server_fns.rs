//! Server functions: thin callers of the engine and of `jobdeck_admin`.
//!
//! Each is followed by a `needs!` that says who may call it. The server routes only those that have one.

/// Takes the type that `#[server]` makes of a function, and a [`Need`](jobdeck_admin::accounts::Need).
macro_rules! needs {
    ($function:ty: $need:ident) => {
        #[cfg(feature = "ssr")]
        inventory::submit!(super::Permission(
            <$function as leptos::server_fn::ServerFn>::PATH,
            jobdeck_admin::accounts::Need::$need
        ));
    };
}

#[cfg(feature = "ssr")]
mod diff;
#[cfg(feature = "ssr")]
mod job_update;
mod reads;
#[cfg(feature = "ssr")]
mod refusal;
mod schedules;
#[cfg(feature = "ssr")]
mod timeline;
#[cfg(feature = "ssr")]
mod workers;
mod writes;

use jobdeck_model::ErrorKind;
use leptos::prelude::*;
use leptos::server_fn::codec::JsonEncoding;
use serde::{Deserialize, Serialize};

pub(crate) use self::reads::*;
pub(crate) use self::schedules::*;
pub(crate) use self::writes::*;

/// A server function's path, and what it asks of its caller.
#[cfg(feature = "ssr")]
pub struct Permission(pub &'static str, pub jobdeck_admin::accounts::Need);

#[cfg(feature = "ssr")]
inventory::collect!(Permission);

#[cfg(feature = "ssr")]
pub fn permissions() -> impl Iterator<Item = &'static Permission> {
    inventory::iter::<Permission>.into_iter()
}

/// What the server functions work with. The server provides it as context.
#[cfg(feature = "ssr")]
#[derive(Clone)]
pub struct Backend {
    pub client: jobdeck::Jobdeck,
    pub rights: crate::protocol::Rights,
    /// To call when a queue may have been created.
    pub queue_used: std::sync::Arc<dyn Fn(&jobdeck_model::QueueName) + Send + Sync>,
}

#[cfg(feature = "ssr")]
fn backend() -> Result<Backend, Problem> {
    use_context()
        .ok_or_else(|| Problem::from_server_fn_error(ServerFnErrorErr::ServerError("no store".to_owned())))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem(pub(crate) jobdeck_model::Error);

impl From<jobdeck_model::Error> for Problem {
    fn from(error: jobdeck_model::Error) -> Self {
        Self(error)
    }
}

impl FromServerFnError for Problem {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        Self(match error {
            ServerFnErrorErr::Request(_) => {
                jobdeck_model::Error::new(ErrorKind::Unavailable, "the server did not answer")
            }
            error => jobdeck_model::Error::new(ErrorKind::Unavailable, error),
        })
    }
}

/// A refusal is an answer, so it travels inside a successful response, which browsers do not log as a fault.
pub type Answer<T> = Result<jobdeck_model::Result<T>, Problem>;

pub(crate) fn flat<T>(answer: Answer<T>) -> jobdeck_model::Result<T> {
    answer.unwrap_or_else(|Problem(error)| {
        // The session has ended, or its role has changed. Loading the page again leads through the sign-in form
        // if need be, and shows the controls that are allowed now.
        if cfg!(feature = "hydrate") && error.kind() == ErrorKind::Denied {
            location().reload().unwrap_or_default();
        }
        Err(error)
    })
}

#[cfg(feature = "ssr")]
async fn answer<T, F: Future<Output = jobdeck_model::Result<T>>>(
    work: impl FnOnce(jobdeck::Jobdeck) -> F,
) -> Answer<T> {
    Ok(work(backend()?.client).await)
}
