//! The API's description, made from its routes and the types of their requests and replies, and a viewer for it.

mod choices;
mod requests;
mod responses;

use std::sync::Arc;

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jobdeck_admin::accounts::Need;
use jobdeck_app::paths;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use self::choices::list_choices;
use self::requests::{Requests, SCHEMAS_PATH};
use super::route::Route;
use super::{PREFIX, Problem, Reply};
use crate::http::guard::VIEWER_POLICY;

pub fn describe(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut schemas =
        settings.with(|settings| settings.definitions_path = SCHEMAS_PATH.into()).into_generator();
    let (mut described, mut requests) = (json!({}), Requests::default());
    for route in routes {
        described[format!("{PREFIX}{}", route.path)][route.method.as_str().to_lowercase()] =
            operation(route, &mut schemas, &mut requests);
    }
    let refusals = responses::components(&mut schemas);
    let mut named = schemas.take_definitions(true);
    named.values_mut().for_each(list_choices);
    named.append(&mut requests.named);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Jobdeck", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": if paths::base().is_empty() { "/" } else { paths::base() }}],
        "security": [{"token": []}, {}],
        "tags": (["Jobs", "Workflows", "Queues", "Operations", "Workers", "Schedules"].map(|name| json!({"name": name}))),
        "paths": described,
        "components": {
            "schemas": named,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "From `jobdeck token add`."}},
            "responses": refusals,
        },
    })
}

fn tag(route: &Route) -> &'static str {
    match route.path {
        path if route.need == Need::Work || path == "/workers" => "Workers",
        path if path.contains("/jobs") => "Jobs",
        path if path.contains("/workflows") => "Workflows",
        path if path.contains("/operations") => "Operations",
        path if path.contains("/schedules") => "Schedules",
        _ => "Queues",
    }
}

fn parameters(route: &Route, requests: &mut Requests) -> Value {
    let in_path = (route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')))
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let query = route.parameters.map(|query| requests.schema(query)).unwrap_or_default();
    let in_query = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        json!({"name": name, "in": "query", "description": schema["description"], "schema": schema})
    });
    let headers = [
        route.is_add.then_some((
            "traceparent",
            "The W3C trace context to run the jobs in. A malformed one is ignored.",
        )),
        route.honours_if_match().then_some(("If-Match", "The `ETag` that it must still have.")),
    ];
    let in_headers = headers.into_iter().flatten().map(
        |(name, meaning)| json!({"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}}),
    );
    in_path.chain(in_query).chain(in_headers).collect()
}

fn operation(route: &Route, schemas: &mut SchemaGenerator, requests: &mut Requests) -> Value {
    let words = route
        .path
        .split('/')
        .filter(|part| !part.is_empty())
        .map(|part| part.replace('{', "by_").replace('}', "").replace('-', "_"));
    let mut operation = json!({
        "operationId": words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}")),
        "summary": route.summary,
        "description": format!("Once a user exists, it needs the role {}.", route.need.roles_in_words()),
        "tags": [tag(route)],
        "parameters": parameters(route, requests),
        "responses": responses::of(route, schemas),
    });
    if let Some(body) = requests.body(route) {
        operation["requestBody"] = body;
    }
    operation
}

/// Swagger UI, from the binary. It is told not to send the description to its makers' validator.
pub async fn viewer_file(Path(name): Path<String>) -> Reply<Response> {
    let config = utoipa_swagger_ui::Config::new(["../openapi.json"]).validator_url("none").use_base_layout();
    let found =
        utoipa_swagger_ui::serve(&name, Arc::new(config)).map_err(|error| Problem::new(500, error))?;
    let file = found.ok_or_else(|| Problem::new(404, "the viewer has no such file"))?;
    let headers = [
        (header::CONTENT_TYPE, file.content_type),
        (header::CONTENT_SECURITY_POLICY, VIEWER_POLICY.to_owned()),
    ];
    Ok((headers, file.gzpipped.then_some([(header::CONTENT_ENCODING, "gzip")]), file.bytes).into_response())
}

#[cfg(test)]
mod tests {
    /// Generators turn a union that stands in for an object's fields, or for a choice, into code that cannot read replies.
    #[test]
    fn no_named_schema_is_only_a_union() {
        let description = super::describe(&super::super::routes::all());
        for (name, schema) in description["components"]["schemas"].as_object().unwrap() {
            assert!(
                schema["anyOf"].is_null() && (schema["oneOf"].is_null() || schema["enum"].is_array()),
                "{name}"
            );
        }
    }

    #[test]
    fn every_field_and_parameter_is_described() {
        for route in super::super::routes::all() {
            for schema in
                route.body.into_iter().chain(route.parameters).map(|of| super::Requests::default().schema(of))
            {
                assert_eq!(schema["additionalProperties"], false, "{}", route.path);
                for (name, field) in schema["properties"].as_object().unwrap() {
                    let is_required = schema["required"]
                        .as_array()
                        .is_some_and(|names| names.contains(&name.as_str().into()));
                    assert!(field["description"].is_string(), "{name} of {}", route.path);
                    assert!(!is_required || field["examples"].is_array(), "{name} of {}", route.path);
                }
            }
        }
    }
}
