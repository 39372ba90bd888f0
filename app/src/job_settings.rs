//! A job's settings as the pages name and word them. The form, an edit's preview and the timeline all go by this table.

use std::collections::BTreeMap;
use std::time::Duration;

use jobdeck_model::{JobState, Priority};
use serde_json::{Value, json};

use crate::words;

pub(crate) struct Setting {
    /// Its name in JSON.
    pub(crate) key: &'static str,
    pub(crate) label: &'static str,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It has a control of its own in the form.
    Special,
    /// These two are typed under "More", where this is the hint.
    Text(&'static str),
    Duration(&'static str),
}

pub(crate) const SETTINGS: [Setting; 8] = [
    Setting { key: "name", label: "Name", kind: Kind::Special },
    Setting { key: "priority", label: "Priority", kind: Kind::Special },
    Setting { key: "timeout", label: "Timeout", kind: Kind::Duration("such as 5m") },
    Setting { key: "retryMax", label: "Retries", kind: Kind::Text("such as 3") },
    Setting { key: "retryDelay", label: "Retry delay", kind: Kind::Duration("such as 10m") },
    Setting { key: "backoff", label: "Back-off", kind: Kind::Special },
    Setting { key: "repeat", label: "Repeat", kind: Kind::Text("true, or 3") },
    Setting { key: "repeatDelay", label: "Repeat delay", kind: Kind::Duration("such as 1h") },
];

pub(crate) fn kind_of(key: &str) -> Option<Kind> {
    SETTINGS.iter().find(|setting| setting.key == key).map(|setting| setting.kind)
}

/// The settings that these fields of a job hold, by key, each as it would be typed.
pub(crate) fn in_words(fields: &Value) -> BTreeMap<&'static str, String> {
    let word = |setting: &Setting| {
        let value = Some(&fields[setting.key]).filter(|value| !value.is_null())?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match setting.kind {
            Kind::Duration(_) => Some(words::exact_duration(Duration::from_millis(value.as_u64()?))),
            // A log has a priority as its number.
            _ if setting.key == "priority" => Some(text.parse::<Priority>().ok()?.to_string()),
            _ => Some(text),
        }
    };
    SETTINGS.iter().filter_map(|setting| Some((setting.key, word(setting)?))).collect()
}

pub(crate) fn of(job: &JobState) -> BTreeMap<&'static str, String> {
    in_words(&json!(job))
}

#[cfg(test)]
mod tests {
    use jobdeck_model::Settings;
    use jobdeck_model::request::Request;

    #[test]
    fn every_setting_but_the_due_time_is_in_the_table() {
        let mut keys = Settings::keys();
        keys.retain(|key| super::kind_of(key).is_none());
        assert_eq!(keys, ["delay", "dateEnable"]);
    }
}
