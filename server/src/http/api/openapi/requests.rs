//! The schemas of requests' bodies and queries.
//!
//! A request is described as it is read, where a reply is described as it is written, so the two share no schemas.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use serde_json::{Map, Value, json};

use super::choices::list_choices;
use crate::http::api::route::{BatchedKind, Route, SchemaOf};

pub const SCHEMAS_PATH: &str = "/components/schemas";

/// Describes requests. A route's own is written out in place, as it was released. One that lies within another is named,
/// so that a generated client has one type for it.
#[derive(Default)]
pub struct Requests {
    pub named: Map<String, Value>,
}

impl Requests {
    pub fn schema(&mut self, schema_of: SchemaOf) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let mut schema = schema_of(&mut settings.into_generator());
        schema.remove("title");
        schema.ensure_object().entry("required").or_insert(json!([]));
        self.tidy(&mut schema);
        schema.to_value()
    }

    fn tidy(&mut self, schema: &mut Schema) {
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(simplify);
        transform_subschemas(&mut |inner: &mut Schema| self.tidy(inner), schema);
        if let Some(Value::String(name)) = schema.remove("title") {
            *schema = self.name(name, std::mem::take(schema).to_value());
        }
    }

    /// Returns a reference to the schema.
    fn name(&mut self, name: String, schema: Value) -> Schema {
        let reference = Schema::new_ref(format!("#{SCHEMAS_PATH}/{name}"));
        self.named.insert(name, schema);
        reference
    }

    /// The route's `requestBody`, if it takes one.
    pub fn body(&mut self, route: &Route) -> Option<Value> {
        let mut body = self.schema(route.body?);
        body["required"].as_array_mut()?.extend(route.usually_required.map(Value::from));
        let required: Vec<&str> = body["required"].as_array()?.iter().filter_map(Value::as_str).collect();
        // The viewer sends this example as it is, so it has only what is required.
        let example: Value =
            required.iter().map(|name| (*name, body["properties"][name]["examples"][0].clone())).collect();
        let content = if route.batch_of.is_empty() {
            json!({"schema": route.one_or_many(body.clone()), "example": example})
        } else {
            let kinds: Vec<Schema> = route.batch_of.iter().map(|kind| self.batch_item(&body, kind)).collect();
            json!({"schema": {"type": "array", "items": {"oneOf": kinds}}, "example": [example]})
        };
        Some(json!({"required": !required.is_empty(), "content": {"application/json": content}}))
    }

    /// One kind of report in a batch: the fields that all items have in `common`, and its own.
    fn batch_item(&mut self, common: &Value, kind: &BatchedKind) -> Schema {
        let mut item = self.schema(kind.body);
        for field in common["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if item["properties"].get(field).is_none() {
                item["properties"][field] = common["properties"][field].clone();
                item["required"].as_array_mut().into_iter().for_each(|required| required.push(field.into()));
            }
        }
        item["properties"]["report"] = json!({"type": "string", "const": kind.word});
        self.name(format!("Batched{}", kind.name), item)
    }
}

/// An optional field is simply left out, so it is not described as nullable. A choice is described as a plain `enum`.
fn simplify(field: &mut Value) {
    if let Some(Value::Object(inner)) =
        field.as_object_mut().and_then(|field| field.remove("anyOf")?.get(0).cloned())
    {
        inner.into_iter().filter(|(key, _)| key != "description").for_each(|(key, value)| field[key] = value);
    }
    list_choices(field);
    field.as_object_mut().and_then(|field| field.remove("oneOf"));
    if let Some(Value::Array(types)) = field.get_mut("type") {
        types.retain(|name| name != "null");
        field["type"] = if types.len() == 1 { types[0].take() } else { std::mem::take(types).into() };
    }
}
