//! Writes the audit trail: what was done through a connection that acts for someone.

use std::sync::atomic::{AtomicU32, Ordering};

use jobdeck_model::{Actor, AuditEntry, JobId, Time, time};
use jobdeck_store::{Keyspace, Store};

/// The audit trail. Each key starts with the [`name_at`] of the entry's date.
pub const ENTRIES: Keyspace<AuditEntry> = Keyspace::new("audit/");

/// The start of the key for an entry of this date. It counts down, so that the newest entry sorts first.
pub fn name_at(date: Time) -> String {
    format!("{:015}", time::LATEST_MS - date.timestamp_millis())
}

/// Writes the entry with the time and the actor's name. An error is only logged, because the action has happened and
/// must not look as if it had failed.
pub(crate) async fn record(store: &dyn Store, actor: Option<&Actor>, entry: AuditEntry) {
    static ORDER: AtomicU32 = AtomicU32::new(u32::MAX);
    let Some(actor) = actor else { return };
    let reason = entry.reason.or_else(|| actor.reason.clone());
    let entry = AuditEntry { date: store.now(), by: actor.name.clone(), reason, ..entry };
    let order = ORDER.fetch_sub(1, Ordering::Relaxed);
    let name = format!("{}-{order:08x}-{}", name_at(entry.date), JobId::random());
    if let Err(error) = ENTRIES.of(store.kv()).put(&name, &entry).await {
        tracing::error!(%error, ?entry, "could not write to the audit trail");
    }
}
