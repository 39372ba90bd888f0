//! The dialogs, and those among them that are about one job.

use jobdeck_model::{JobState, Result, Status};
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use wasm_split_helpers::{SplitLoaderError, wasm_split};

use super::question::{Question, Sender, sender};
use super::{Actions, Prompt, bulk, edit, queue, schedule, workflow};
use crate::components::{FormErrors, TextField, When, WhenField};
use crate::keys::KeySheet;
use crate::live::local_date;
use crate::protocol::Action;
use crate::words;

#[component]
pub(crate) fn Prompts() -> AnyView {
    let actions = Actions::get();
    let page = use_location().pathname;
    Effect::watch(move || page.get(), move |_, _, _| actions.prompt.set(None), false);
    let dialogs = RwSignal::new(None::<Dialogs>);
    let fetch = move || async move {
        match dialog_bundle().await {
            Ok(fetched) => dialogs.set(Some(fetched)),
            Err(_) => {
                actions.prompt.set(None);
                actions
                    .toasts
                    .complain("the dialog could not be loaded; if the server is up, reload this page");
            }
        }
    };
    Effect::new(move || {
        if actions.prompt.read().is_some() && dialogs.read_untracked().is_none() {
            leptos::task::spawn_local(fetch());
        }
    });
    let shown = move || {
        let (dialog, prompt) = (dialogs.get()?, actions.prompt.get()?);
        Some(untrack(|| dialog(actions, prompt)))
    };
    shown.into_any()
}

type Dialogs = fn(Actions, Prompt) -> AnyView;

/// The dialogs' code is fetched when the first one is opened. It shares its fields with the page for adding.
#[wasm_split(forms, fallible)]
fn dialog_bundle() -> Result<Dialogs, SplitLoaderError> {
    Ok(dialog)
}

fn dialog(actions: Actions, prompt: Prompt) -> AnyView {
    match prompt {
        Prompt::Cancel(job) => cancel(actions, job),
        Prompt::Delay(job) => delay(actions, job),
        Prompt::Delete(job) => delete(actions, job),
        Prompt::Edit(job) => edit::ask(actions, &job),
        Prompt::Rerun(job) => rerun(actions, job),
        Prompt::Pause(name) => queue::pause(actions, name),
        Prompt::Concurrency(name, set) => queue::concurrency(actions, name, set),
        Prompt::Bulk(name, selection) => bulk::choose(actions, name, selection),
        Prompt::Resume(operation) => bulk::resume(actions, operation),
        Prompt::Schedule(like) => schedule::edit(actions, like),
        Prompt::DeleteSchedule(report) => schedule::delete(actions, report),
        Prompt::CancelWorkflow(summary) => workflow::cancel(actions, summary),
        Prompt::RetryWorkflow(summary) => workflow::retry(actions, summary),
        Prompt::DeleteWorkflow(summary) => workflow::delete(actions, summary),
        Prompt::Shortcuts => shortcuts(),
    }
}

fn shortcuts() -> AnyView {
    let about = "They act on the selected rows, the row that has the focus, or the page.";
    view! { <Question title="Keyboard shortcuts" about><KeySheet /></Question> }.into_any()
}

fn sending(actions: Actions, job: JobState, action: impl Fn() -> Result<Action> + 'static) -> Sender {
    sender(move || Ok(actions.perform(job.clone(), action()?)))
}

fn cancel(actions: Actions, job: JobState) -> AnyView {
    let (reason, errors) = (RwSignal::new(String::new()), FormErrors::new());
    let fate = if job.status == Status::Active { "is running, and will be stopped" } else { "will not run" };
    let about = format!("{} {fate}. You can retry it later.", job.name);
    let send = sending(actions, job, move || Ok(Action::Cancel { reason: reason.get() }));
    view! {
        <Question title="Cancel 1 job?" about confirm="Cancel job" destructive=true errors send>
            <TextField name="reason" label="Reason" hint="Optional; goes in the job's log" value=reason errors />
        </Question>
    }
    .into_any()
}

fn delay(actions: Actions, job: JobState) -> AnyView {
    let (now, due) = (actions.live.exact_now(), job.date_enable);
    let (is_blocked, errors) = (job.status == Status::Blocked, FormErrors::new());
    let when = if is_blocked { When::once_unblocked() } else { When::later_than(due, now) };
    let about = if is_blocked {
        format!("{} waits for other jobs, and no delay unblocks it.", job.name)
    } else if due > now {
        format!("{} is due {}, on {}.", job.name, words::relative(due, now), local_date(actions.live, due))
    } else {
        format!("{} is due now.", job.name)
    };
    let send = sending(actions, job, move || {
        when.field()
            .map(|(key, value)| Action::Delay { request: serde_json::json!({key: value}).to_string() })
    });
    view! {
        <Question title="Delay 1 job" about confirm="Delay job" errors send>
            <WhenField when errors />
        </Question>
    }
    .into_any()
}

fn delete(actions: Actions, job: JobState) -> AnyView {
    let first = if job.status == Status::Active { "is running. It will be stopped, and" } else { "will be" };
    let about = format!("{} {first} gone for good, with its payload and log.", job.name);
    let send = sending(actions, job, || Ok(Action::Delete));
    view! { <Question title="Delete 1 job?" about confirm="Delete job" destructive=true send /> }.into_any()
}

fn rerun(actions: Actions, job: JobState) -> AnyView {
    let about = format!("{} has already completed. Whatever it did, it will do again.", job.name);
    let send = sending(actions, job, || Ok(Action::Retry));
    view! { <Question title="Run 1 job again?" about confirm="Run again" send /> }.into_any()
}
