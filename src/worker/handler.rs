//! A handler as a tower service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use jobdeck_model::{BoxError, Json, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::{Service, ServiceExt};

use super::attempt::{Attempt, Running};

type Returned = BoxFuture<'static, Result<Json, BoxError>>;

/// The innermost service of a worker's layers: it calls the handler, and turns its result into JSON.
pub struct HandlerService<T>(Arc<dyn Fn(Attempt<T>) -> Returned + Send + Sync>);

impl<T> HandlerService<T> {
    pub(crate) fn new<R, F>(handler: impl Fn(Attempt<T>) -> F + Send + Sync + 'static) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
    {
        Self(Arc::new(move |attempt| {
            let returned = handler(attempt);
            async move { Ok(Json::new(&returned.await?).map_err(|error| error.within("result"))?) }.boxed()
        }))
    }
}

impl<T> Service<Attempt<T>> for HandlerService<T> {
    type Response = Json;
    type Error = BoxError;
    type Future = Returned;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, attempt: Attempt<T>) -> Returned {
        self.0(attempt)
    }
}

impl<T> Clone for HandlerService<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for HandlerService<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HandlerService")
    }
}

/// A handler in its layers, with its types hidden. None of the user's code runs until the future is polled.
pub(super) type Handler = Arc<dyn Fn(Arc<Running>, Json) -> Returned + Send + Sync>;

pub(super) fn erase<T, S>(service: S) -> Handler
where
    T: DeserializeOwned + Send + Sync + 'static,
    S: Service<Attempt<T>, Response = Json, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static,
{
    Arc::new(move |running, payload| {
        let service = service.clone();
        Box::pin(async move {
            let payload: T =
                payload.to().map_err(|error| format!("The payload does not suit the handler: {error}"))?;
            service.oneshot(Attempt::new(running, payload)).await.map_err(Into::into)
        })
    })
}
