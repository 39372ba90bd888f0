//! What a request names in its path, its query and its body.

use std::collections::HashMap;
use std::str::FromStr;

use axum::RequestPartsExt;
use axum::extract::{FromRequest, FromRequestParts, Path, Query};
use axum::http::request::Parts;
use jobdeck::{Error, JobId, Queue, QueueName, Traceparent};
use jobdeck_model::request::Request;
use serde_json::Value;

use super::{Caller, Problem, Reply};
use crate::http::body::Text;

/// A segment of the path, with its percent-encoding undone.
async fn text(parts: &mut Parts, name: &str) -> Reply<String> {
    let Path(mut segments): Path<HashMap<String, String>> =
        parts.extract().await.map_err(|error| Problem::new(400, error))?;
    Ok(segments.remove(name).unwrap_or_default())
}

async fn segment<T: FromStr<Err = Error>>(parts: &mut Parts, name: &str) -> Reply<T> {
    text(parts, name).await?.parse().map_err(|error: Error| Problem::new(400, error.within(name)))
}

/// A queue that need not exist yet.
pub struct Named(pub QueueName);

impl FromRequestParts<()> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        segment(parts, "queue").await.map(Self)
    }
}

pub struct TheQueue(pub Queue);

impl FromRequestParts<()> for TheQueue {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        let caller: Caller = parts.extract().await?;
        Ok(Self(caller.client.existing_queue(segment::<QueueName>(parts, "queue").await?).await?))
    }
}

/// The id of a job, a workflow or an operation.
pub struct Id(pub JobId);

impl FromRequestParts<()> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        segment(parts, "id").await.map(Self)
    }
}

/// The name of a schedule or a group.
pub struct Name(pub String);

impl FromRequestParts<()> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        text(parts, "name").await.map(Self)
    }
}

pub struct TheJob(pub Queue, pub JobId);

impl FromRequestParts<()> for TheJob {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        let id = segment(parts, "id").await?;
        Ok(Self(TheQueue::from_request_parts(parts, &()).await?.0, id))
    }
}

/// Reads those of the query's parameters whose names pass the test. Blank ones count as absent.
async fn parameters<T: Request>(parts: &mut Parts, is_read: impl Fn(&str) -> bool) -> Reply<T> {
    let Query(given): Query<HashMap<String, String>> =
        parts.extract().await.map_err(|error| Problem::new(400, error))?;
    let given: Value = given
        .iter()
        .map(|(name, value)| (name, value.trim()))
        .filter(|(name, value)| !value.is_empty() && is_read(name))
        .collect();
    let refuse = |error: Error| {
        Problem::new(400, error.to_string().replacen(": unknown field", ": unknown parameter", 1))
    };
    T::read(&given.to_string()).map_err(refuse)
}

/// The query's parameters. An unknown one is refused, so that a misspelt filter does not pass for no filter.
pub struct Parameters<T>(pub T);

impl<T: Request> FromRequestParts<()> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        parameters(parts, |_| true).await.map(Self)
    }
}

/// Like [`Parameters`], and ignores unknown ones. It is for routes that were released taking any query.
pub struct KnownParameters<T>(pub T);

impl<T: Request> FromRequestParts<()> for KnownParameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        parameters(parts, |name| T::keys().contains(&name)).await.map(Self)
    }
}

/// The request's `traceparent` header. One that is malformed or comes twice counts as none, as the standard says.
pub struct TraceContext(pub Option<Traceparent>);

impl FromRequestParts<()> for TraceContext {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        let mut given = parts.headers.get_all("traceparent").iter();
        let only = given.next().filter(|_| given.next().is_none());
        Ok(Self(only.and_then(|value| value.to_str().ok()?.parse().ok())))
    }
}

/// The request's JSON body.
pub struct JsonBody<T>(pub T);

impl<T: Request> FromRequest<()> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: axum::extract::Request, (): &()) -> Reply<Self> {
        Ok(Self(T::read(&Text::from_request(request, &()).await?.0)?))
    }
}
