//! One route, with all that is needed to serve it, guard it and describe it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::accounts::Need;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub need: Need,
    pub handler: MethodRouter,
    pub summary: &'static str,
    pub parameters: &'static [&'static str],
    /// Of its JSON body.
    pub fields: Vec<&'static str>,
    pub required: &'static [&'static str],
    /// Whether the body, and then the reply, may be an array.
    pub takes_many: bool,
    pub status: u16,
    pub content_type: &'static str,
    pub reply: fn(&mut SchemaGenerator) -> Schema,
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
            parameters: &[],
            fields: Vec::new(),
            required: &[],
            takes_many: false,
            status: 200,
            content_type: "application/json",
            reply: SchemaGenerator::subschema_for::<()>,
        }
    }

    pub fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }

    pub fn query(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    pub fn takes(self, fields: &[&'static str]) -> Self {
        Self { fields: [&self.fields, fields].concat(), ..self }
    }

    pub fn requires(self, required: &'static [&'static str]) -> Self {
        Self { required, ..self }
    }

    pub fn or_many(self) -> Self {
        Self { takes_many: true, ..self }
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
