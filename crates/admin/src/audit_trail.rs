//! Reads and trims the audit trail, which the engine writes.

use chrono::TimeDelta;
use jobdeck::Jobdeck;
use jobdeck::internals::{AUDIT_ENTRIES, audit_name_at};
use jobdeck_model::{AuditEntry, AuditPage, QueueScope, Result, limits};

const KEPT_FOR: TimeDelta = TimeDelta::days(366);
/// The most entries read for one page, so that a search with few matches gives short pages and not slow ones.
const MOST_READ: usize = 20_000;

fn mentions(entry: &AuditEntry, word: &str) -> bool {
    let (queue, job) = (entry.queue.as_ref().map(ToString::to_string), entry.job.map(|job| job.to_string()));
    let texts = [entry.by.as_ref(), Some(&entry.action), queue.as_ref(), job.as_ref(), entry.reason.as_ref()];
    texts.into_iter().flatten().any(|text| text.to_lowercase().contains(word))
}

/// An entry that is about no queue, such as a new token, is only for a reader who may use every queue.
fn is_within(entry: &AuditEntry, scope: &QueueScope) -> bool {
    let mut queues = entry.queue.iter().chain(&entry.queues).peekable();
    scope.is_everything() || (queues.peek().is_some() && scope.has_all(queues))
}

/// The entries after `cursor` that mention every word of `search`.
pub async fn page(client: &Jobdeck, search: &str, cursor: Option<String>, limit: usize) -> Result<AuditPage> {
    let (search, limit) = (search.to_lowercase(), limit.clamp(1, limits::PAGE_ROWS));
    let (mut entries, mut after): (Vec<AuditEntry>, String) = (Vec::new(), cursor.unwrap_or_default());
    let scope = client.queue_scope();
    let rows = if search.trim().is_empty() && scope.is_everything() { limit + 1 } else { limits::PAGE_ROWS };
    for _ in 0..MOST_READ / rows {
        let read: Vec<(String, AuditEntry)> = AUDIT_ENTRIES.of(client.kv()).list(&after, rows).await?;
        let is_last = read.len() < rows;
        for (key, entry) in read {
            if is_within(&entry, scope) && search.split_whitespace().all(|word| mentions(&entry, word)) {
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

pub(crate) async fn trim(client: &Jobdeck) -> Result<()> {
    AUDIT_ENTRIES.of(client.kv()).remove_after(&audit_name_at(client.now() - KEPT_FOR)).await
}
