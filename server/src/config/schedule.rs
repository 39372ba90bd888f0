//! `[schedules.NAME]`.

use jobdeck::internals::Calendar;
use jobdeck::{Error, Json, Priority, QueueName, Result, input};
use jobdeck_model::schedule::ScheduleRequest;
use jobdeck_model::{Missed, Overlap, Schedule};
use serde::Deserialize;
use serde_json::Value;

use super::values::parsed;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of the schedule's settings")]
pub struct ScheduleConfig {
    queue: Option<QueueName>,
    cron: String,
    #[serde(alias = "timezone")]
    time_zone: Option<String>,
    payload: Option<toml::Value>,
    #[serde(default, deserialize_with = "parsed")]
    priority: Option<Priority>,
    #[serde(default, deserialize_with = "parsed")]
    missed: Option<Missed>,
    #[serde(default, deserialize_with = "parsed")]
    overlap: Option<Overlap>,
    workflow: Option<toml::Value>,
}

impl ScheduleConfig {
    pub fn named(&self, name: &str) -> Result<Schedule> {
        let Self { queue, cron, time_zone, payload, priority, missed, overlap, workflow } = self.clone();
        let [payload, workflow] =
            [payload, workflow].map(|value| value.map(|value| Json::new(&to_json(value))).transpose());
        let (payload, workflow) = (payload?, workflow?);
        let schedule =
            ScheduleRequest { queue, cron, time_zone, payload, priority, missed, overlap, workflow }
                .into_schedule()?;
        Calendar::new(&schedule.cron, &schedule.time_zone).map_err(|error| match error.field() {
            Some("timeZone") => Error::invalid(error.reason()).within("time_zone"),
            _ => error,
        })?;
        Ok(Schedule { name: input::name(name)?, ..schedule })
    }
}

/// By hand, since serde would make an object with a private key out of a date.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(fields) => fields.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        scalar => serde_json::json!(scalar),
    }
}
