//! Holds every reply that any test gets from the API to the served OpenAPI description.

use serde_json::Value;
use ureq::http::HeaderMap;

/// The description of one route, or null for a path or method that is no route.
fn operation<'a>(description: &'a Value, method: &str, path: &str) -> &'a Value {
    let given: Vec<&str> = path.split('?').next().unwrap().split('/').collect();
    let matches = |template: &str| {
        let steps: Vec<&str> = template.split('/').collect();
        steps.len() == given.len()
            && steps
                .iter()
                .zip(&given)
                .all(|(step, given)| step == given || (step.starts_with('{') && !given.is_empty()))
    };
    let route = description["paths"].as_object().unwrap().iter().find(|(template, _)| matches(template));
    route.map_or(&Value::Null, |(_, methods)| &methods[method.to_lowercase()])
}

#[track_caller]
pub fn assert_declared(description: &Value, (method, path): (&str, &str), status: u16, headers: &HeaderMap) {
    let Some(responses) = operation(description, method, path).get("responses") else { return };
    let declared = &responses[status.to_string()];
    let shared = declared["$ref"].as_str().and_then(|place| description.pointer(&place[1..]));
    let (declared, content_type) = (shared.unwrap_or(declared), headers["content-type"].to_str().unwrap());
    assert!(
        declared["content"].get(content_type).is_some(),
        "{method} {path} answered {status} as {content_type}, which is not declared"
    );
    assert!(
        !headers.contains_key("etag") || declared["headers"].get("ETag").is_some(),
        "{method} {path} answered with an ETag, which is not declared"
    );
}
