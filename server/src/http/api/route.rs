//! One route, with all that is needed to serve it, guard it and describe it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use jobdeck_admin::accounts::Need;
use jobdeck_model::request::Request;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// A kind of report that a batch can hold.
pub struct BatchedKind {
    /// What an item of this kind has as its `report`.
    pub word: &'static str,
    pub name: &'static str,
    pub body: SchemaOf,
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub need: Need,
    pub handler: MethodRouter,
    pub summary: &'static str,
    /// These two give the schema of an object.
    pub parameters: Option<SchemaOf>,
    pub body: Option<SchemaOf>,
    /// Whether the body, and then the reply, may be an array.
    pub takes_many: bool,
    /// If there are any, the body is an array. Each item has the body's fields, and those of one of these kinds.
    pub batch_of: Vec<BatchedKind>,
    /// Whether it takes a trace context, and answers 200 if what it would add exists.
    pub is_add: bool,
    /// A field that is described as required, because only some bodies can do without it.
    pub usually_required: Option<&'static str>,
    pub status: u16,
    pub content_type: &'static str,
    /// For a stream, the media type of its whole body as plain text or bytes.
    pub raw_type: Option<&'static str>,
    pub reply: SchemaOf,
}

pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, summary: &'static str) -> Route {
    Route::new(Method::GET, path, handler, summary)
}

pub fn post<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, summary: &'static str) -> Route {
    Route::new(Method::POST, path, handler, summary)
}

impl Route {
    /// A GET is for viewers, and anything else for operators.
    pub fn new<T: 'static>(
        method: Method,
        path: &'static str,
        handler: impl Handler<T, ()>,
        summary: &'static str,
    ) -> Self {
        Self {
            need: if method == Method::GET { Need::Read } else { Need::Operate },
            handler: MethodFilter::try_from(method.clone())
                .map(|method| on(method, handler))
                .unwrap_or_default(),
            method,
            path,
            summary,
            parameters: None,
            body: None,
            takes_many: false,
            batch_of: Vec::new(),
            is_add: false,
            usually_required: None,
            status: 200,
            content_type: "application/json",
            raw_type: None,
            reply: SchemaGenerator::subschema_for::<()>,
        }
    }

    pub fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }

    pub fn query<T: Request>(self) -> Self {
        Self { parameters: Some(T::Schema::json_schema), ..self }
    }

    pub fn takes<T: Request>(self) -> Self {
        Self { body: Some(T::Schema::json_schema), ..self }
    }

    pub fn or_many(self) -> Self {
        Self { takes_many: true, ..self }
    }

    pub fn in_a_batch(self, batch_of: Vec<BatchedKind>) -> Self {
        Self { batch_of, ..self }
    }

    pub fn adding(self) -> Self {
        Self { is_add: true, ..self.with_status(201) }
    }

    pub fn usually_requiring(self, field: &'static str) -> Self {
        Self { usually_required: Some(field), ..self }
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        Self { reply: SchemaGenerator::subschema_for::<T>, ..self }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// The reply is a stream of what it gives.
    pub fn streamed_as(self, content_type: &'static str, raw_type: &'static str) -> Self {
        Self { content_type, raw_type: Some(raw_type), ..self }
    }

    /// The schema of its body or reply, given that of one item.
    pub fn one_or_many(&self, one: Value) -> Value {
        if self.takes_many { json!({"oneOf": [one, {"type": "array", "items": one}]}) } else { one }
    }

    /// Whether an operator acts on one job or schedule through it. A worker's reports name their attempt instead.
    fn is_of_one_version(&self) -> bool {
        self.need != Need::Work
            && ["/jobs/{id}", "/schedules/{name}"].iter().any(|one| self.path.contains(one))
    }

    pub fn honours_if_match(&self) -> bool {
        self.method != Method::GET && self.is_of_one_version()
    }

    pub fn gives_etag(&self) -> bool {
        let gives_something_else = ["/explain", "/run"].iter().any(|end| self.path.ends_with(end));
        self.takes_many || (self.is_of_one_version() && !gives_something_else)
    }
}
