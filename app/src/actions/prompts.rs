//! The dialogs.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use jobdeck::{ErrorKind, JobState, QueueName, Result, Status};
use leptos::html::Dialog;
use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_router::hooks::use_location;

use super::{Actions, Prompt};
use crate::parts::{FormError, FormErrors, JobFields, JobForm, TextField, When, WhenField};
use crate::protocol::{Action, WholeJob};

type Sent = Result<LocalBoxFuture<'static, Result<()>>>;

#[component]
pub(crate) fn Prompts() -> AnyView {
    let actions = Actions::get();
    let page = use_location().pathname;
    Effect::watch(move || page.get(), move |_, _, _| actions.prompt.set(None), false);
    let show = move |prompt: Prompt| {
        untrack(|| match prompt {
            Prompt::Cancel(job) => cancel(actions, job),
            Prompt::Delay(job) => delay(actions, job),
            Prompt::Delete(job) => delete(actions, job),
            Prompt::Edit(job) => edit(actions, &job),
            Prompt::Rerun(job) => rerun(actions, job),
            Prompt::Pause(queue) => pause(actions, queue),
        })
    };
    (move || actions.prompt.get().map(show)).into_any()
}

#[component]
fn Question(
    #[prop(into)] title: String,
    #[prop(into)] about: String,
    confirm: &'static str,
    #[prop(optional)] destructive: bool,
    errors: FormErrors,
    send: Box<dyn Fn() -> Sent>,
    #[prop(optional)] children: Option<Children>,
) -> AnyView {
    let (actions, dialog, busy) = (Actions::get(), NodeRef::<Dialog>::new(), RwSignal::new(false));
    dialog.on_load(|dialog| _ = dialog.show_modal());
    // Closing, rather than removing it, gives the focus back to where it was.
    let close = move || dialog.try_get_untracked().flatten().into_iter().for_each(|dialog| dialog.close());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let sent = send();
        busy.set(true);
        spawn_local(async move {
            let done = async { sent?.await }.await;
            busy.try_set(false);
            match done {
                Ok(()) => close(),
                Err(error) if errors.0.is_disposed() => actions.toasts.complain(error),
                Err(error) => errors.0.set(Some(error)),
            }
        });
    };
    view! {
        <dialog node_ref=dialog aria-labelledby="dialog-title" on:close=move |_: leptos::ev::Event| actions.prompt.set(None)>
            <form on:submit=submit novalidate>
                <h2 id="dialog-title">{title}</h2>
                <p class="about">{about}</p>
                {children.map(|children| children())}
                <FormError errors />
                <div class="form-buttons">
                    <button type="button" on:click=move |_| close()>"Close"</button>
                    <button type="submit" class=if destructive { "danger" } else { "primary" } disabled=busy>{confirm}</button>
                </div>
            </form>
        </dialog>
    }
    .into_any()
}

fn sending(
    actions: Actions,
    job: JobState,
    action: impl Fn() -> Result<Action> + 'static,
) -> Box<dyn Fn() -> Sent> {
    Box::new(move || Ok(actions.perform(job.clone(), untrack(&action)?).boxed_local()))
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
    let (when, errors, about) = (When::later(), FormErrors::new(), job.name.clone());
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
    let about = format!("{} will be gone for good, with its payload and log.", job.name);
    let send = sending(actions, job, || Ok(Action::Delete));
    view! { <Question title="Delete 1 job?" about confirm="Delete job" destructive=true errors=FormErrors::new() send /> }
        .into_any()
}

fn rerun(actions: Actions, job: JobState) -> AnyView {
    let about = format!("{} has already completed. Whatever it did, it will do again.", job.name);
    let send = sending(actions, job, || Ok(Action::Retry));
    view! { <Question title="Run 1 job again?" about confirm="Run again" errors=FormErrors::new() send /> }
        .into_any()
}

fn edit(actions: Actions, job: &WholeJob) -> AnyView {
    let (form, version) = (JobForm::new(Some(job), None), job.state.version());
    let about = "Its status stays as it is, and the old values go in its log.";
    let overwrites = Memo::new(move |was_told: Option<&bool>| {
        let is_told = form.errors.0.read().as_ref().is_some_and(|error| error.kind() == ErrorKind::Stale);
        is_told || was_told == Some(&true)
    });
    let send = sending(actions, job.state.clone(), move || {
        Ok(Action::Edit { request: form.request()?, version: (!overwrites.get()).then(|| version.clone()) })
    });
    view! {
        <Question title="Edit job" about confirm="Save" errors=form.errors send>
            <JobFields form />
            <Show when=move || overwrites.get()>
                <p class="outlook">"Nothing was saved. Save again to replace its payload and settings with these."</p>
            </Show>
        </Question>
    }
    .into_any()
}

fn pause(actions: Actions, queue: QueueName) -> AnyView {
    let (reason, errors, title) =
        (RwSignal::new(String::new()), FormErrors::new(), format!("Pause {queue}?"));
    let about = "No worker starts another job until the queue is resumed. Running jobs go on.";
    let send: Box<dyn Fn() -> Sent> =
        Box::new(move || Ok(actions.set_pause(queue.clone(), Some(reason.get_untracked())).boxed_local()));
    view! {
        <Question title about confirm="Pause queue" errors send>
            <TextField name="reason" label="Reason" hint="Optional; shown while it is paused" value=reason errors />
        </Question>
    }
    .into_any()
}
