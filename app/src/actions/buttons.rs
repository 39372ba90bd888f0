use jobdeck_model::{JobState, QueueName, Status};
use leptos::prelude::*;

use super::{Actions, Prompt, is_viewer};
use crate::live::Live;
use crate::protocol::{Action, QueueAction};

/// The buttons that move a job along, as far as its status allows. Each keeps its place when the others go.
#[component]
pub(crate) fn JobButtons(#[prop(into)] job: Signal<JobState>, #[prop(optional)] in_row: bool) -> AnyView {
    if is_viewer() {
        return ().into_any();
    }
    let class = if in_row { "small" } else { "" };
    let (live, actions) = (Live::get(), Actions::get());
    let standing = Memo::new(move |_| {
        let job = job.read();
        (job.status, job.status.is_pending() && !job.is_due(live.ticking_now()))
    });
    let perform = move |action: Action| actions.without_asking(actions.perform(job.get_untracked(), action));
    let ask = move |prompt: fn(JobState) -> Prompt| actions.ask(prompt(job.get_untracked()));
    // One effect for them all, since a busy list makes hundreds of rows a second.
    let buttons = move || {
        let (status, is_early) = standing.get();
        // In a row it shares a place with Delay, and not with "Run now", where a second click could land on it.
        // Where both apply, only its key is left.
        let retry_class =
            if in_row && status.is_pending() { "key-only".to_owned() } else { format!("{class} delay") };
        let retry =
            move |_| if status == Status::Completed { ask(Prompt::Rerun) } else { perform(Action::Retry) };
        (
            is_early.then(|| view! { <button class=format!("{class} start") data-key="n" on:click=move |_| perform(Action::RunNow)>"Run now"</button> }),
            status.can_retry().then(|| view! { <button class=retry_class data-key="r" on:click=retry>"Retry"</button> }),
            status.is_pending().then(|| view! { <button class=format!("{class} delay") data-key="d" on:click=move |_| ask(Prompt::Delay)>"Delay"</button> }),
            status.can_cancel().then(|| view! { <button class=format!("{class} cancel") data-key="c" on:click=move |_| ask(Prompt::Cancel)>"Cancel"</button> }),
            (in_row && status.can_edit()).then(|| view! { <button class="key-only" data-key="e" on:click=move |_| actions.ask_to_edit(&job.read_untracked())></button> }),
        )
    };
    buttons.into_any()
}

#[component]
pub(crate) fn PauseButton(queue: QueueName, #[prop(optional)] class: &'static str) -> AnyView {
    let (card, actions) = (Live::get().card(queue.clone()), Actions::get());
    let is_paused = move || card.read().as_ref().is_some_and(|card| card.summary.paused);
    let toggle = move |_| {
        if untrack(is_paused) {
            actions.without_asking(actions.control(queue.clone(), QueueAction::Resume));
        } else {
            actions.ask(Prompt::Pause(queue.clone()));
        }
    };
    view! { <button class=class hidden=is_viewer() on:click=toggle>{move || if is_paused() { "Resume" } else { "Pause" }}</button> }.into_any()
}

#[component]
pub(crate) fn ConcurrencyButton(queue: QueueName, #[prop(optional)] class: &'static str) -> AnyView {
    let actions = Actions::get();
    view! { <button class=class hidden=is_viewer() on:click=move |_| actions.ask(Prompt::Concurrency(queue.clone()))>"Concurrency"</button> }
        .into_any()
}
