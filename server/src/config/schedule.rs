//! `[schedules.NAME]`.

use jobdeck::internals::Calendar;
use jobdeck::{Json, Priority, QueueName, Result, input};
use jobdeck_model::schedule::ScheduleRequest;
use jobdeck_model::{Missed, Overlap, Schedule};
use serde::Deserialize;
use serde_json::Value;

use super::values::parsed;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of the schedule's settings")]
struct Written {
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

/// Checked while it is parsed, so that a fault gets its line.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct ScheduleConfig(Schedule);

impl TryFrom<Written> for ScheduleConfig {
    type Error = jobdeck::Error;

    fn try_from(written: Written) -> Result<Self> {
        let Written { queue, cron, time_zone, payload, priority, missed, overlap, workflow } = written;
        let [payload, workflow] =
            [payload, workflow].map(|value| value.map(|value| Json::new(&to_json(value))).transpose());
        let (payload, workflow) = (payload?, workflow?);
        let schedule =
            ScheduleRequest { queue, cron, time_zone, payload, priority, missed, overlap, workflow }
                .into_schedule()?;
        Calendar::new(&schedule.cron, &schedule.time_zone)?;
        Ok(Self(schedule))
    }
}

impl ScheduleConfig {
    pub fn named(&self, name: &str) -> Result<Schedule> {
        Ok(Schedule { name: input::name(name)?, ..self.0.clone() })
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
