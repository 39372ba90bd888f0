//! Reads JSON that holds other people's rows, so that no row can make the whole text unreadable.
//!
//! `serde_json`'s own `Value` fails on two things that RethinkDB stores: an object whose first key is
//! [`SERDE_KEY`], and nesting past 128 levels.

use std::fmt;

use jobdeck_model::Result;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Jobdeck refuses to store this key. In a row that someone else wrote, its `$` is read as U+FFFD.
pub(super) const SERDE_KEY: &str = "$serde_json::private::RawValue";
/// The deepest nesting that is parsed, far beyond what a payload may have. Anything deeper is kept as a string of its
/// JSON.
const DEEPEST: usize = 120;

/// `None` if the text is not JSON.
pub(super) fn parse(text: &str) -> Option<Value> {
    AtDepth(0).deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

#[derive(Clone, Copy)]
struct AtDepth(usize);

impl<'de> DeserializeSeed<'de> for AtDepth {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        if self.0 < DEEPEST {
            json.deserialize_any(self)
        } else {
            <&RawValue>::deserialize(json).map(|rest| rest.get().into())
        }
    }
}

macro_rules! scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AtDepth {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Self(self.0 + 1)).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object: Map<String, Value> = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let key = if key == SERDE_KEY { key.replace('$', "\u{fffd}") } else { key };
            object.insert(key, fields.next_value_seed(Self(self.0 + 1))?);
        }
        Ok(object.into())
    }
}
