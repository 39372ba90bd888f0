//! What a program or a configuration file sets for a queue.

use std::collections::{BTreeMap, BTreeSet};

use crate::job_defaults::JobDefaults;
use crate::queue_settings::{Origin, StoredRetention};
use crate::{
    Error, QueueSettings, RateLimit, Redaction, Result, Retention, Settings, Status, limits, log_limit,
};

const MOST_LOG_ENTRIES: usize = 50_000;
const REDACT: &str = "redact";

/// A queue's defaults for new jobs, and its limits.
///
/// The defaults apply to jobs added through this connection, unless they are [shared](Self::share_defaults). The
/// rest is kept in the store, so that every process applies the same, and stays until it is set to something else.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QueueOptions {
    settings: Settings,
    limit_job_logs: Option<usize>,
    remove_finished_jobs: Option<Retention>,
    remove_by_status: Vec<(Status, Retention)>,
    share_defaults: Option<bool>,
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

    /// The retention of the jobs that ended with one status: completed, cancelled or terminated. The other statuses
    /// have that of [`remove_finished_jobs`](Self::remove_finished_jobs), or else the default.
    #[must_use]
    pub fn remove_jobs_by_status(mut self, status: Status, retention: Retention) -> Self {
        self.remove_by_status.push((status, retention));
        self
    }

    /// Saves the defaults for new jobs in the store too. Each then holds in any process that has none of its own for
    /// that setting. `false` removes the saved ones.
    #[must_use]
    pub fn share_defaults(self, are_shared: bool) -> Self {
        Self { share_defaults: Some(are_shared), ..self }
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
        if let Some((status, _)) = self.remove_by_status.iter().find(|(status, _)| !status.is_finished()) {
            let cause = format!("a {status} job is not finished; use completed, cancelled or terminated");
            return Err(Error::invalid(cause).within("remove_finished_jobs"));
        }
        if self.settings.timeout == Some(limits::NO_TIMEOUT) && self.node_indexes == Some(true) {
            return Err(node_needs_a_timeout());
        }
        Redaction::check(self.redact.as_deref().unwrap_or_default())
            .map_err(|error| error.within("redact"))?;
        self.settings.check()
    }
}

/// Node's timers overflow past 24.8 days, and it notices a dead worker only by the timeout.
pub fn node_needs_a_timeout() -> Error {
    let cause = "a table that is shared with Node needs one, or Node's workers would time the job out at once; \
         if Node does not use it, set node_indexes = false";
    Error::invalid(cause).within("timeout")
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
pub fn apply(options: &QueueOptions, origin: Origin, stored: &mut QueueSettings) {
    let mut saver = Saver { origin, origins: &mut stored.origins };
    let by_status: BTreeMap<String, StoredRetention> =
        options.remove_by_status.iter().map(|(status, kept)| (status.to_string(), (*kept).into())).collect();
    // These two are one option, so that no part of an older retention outlives a newer one.
    let retention = (options.remove_finished_jobs.map(StoredRetention::from), by_status);
    let mut saved = (stored.remove_finished_jobs, std::mem::take(&mut stored.remove_by_status));
    saver.save(
        "removeFinishedJobs",
        Some(retention).filter(|given| *given != Default::default()),
        &mut saved,
    );
    (stored.remove_finished_jobs, stored.remove_by_status) = saved;

    let shared = |are_shared: bool| {
        if are_shared { JobDefaults::of(&options.settings) } else { JobDefaults::default() }
    };
    saver.save("shareDefaults", options.share_defaults.map(shared), &mut stored.shared_defaults);
    saver.save("limitJobLogs", options.limit_job_logs.map(Some), &mut stored.limit_job_logs);
    saver.save("rateLimit", options.rate_limit, &mut stored.rate_limit);
    saver.save(REDACT, options.redact.clone(), &mut stored.redact);
    stored.groups.change(|rules| {
        saver.save("groupConcurrency", options.group_concurrency, &mut rules.concurrency);
        saver.save("groupRateLimit", options.group_rate_limit, &mut rules.rate_limit);
        saver.save("groupOrder", options.group_order, &mut rules.is_ordered);
        saver.save("maxActive", options.max_active, &mut rules.max_active);
    });
}

/// The names, as they are in [`QueueSettings::origins`], of the saved options that are set.
pub fn saved_names(options: &QueueOptions) -> BTreeSet<String> {
    let mut settings = QueueSettings::default();
    apply(options, Origin::Own, &mut settings);
    settings.origins.into_keys().collect()
}

/// Copies the paths to redact, with where they came from.
pub fn copy_redact(from: &QueueSettings, to: &mut QueueSettings) {
    to.redact.clone_from(&from.redact);
    to.origins.extend(from.origins.get(REDACT).map(|origin| (REDACT.to_owned(), *origin)));
}

struct Saver<'a> {
    origin: Origin,
    origins: &'a mut BTreeMap<String, Origin>,
}

impl Saver<'_> {
    /// A default for every queue never replaces what some process has set for this queue by name.
    fn save<T: Default + PartialEq>(&mut self, option: &str, given: Option<T>, saved: &mut T) {
        // Earlier releases noted no origin, and had no defaults for every queue.
        let is_own = self.origins.get(option).map_or(*saved != T::default(), |origin| *origin == Origin::Own);
        if let Some(value) = given.filter(|_| self.origin == Origin::Own || !is_own) {
            *saved = value;
            self.origins.insert(option.to_owned(), self.origin);
        }
    }
}
