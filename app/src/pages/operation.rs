//! One bulk operation: how far it is, and how its first jobs fared.

use jobdeck_model::{BulkAction, Operation, OperationState, Selection, StatusFilter};
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;

use super::operations::{Controls, Progress, State, follow_operations, outcomes, scope, title, totals};
use crate::actions::{Actions, Prompt, is_viewer};
use crate::components::{Each, Loaded, Row, Title, job_row};
use crate::live::{Live, Refresher, local_date};
use crate::protocol::{JobChanges, ListedJob, OperationReport, Topic};
use crate::{paths, server_fns, words};

#[component]
pub(crate) fn OperationPage() -> AnyView {
    let params = use_params_map();
    let data = Resource::new(move || params.read().get("id").unwrap_or_default(), server_fns::load_operation);
    view! { <Loaded data page=operation_view /> }.into_any()
}

fn sentence(operation: &Operation) -> String {
    let outlook = match (operation.state, operation.terms.per_second) {
        (OperationState::Running, Some(rate)) if operation.cause.is_none() => {
            format!("About {} to go.", words::time_at_rate(operation.left(), rate))
        }
        _ => operation.cause.clone().unwrap_or_default(),
    };
    let outcomes =
        outcomes(operation).map(|outcomes| format!(" Of those done, {outcomes}.")).unwrap_or_default();
    format!("{}.{outcomes} {outlook}", totals(operation))
}

#[component]
fn RetryFailures(operation: Memo<Operation>) -> AnyView {
    let (actions, is_viewer) = (Actions::get(), is_viewer());
    let ask = move |_| {
        let Operation { id, queue, action, .. } = operation.get_untracked();
        actions.without_asking(async move {
            let ids = Some(server_fns::load_failures(id).await?);
            let selection =
                Selection { action, filter: StatusFilter::All, search: String::new(), ids, limit: None };
            actions.ask_unless_asking(Prompt::Bulk(queue, selection));
            Ok(())
        });
    };
    view! { <button data-key="r" hidden=move || is_viewer || operation.read().failed_again == 0 on:click=ask>"Retry the failures"</button> }
        .into_any()
}

fn facts(operation: &Operation, live: Live) -> Vec<(&'static str, String)> {
    let (terms, date) = (&operation.terms, |date| local_date(live, date));
    let rate = terms.per_second.map_or_else(|| "No limit".to_owned(), |rate| format!("{rate} a second"));
    let facts = [
        ("Jobs", Some(scope(operation))),
        ("Priority", terms.priority.map(|priority| words::sentence(priority.as_str()))),
        ("Due", terms.date_enable.map(date)),
        ("Rate", Some(rate)),
        ("Started by", operation.by.clone()),
        ("Reason", terms.reason.clone()),
        ("Chosen", Some(date(operation.date_created))),
        ("Ended", operation.date_finished.map(date)),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// Counts the jobs by status, as in "9 completed, 1 gave up".
fn fates(jobs: &[ListedJob], live: Live) -> String {
    let now = live.ticking_now();
    let part = |list: StatusFilter| {
        let count = jobs.iter().filter(|job| job.state.listed_under(now) == list).count();
        (count > 0).then(|| format!("{count} {}", words::status(list).to_lowercase()))
    };
    words::LISTS.into_iter().rev().filter_map(part).collect::<Vec<String>>().join(", ")
}

fn operation_view(first: OperationReport) -> AnyView {
    let (live, Operation { id, queue, action, .. }, heading) =
        (Live::get(), first.operation.clone(), title(&first.operation));
    let report = RwSignal::new(first);
    let refresher = Refresher::of(report, move || server_fns::load_operation(id.to_string())).every(2);
    follow_operations(refresher);
    let operation = Memo::new(move |_| report.read().operation.clone());
    let jobs = Memo::new(move |_| report.read().first_jobs.clone());
    let (ids, own_queue) = (Memo::new(move |_| operation.read().first_jobs.clone()), queue.clone());
    let topic = move || Some(Topic::Jobs { queue: own_queue.clone(), ids: ids.get(), previews: Vec::new() });
    live.follow(topic, move |_: JobChanges| refresher.request());
    let row = move |first: ListedJob| {
        let row = Row::new(first);
        let followed = row.clone();
        Effect::new(move || {
            jobs.get()
                .into_iter()
                .filter(|job| job.state.id == followed.id)
                .for_each(|job| followed.update(job))
        });
        job_row(row, None)
    };
    let fact = |(label, text): (&'static str, String)| view! { <div><dt>{label}</dt><dd>{text}</dd></div> };
    view! {
        <Title text=heading.clone() />
        <div class="page-head">
            <nav class="crumbs" aria-label="Breadcrumb">
                <a href=paths::to(paths::OVERVIEW)>"Overview"</a>
                <a href=paths::queue(&queue)>{queue.to_string()}</a>
            </nav>
            <h1>{heading}</h1>
        </div>
        <section class="panel job-status" aria-label="Status">
            <State operation />
            <p class="why">{move || sentence(&operation.read())}</p>
            <Progress operation />
            <RetryFailures operation />
            <Controls operation />
        </section>
        <div class="column">
            <Show when=move || action != BulkAction::Delete && !jobs.read().is_empty()>
                <section class="panel list unticked" aria-label="First jobs">
                    <header>
                        <h2>{move || format!("The first {}", jobs.read().len())}</h2>
                        <span class="quiet">{move || fates(&jobs.read(), live)}</span>
                    </header>
                    <ol><Each each=move || jobs.get() key=|job| job.state.id children=row /></ol>
                </section>
            </Show>
            <section class="panel" aria-label="Details">
                <dl class="facts">{move || facts(&operation.read(), live).into_iter().map(fact).collect_view()}</dl>
            </section>
        </div>
    }
    .into_any()
}
