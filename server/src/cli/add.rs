//! `jobdeck add`.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::Args;
use jobdeck::{JobId, Jobdeck, Json, NewJob, Priority, QueueName, Repeat, RetryBackoff, input, limits};

use super::Output;
use crate::config::{Config, set};

#[derive(Args)]
pub struct Add {
    /// The queue. It is created if it is new
    queue: QueueName,
    /// JSON, or - to read it from standard input
    #[arg(default_value = "{}", allow_negative_numbers = true)]
    payload: String,
    /// A label to find the job by
    #[arg(long)]
    name: Option<String>,
    /// highest, high, medium, normal, low or lowest
    #[arg(long)]
    priority: Option<Priority>,
    #[command(flatten)]
    start: Start,
    /// A UUID. If the queue has it already, nothing is added
    #[arg(long)]
    id: Option<JobId>,
    /// While a job with this key is unfinished, nothing is added
    #[arg(long, value_name = "KEY")]
    unique_key: Option<String>,
    /// How long an attempt may go without reporting progress
    #[arg(long, value_parser = input::typed_duration, value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Retries after the first attempt
    #[arg(long, value_name = "COUNT")]
    retry_max: Option<u32>,
    /// What the back-off works from
    #[arg(long, value_parser = input::typed_duration, value_name = "DURATION")]
    retry_delay: Option<Duration>,
    /// linear or exponential
    #[arg(long)]
    backoff: Option<RetryBackoff>,
    /// true for ever, or this many more times
    #[arg(long, value_name = "TIMES")]
    repeat: Option<Repeat>,
    /// The wait between repeats
    #[arg(long, value_parser = input::typed_duration, value_name = "DURATION")]
    repeat_delay: Option<Duration>,
}

#[derive(Args)]
pub struct Start {
    /// Due this long from now, such as 90s or "2h 30m"
    #[arg(long, alias = "for", value_parser = input::typed_duration, value_name = "DURATION", conflicts_with = "at")]
    delay: Option<Duration>,
    /// Due at this time, such as 2030-01-31T09:00:00Z
    #[arg(long, value_parser = input::date, value_name = "DATE")]
    at: Option<DateTime<Utc>>,
}

impl Start {
    pub fn date(&self, client: &Jobdeck) -> Option<DateTime<Utc>> {
        self.at.or(self.delay.map(|delay| client.now() + delay))
    }
}

pub async fn run(client: &Jobdeck, config: &Config, add: Add, output: Output) -> Result<()> {
    // Indented JSON is larger than the compact form that the limit is about.
    let most = 4 * limits::JSON_BYTES as u64;
    let payload = match add.payload.as_str() {
        "-" => std::io::read_to_string(std::io::stdin().take(most)).context("cannot read the payload")?,
        _ => add.payload,
    };
    let job = NewJob::new(&Json::parse(&payload).map_err(|error| error.within("payload"))?)?;
    let job = set(job, add.name.as_deref().map(str::trim), NewJob::name);
    let job = set(job, add.priority, NewJob::priority);
    let job = set(job, add.start.delay, NewJob::delay);
    let job = set(job, add.start.at, NewJob::at);
    let job = set(job, add.id, NewJob::id);
    let job = set(job, add.unique_key, NewJob::unique_key);
    let job = set(job, add.timeout, NewJob::timeout);
    let job = set(job, add.retry_max, NewJob::retry_max);
    let job = set(job, add.retry_delay, NewJob::retry_delay);
    let job = set(job, add.backoff, NewJob::backoff);
    let job = set(job, add.repeat, NewJob::repeat);
    let job = set(job, add.repeat_delay, NewJob::repeat_delay);

    config.apply_to(client, &add.queue).await?;
    let added = client.add(&add.queue, job).await?;
    if added.is_new {
        client.existing_queue(&add.queue).await?.context().audit("Added the job", Some(added.id)).await;
    } else {
        eprintln!("Nothing was added: this job has that id or unique key, and is {}.", added.status);
    }
    output.print(&added.job, || added.id.to_string())
}
