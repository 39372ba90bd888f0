//! One sentence on why a job is where it is, with the action that would change that.

use jobdeck_model::{Circumstances, Explanation, JobState, Priority, Reason, Status};
use leptos::prelude::*;

use super::remedies::{Advice, Remedy};
use crate::actions::{Actions, Prompt};
use crate::components::{Each, Snippet};
use crate::live::{Live, Refresher, local_date};
use crate::protocol::{Action, QueueAction};
use crate::server_fns;

#[component]
pub(super) fn Why(job: RwSignal<JobState>, around: RwSignal<Circumstances>, advice: Advice) -> AnyView {
    let (live, actions) = (Live::get(), Actions::get());
    let (queue, id) = job.with_untracked(|job| (StoredValue::new(job.queue.clone()), job.id));
    let card = live.card(queue.get_value());
    // This page is not told when the jobs ahead of a due or blocked one move on, so it asks at intervals.
    let refresher = Refresher::of(around, move || server_fns::load_circumstances(queue.get_value(), id));
    let sign = Memo::new(move |_| {
        let queue = card.read().as_ref().map(|card| {
            let blocker = card.node.blocker.as_ref().map(|job| (job.id, job.date_enable));
            (card.summary.paused, card.slots, blocker)
        });
        Some((queue, job.read().listed_under(live.ticking_now()), job.read().priority))
    });
    let is_held_up = move || job.with(|job| job.is_due(live.exact_now()) || job.status == Status::Blocked);
    refresher.on_beat(2, move || (!is_held_up()).then_some(())).when(sign);
    let Advice { why, is_in_doubt, has_handler, offered } = advice;
    let on = move |job: Option<JobState>, action: Action| {
        job.into_iter().for_each(|job| actions.without_asking(actions.perform(job, action.clone())));
    };
    let apply = move |remedy: Remedy| {
        let (own, blocker) = (Some(job.get_untracked()), around.get_untracked().node.blocker);
        match remedy {
            Remedy::RunNow => on(own, Action::RunNow),
            Remedy::Retry => on(own, Action::Retry),
            Remedy::RetryAfresh => on(own, Action::RetryAfresh),
            Remedy::MoveUp => on(own, Action::SetPriority(Priority::Highest)),
            Remedy::RunBlocker => on(blocker, Action::RunNow),
            Remedy::LowerBlocker => on(blocker, Action::SetPriority(Priority::Lowest)),
            Remedy::CancelAgain => actions.ask(Prompt::Cancel(job.get_untracked())),
            Remedy::MoreSlots => actions.ask_for_concurrency(queue.get_value()),
            Remedy::Resume => actions.without_asking(actions.control(queue.get_value(), QueueAction::Resume)),
            Remedy::ResumeGroup => {
                let group = job.read_untracked().details.group.clone().unwrap_or_default();
                actions.control_group(queue.get_value(), group, false);
            }
            Remedy::StartWorker => {}
        }
    };
    let show = move |remedy: Remedy| {
        let label = match remedy {
            Remedy::RunNow => "Run now",
            Remedy::Retry => "Retry",
            Remedy::RetryAfresh => "Retry without the checkpoint",
            Remedy::Resume => "Resume the queue",
            Remedy::ResumeGroup => "Resume the group",
            Remedy::MoveUp => "Give it highest priority",
            Remedy::MoreSlots => "Add slots",
            Remedy::RunBlocker => "Run the blocker now",
            Remedy::LowerBlocker => "Give the blocker lowest priority",
            Remedy::CancelAgain => "Cancel it again",
            // What runs comes from the configuration alone, so no button can start a worker.
            Remedy::StartWorker => {
                let text = format!("[queues.{}]\ncommand = [\"./your-handler\"]", queue.read_value());
                let advice =
                    "To run its jobs here, put this in jobdeck.toml, and reload or restart the server:";
                return view! { <p class="note">{advice}</p><Snippet text /> }.into_any();
            }
        };
        let is_first = move || offered.read().first() == Some(&remedy);
        view! { <button class:primary=is_first on:click=move |_| apply(remedy)>{label}</button> }.into_any()
    };
    let message = move || match why.get() {
        _ if is_in_doubt.get() => "Reconnecting to the server. When last heard of, it was due.".to_owned(),
        // The page has no `after` to count while it waits to hear which jobs those are.
        Explanation { reason: Reason::Blocked, .. } if around.read().obstacles.total == 0 => {
            "It waits for other jobs.".to_owned()
        }
        Explanation { reason: Reason::NoWorker, .. } if has_handler.get() => {
            "It is due, and this server's worker for the queue is stopping or starting.".to_owned()
        }
        Explanation { reason: Reason::Scheduled, message, .. } if job.read().error.is_none() => {
            format!("{}, on {}.", message.trim_end_matches('.'), local_date(live, job.read().date_enable))
        }
        why => why.message,
    };
    view! {
        <p class="why">{message}</p>
        <Each each=move || offered.get() key=|remedy| *remedy children=show />
        {move || why.get().notes.into_iter().map(|note| view! { <p class="note warning">{note}</p> }).collect_view()}
    }
    .into_any()
}
