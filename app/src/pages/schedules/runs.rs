//! A schedule's last runs: as a strip of marks, and unfolded as a list.

use jobdeck_model::{QueueName, Run, RunKind, ScheduleReport, Status, StatusFilter};
use leptos::prelude::*;

use crate::components::{Moment, track_open};
use crate::live::{Live, local_date};
use crate::{paths, words};

#[derive(Clone, PartialEq)]
pub(super) struct Runs {
    queue: QueueName,
    starts_workflows: bool,
    /// The latest first.
    runs: Vec<Run>,
}

impl Runs {
    pub(super) fn of(report: &ScheduleReport) -> Self {
        let schedule = &report.schedule;
        Self {
            queue: schedule.queue.clone(),
            starts_workflows: schedule.workflow.is_some(),
            runs: report.runs.clone(),
        }
    }

    /// The page of the run's job or workflow. A run that was left out for a retry leads to what is retrying.
    fn page_of(&self, run: &Run) -> Option<String> {
        let own = run.job.map(|id| paths::job(&self.queue, id)).or(run.workflow.map(paths::workflow));
        let in_the_way = run.retrying.filter(|_| run.kind == RunKind::Overlapped);
        let page = |id| if self.starts_workflows { paths::workflow(id) } else { paths::job(&self.queue, id) };
        own.filter(|_| run.status.is_some()).or(in_the_way.map(page))
    }

    /// Counts the runs by how they went, as in "7 completed, 2 left out, 1 will retry".
    fn summary(&self) -> String {
        let mut tallies: Vec<(String, usize)> = Vec::new();
        for run in &self.runs {
            let word = match run.kind {
                RunKind::Overlapped => "left out".to_owned(),
                _ => outcome(run).1.to_lowercase(),
            };
            match tallies.iter_mut().find(|(own, _)| *own == word) {
                Some((_, count)) => *count += 1,
                None => tallies.push((word, 1)),
            }
        }
        tallies.iter().map(|(word, count)| format!("{count} {word}")).collect::<Vec<String>>().join(", ")
    }
}

/// The status whose colour the run has, and its outcome in words.
fn outcome(run: &Run) -> (&'static str, &'static str) {
    match (run.kind, run.status) {
        (RunKind::Missed, _) => ("failed", "Missed"),
        (RunKind::Overlapped, _) if run.retrying.is_some() => ("failed", "Left out for a retry"),
        (RunKind::Overlapped, _) => ("failed", "Left out: overlap"),
        (_, None) => ("cancelled", "Job not found"),
        (_, Some(status)) => (status.as_str(), words::status(StatusFilter::Only(status))),
    }
}

/// The outcome, and what was unusual about the start.
fn described(run: &Run) -> String {
    let how = match run.kind {
        RunKind::Added | RunKind::Late if run.retrying.is_some() => " (replacing)",
        RunKind::Late => " (late)",
        RunKind::Manual => " (by hand)",
        _ => "",
    };
    format!("{}{how}", outcome(run).1)
}

/// So that a mark does not speak by its colour alone.
fn sign(run: &Run) -> &'static str {
    match run.status {
        Some(Status::Completed) => "tick",
        Some(Status::Terminated) => "cross",
        Some(Status::Failed) => "alert",
        Some(Status::Cancelled) | None => "dash",
        Some(_) => "pending",
    }
}

fn duration(run: &Run) -> Option<String> {
    run.duration.map(|ms| words::run_time(ms as i64))
}

#[component]
pub(super) fn RunStrip(runs: Memo<Runs>) -> AnyView {
    let live = Live::get();
    let strip = move || {
        let all = runs.read();
        let Some(latest) = all.runs.first() else {
            return view! { <span class="quiet">"None yet"</span> }.into_any();
        };
        let with_time = |run: &Run| {
            described(run) + &duration(run).map(|time| format!(", ran {time}")).unwrap_or_default()
        };
        let mark = |run: &Run| {
            let (label, href) =
                (format!("{}, {}", with_time(run), local_date(live, run.date)), all.page_of(run));
            let role = href.is_none().then_some("img");
            view! { <a class=sign(run) data-status=outcome(run).0 href=href role=role title=label.clone() aria-label=label></a> }
        };
        view! {
            <span class="marks">{all.runs.iter().rev().map(mark).collect_view()}</span>
            <span class="second">{with_time(latest)} ", " <Moment time=latest.date /></span>
        }
        .into_any()
    };
    strip.into_any()
}

#[component]
pub(super) fn RunTable(runs: Memo<Runs>) -> AnyView {
    let (live, is_open) = (Live::get(), RwSignal::new(false));
    let table = move || {
        let all = runs.read();
        let row = |run: &Run| {
            let link = all.page_of(run).map(
                |href| view! { <a href=href>{if all.starts_workflows { "Workflow" } else { "Job" }}</a> },
            );
            view! {
                <tr>
                    <td><span class="exact">{local_date(live, run.date)}</span><Moment time=run.date /></td>
                    <td><span class="status" data-status=outcome(run).0><i class="dot"></i>{described(run)}</span></td>
                    <td>{duration(run).unwrap_or_else(|| "–".to_owned())}</td>
                    <td>{link}</td>
                </tr>
            }
        };
        view! {
            <table>
                <thead><tr><th>"Due"</th><th>"Outcome"</th><th>"Ran for"</th><th>"Open"</th></tr></thead>
                <tbody>{all.runs.iter().map(row).collect_view()}</tbody>
            </table>
        }
    };
    view! {
        <details class="runs" hidden=move || runs.read().runs.is_empty() on:toggle=track_open(is_open)>
            <summary>{move || runs.with(|all| format!("Last {}: {}", words::counted(all.runs.len() as u64, "run"), all.summary()))}</summary>
            <Show when=move || is_open.get()>{table}</Show>
        </details>
    }
    .into_any()
}
