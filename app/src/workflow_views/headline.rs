//! Says in one sentence what a workflow waits for, or where it failed.

use std::collections::{BTreeSet, HashMap};

use jobdeck_model::{JobState, QueueName, Status, WorkflowId, WorkflowSummary, summary, workflow};

use super::{link_to, urgency};
use crate::protocol::Headline;
use crate::words::{counted, number, run_time};

fn summary_of(id: WorkflowId, jobs: &[JobState]) -> WorkflowSummary {
    let mut tallies: HashMap<Status, u64> = HashMap::new();
    jobs.iter().for_each(|job| *tallies.entry(job.status).or_default() += 1);
    let counts = summary::counts(|status| tallies.get(&status).copied().unwrap_or(0), 0, 0);
    let queues: BTreeSet<&QueueName> = jobs.iter().map(|job| &job.queue).collect();
    let name = jobs.iter().find_map(|job| Some(job.details.workflow.as_ref()?.name.clone()));
    let added = jobs.iter().map(|job| job.date_created).min().unwrap_or_default();
    workflow::summary(id, name.unwrap_or_default(), queues.into_iter().cloned().collect(), added, counts)
}

pub(super) fn of(id: WorkflowId, jobs: &[JobState]) -> Headline {
    let summary = summary_of(id, jobs);
    let lead = jobs.iter().min_by_key(|job| urgency(job)).filter(|job| job.status != Status::Completed);
    let Some(lead) = lead else {
        let ended = jobs.iter().filter_map(|job| job.date_finished).max().unwrap_or(summary.date_created);
        let took = run_time((ended - summary.date_created).num_milliseconds());
        let opening = format!("{} completed in {took}.", counted(summary.counts.total, "job"));
        return Headline { summary, opening, job: None, closing: String::new(), error: None, causes: 0 };
    };

    let count = |test: &dyn Fn(&JobState) -> bool| jobs.iter().filter(|job| test(job)).count() as u64;
    let is_consequence =
        |job: &JobState| job.status == Status::Cancelled && job.details.cancelled_by.is_some();
    let others = count(&|job| urgency(job) == urgency(lead)) - 1;
    let and = if others == 0 { String::new() } else { format!(" and {}", counted(others, "other job")) };
    let [is, was] = if others == 0 { ["is", "was"] } else { ["are", "were"] };
    let so = match count(&is_consequence) {
        0 => String::new(),
        1 => ", so 1 later job was cancelled".to_owned(),
        later => format!(", so {} later jobs were cancelled", number(later)),
    };
    let (opening, closing) = match lead.status {
        Status::Terminated => ("", format!("{and} gave up{so}.")),
        Status::Cancelled if is_consequence(lead) => {
            ("", format!("{and} {was} cancelled, because an earlier job did not complete."))
        }
        Status::Cancelled => ("", format!("{and} {was} cancelled{so}.")),
        Status::Failed => ("Waiting for ", format!("{and}, which failed and will retry.")),
        Status::Active => ("Waiting for ", format!("{and}, which {is} running.")),
        Status::Blocked => ("", format!("{and} {is} blocked by a job outside this workflow.")),
        _ => ("Waiting for ", format!("{and} to start.")),
    };
    Headline {
        summary,
        opening: opening.to_owned(),
        job: Some(link_to(lead)),
        closing,
        error: lead.error.clone().filter(|_| matches!(lead.status, Status::Terminated | Status::Failed)),
        causes: count(&|job| {
            matches!(job.status, Status::Terminated | Status::Cancelled) && !is_consequence(job)
        }),
    }
}
