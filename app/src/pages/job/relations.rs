//! What a job waits for and what waits for it, who added it and what it added.

use jobdeck_model::{JobState, StatusFilter};
use leptos::html::Div;
use leptos::prelude::*;

use crate::components::StatusMark;
use crate::live::Refresher;
use crate::protocol::{JobLink, Relation};
use crate::{paths, server_fns, words};

#[component]
pub(super) fn Relations(job: RwSignal<JobState>, first: Vec<Relation>, has_links: RwSignal<bool>) -> AnyView {
    let (queue, id) = job.with_untracked(|job| (StoredValue::new(job.queue.clone()), job.id));
    let (latest, shown, panels) = (RwSignal::new(first.clone()), RwSignal::new(first), NodeRef::<Div>::new());
    // This page is not told when other jobs change, so it asks at intervals.
    Refresher::of(latest, move || server_fns::load_relations(queue.get_value(), id))
        .on_beat(2, move || (!has_links.get()).then_some(()))
        .when(Memo::new(move |_| has_links.get().then(|| job.read().status)));
    // Under the pointer, statuses change but no row comes or goes.
    let catch_up = move |is_pointed_at: bool| {
        let ids = |all: &[Relation]| Vec::from_iter(all.iter().flat_map(|it| &it.first).map(|job| job.id));
        let new = latest.get_untracked();
        if new != *shown.read_untracked() && (!is_pointed_at || ids(&new) == ids(&shown.read_untracked())) {
            shown.set(new);
        }
    };
    Effect::new(move || {
        latest.track();
        catch_up(panels.get().is_some_and(|panels| panels.matches(":hover").unwrap_or(false)));
    });
    view! {
        <div class="relations" node_ref=panels hidden=move || shown.read().is_empty() on:pointerleave=move |_| catch_up(false)>
            {move || shown.get().into_iter().map(panel).collect_view()}
        </div>
    }
    .into_any()
}

fn panel(Relation { title, total, completed, first }: Relation) -> AnyView {
    let progress = format!("{} of {} completed", words::number(completed), words::number(total));
    let more = total - first.len() as u64;
    view! {
        <section class="panel relation" aria-label=title.clone()>
            <header><h2>{title.clone()}</h2><span class="quiet" hidden={total == 1}>{progress}</span></header>
            <ol>{first.into_iter().map(row).collect_view()}</ol>
            <p class="quiet" hidden={more == 0}>{format!("And {} more", words::number(more))}</p>
        </section>
    }
    .into_any()
}

fn row(JobLink { queue, id, label, status }: JobLink) -> AnyView {
    let mark = match status {
        Some(status) => view! { <StatusMark status=StatusFilter::Only(status) /> }.into_any(),
        None => view! { <span class="quiet">"Removed"</span> }.into_any(),
    };
    view! { <li>{mark}<a class="name" href=paths::job(&queue, id)>{label}</a><span class="quiet">{queue.to_string()}</span></li> }
        .into_any()
}
