//! A queue's counts and failing jobs. Finding them takes a scan, so that is done once, and a changefeed then keeps them
//! up to date.
//!
//! The invariant is that each row is counted once. The scan is the feed's own initial values, so no change falls
//! between the two, and the figures start from nothing whenever the feed restarts.
//!
//! The feed lags behind writes, so a caller could add a job and then read counts that lack it. To prevent that, each
//! write names its jobs first, and a read waits up to [`CATCH_UP`] for the feed to show them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::failing_job::Causes;
use jobdeck_model::{
    Counts, Error, ErrorKind, FailingJob, Group, JobId, QueueName, Result, Status, Time, Unreadable, list,
    summary, text,
};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

use super::changefeed::Follower;
use super::group_counts::GroupCounts;
use super::unseen_writes::{Ticket, UnseenWrites};
use super::{decode, side_feed};

/// How long a reader waits for the feed to bring this process's own writes.
const CATCH_UP: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Figures {
    /// `None` until the scan has finished or failed.
    health: Option<Result<()>>,
    by_status: HashMap<Status, u64>,
    /// How many waiting jobs fall due at each time after `counted_at`.
    scheduled: BTreeMap<Time, u64>,
    scheduled_total: u64,
    counted_at: Time,
    unreadable: BTreeMap<String, String>,
    failures: HashMap<JobId, FailingJob>,
    causes: Causes,
    groups: GroupCounts,
    unseen: UnseenWrites,
}

impl Figures {
    fn count(&mut self, head: &Value, queue: &QueueName, step: i64) {
        if head.is_null() || decode::is_state_row(head) {
            return;
        }
        let moved = |count: &mut u64| *count = count.saturating_add_signed(step);
        match decode::state(head, queue) {
            Ok(job) => {
                if step > 0 {
                    self.failures.extend(self.causes.failure(&job).map(|failure| (job.id, failure)));
                } else if let Some(failure) = self.failures.remove(&job.id) {
                    self.causes.forget(failure);
                }
                self.groups.count(&job, step);
                moved(self.by_status.entry(job.status).or_default());
                if job.status == Status::Waiting && job.date_enable > self.counted_at {
                    moved(&mut self.scheduled_total);
                    let at_that_time = self.scheduled.entry(job.date_enable).or_default();
                    moved(at_that_time);
                    if *at_that_time == 0 {
                        self.scheduled.remove(&job.date_enable);
                    }
                }
            }
            Err(cause) if step > 0 => drop(self.unreadable.insert(row_id(head), cause.to_string())),
            Err(_) => drop(self.unreadable.remove(&row_id(head))),
        }
    }

    fn counts(&mut self, now: Time) -> Counts {
        self.counted_at = self.counted_at.max(now);
        while let Some(first) = self.scheduled.first_entry().filter(|first| *first.key() <= now) {
            self.scheduled_total -= first.remove();
        }
        let of = |status: Status| self.by_status.get(&status).copied().unwrap_or(0);
        summary::counts(of, self.scheduled_total, self.unreadable.len() as u64)
    }
}

fn row_id(head: &Value) -> String {
    text::preview(&decode::text(&head["id"]))
}

#[derive(Clone)]
pub(super) struct Counter {
    queue: QueueName,
    figures: Arc<watch::Sender<Figures>>,
}

impl Counter {
    pub(super) fn new(queue: QueueName) -> Self {
        Self { queue, figures: Arc::new(watch::Sender::new(Figures::default())) }
    }

    /// Makes reads wait for the feed to show these jobs. Call it before writing them, or the feed could be first.
    pub(super) fn expect(&self, ids: impl Iterator<Item = JobId>) -> Ticket {
        let mut write: Ticket = 0;
        self.figures.send_modify(|figures| write = figures.unseen.begin(ids));
        write
    }

    /// Stops waiting for those of a write's jobs that it did not change.
    pub(super) fn forget(&self, write: Ticket, ids: impl Iterator<Item = JobId>) {
        self.figures.send_modify(|figures| ids.for_each(|id| figures.unseen.withdraw(id, write)));
    }

    /// Waits briefly for the counts to reach zero. It is for clearing a queue, where the removed ids are not known.
    pub(super) async fn wait_for_none(&self) {
        let mut figures = self.figures.subscribe();
        let emptied = figures.wait_for(|figures| figures.by_status.values().all(|count| *count == 0));
        // A timeout is no error, because someone may already be adding more jobs.
        let _ = timeout(CATCH_UP, emptied).await;
    }

    /// Has reads wait for the feed's next try, if its last one found no table.
    pub(super) fn note_that_the_table_exists(&self) {
        self.figures.send_modify(|figures| {
            figures
                .health
                .take_if(|health| health.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound));
        });
    }

    /// Waits for the scan, and says whether the feed works.
    async fn health(&self) -> Result<()> {
        let mut figures = self.figures.subscribe();
        let scanned = figures.wait_for(|figures| figures.health.is_some()).await;
        scanned.ok().and_then(|figures| figures.health.clone()).unwrap_or(Ok(()))
    }

    /// Waits until the figures are whole and have this process's writes. Every read comes after this.
    pub(super) async fn catch_up(&self) -> Result<()> {
        self.health().await?;
        let mut figures = self.figures.subscribe();
        let last: Ticket = figures.borrow().unseen.latest();
        let shown = figures.wait_for(|figures| !figures.unseen.has_any_up_to(last));
        if timeout(CATCH_UP, shown).await.is_err() {
            self.figures.send_modify(|figures| figures.unseen.give_up(last));
        }
        // The feed may have broken, or started again, during the wait.
        self.health().await
    }

    pub(super) fn counts(&self, now: Time) -> Counts {
        let mut counts = Counts::default();
        self.figures.send_if_modified(|figures| {
            counts = figures.counts(now);
            false
        });
        counts
    }

    pub(super) fn failures(&self, only_repeating: bool) -> Vec<FailingJob> {
        let figures = self.figures.borrow();
        figures.failures.values().filter(|failure| failure.repeats || !only_repeating).cloned().collect()
    }

    pub(super) fn groups(&self, now: Time) -> Vec<Group> {
        self.figures.borrow().groups.groups(now)
    }

    pub(super) fn unreadable(&self, after: &str, limit: usize) -> Vec<Unreadable> {
        let figures = self.figures.borrow();
        let rows = figures.unreadable.range::<str, _>((Bound::Excluded(after), Bound::Unbounded)).take(limit);
        rows.map(|(id, cause)| list::unreadable(id.clone(), cause.clone())).collect()
    }
}

impl Follower for Counter {
    const FROM_THE_START: bool = true;
    const GATHER_FOR: Option<Duration> = Some(Duration::from_millis(50));

    fn starting(&mut self) {
        self.figures.send_replace(Figures::default());
    }

    async fn ready(&mut self) -> Result<()> {
        self.figures.send_modify(|figures| figures.health = Some(Ok(())));
        Ok(())
    }

    async fn changed(&mut self, items: &[Value]) -> Result<()> {
        self.figures.send_modify(|figures| {
            for item in items {
                if decode::is_of_side_row(item) {
                    if let Some(job) = side_feed::appended(item, &self.queue) {
                        figures.unseen.see(job.id);
                    }
                    continue;
                }
                let id = item["new_val"]["id"].as_str().or(item["old_val"]["id"].as_str());
                id.and_then(|id| id.parse().ok()).into_iter().for_each(|id| figures.unseen.see(id));
                figures.count(&item["old_val"], &self.queue, -1);
                figures.count(&item["new_val"], &self.queue, 1);
            }
        });
        Ok(())
    }

    fn broke(&mut self, error: Error) {
        self.figures.send_modify(|figures| figures.health = Some(Err(error)));
    }
}
