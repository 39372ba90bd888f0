use jobdeck::{JobState, QueueName, Status};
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
    let status = Memo::new(move |_| job.read().status);
    let is_early = Memo::new(move |_| status.get().is_pending() && !job.read().is_due(live.ticking_now()));
    let perform = move |action: Action| actions.without_asking(actions.perform(job.get_untracked(), action));
    let ask = move |prompt: fn(JobState) -> Prompt| actions.ask(prompt(job.get_untracked()));
    // In a row it shares a place with Delay, and not with "Run now", where a second click could land on it.
    let can_retry = move || status.get().can_retry() && !(in_row && status.get().is_pending());
    view! {
        <Show when=move || is_early.get()>
            <button class=format!("{class} start") data-key="n" on:click=move |_| perform(Action::RunNow)>"Run now"</button>
        </Show>
        <Show when=can_retry>
            <button class=format!("{class} delay") data-key="r" on:click=move |_| if status.get_untracked() == Status::Completed { ask(Prompt::Rerun) } else { perform(Action::Retry) }>"Retry"</button>
        </Show>
        <Show when=move || status.get().is_pending()>
            <button class=format!("{class} delay") data-key="d" on:click=move |_| ask(Prompt::Delay)>"Delay"</button>
        </Show>
        <Show when=move || status.get().can_cancel()>
            <button class=format!("{class} cancel") data-key="c" on:click=move |_| ask(Prompt::Cancel)>"Cancel"</button>
        </Show>
    }
    .into_any()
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
