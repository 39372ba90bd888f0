//! One sentence on why a job is where it is, with the action that would change that.

use chrono::{DateTime, Utc};
use jobdeck::{JobState, Status};
use leptos::prelude::*;

use crate::actions::Actions;
use crate::live::{Live, local_date};
use crate::parts::Snippet;
use crate::protocol::{Action, Card};
use crate::words;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Remedy {
    RunNow,
    Retry,
    Resume,
    StartWorker,
}

fn explain(job: &JobState, card: Option<&Card>, live: Live, now: DateTime<Utc>) -> (String, Option<Remedy>) {
    let when = |time: Option<DateTime<Utc>>| words::relative(time.unwrap_or(job.date_created), now);
    let (due, finished) = (when(Some(job.date_enable)), when(job.date_finished));
    let error = job.error.as_deref().map_or_else(|| ".".to_owned(), |error| format!(": {error}"));
    let pause = card.and_then(|card| card.summary.pause.as_ref());
    match (job.status, pause) {
        (Status::Active, _) => (format!("Try {} started {}.", words::tries(job), when(job.date_started)), None),
        (Status::Completed, _) => (format!("It completed {finished}."), None),
        (Status::Cancelled, _) => (format!("It was cancelled {finished}, and runs again only if you retry it."), Some(Remedy::Retry)),
        (Status::Terminated, _) => (format!("It gave up {finished}, with no retry left{error}"), Some(Remedy::Retry)),
        (Status::Failed, _) if !job.is_due(now) => {
            (format!("It tries again {due}, after try {} failed{error}", words::tries(job)), Some(Remedy::RunNow))
        }
        _ if !job.is_due(now) => (format!("It is due {due}, on {}.", local_date(live, job.date_enable)), Some(Remedy::RunNow)),
        (_, Some(pause)) => (format!("It is due, but the queue is not running. {}", words::pause(pause, now)), Some(Remedy::Resume)),
        _ if card.is_some_and(Card::is_unattended) => (
            "It is due, but nothing is working this queue. To run it here, put this in jobdeck.toml and restart the server:".to_owned(),
            Some(Remedy::StartWorker),
        ),
        _ => (format!("It fell due {due}, and is waiting for a free worker."), None),
    }
}

#[component]
pub(super) fn Why(job: RwSignal<JobState>) -> AnyView {
    let (live, actions) = (Live::get(), Actions::get());
    let card = live.card(job.read_untracked().queue.clone());
    let why = Memo::new(move |_| explain(&job.read(), card.read().as_ref(), live, live.ticking_now()));
    let remedy = Memo::new(move |_| why.read().1);
    let button = move |label: &'static str, action: Option<Action>| {
        let act = move |_| match action.clone() {
            Some(action) => actions.without_asking(actions.perform(job.get_untracked(), action)),
            None => actions.without_asking(actions.set_pause(job.read_untracked().queue.clone(), None)),
        };
        view! { <button class="primary" on:click=act>{label}</button> }.into_any()
    };
    let show = move |remedy: Remedy| match remedy {
        Remedy::RunNow => button("Run it now", Some(Action::RunNow)),
        Remedy::Retry => button("Try it again", Some(Action::Retry)),
        Remedy::Resume => button("Resume the queue", None),
        Remedy::StartWorker => {
            let text = format!("[queues.{}]\ncommand = [\"./your-handler\"]", job.read_untracked().queue);
            view! { <Snippet text /> }.into_any()
        }
    };
    view! {
        <p class="why">{move || why.read().0.clone()}</p>
        {move || remedy.get().map(show)}
    }
    .into_any()
}
