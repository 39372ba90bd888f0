//! What a program or a configuration file sets for a queue.

use crate::queue_settings::StoredRetention;
use crate::{Error, QueueSettings, RateLimit, Redaction, Result, Retention, Settings, log_limit};

const MOST_LOG_ENTRIES: usize = 50_000;

/// A queue's defaults for new jobs, and its limits.
///
/// The defaults apply to jobs added through this connection. The rest is kept in the store,
/// so that every process applies the same, and stays until it is set to something else.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QueueOptions {
    settings: Settings,
    limit_job_logs: Option<usize>,
    remove_finished_jobs: Option<Retention>,
    fence_node_workers: Option<bool>,
    node_indexes: Option<bool>,
    rate_limit: Option<Option<RateLimit>>,
    redact: Option<Vec<String>>,
    group_concurrency: Option<Option<u32>>,
    group_rate_limit: Option<Option<RateLimit>>,
    group_order: Option<bool>,
    max_active: Option<Option<u32>>,
}

impl QueueOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    crate::settings::default_setters!();

    /// How many entries a job's log keeps, from 3 to 50,000. The default is 1,000.
    #[must_use]
    pub fn limit_job_logs(self, entries: usize) -> Self {
        Self { limit_job_logs: Some(entries), ..self }
    }

    /// The default is 180 days, or for ever in a table that Jobdeck did not create.
    #[must_use]
    pub fn remove_finished_jobs(self, retention: Retention) -> Self {
        Self { remove_finished_jobs: Some(retention), ..self }
    }

    /// Sets a write hook on the RethinkDB table that keeps rethinkdb-job-queue's workers from claiming a job that
    /// is finished or not due, or during a pause. Turning it off removes the hook. It is off by default.
    #[must_use]
    pub fn fence_node_workers(self, is_on: bool) -> Self {
        Self { fence_node_workers: Some(is_on), ..self }
    }

    /// Gives the RethinkDB table rethinkdb-job-queue's five indexes, or drops them. Jobdeck reads none of them, and
    /// they slow every write. That library needs them, and makes them when it connects. By default they stay as they are.
    #[must_use]
    pub fn node_indexes(self, are_wanted: bool) -> Self {
        Self { node_indexes: Some(are_wanted), ..self }
    }

    /// How fast attempts may start, in all processes together. `None` lifts a limit.
    #[must_use]
    pub fn rate_limit(self, limit: Option<RateLimit>) -> Self {
        Self { rate_limit: Some(limit), ..self }
    }

    /// How many jobs of each group may be active, in all processes together. `None` lifts a limit.
    #[must_use]
    pub fn group_concurrency(self, jobs: Option<u32>) -> Self {
        Self { group_concurrency: Some(jobs), ..self }
    }

    /// How fast the attempts of each group may start, in all processes together. `None` lifts a limit.
    #[must_use]
    pub fn group_rate_limit(self, limit: Option<RateLimit>) -> Self {
        Self { group_rate_limit: Some(limit), ..self }
    }

    /// Whether each group runs one job at a time, in the order of adding. By default it does not.
    #[must_use]
    pub fn group_order(self, is_ordered: bool) -> Self {
        Self { group_order: Some(is_ordered), ..self }
    }

    /// How many jobs of the whole queue may be active, in all processes together. `None` lifts a limit.
    #[must_use]
    pub fn max_active(self, jobs: Option<u32>) -> Self {
        Self { max_active: Some(jobs), ..self }
    }

    /// Payload paths, such as `card.number`, that the dashboard, the HTTP API and the command line mask.
    /// Handlers and this library get the real values.
    #[must_use]
    pub fn redact(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { redact: Some(paths.into_iter().map(Into::into).collect()), ..self }
    }

    /// Fails on a value that a queue would refuse.
    pub fn check(&self) -> Result<()> {
        if self
            .limit_job_logs
            .is_some_and(|limit| !(log_limit::FEWEST_ENTRIES..=MOST_LOG_ENTRIES).contains(&limit))
        {
            let cause = format!("must be from {} to {MOST_LOG_ENTRIES}", log_limit::FEWEST_ENTRIES);
            return Err(Error::invalid(cause).within("limit_job_logs"));
        }
        for (field, jobs) in [("group_concurrency", self.group_concurrency), ("max_active", self.max_active)]
        {
            if jobs == Some(Some(0)) {
                return Err(Error::invalid("must be at least 1").within(field));
            }
        }
        Redaction::check(self.redact.as_deref().unwrap_or_default())
            .map_err(|error| error.within("redact"))?;
        self.settings.check()
    }
}

/// The options that are not among the [`QueueSettings`].
pub struct Unshared<'a> {
    /// The defaults for new jobs.
    pub defaults: &'a Settings,
    pub fence_node_workers: Option<bool>,
    pub node_indexes: Option<bool>,
}

pub fn unshared(options: &QueueOptions) -> Unshared<'_> {
    let QueueOptions { settings: ref defaults, fence_node_workers, node_indexes, .. } = *options;
    Unshared { defaults, fence_node_workers, node_indexes }
}

/// Copies the options that are set into the queue settings. The others stay, so that a process which says nothing about
/// retention, for example, does not undo another's choice.
pub fn apply(options: &QueueOptions, stored: &mut QueueSettings) {
    let retention = options.remove_finished_jobs.map(|retention| match retention {
        Retention::Forever => StoredRetention::Never,
        Retention::For(age) => StoredRetention::After(age),
    });
    stored.remove_finished_jobs = retention.or(stored.remove_finished_jobs);
    stored.limit_job_logs = options.limit_job_logs.or(stored.limit_job_logs);
    stored.rate_limit = options.rate_limit.unwrap_or(stored.rate_limit);
    stored.groups.change(|rules| {
        rules.concurrency = options.group_concurrency.unwrap_or(rules.concurrency);
        rules.rate_limit = options.group_rate_limit.unwrap_or(rules.rate_limit);
        rules.is_ordered = options.group_order.unwrap_or(rules.is_ordered);
        rules.max_active = options.max_active.unwrap_or(rules.max_active);
    });
    options.redact.iter().for_each(|paths| stored.redact.clone_from(paths));
}
