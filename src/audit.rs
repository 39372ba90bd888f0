//! The audit trail: what was done through a connection that acts for someone.

use std::sync::atomic::{AtomicU32, Ordering};

use chrono::TimeDelta;

use crate::console::{Actor, AuditEntry, AuditPage, Ledger};
use crate::model::time::{self, Time};
use crate::{JobId, Jobdeck, Queue, Result, limits};

const PREFIX: &str = "audit/";
const KEPT_FOR: TimeDelta = TimeDelta::days(366);
/// A filter that few entries match gives short pages, not slow ones.
const MOST_READ: usize = 20_000;

/// Counts down, so that the newest entry comes first.
fn key_of(date: Time) -> String {
    format!("{:015}", time::LATEST_MS - date.timestamp_millis())
}

/// The action has happened by now, so a failure here must not make it look as if it had not.
async fn record(ledger: &Ledger, actor: Option<&Actor>, entry: AuditEntry) {
    static ORDER: AtomicU32 = AtomicU32::new(u32::MAX);
    let Some(actor) = actor else { return };
    let reason = entry.reason.or_else(|| actor.reason.clone());
    let entry = AuditEntry { date: ledger.0.now(), by: actor.name.clone(), reason, ..entry };
    let order = ORDER.fetch_sub(1, Ordering::Relaxed);
    let key = format!("{PREFIX}{}-{order:08x}-{}", key_of(entry.date), JobId::random());
    if let Err(error) = ledger.put(&key, &entry).await {
        tracing::error!(%error, ?entry, "could not write to the audit trail");
    }
}

fn mentions(entry: &AuditEntry, word: &str) -> bool {
    let (queue, job) = (entry.queue.as_ref().map(ToString::to_string), entry.job.map(|job| job.to_string()));
    let texts = [entry.by.as_ref(), Some(&entry.action), queue.as_ref(), job.as_ref(), entry.reason.as_ref()];
    texts.into_iter().flatten().any(|text| text.to_lowercase().contains(word))
}

#[doc(hidden)]
impl Jobdeck {
    /// Records `entry` with the time and the actor's name.
    pub async fn audit(&self, entry: AuditEntry) {
        record(&self.ledger(), self.actor.as_deref(), entry).await;
    }

    /// The entries after `cursor` that mention every word of `search`.
    pub async fn audit_trail(&self, search: &str, cursor: Option<String>, limit: usize) -> Result<AuditPage> {
        let (search, limit) = (search.to_lowercase(), limit.clamp(1, limits::PAGE_ROWS));
        let (mut entries, mut after): (Vec<AuditEntry>, String) = (Vec::new(), cursor.unwrap_or_default());
        let rows = if search.trim().is_empty() { limit + 1 } else { limits::PAGE_ROWS };
        for _ in 0..MOST_READ / rows {
            let read: Vec<(String, AuditEntry)> = self.ledger().list(PREFIX, &after, rows).await?;
            let is_last = read.len() < rows;
            for (key, entry) in read {
                if search.split_whitespace().all(|word| mentions(&entry, word)) {
                    if entries.len() == limit {
                        return Ok(AuditPage { entries, next: Some(after) });
                    }
                    entries.push(entry);
                }
                after = key;
            }
            if is_last {
                return Ok(AuditPage { entries, next: None });
            }
        }
        Ok(AuditPage { entries, next: Some(after) })
    }

    pub(crate) async fn trim_audit_trail(&self) -> Result<()> {
        self.ledger().remove_after(PREFIX, &key_of(self.now() - KEPT_FOR)).await
    }
}

#[doc(hidden)]
impl Queue {
    pub async fn audit(&self, action: impl Into<String>, job: Option<JobId>) {
        let entry = AuditEntry {
            action: action.into(),
            queue: Some(self.name().clone()),
            job,
            ..AuditEntry::default()
        };
        record(&self.ledger(), self.actor(), entry).await;
    }
}
