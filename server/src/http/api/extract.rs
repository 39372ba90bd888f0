//! What a request names in its path and query.

use std::collections::HashMap;
use std::str::FromStr;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use jobdeck::{Error, JobId, Queue, QueueName};

use super::{Caller, Problem, Reply};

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
        Ok(Self(caller.deck.existing_queue(segment::<QueueName>(parts, "queue").await?).await?))
    }
}

/// Of a job or an operation.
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

/// The query's parameters, without the blank ones.
pub struct Parameters(HashMap<String, String>);

impl FromRequestParts<()> for Parameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Reply<Self> {
        let Query(mut given): Query<HashMap<String, String>> =
            parts.extract().await.map_err(|error| Problem::new(400, error))?;
        given.retain(|_, value| !value.trim().is_empty());
        Ok(Self(given))
    }
}

impl Parameters {
    /// A misspelt filter must not pass for no filter.
    pub fn allow(&self, known: &[&str]) -> Reply<()> {
        match self.0.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(Problem::new(400, format!("{name}: unknown parameter; expected {}", known.join(", "))))
            }
            None => Ok(()),
        }
    }

    pub fn get<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Reply<Option<T>> {
        let parsed = self.0.get(name).map(|text| text.trim().parse()).transpose();
        parsed.map_err(|error| Problem::new(400, format!("{name}: {error}")))
    }

    pub fn count(&self, name: &str) -> Reply<Option<usize>> {
        self.get(name).map_err(|_| Problem::new(400, format!("{name}: expected a whole number")))
    }
}
