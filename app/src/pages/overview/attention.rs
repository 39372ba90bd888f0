//! What needs someone to look at it, the worst first.

use chrono::{DateTime, TimeDelta, Utc};
use jobdeck_model::{Operation, OperationState, QueueName, QueueOverview, StatusFilter};
use leptos::prelude::*;

use crate::actions::PauseButton;
use crate::live::Live;
use crate::{paths, words};

const OLD_BACKLOG: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Concern {
    GaveUp,
    NoWorker,
    NodeBlocked,
    FailingRepeats,
    Failing,
    Paused,
    Backlog,
    Unreadable,
}

impl Concern {
    const ALL: [Self; 8] = [
        Self::GaveUp,
        Self::NoWorker,
        Self::NodeBlocked,
        Self::FailingRepeats,
        Self::Failing,
        Self::Paused,
        Self::Backlog,
        Self::Unreadable,
    ];

    /// Words the concern for this queue, or returns `None` if it does not apply.
    fn describe(self, card: &QueueOverview, now: DateTime<Utc>) -> Option<String> {
        let (counts, pause) = (&card.summary.counts, card.summary.pause.as_ref());
        let is_stuck = pause.is_none() && card.is_unattended();
        let jobs = |count: u64| words::counted(count, "job");
        match self {
            Self::GaveUp => (counts.terminated > 0)
                .then(|| format!("{} ran out of retries", jobs(counts.terminated))),
            Self::NoWorker => (is_stuck && counts.ready > 0).then(|| {
                let ready = jobs(counts.ready);
                match card.node.last_seen {
                    Some(seen) => format!("{ready} ready, and a Node worker last took one {}", words::relative(seen, now)),
                    None => format!("{ready} ready, and nothing is working the queue"),
                }
            }),
            Self::NodeBlocked => card.node.blocker.as_ref().filter(|_| is_stuck).map(|job| job.date_enable).map(|due| {
                let due = words::relative(due, now);
                format!("A job of higher priority, due {due}, keeps any Node workers from the ready jobs. Run it now, or lower its priority")
            }),
            Self::FailingRepeats => (card.failing_repeats > 0)
                .then(|| format!("{} failed last time, and will never give up", words::counted(card.failing_repeats, "repeating job"))),
            Self::Failing => (counts.failed > counts.completed)
                .then(|| format!("{} waiting to retry, which is more than have completed", jobs(counts.failed))),
            Self::Paused => pause.map(|pause| words::pause(pause, now)),
            Self::Backlog => (card.oldest_ready.map(|since| now - since))
                .filter(|age| *age > OLD_BACKLOG && !is_stuck && pause.is_none())
                .map(|age| words::span(age.num_milliseconds()))
                .map(|age| format!("{} ready, the oldest for {age}", jobs(counts.ready))),
            Self::Unreadable => (counts.unreadable > 0).then(|| {
                format!("{} that cannot be read as a job", words::counted(counts.unreadable, "row"))
            }),
        }
    }

    /// Returns the concern's label, and the status whose colour it has.
    fn look(self) -> (&'static str, &'static str) {
        match self {
            Self::GaveUp => ("Gave up", "terminated"),
            Self::NoWorker => ("No worker", "terminated"),
            Self::NodeBlocked => ("Blocked", "terminated"),
            Self::FailingRepeats => ("Keeps failing", "terminated"),
            Self::Failing => ("Failing", "failed"),
            Self::Paused => ("Paused", "failed"),
            Self::Backlog => ("Old backlog", "failed"),
            Self::Unreadable => ("Unreadable", "unreadable"),
        }
    }

    /// The page that tells more.
    fn path(self, card: &QueueOverview) -> String {
        let queue = &card.summary.name;
        match (self, &card.node.blocker) {
            (Self::GaveUp | Self::FailingRepeats | Self::Failing, _) => paths::errors(queue),
            (Self::NodeBlocked, Some(job)) => paths::job(queue, job.id),
            (Self::Unreadable, _) => paths::list(queue, StatusFilter::Unreadable),
            _ => paths::list(queue, StatusFilter::Ready),
        }
    }
}

#[component]
pub(super) fn Attention() -> AnyView {
    let live = Live::get();
    let concerns = Memo::new(move |_| {
        let (board, now) = (live.board.read(), live.ticking_now());
        let of_kind = |concern: Concern| {
            let affected = board.queues.iter().filter(move |card| concern.describe(card, now).is_some());
            affected.map(move |card| (concern, card.summary.name.clone()))
        };
        Concern::ALL.into_iter().flat_map(of_kind).collect::<Vec<(Concern, QueueName)>>()
    });
    let halted = Memo::new(move |_| {
        let is_halted = |operation: &&Operation| operation.state == OperationState::Halted;
        live.board.read().operations.iter().filter(is_halted).cloned().collect::<Vec<Operation>>()
    });
    view! {
        <section class="panel attention" aria-label="Needs attention">
            <ul>
                <For each=move || halted.get() key=|operation| operation.id let:operation><Halted operation /></For>
                <For each=move || concerns.get() key=Clone::clone let:item>
                    <Item concern=item.0 queue=item.1 />
                </For>
                <Show when=move || concerns.read().is_empty() && halted.read().is_empty()>
                    <li><span class="status" data-status="completed"><i class="dot"></i>"Nothing needs attention"</span></li>
                </Show>
            </ul>
        </section>
    }
    .into_any()
}

#[component]
fn Item(concern: Concern, queue: QueueName) -> AnyView {
    let live = Live::get();
    let card = live.card(queue.clone());
    let (word, colour) = concern.look();
    let remedy = match concern {
        Concern::Paused => view! { <PauseButton queue=queue.clone() class="small" /> }.into_any(),
        _ => view! { <a class="button small" href=move || card.read().as_ref().map(|card| concern.path(card))>"Show"</a> }.into_any(),
    };
    view! {
        <li>
            <span class="status" data-status=colour><i class="dot"></i>{word}</span>
            <a class="name" href=paths::queue(&queue)>{queue.to_string()}</a>
            <span class="cause">{move || card.read().as_ref().and_then(|card| concern.describe(card, live.ticking_now()))}</span>
            {remedy}
        </li>
    }
    .into_any()
}

#[component]
fn Halted(operation: Operation) -> AnyView {
    let left = words::counted(operation.left(), "job");
    let cause =
        format!("A bulk {} has {left} left. {}", operation.action, operation.cause.unwrap_or_default());
    view! {
        <li>
            <span class="status" data-status="terminated"><i class="dot"></i>"Halted"</span>
            <a class="name" href=paths::queue(&operation.queue)>{operation.queue.to_string()}</a>
            <span class="cause">{cause}</span>
            <a class="button small" href=paths::operation(operation.id)>"Show"</a>
        </li>
    }
    .into_any()
}
