//! The dialogs that start and resume an operation.

use std::collections::BTreeMap;

use jobdeck_model::{
    BulkAction, Operation, OperationState, QueueName, Result, Selection, Status, StatusFilter, Terms,
};
use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_router::hooks::use_navigate;

use super::Actions;
use super::question::{Question, sender};
use crate::components::{FormErrors, PriorityField, TextField, When, WhenField};
use crate::{paths, server_fns, words};

const TRIAL: u64 = 10;

pub(super) fn choose(actions: Actions, queue: QueueName, selection: Selection) -> AnyView {
    let (operation, errors, action) = (RwSignal::new(None), FormErrors::new(), selection.action);
    spawn_local(async move {
        match server_fns::prepare_operation(queue, selection).await {
            Ok(prepared) => _ = operation.try_set(Some(prepared)),
            Err(error) => _ = errors.0.try_set(Some(jobdeck_model::Error::new(error.kind(), error))),
        }
    });
    view! { <Confirm actions action operation errors is_new=true /> }.into_any()
}

pub(super) fn resume(actions: Actions, operation: Operation) -> AnyView {
    let (action, operation) = (operation.action, RwSignal::new(Some(operation)));
    view! { <Confirm actions action operation errors=FormErrors::new() is_new=false /> }.into_any()
}

#[derive(Clone, Copy)]
struct Form {
    action: BulkAction,
    is_new: bool,
    rate: RwSignal<String>,
    reason: RwSignal<String>,
    priority: RwSignal<String>,
    when: When,
    halts: RwSignal<bool>,
    is_trial: StoredValue<bool>,
}

impl Form {
    /// Returns the form as the body that the HTTP API takes.
    fn request(self) -> Result<String> {
        let is_trial = std::mem::take(&mut *self.is_trial.write_value());
        let mut request = BTreeMap::from([
            ("perSecond", self.rate.get()),
            ("reason", self.reason.get()),
            ("haltOnFailures", self.halts.get().to_string()),
        ]);
        request.extend(is_trial.then(|| ("tryFirst", TRIAL.to_string())));
        match self.action {
            BulkAction::Priority if self.is_new => request.extend([("priority", self.priority.get())]),
            BulkAction::Delay if self.is_new => request.extend([self.when.field()?]),
            _ => {}
        }
        request.retain(|_, value| !value.trim().is_empty());
        Ok(serde_json::to_string(&request).unwrap_or_default())
    }
}

#[component]
fn Confirm(
    actions: Actions,
    action: BulkAction,
    operation: RwSignal<Option<Operation>>,
    errors: FormErrors,
    is_new: bool,
) -> AnyView {
    let terms =
        operation.read_untracked().as_ref().map(|operation| operation.terms.clone()).unwrap_or_default();
    let form = Form {
        action,
        is_new,
        rate: RwSignal::new(terms.per_second.map(|rate| rate.to_string()).unwrap_or_default()),
        reason: RwSignal::default(),
        priority: RwSignal::new("high".to_owned()),
        when: When::later(),
        halts: RwSignal::new(terms.halt_on_failures != Some(false)),
        is_trial: StoredValue::new(false),
    };
    let left = Memo::new(move |_| operation.read().as_ref().map(Operation::left));
    let deed = move |jobs: u64| {
        format!("{} {}", words::verb(action), words::counted(jobs, if is_new { "job" } else { "more job" }))
    };
    let title = Signal::derive(move || match left.get() {
        None if errors.0.read().is_some() => "The jobs could not be counted".to_owned(),
        None => "Counting the jobs…".to_owned(),
        Some(0) => format!("No job to {}", words::verb(action).to_lowercase()),
        Some(jobs) => format!("{}?", deed(jobs)),
    });
    let about = Signal::derive(move || {
        operation.read().as_ref().map_or_else(|| "Nothing is changed yet.".to_owned(), about)
    });
    let confirm = Signal::derive(move || left.get().filter(|jobs| *jobs > 0).map(deed).unwrap_or_default());
    let navigate = use_navigate();
    let send = sender(move || {
        let (request, id, navigate) =
            (form.request()?, operation.read().as_ref().map(|known| known.id), navigate.clone());
        Ok(async move {
            let Some(id) = id else { return Ok(()) };
            let started = server_fns::start_operation(id, request).await?;
            actions.operated.notify();
            // Ticked rows show the outcome themselves, so their page stays open.
            if is_new && started.status.is_none() && started.terms.try_first.is_none() {
                actions.toasts.say(format!("Started to {}", deed(started.left()).to_lowercase()));
            } else if is_new {
                navigate(&paths::operation(id), paths::as_given());
            }
            Ok(())
        })
    });
    let trial = view! {
        <Show when=move || { left.get() > Some(TRIAL) }>
            <button type="button" on:click:target=move |event| {
                form.is_trial.set_value(true);
                let _ = event.target().form().map(|form| form.request_submit());
            }>
                {if is_new { "Try 10 first" } else { "Try 10 more" }}
            </button>
        </Show>
    };
    let destructive = matches!(action, BulkAction::Cancel | BulkAction::Delete);
    view! {
        <Question title about confirm destructive more_buttons=trial.into_any() errors send>
            <Show when=move || { left.get() > Some(0) }><Fields form left errors /></Show>
        </Question>
    }
    .into_any()
}

#[component]
fn Fields(form: Form, left: Memo<Option<u64>>, errors: FormErrors) -> AnyView {
    let own = match form.action {
        BulkAction::Priority if form.is_new => view! { <PriorityField value=form.priority /> }.into_any(),
        BulkAction::Delay if form.is_new => view! { <WhenField when=form.when errors /> }.into_any(),
        _ => ().into_any(),
    };
    let outlook = move || match Terms::rate(&form.rate.read()) {
        Ok(rate) => format!("It takes about {}.", words::time_at_rate(left.get().unwrap_or(0), rate)),
        Err(_) => "It runs on the server, so you can close this tab.".to_owned(),
    };
    view! {
        {own}
        <div>
            <div class="field-row">
                <TextField name="perSecond" label="Jobs per second" hint="No limit" value=form.rate errors />
                <TextField name="reason" label="Reason" hint="Optional" value=form.reason errors />
            </div>
            <p class="outlook">{outlook}</p>
        </div>
        <Show when=move || form.action == BulkAction::Retry>
            <label class="check">
                <input type="checkbox" prop:checked=form.halts on:change:target=move |event| form.halts.set(event.target().checked()) />
                "Halt if most of them fail again"
            </label>
        </Show>
    }
    .into_any()
}

fn about(operation: &Operation) -> String {
    if operation.state != OperationState::Prepared {
        return "They are the rest of the jobs that were chosen at the start.".to_owned();
    }
    let part = |(status, jobs): &(Status, u64)| {
        format!("{} under “{}”", words::number(*jobs), words::status(StatusFilter::Only(*status)))
    };
    let parts: Vec<String> = operation.by_status.iter().map(part).collect();
    let has = |wanted: Status| operation.by_status.iter().any(|(status, _)| *status == wanted);
    let sentences = [
        (!operation.search.is_empty()).then(|| format!("The search is {}.", operation.search)),
        (!parts.is_empty())
            .then(|| format!("Exactly these, and none that match later: {}.", parts.join(", "))),
        (operation.skipped > 0).then(|| {
            format!("It skips {} whose status does not allow it.", words::counted(operation.skipped, "job"))
        }),
        (operation.total == 0).then(|| "No job matches.".to_owned()),
        match operation.action {
            BulkAction::Retry if has(Status::Completed) => {
                Some("Whatever the completed ones did, they will do again.")
            }
            BulkAction::Cancel if has(Status::Active) => Some("The active ones will be stopped."),
            BulkAction::Delay if !parts.is_empty() => Some("Each gets the new time, even one that was due later."),
            BulkAction::Delete if has(Status::Active) => {
                Some("The active ones will be stopped, and all will be gone for good, with their payloads and logs.")
            }
            BulkAction::Delete if !parts.is_empty() => {
                Some("They will be gone for good, with their payloads and logs.")
            }
            _ => None,
        }
        .map(str::to_owned),
    ];
    sentences.into_iter().flatten().collect::<Vec<String>>().join(" ")
}
