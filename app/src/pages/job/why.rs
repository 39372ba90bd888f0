//! One sentence on why a job is where it is, with the action that would change that.

use jobdeck_model::{Circumstances, Explanation, JobState, Priority, Reason, Status};
use leptos::prelude::*;

use crate::actions::{Actions, Prompt, is_viewer};
use crate::components::{Each, Snippet};
use crate::live::{Link, Live, Refresher, local_date};
use crate::protocol::{Action, QueueAction};
use crate::server_fns;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Remedy {
    RunNow,
    Retry,
    RetryAfresh,
    Resume,
    ResumeGroup,
    StartWorker,
    MoveUp,
    MoreSlots,
    RunBlocker,
    LowerBlocker,
    CancelAgain,
}

fn remedies(reason: Reason, job: &JobState, around: &Circumstances, has_checkpoint: bool) -> Vec<Remedy> {
    let blocker =
        around.node.blocker.as_ref().filter(|blocker| blocker.id == job.id || reason == Reason::NoWorker);
    let is_blocked = blocker.is_some_and(|blocker| blocker.id != job.id);
    let is_full = around.slots > 0 && around.active >= around.slots as u64;
    // A retry would only block it again.
    let is_consequence = job.status == Status::Cancelled && job.details.cancelled_by.is_some();
    let offers = [
        (Remedy::RunNow, matches!(reason, Reason::Scheduled | Reason::Backoff)),
        (Remedy::Retry, matches!(job.status, Status::Cancelled | Status::Terminated) && !is_consequence),
        (Remedy::RetryAfresh, has_checkpoint && job.status.can_retry()),
        (Remedy::Resume, reason == Reason::Paused),
        (Remedy::ResumeGroup, reason == Reason::GroupPaused),
        (Remedy::MoveUp, reason == Reason::Queued && around.ahead > 0 && job.priority != Priority::Highest),
        (Remedy::MoreSlots, reason == Reason::Queued && is_full),
        (Remedy::LowerBlocker, blocker.is_some()),
        (Remedy::RunBlocker, is_blocked),
        (Remedy::CancelAgain, around.node.overwritten_cancel.is_some() && job.status.can_cancel()),
        (Remedy::StartWorker, reason == Reason::NoWorker && !(is_blocked && around.node.last_seen.is_some())),
    ];
    offers.into_iter().filter(|(_, applies)| *applies).map(|(remedy, _)| remedy).collect()
}

#[component]
pub(super) fn Why(
    job: RwSignal<JobState>,
    around: RwSignal<Circumstances>,
    has_checkpoint: Signal<bool>,
) -> AnyView {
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
    let why = Memo::new(move |_| Explanation::of(&job.read(), &around.read(), live.ticking_now()));
    let is_viewer = is_viewer();
    // Why a due job waits depends on its workers, of which nothing is heard while the server is away.
    let is_in_doubt =
        Memo::new(move |_| live.link.get() == Link::Reconnecting && job.read().is_due(live.ticking_now()));
    let has_handler = Memo::new(move |_| card.read().as_ref().is_some_and(|card| card.has_handler));
    let offered = Memo::new(move |_| {
        let mut offered = remedies(why.read().reason, &job.read(), &around.read(), has_checkpoint.get());
        offered.retain(|remedy| {
            !(is_viewer || is_in_doubt.get() || (*remedy == Remedy::StartWorker && has_handler.get()))
        });
        offered
    });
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
            Remedy::RunNow => "Run it now",
            Remedy::Retry => "Try it again",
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
                let advice = "To run its jobs here, put this in jobdeck.toml and restart the server:";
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
