//! What a request names in its path, its query and its body.

use std::collections::HashMap;
use std::str::FromStr;

use axum::RequestPartsExt;
use axum::extract::{FromRequest, FromRequestParts, Path, Query};
use axum::http::request::Parts;
use jobdeck::{Error, JobId, Queue, QueueName};
use jobdeck_model::request::Request;
use serde_json::Value;

use super::{Caller, Problem, Reply};
use crate::http::body::Text;

async fn segment<T: FromStr<Err = Error>>(parts: &mut Parts, name: &str) -> Reply<T> {
    let Path(segments): Path<HashMap<String, String>> =
        parts.extract().await.map_err(|error| Problem::new(400, error))?;
    segments
        .get(name)
        .map_or("", String::as_str)
        .parse()
        .map_err(|error: Error| Problem::new(400, error.within(name)))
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

/// The id of a job or an operation.
pub struct Id(pub JobId);

impl FromRequestParts<()> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        segment(parts, "id").await.map(Self)
    }
}

pub struct ScheduleName(pub String);

impl FromRequestParts<()> for ScheduleName {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        parts.extract().await.map(|Path(name)| Self(name)).map_err(|error| Problem::new(400, error))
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

/// The query's parameters. Blank ones count as absent, and a misspelt filter does not pass for no filter.
pub struct Parameters<T>(pub T);

impl<T: Request> FromRequestParts<()> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        let Query(given): Query<HashMap<String, String>> =
            parts.extract().await.map_err(|error| Problem::new(400, error))?;
        let given: Value = given
            .iter()
            .map(|(name, value)| (name, value.trim()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let refuse = |error: Error| {
            Problem::new(400, error.to_string().replacen(": unknown field", ": unknown parameter", 1))
        };
        T::read(&given.to_string()).map(Self).map_err(refuse)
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
