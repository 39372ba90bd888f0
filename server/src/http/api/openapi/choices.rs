//! Schemas that are a choice of words.

use serde_json::Value;

/// Lists the words as an `enum`, beside the `oneOf` that describes each. From a `oneOf` of constants alone,
/// `openapi-python-client` makes code that takes only the first.
pub fn list_choices(schema: &mut Value) {
    let choices = schema.get("oneOf").and_then(Value::as_array);
    let words: Option<Value> =
        choices.and_then(|choices| choices.iter().map(|choice| choice.get("const").cloned()).collect());
    if let Some(words) = words {
        (schema["type"], schema["enum"]) = ("string".into(), words);
    }
}
