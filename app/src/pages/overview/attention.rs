//! What needs someone to look at it, the worst first.

use jobdeck_model::{JobId, QueueName};
use leptos::prelude::*;

use crate::actions::PauseButton;
use crate::components::Each;
use crate::concerns::Concern;
use crate::live::Live;
use crate::protocol::OverviewQuery;
use crate::{paths, words};

#[component]
pub(super) fn Attention(query: Memo<OverviewQuery>) -> AnyView {
    let attention = Live::get().attention;
    let is_all_well = move || attention.with(|all| all.concerns.is_empty() && all.halted.is_empty());
    let show_all = move || query.with(|query| paths::overview(&query.filter, query.page, true));
    view! {
        <section class="panel attention" aria-label="Needs attention">
            <ul>
                <Each each=move || attention.get().halted key=|(id, ..)| *id children=halted />
                <Each each=move || attention.get().concerns key=Clone::clone let:item>
                    <Item concern=item.0 queue=item.1 />
                </Each>
                <Show when=move || { attention.read().left_out > 0 }>
                    <li class="more">
                        <span class="quiet">{move || format!("And {} more", words::number(attention.read().left_out as u64))}</span>
                        <a class="button small" href=show_all>"Show all"</a>
                    </li>
                </Show>
                <Show when=is_all_well>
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

fn halted((id, queue, cause): (JobId, QueueName, String)) -> AnyView {
    view! {
        <li>
            <span class="status" data-status="terminated"><i class="dot"></i>"Halted"</span>
            <a class="name" href=paths::queue(&queue)>{queue.to_string()}</a>
            <span class="cause">{cause}</span>
            <a class="button small" href=paths::operation(id)>"Show"</a>
        </li>
    }
    .into_any()
}
