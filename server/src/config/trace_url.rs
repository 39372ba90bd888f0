//! Where a trace can be looked at.

use jobdeck_app::protocol::TRACE_ID_PLACE;
use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::secret::WebAddress;

/// A web address with a place for a trace's id. It is kept as text, since a URL would escape that place's braces.
#[derive(Debug, Clone, PartialEq)]
pub struct TraceUrl(pub String);

impl<'de> Deserialize<'de> for TraceUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let template = String::deserialize(deserializer)?.trim().to_owned();
        WebAddress::deserialize(IntoDeserializer::<D::Error>::into_deserializer(template.as_str()))?;
        if !template.contains(TRACE_ID_PLACE) {
            return Err(D::Error::custom(format!(
                "it must have {TRACE_ID_PLACE} where the id goes, as in https://jaeger.example.com/trace/{TRACE_ID_PLACE}"
            )));
        }
        Ok(Self(template))
    }
}
