//! One route, with all that is needed to serve it, guard it and describe it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use jobdeck_admin::accounts::Need;
use jobdeck_model::request::Request;
use schemars::{JsonSchema, Schema, SchemaGenerator};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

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
    /// Whether the body is always an array, whose items may have more fields than its schema.
    pub is_batch: bool,
    /// A field that is described as required, because only some bodies can do without it.
    pub usually_required: Option<&'static str>,
    pub status: u16,
    pub content_type: &'static str,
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
            is_batch: false,
            usually_required: None,
            status: 200,
            content_type: "application/json",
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

    pub fn in_a_batch(self) -> Self {
        Self { is_batch: true, ..self }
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
    pub fn streamed_as(self, content_type: &'static str) -> Self {
        Self { content_type, ..self }
    }
}
