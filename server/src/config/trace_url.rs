//! Where a trace can be looked at.

use jobdeck_app::protocol::TRACE_ID_PLACE;
use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::secret::{Secret, WebAddress};

/// A web address with a place for a trace's id. It is kept as text, since a URL would escape that place's braces.
#[derive(Debug, Clone, PartialEq)]
pub struct TraceUrl(pub String);

impl<'de> Deserialize<'de> for TraceUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let secret = Secret::deserialize(deserializer)?;
        let template = secret.expose().trim().to_owned();
        WebAddress::deserialize(IntoDeserializer::<D::Error>::into_deserializer(template.as_str()))?;
        if secret.was_read() && !template.contains(TRACE_ID_PLACE) {
            return Err(D::Error::custom(format!(
                "it must have {TRACE_ID_PLACE} where the id goes, as in https://jaeger.example.com/trace/{TRACE_ID_PLACE}"
            )));
        }
        Ok(Self(template))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::secret::reading_from;

    #[test]
    fn it_may_come_from_a_file() {
        let (folder, url) = (tempfile::tempdir().unwrap(), "https://example.com/{trace_id}");
        std::fs::write(folder.path().join("url"), format!("{url}\r\n")).unwrap();
        let read = || toml::Value::from(toml::toml!(file = "url")).try_into::<TraceUrl>();
        assert_eq!(reading_from(Some(folder.path()), read).unwrap().0, url);
        assert!(reading_from(None, read).is_ok());
    }
}
