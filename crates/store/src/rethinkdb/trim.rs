//! Works out how a change trims a log that it would take past its limits.

use jobdeck_model::{Change, Effect, LogEntry, Result, log_format, log_limit};
use serde_json::{Value, json};

use super::pool::Pool;
use super::term::{Term, array, branch, func, null};
use super::update::Trim;
use super::{decode, document, projection};
use crate::Batch;

/// Works out how the change trims the log of its job's row, which is the one item of `rows`.
pub(super) async fn plan_trim(
    pool: &Pool,
    batch: &Batch,
    change: &Change,
    rows: Term,
) -> Result<Option<Trim>> {
    let Effect::Update { events, skipped_lines, .. } = &change.effect else { return Ok(None) };
    let outline = |entry: Term| {
        let kept = json!(["date", "status", "retryCount", "processCount", "message"]);
        array([branch(entry.is_a("OBJECT"), entry.pluck(kept), null()), projection::byte_count(&entry)])
    };
    let read = |row: Term| array([projection::lean_head(&row), projection::log(&row).map(func(outline))]);
    let mut found = pool.rows(rows.map(func(read))).await?;
    let Some(found) = found.first_mut() else { return Ok(None) };
    let Ok(state) = projection::state_of(&mut found[0], &batch.queue) else { return Ok(None) };
    let size = |bytes: &Value| bytes.as_u64().unwrap_or(0) as usize;
    let stored = found[1].as_array().into_iter().flatten();
    let log: Vec<(LogEntry, usize)> = stored
        .map(|pair| (decode::log_entry(&pair[0], state.date_created), size(&pair[1])))
        .chain(
            events
                .iter()
                .map(log_format::render)
                .map(|entry| (entry.clone(), document::log_entry(&entry).to_string().len())),
        )
        .collect();
    let plan = log_limit::trim(&log, decode::log_dropped(&found[0]), *skipped_lines, batch.log_limit);
    Ok(Some(Trim { revision: state.revision, plan }))
}
