//! The API's description, made from its routes and the types of their requests and replies, and a viewer for it.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jobdeck_admin::accounts::Need;
use jobdeck_app::paths;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::route::{Route, SchemaOf};
use super::{PREFIX, Problem, Reply};
use crate::http::guard::VIEWER_POLICY;

pub fn describe(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut schemas =
        settings.with(|settings| settings.definitions_path = "/components/schemas".into()).into_generator();
    let mut described = json!({});
    for route in routes {
        described[format!("{PREFIX}{}", route.path)][route.method.as_str().to_lowercase()] =
            operation(route, &mut schemas);
    }
    let problem = json!({"type": "object", "properties": {"title": {"type": "string"}, "status": {"type": "integer"}, "detail": {"type": "string"}}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Jobdeck", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": if paths::base().is_empty() { "/" } else { paths::base() }}],
        "security": [{"token": []}, {}],
        "tags": (["Jobs", "Workflows", "Queues", "Operations", "Workers", "Schedules"].map(|name| json!({"name": name}))),
        "paths": described,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "From `jobdeck token add`."}},
            "responses": {"Problem": {
                "description": "A refusal, whose `detail` names the field and the cause.",
                "content": {"application/problem+json": {"schema": problem}},
            }},
        },
    })
}

/// A request is described as it is read, where a reply is described as it is written. So it shares no definitions.
fn request_schema(schema_of: SchemaOf) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = schema_of(&mut settings.into_generator());
    schema.ensure_object().entry("required").or_insert(json!([]));
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(simplify);
    schema.to_value()
}

/// An optional field is simply left out, so it is not described as nullable. A choice is described as a plain `enum`.
fn simplify(field: &mut Value) {
    if let Some(Value::Object(inner)) =
        field.as_object_mut().and_then(|field| field.remove("anyOf")?.get(0).cloned())
    {
        inner.into_iter().filter(|(key, _)| key != "description").for_each(|(key, value)| field[key] = value);
    }
    if let Some(Value::Array(choices)) = field.as_object_mut().and_then(|field| field.remove("oneOf")) {
        (field["type"], field["enum"]) =
            ("string".into(), choices.iter().map(|choice| choice["const"].clone()).collect());
    }
    if let Some(Value::Array(types)) = field.get_mut("type") {
        types.retain(|name| name != "null");
        field["type"] = if types.len() == 1 { types[0].take() } else { std::mem::take(types).into() };
    }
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

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let or_many = |one: Value| {
        if route.takes_many { json!({"oneOf": [one, {"type": "array", "items": one}]}) } else { one }
    };
    let in_path = (route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')))
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let query = route.parameters.map(request_schema).unwrap_or_default();
    let in_query = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        json!({"name": name, "in": "query", "description": schema["description"], "schema": schema})
    });
    let words = route
        .path
        .split('/')
        .filter(|part| !part.is_empty())
        .map(|part| part.replace('{', "by_").replace('}', ""));
    let mut operation = json!({
        "operationId": words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}")),
        "summary": route.summary,
        "description": format!("Once a user exists, it needs the role {}.", route.need.roles_in_words()),
        "tags": [tag(route)],
        "parameters": in_path.chain(in_query).collect::<Value>(),
        "responses": {
            route.status.to_string(): {
                "description": "Done.",
                "content": {route.content_type: {"schema": or_many((route.reply)(schemas).to_value())}},
            },
            "default": {"$ref": "#/components/responses/Problem"},
        },
    });
    if let Some(mut body) = route.body.map(request_schema) {
        if let Some(required) = body["required"].as_array_mut() {
            required.extend(route.usually_required.map(Value::from));
        }
        let required: Vec<&str> =
            body["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        // The viewer sends this example as it is, so it has only what is required.
        let example: Value =
            required.iter().map(|name| (*name, body["properties"][name]["examples"][0].clone())).collect();
        let mut content = json!({"schema": or_many(body.clone()), "example": example});
        if route.is_batch {
            content["schema"]["additionalProperties"] = true.into();
            content = json!({"schema": {"type": "array", "items": content["schema"]}, "example": [example]});
        }
        operation["requestBody"] = json!({
            "required": !required.is_empty(),
            "content": {"application/json": content},
        });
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
    #[test]
    fn every_field_and_parameter_is_described() {
        for route in super::super::routes::all() {
            for schema in route.body.into_iter().chain(route.parameters).map(super::request_schema) {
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
