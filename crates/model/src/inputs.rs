//! What a handler is told of the jobs that its job waited for.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Json, Status};

/// The jobs that a job waited for, by their workflow keys, or else by their ids.
pub type Inputs = BTreeMap<String, Input>;

/// How one of them ended.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Input {
    /// Its status. One that was removed unfinished counts as cancelled.
    pub status: Status,
    /// What it returned, or null.
    pub result: Json,
}

pub fn input(status: Status, result: Option<Json>) -> Input {
    Input { status, result: result.unwrap_or_default() }
}
