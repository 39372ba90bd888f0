//! The bulk operations, the newest first.

use jobdeck_model::{BulkAction, Operation, OperationState, StatusFilter};
use leptos::prelude::*;

use crate::actions::{Actions, Prompt, is_viewer};
use crate::components::{Loaded, Moment, ProgressBar, Snippet, StableList, Title};
use crate::live::{Live, Refresher};
use crate::{paths, server_fns, words};

#[component]
pub(crate) fn OperationsPage() -> AnyView {
    let data = Resource::new(|| (), |()| server_fns::load_operations());
    view! { <Loaded data page=operations_view /> }.into_any()
}

fn operations_view(first: Vec<Operation>) -> AnyView {
    let operations = RwSignal::new(first);
    follow_operations(Refresher::of(operations, server_fns::load_operations).every(5));
    view! {
        <Title text="Operations" />
        <div class="page-head"><h1>"Operations"</h1></div>
        <section class="panel operations" aria-label="Operations">
            <StableList items=operations key=|operation| operation.id row=|operation| view! { <OperationRow operation /> }.into_any() />
            <Show when=move || operations.read().is_empty()>
                <div class="empty">
                    <h2>"No bulk operations yet"</h2>
                    <p>"Tick rows in a queue or search it, then retry, cancel, delay, reprioritise or delete them all at once."</p>
                    <a class="button" href=paths::to(paths::ERRORS)>"Start from the errors"</a>
                    <p>"Or from the command line:"</p>
                    <Snippet text="jobdeck retry emails --status terminated".to_owned() />
                </div>
            </Show>
        </section>
    }
    .into_any()
}

pub(super) fn follow_operations(refresher: Refresher) {
    let (live, actions) = (Live::get(), Actions::get());
    refresher.when(Memo::new(move |_| Some(live.store.read().operations_digest)));
    actions.on_operated(move || refresher.request());
}

pub(super) fn title(operation: &Operation) -> String {
    format!("{} {}", words::verb(operation.action), words::counted(operation.total, "job"))
}

/// Says which jobs the operation is for.
pub(super) fn scope(operation: &Operation) -> String {
    let list = match operation.status.as_ref().and_then(|status| status.parse().ok()) {
        None => "Chosen one by one".to_owned(),
        // The search may name statuses of its own.
        Some(StatusFilter::All) if !operation.search.is_empty() => {
            return format!("Matching {}", operation.search);
        }
        Some(StatusFilter::All) => "Any status".to_owned(),
        Some(list) => format!("Under “{}”", words::status(list)),
    };
    if operation.search.is_empty() { list } else { format!("{list}, matching {}", operation.search) }
}

pub(super) fn totals(operation: &Operation) -> String {
    let [done, skipped, left] = [operation.done, operation.skipped, operation.left()].map(words::number);
    let totals = format!("{done} done, {skipped} skipped");
    if operation.left() > 0 { format!("{totals}, {left} left") } else { totals }
}

/// How the jobs of a retry have ended so far.
pub(super) fn outcomes(operation: &Operation) -> Option<String> {
    let parts = [
        (operation.succeeded, "succeeded"),
        (operation.failed_again, "failed again"),
        (operation.pending, "still to run"),
    ];
    let part = |(jobs, what): (u64, &str)| (jobs > 0).then(|| format!("{} {what}", words::number(jobs)));
    Some(parts.into_iter().filter_map(part).collect::<Vec<String>>().join(", "))
        .filter(|text| !text.is_empty())
}

/// The status whose colour it has, and its word. A retry is green only once all its jobs have succeeded.
fn look(operation: &Operation) -> (&'static str, &'static str) {
    match operation.state {
        OperationState::Prepared => ("scheduled", "Not started"),
        OperationState::Running => ("active", "Running"),
        OperationState::Finished if operation.failed_again * 2 > operation.done => {
            ("terminated", "Most failed")
        }
        OperationState::Finished if operation.failed_again > 0 => ("failed", "Finished"),
        OperationState::Finished
            if operation.action == BulkAction::Retry && operation.succeeded < operation.done =>
        {
            ("ready", "Finished")
        }
        OperationState::Finished => ("completed", "Finished"),
        OperationState::Stopped => ("cancelled", "Stopped"),
        OperationState::Halted => ("terminated", "Halted"),
    }
}

#[component]
pub(super) fn State(operation: Memo<Operation>) -> AnyView {
    let look = Memo::new(move |_| look(&operation.read()));
    view! { <span class="status" data-status=move || look.get().0><i class="dot"></i>{move || look.get().1}</span> }.into_any()
}

#[component]
pub(super) fn Progress(operation: Memo<Operation>) -> AnyView {
    let percent = Signal::derive(move || {
        operation.with(|it| 100.0 - 100.0 * it.left() as f64 / it.total.max(1) as f64)
    });
    view! { <ProgressBar percent colour=Signal::derive(move || look(&operation.read()).0) /> }.into_any()
}

#[component]
pub(super) fn Controls(operation: Memo<Operation>, #[prop(optional)] class: &'static str) -> AnyView {
    if is_viewer() {
        return ().into_any();
    }
    let (actions, id) = (Actions::get(), operation.read_untracked().id);
    let stop = move |_| {
        actions.without_asking(async move {
            let stopped = server_fns::stop_operation(id).await?;
            actions.announce(format!("Stopped, with {}", totals(&stopped)));
            Ok(())
        });
    };
    let state = Memo::new(move |_| operation.read().state);
    view! {
        <Show when=move || state.get() == OperationState::Running><button class=class on:click=stop>"Stop"</button></Show>
        <Show when=move || matches!(state.get(), OperationState::Stopped | OperationState::Halted)>
            <button class=format!("{class} primary") on:click=move |_| actions.ask(Prompt::Resume(operation.get_untracked()))>"Continue"</button>
        </Show>
    }
    .into_any()
}

#[component]
fn OperationRow(operation: Memo<Operation>) -> AnyView {
    let first = operation.get_untracked();
    let progress = move || {
        operation.with(|it| outcomes(it).filter(|_| it.done == it.total).unwrap_or_else(|| totals(it)))
    };
    view! {
        <li data-row>
            <State operation />
            <div class="what">
                <a class="name" href=paths::operation(first.id)>{format!("{} in {}", title(&first), first.queue)}</a>
                <span class="second">{scope(&first)}</span>
            </div>
            <div class="what"><Progress operation /><span class="second">{progress}</span></div>
            <span class="quiet seen"><Moment time=first.date_created /></span>
            <div class="buttons"><Controls operation class="small" /></div>
        </li>
    }
    .into_any()
}
