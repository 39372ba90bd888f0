//! Judges a fault run by what the store holds, what was acknowledged, and what the handlers wrote down.

use std::collections::{HashMap, HashSet};

use jobdeck::{Job, JobId, LogEntry, Status};

/// Each line of `runs` is a job's id and an attempt's number.
pub fn violations(
    stored: &[Job],
    acknowledged: &[JobId],
    cancelled: &HashSet<JobId>,
    runs: &str,
) -> Vec<String> {
    let by_id: HashMap<JobId, &Job> = stored.iter().map(|job| (job.id, job)).collect();
    let mut found: Vec<String> =
        acknowledged.iter().filter(|id| !by_id.contains_key(id)).map(|id| format!("{id} was lost")).collect();
    let mut ran = HashSet::new();
    found.extend(runs.lines().filter(|run| !ran.insert(*run)).map(|run| format!("attempt {run} ran twice")));

    for job in stored {
        let id = job.id;
        let mut ended = HashSet::new();
        for attempt in
            job.log.iter().filter(|entry| is_outcome(entry)).filter_map(|entry| entry.process_count)
        {
            found.extend(
                (!ended.insert(attempt)).then(|| format!("attempt {attempt} of {id} has two outcomes")),
            );
        }
        let cancel = job.log.iter().position(|entry| entry.status == Some(Status::Cancelled));
        if cancelled.contains(&id) || cancel.is_some() {
            if job.status != Status::Cancelled || cancel != Some(job.log.len() - 1) {
                found.push(format!("{id} was cancelled, went on, and is {}", job.status));
            }
        } else if job.status != Status::Completed
            || !ran.contains(format!("{id} {}", job.process_count).as_str())
        {
            found.push(format!("{id} is {}, and no run completed it", job.status));
        } else if ended.len() != job.process_count as usize {
            found.push(format!("{id} has {} outcomes for {} attempts", ended.len(), job.process_count));
        }
    }
    found
}

fn is_outcome(entry: &LogEntry) -> bool {
    entry.is_completion() || entry.is_pass_back() || entry.error().is_some()
}
